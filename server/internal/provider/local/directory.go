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

// fingerprintFile holds the fingerprint. Its name is stored data, like the JSON key in [parent].
const fingerprintFile = "birthmark"

// directory proves that a directory is ours by its [fingerprint].
type directory struct{}

func (directory) stage(dir stateDir, _ provider.Object) (string, error) {
	staged, recorded, err := stageDirectory(dir)
	if err != nil {
		return "", err
	}
	// Wait out the clock's tick, so that a directory that later replaces this one cannot have the same birth time.
	tick := time.After(clockTick)
	err = dir.storeJSON(dir.path(fingerprintFile), recorded)
	<-tick
	return staged, err
}

func (directory) place(dir stateDir, object provider.Object, staged string) error {
	name := pathOf(object.Properties).Text()
	made, current, err := loadParent(dir, name)
	if err != nil {
		return err
	}
	if !current || made.StackID != object.Mark.StackID {
		return renameNew(dir, staged, name)
	}
	// The directory exists already, as a parent that was made for a file of this same stack. Take it over.
	if err := dir.remove(parentRecord(name)); err != nil {
		return err
	}
	return dir.storeJSON(dir.path(fingerprintFile), made.Fingerprint)
}

func (directory) owns(dir stateDir, name string, found fs.FileInfo) (bool, error) {
	var recorded fingerprint
	err := dir.loadJSON(dir.path(fingerprintFile), &recorded)
	if isAbsent(err) || !found.IsDir() {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return recorded.isOn(dir, name)
}

func (directory) revise(stateDir, provider.Object) error { return nil }

func (directory) remove(dir stateDir, at value.Value) error {
	err := dir.remove(at.Text())
	if !isNotEmpty(err) {
		return err
	}
	names, err := dir.namesIn(at.Text())
	if err != nil {
		return err
	}
	const shown = 5
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return provider.InUse.Errorf("directory %s is not empty: it holds %s. Empty it, or retain it", at, strings.Join(names, ", "))
}

// stageDirectory makes a directory inside the state directory, so that its
// fingerprint can be recorded before it appears at its path.
func stageDirectory(dir stateDir) (string, fingerprint, error) {
	staged := dir.draft()
	if err := dir.root.Mkdir(staged, 0o755); err != nil {
		return "", fingerprint{}, err
	}
	recorded, err := readFingerprint(dir, staged)
	return staged, recorded, err
}
