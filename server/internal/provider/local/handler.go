package local

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/belay-run/belay/server/internal/provider"
)

// lifecycle is a [provider.Handler] whose calls each get the object's state directory.
type lifecycle interface {
	create(stateDir, provider.Object) (provider.Identity, error)
	find(stateDir, provider.Object) (provider.Identity, error)
	read(stateDir, provider.Object) (provider.State, error)
	update(stateDir, provider.Object) error
	delete(stateDir, provider.Object) error
}

// handler opens the root afresh for each call, since a connection is never closed, and classifies the file system's errors.
type handler struct {
	root      string
	lifecycle lifecycle
}

func (h handler) Create(_ context.Context, object provider.Object) (*provider.Result, error) {
	return provider.Made(call(h.root, object, h.lifecycle.create))
}

func (h handler) Find(_ context.Context, object provider.Object) (provider.Identity, error) {
	return call(h.root, object, h.lifecycle.find)
}

func (h handler) Read(_ context.Context, object provider.Object) (provider.State, error) {
	return call(h.root, object, h.lifecycle.read)
}

func (h handler) Update(_ context.Context, object provider.Object) (*provider.Result, error) {
	return nil, withStateDir(h.root, object, h.lifecycle.update)
}

func (h handler) Delete(_ context.Context, object provider.Object, _ provider.Deletion) (*provider.Result, error) {
	return nil, withStateDir(h.root, object, h.lifecycle.delete)
}

func call[T any](root string, object provider.Object, method func(stateDir, provider.Object) (T, error)) (result T, err error) {
	err = withStateDir(root, object, func(dir stateDir, object provider.Object) (err error) {
		result, err = method(dir, object)
		return err
	})
	return result, err
}

func withStateDir(root string, object provider.Object, method func(stateDir, provider.Object) error) error {
	dir, err := openStateDir(root, object.Mark.Token)
	if err != nil {
		return classify(err)
	}
	defer func() { _ = dir.root.Close() }()
	return classify(method(dir, object))
}

// classify leaves errors that it does not know as Unsure.
func classify(err error) error {
	if _, classed := errors.AsType[*provider.Error](err); classed || err == nil {
		return err
	}
	switch {
	case isAny(err, fs.ErrPermission, syscall.EROFS, syscall.ENAMETOOLONG, syscall.EXDEV,
		syscall.E2BIG, syscall.ENOTDIR, errors.ErrUnsupported):
		return provider.Permanent.Errorf("%w", err)
	case isAny(err, syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN):
		return provider.Transient.Errorf("%w", err)
	}
	return err
}

// unsure classifies an error that came after an object had appeared. Any
// other class would tell the engine that nothing was made.
func unsure(err error) error {
	if err == nil {
		return nil
	}
	return provider.Unsure.Errorf("%w", err)
}

// isAbsent reports whether err says that nothing is at a path.
func isAbsent(err error) bool { return isAny(err, fs.ErrNotExist, syscall.ENOTDIR) }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
