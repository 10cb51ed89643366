package local

import (
	"errors"
	"io/fs"
	"path"
	"sync"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

const markFile = "mark"

// entryKind is what sets files and directories apart.
type entryKind interface {
	// stage makes the entry inside the state directory, with the proof that it is ours.
	stage(dir stateDir, object provider.Object) (staged string, err error)
	// place puts it at its path atomically, or fails with [fs.ErrExist].
	place(dir stateDir, object provider.Object, staged string) error
	// owns reports whether what was found at the path is the entry we made.
	owns(dir stateDir, name string, found fs.FileInfo) (bool, error)
	// revise applies changed properties.
	revise(dir stateDir, object provider.Object) error
	// remove takes it from its path.
	remove(dir stateDir, at value.Value) error
}

// entry is the lifecycle of something that has a path.
type entry struct {
	kind entryKind
	// tree keeps one object from pruning a parent that another is about to use.
	tree *sync.Mutex
}

func (e entry) create(dir stateDir, object provider.Object) (provider.Identity, error) {
	if identity, err := e.find(dir, object); !provider.NotFound.Is(err) {
		return identity, unsure(err)
	}
	at := pathOf(object.Properties)
	if err := e.make(dir, object); err != nil {
		// The error from make is the one to report. If forget fails too, Find cleans up later.
		_ = e.forget(dir, at.Text())
		return provider.Identity{}, err
	}
	return identityOf(object), unsure(dir.sync(path.Dir(at.Text())))
}

func (e entry) make(dir stateDir, object provider.Object) error {
	if err := dir.begin(); err != nil {
		return err
	}
	if err := dir.storeJSON(dir.path(markFile), object.Mark); err != nil {
		return err
	}
	staged, err := e.kind.stage(dir, object)
	if err != nil {
		return err
	}

	e.tree.Lock()
	defer e.tree.Unlock()
	at := pathOf(object.Properties)
	if err := makeParents(dir, at, object.Mark.StackID); err != nil {
		return err
	}
	err = e.kind.place(dir, object, staged)
	if errors.Is(err, fs.ErrExist) {
		return provider.Foreign.Errorf("%s already exists and this resource did not create it. "+
			"It was left untouched. Choose another Path, or move it away", at)
	}
	return err
}

func (e entry) find(dir stateDir, object provider.Object) (provider.Identity, error) {
	_, err := e.read(dir, object)
	if provider.Foreign.Is(err) {
		err = e.gone(dir, pathOf(object.Properties))
	}
	if err != nil {
		return provider.Identity{}, err
	}
	return identityOf(object), nil
}

func (e entry) read(dir stateDir, object provider.Object) (provider.State, error) {
	at := pathOf(object.Properties)
	state := provider.State{Outputs: pathOutputs(object.Properties)}
	err := dir.loadJSON(dir.path(markFile), &state.Mark)
	if isAbsent(err) && object.Action == provider.Delete {
		// We have deleted it, and whatever is at the path now came later.
		return provider.State{}, e.gone(dir, at)
	}
	if err != nil && !isAbsent(err) {
		return provider.State{}, err
	}

	found, err := lstatDirect(dir, at.Text())
	ours := false
	switch {
	case isAbsent(err):
		return provider.State{}, e.gone(dir, at)
	case err == nil:
		ours, err = e.kind.owns(dir, at.Text(), found)
	}
	if err != nil && !errors.Is(err, errSymlink) {
		return provider.State{}, err
	}
	if !ours {
		return provider.State{}, provider.Foreign.Errorf("%s is not what this stack created: someone has replaced it. "+
			"It was left untouched. Move it away, then try again", at)
	}
	return state, nil
}

func (e entry) update(dir stateDir, object provider.Object) error {
	if _, err := e.read(dir, object); err != nil {
		return err
	}
	if err := e.kind.revise(dir, object); err != nil {
		return err
	}
	return dir.storeJSON(dir.path(markFile), object.Mark)
}

func (e entry) delete(dir stateDir, object provider.Object) error {
	if _, err := e.read(dir, object); err != nil {
		return err
	}
	at := pathOf(object.Properties)
	if err := e.kind.remove(dir, at); err != nil {
		return err
	}
	// The mark must outlive the entry, even if the power fails.
	if err := dir.sync(path.Dir(at.Text())); err != nil && !isAbsent(err) {
		return err
	}
	return e.forget(dir, at.Text())
}

// gone returns NotFound. The engine makes no further call about an object that
// it is told is gone, so this is the last chance to clear up after it.
func (e entry) gone(dir stateDir, at value.Value) error {
	if err := e.forget(dir, at.Text()); err != nil {
		return err
	}
	return provider.NotFound.Errorf("%s does not exist", at)
}

func (e entry) forget(dir stateDir, name string) error {
	e.tree.Lock()
	err := pruneParents(dir, name)
	e.tree.Unlock()
	if err != nil {
		return err
	}
	return dir.erase()
}

// identityOf uses the path as the ID, unless it is a secret.
func identityOf(object provider.Object) provider.Identity {
	if at := pathOf(object.Properties); !at.IsSensitive() {
		return provider.Identity{ID: at.Text()}
	}
	return provider.Identity{ID: object.Mark.Token}
}
