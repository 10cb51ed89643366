package local

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/belay-run/belay/server/internal/provider"
)

// lifecycle is a [provider.Handler] whose calls each get the object's ledger.
type lifecycle interface {
	create(ledger, provider.Object) (provider.Identity, error)
	find(ledger, provider.Object) (provider.Identity, error)
	read(ledger, provider.Object) (provider.State, error)
	update(ledger, provider.Object) error
	delete(ledger, provider.Object) error
}

// handler opens the root afresh for each call, since a connection is never
// closed, and classes the file system's errors.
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
	return nil, act(h.root, object, h.lifecycle.update)
}

func (h handler) Delete(_ context.Context, object provider.Object, _ provider.Deletion) (*provider.Result, error) {
	return nil, act(h.root, object, h.lifecycle.delete)
}

func call[T any](root string, object provider.Object, method func(ledger, provider.Object) (T, error)) (result T, err error) {
	err = act(root, object, func(l ledger, object provider.Object) (err error) {
		result, err = method(l, object)
		return err
	})
	return result, err
}

func act(root string, object provider.Object, method func(ledger, provider.Object) error) error {
	l, err := openLedger(root, object.Mark.Token)
	if err != nil {
		return classify(err)
	}
	defer func() { _ = l.root.Close() }()
	return classify(method(l, object))
}

// classify leaves errors that it does not know as Unsure.
func classify(err error) error {
	if _, classed := errors.AsType[*provider.Error](err); classed || err == nil {
		return err
	}
	switch {
	case isAny(err, fs.ErrPermission, syscall.EROFS, syscall.ENAMETOOLONG, syscall.EXDEV, syscall.E2BIG, syscall.ENOTDIR, errors.ErrUnsupported):
		return provider.Permanent.Errorf("%w", err)
	case isAny(err, syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN):
		return provider.Transient.Errorf("%w", err)
	}
	return err
}

// unsure classes an error that came after an object had appeared, when no
// other class may be given whatever the cause.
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
