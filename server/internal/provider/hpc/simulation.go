package hpc

import (
	"context"
	"path"

	"github.com/belay-run/belay/server/internal/provider"
)

// simulation serves both types with no cluster. Its objects exist only in the
// record, and it runs no script.
type simulation struct{}

func (simulation) Kind() string                 { return provider.Simulated }
func (simulation) Types() provider.Types        { return provider.Declare(types...) }
func (simulation) Settings() []provider.Setting { return nil }
func (simulation) Traits() provider.Traits      { return provider.Traits{} }

func (s simulation) Open(map[string]string) (provider.Connection, error) { return s, nil }
func (simulation) Account(context.Context) (string, error)               { return "", nil }
func (simulation) Handler(typeName string) provider.Handler              { return simulated{typeName} }

type simulated struct{ typeName string }

var errSimulated = provider.NotFound.Errorf("it is only simulated")

func (s simulated) Create(_ context.Context, object provider.Object) (*provider.Result, error) {
	if s.typeName == WorkspaceType {
		return &provider.Result{ID: path.Join("/simulation", object.Mark.StackName, object.Mark.Path)}, nil
	}
	return &provider.Result{ID: object.Mark.Token}, nil
}

func (simulated) Find(context.Context, provider.Object) (provider.Identity, error) {
	return provider.Identity{}, errSimulated
}

func (s simulated) Read(_ context.Context, object provider.Object) (provider.State, error) {
	state := provider.State{Mark: object.Mark}
	if object.Action == provider.Delete {
		return state, errSimulated
	}
	if s.typeName == JobType {
		state.Outputs = jobOutputs(object.Spec)
	}
	return state, nil
}

func (simulated) Update(context.Context, provider.Object) (*provider.Result, error) { return nil, nil }
func (simulated) Delete(context.Context, provider.Object, provider.Deletion) (*provider.Result, error) {
	return nil, nil
}
