package local

import (
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var directoryType = &provider.Type{
	Name:       "Belay::Local::Directory",
	Properties: map[string]provider.Property{"Path": pathProperty},
	Check:      checkPath,
	UniqueName: uniquePath,
	Plan:       provider.Predicting(pathOutputs),
}

const birthmarkFile = "birthmark"

// directory proves that a directory is ours by its [birthmark].
type directory struct{}

func (directory) stage(l ledger, _ provider.Object) (string, error) {
	staged, born, err := stageDirectory(l)
	if err != nil {
		return "", err
	}
	// Nothing that replaces the directory may be born in the same tick.
	tick := time.After(clockTick)
	err = l.storeJSON(l.path(birthmarkFile), born)
	<-tick
	return staged, err
}

func (directory) place(l ledger, object provider.Object, staged string) error {
	name := pathOf(object.Properties).Text()
	made, current, err := loadParent(l, name)
	if err != nil {
		return err
	}
	if !current || made.StackID != object.Mark.StackID {
		return renameNew(l, staged, name)
	}
	// A file of this very stack got here first, and had its parent made.
	if err := l.remove(parentRecord(name)); err != nil {
		return err
	}
	return l.storeJSON(l.path(birthmarkFile), made.Birthmark)
}

func (directory) owns(l ledger, name string, found fs.FileInfo) (bool, error) {
	var born birthmark
	err := l.loadJSON(l.path(birthmarkFile), &born)
	if isAbsent(err) || !found.IsDir() {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return born.isOn(l, name)
}

func (directory) revise(ledger, provider.Object) error { return nil }

func (directory) remove(l ledger, at value.Value) error {
	err := l.remove(at.Text())
	if !isNotEmpty(err) {
		return err
	}
	names, err := l.namesIn(at.Text())
	if err != nil {
		return err
	}
	const shown = 5
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return provider.InUse.Errorf("directory %s is not empty: it holds %s. Empty it, or retain it", at, strings.Join(names, ", "))
}

// stageDirectory makes a directory inside the ledger, so that its birthmark
// can be recorded before it appears at its path.
func stageDirectory(l ledger) (string, birthmark, error) {
	staged := l.draft()
	if err := l.root.Mkdir(staged, 0o755); err != nil {
		return "", birthmark{}, err
	}
	born, err := readBirthmark(l, staged)
	return staged, born, err
}
