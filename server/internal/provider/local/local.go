// Package local deploys files, directories and commands to one folder of the
// server's own disk.
//
// A file has no tags, so marks are kept in the folder .belay under the root:
//
//	object-TOKEN/   one object's mark, and the proof that it is ours
//	parent-HASH     a directory that was made only to hold other objects
//
// The proof is always durable before the one atomic call that makes an object
// appear, so a crash leaves either a marked object or none.
package local

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/belay-run/belay/server/internal/provider"
)

// New returns the provider of the folder root, which is made when first needed.
// Unless allowExec is set, commands are refused.
func New(root string, allowExec bool) provider.Provider {
	// A command runs in the root, and must still find its files from there.
	if absolute, err := filepath.Abs(root); err == nil {
		root = absolute
	}
	tree := new(sync.Mutex)
	commandType := newCommandType(allowExec)
	return &local{
		types: []*provider.Type{commandType, directoryType, fileType},
		handlers: map[string]provider.Handler{
			commandType.Name:   handler{root, command{allowExec}},
			directoryType.Name: handler{root, entry{directory{}, tree}},
			fileType.Name:      fileHandler{handler{root, entry{file{}, tree}}},
		},
	}
}

// local is its own connection, there being one root and no settings.
type local struct {
	types    []*provider.Type
	handlers map[string]provider.Handler
}

func (*local) Kind() string                 { return provider.Local }
func (l *local) Types() provider.Types      { return provider.Declare(l.types...) }
func (*local) Settings() []provider.Setting { return nil }

func (l *local) Open(settings map[string]string) (provider.Connection, error) {
	if len(settings) > 0 {
		return nil, fmt.Errorf("%s: the local target takes no settings", slices.Sorted(maps.Keys(settings))[0])
	}
	return l, nil
}

// Account leaves out the root's path, so that the data folder can be renamed.
func (*local) Account(context.Context) (string, error)    { return provider.Local, nil }
func (l *local) Handler(typeName string) provider.Handler { return l.handlers[typeName] }

// Traits limits the threads that wait in fsync. It does not limit how many commands run.
func (*local) Traits() provider.Traits { return provider.Traits{Concurrency: 32, OnOwnDisk: true} }
