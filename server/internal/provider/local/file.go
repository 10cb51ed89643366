package local

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var fileType = &provider.Type{
	Name: "Belay::Local::File",
	Properties: map[string]provider.Property{
		"Path":    pathProperty,
		"Content": {Kind: provider.String, Default: value.String("")},
		"Mode":    {Kind: provider.String, Default: value.String("0644")},
	},
	Check: func(properties value.Value) []provider.Problem {
		problems := checkPath(properties)
		mode := properties.Get("Mode")
		if _, ok := parseMode(mode); !ok && !mode.IsUnknown() {
			problems = append(problems, provider.Problemf("Mode", `must be octal permissions such as "0644", but is %s.`, mode))
		}
		return problems
	},
	UniqueName: uniquePath,
	Plan:       provider.Predicting(pathOutputs),
	Dataless:   true, // all that it holds comes from the template
}

func parseMode(mode value.Value) (fs.FileMode, bool) {
	bits, err := strconv.ParseUint(strings.TrimPrefix(mode.Text(), "0o"), 8, 9)
	return fs.FileMode(bits), err == nil
}

// anchorPrefix starts the name of a hard link to a file that we wrote.
const anchorPrefix = "anchor-"

// file proves that a file is ours by keeping a hard link to it. While the link
// lasts the inode cannot be reused, so no later file can be mistaken for ours.
//
// An edit in place keeps the inode, and so the file stays ours.
type file struct{}

func (file) stage(dir stateDir, object provider.Object) (string, error) {
	anchor := dir.path(anchorPrefix + rand.Text())
	mode, _ := parseMode(object.Properties.Get("Mode"))
	if err := dir.writeNew(anchor, []byte(object.Properties.Get("Content").Text()), mode); err != nil {
		return "", err
	}
	return anchor, dir.sync(dir.folder())
}

func (file) place(dir stateDir, object provider.Object, anchor string) error {
	return dir.root.Link(anchor, pathOf(object.Properties).Text())
}

// owns accepts any anchor, since an interrupted update leaves two.
func (file) owns(dir stateDir, _ string, found fs.FileInfo) (bool, error) {
	anchors, err := dir.list(anchorPrefix)
	for _, anchor := range anchors {
		info, err := dir.root.Lstat(anchor)
		if err != nil {
			return false, err
		}
		if os.SameFile(info, found) {
			return true, nil
		}
	}
	return false, err
}

func (f file) revise(dir stateDir, object provider.Object) error {
	if !object.Changed("Content", "Mode") {
		return nil
	}
	outdated, err := dir.list(anchorPrefix)
	if err != nil {
		return err
	}
	anchor, err := f.stage(dir, object)
	if err != nil {
		return err
	}
	name := pathOf(object.Properties).Text()
	draft := dir.draft()
	if err := dir.root.Link(anchor, draft); err != nil {
		return err
	}
	if err := dir.root.Rename(draft, name); err != nil {
		return err
	}
	if err := dir.sync(path.Dir(name)); err != nil {
		return err
	}
	for _, anchor := range outdated {
		if err := dir.remove(anchor); err != nil {
			return err
		}
	}
	return nil
}

func (file) remove(dir stateDir, at value.Value) error { return dir.remove(at.Text()) }
