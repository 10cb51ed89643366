// Package target registers the places that stacks deploy to, and keeps the
// connections to them.
package target

import (
	"context"
	"maps"
	"sync"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/retry"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Pool shares one connection to each target among all operations. A connection needs no closing,
// so one that the pool has let go of ends with the last work that uses it.
type Pool struct {
	store *store.Store
	types *provider.Registry
	home  string

	mu       sync.Mutex
	sessions map[string]*Session // by the target's ID, and then any login's holder
}

// NewPool returns the pool of a server whose data folder has the ID home.
func NewPool(st *store.Store, types *provider.Registry, home string) *Pool {
	return &Pool{store: st, types: types, home: home, sessions: map[string]*Session{}}
}

// Home is the ID of this server's data folder.
func (p *Pool) Home() string { return p.home }

// Session is an open target.
type Session struct {
	provider.Connection
	// Secrets are those among the target's settings.
	Secrets []string

	types  *provider.Registry
	target *record.Target
	slots  chan struct{}
}

// Handler returns the handler of a type, which may not be the provider's own.
func (s *Session) Handler(typeName string) provider.Handler {
	return s.types.Handler(typeName, s.Connection)
}

// Acquire waits until the target can take another call.
func (s *Session) Acquire(ctx context.Context) (release func(), err error) {
	if s.slots == nil {
		return func() {}, nil
	}
	select {
	case s.slots <- struct{}{}:
		return func() { <-s.slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Session) account(ctx context.Context) (string, error) {
	account, err := s.Account(ctx)
	if err != nil {
		return "", unusableFor(err, provider.ClassOf(err), s.target.Name, "cannot be reached", s.Secrets)
	}
	return account, nil
}

// unusable returns an error that reads as a refusal to a user, and has a class for the engine.
func unusable(class provider.Class, name, format string, args ...any) error {
	if class == provider.NotFound || class == provider.Foreign {
		class = provider.Permanent // those two classes describe objects, not targets
	}
	return &provider.Error{
		Class: class,
		Err:   refusal.TargetUnusable.Errorf("target", name, "the target %q "+format, append([]any{name}, args...)...),
	}
}

// unusableFor is unusable for a provider's error. It masks the error's text, and keeps its remedies.
func unusableFor(cause error, class provider.Class, name, what string, secrets []string) error {
	err := unusable(class, name, "%s: %s", what, value.Redact(cause.Error(), secrets))
	return remedy.Attach(err, remedy.Complete(remedy.Of(cause), remedy.Remedy{Target: name})...)
}

// Bind connects to a target and returns which account it reaches.
func (p *Pool) Bind(ctx context.Context, project, name string) (record.Binding, error) {
	t, err := p.lookUp(ctx, project, name)
	if err != nil {
		return record.Binding{}, err
	}
	binding := record.Binding{Kind: t.Kind, Target: t.Name}
	t, personal, err := p.asHolder(ctx, t, auth.Holder(ctx))
	if err != nil {
		return record.Binding{}, err
	}
	if personal {
		binding.Login = auth.Holder(ctx)
	}
	session, err := p.open(t)
	if err != nil {
		return record.Binding{}, err
	}
	if session.Traits().OnOwnDisk {
		binding.Home = p.home
	}
	err = (&retry.Budget{Brief: true}).Do(ctx, func() (err error) {
		binding.Account, err = session.account(ctx)
		return err
	})
	return binding, err
}

// Connect returns the session of a binding, provided that the target still reaches the same
// account. In another account, every object would look as if it were already gone.
func (p *Pool) Connect(ctx context.Context, project string, binding record.Binding) (*Session, error) {
	t := &record.Target{ID: binding.Kind, Name: binding.Kind, Kind: binding.Kind}
	if binding.Kind != provider.Builtin && binding.Kind != provider.Simulated {
		var err error
		t, err = p.lookUp(ctx, project, binding.Target)
		if refusal.NotFound.Is(err) {
			return nil, remedy.Attach(unusable(provider.Permanent, binding.Target, "has been removed. Add it again."),
				remedy.AddTarget.OnTarget(binding.Target))
		} else if err != nil {
			return nil, err
		}
	}
	t, personal, err := p.asHolder(ctx, t, binding.Login)
	switch {
	case err != nil:
		return nil, err
	case binding.Login != "" && !personal:
		return nil, remedy.Attach(unusable(provider.Permanent, t.Name,
			"no longer has the login of %q. They can attach it again.",
			record.HolderName(binding.Login)),
			remedy.LogIn.OnTarget(t.Name))
	case t.Kind != binding.Kind:
		return nil, unusable(provider.Permanent, t.Name, "is now of kind %s, and was of kind %s.", t.Kind, binding.Kind)
	case binding.Home != "" && binding.Home != p.home:
		return nil, unusable(provider.Permanent, t.Name,
			"is in the data folder %s for this stack, and this server has another.", binding.Home)
	}
	session, err := p.open(t)
	if err != nil || t.Kind == provider.Builtin {
		return session, err
	}
	account, err := session.account(ctx)
	if err != nil {
		return nil, err
	}
	if account != binding.Account {
		return nil, Strayed(binding, account)
	}
	return session, nil
}

// Strayed is the error for a target that now reaches another account.
func Strayed(binding record.Binding, account string) error {
	return remedy.Attach(unusable(provider.Permanent, binding.Target,
		"reaches %s, but this stack's objects are in %s. Change its settings to point it back.", account, binding.Account),
		remedy.UpdateTarget.OnTarget(binding.Target))
}

func (p *Pool) lookUp(ctx context.Context, project, name string) (*record.Target, error) {
	if name == provider.Local {
		return localTarget(project), nil
	}
	return p.store.Target(ctx, project, name)
}

func localTarget(project string) *record.Target {
	return &record.Target{ID: provider.Local, Project: project, Name: provider.Local, Kind: provider.Local}
}

func (p *Pool) open(t *record.Target) (*Session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if session := p.sessions[t.ID]; session != nil && maps.Equal(session.target.Settings, t.Settings) {
		return session, nil
	}
	kind, ok := p.types.Provider(t.Kind)
	if !ok {
		return nil, unusable(provider.Permanent, t.Name, "is of the kind %s, which this server lacks.", t.Kind)
	}
	session := &Session{types: p.types, target: t, Secrets: secretsOf(kind, t.Settings)}
	var err error
	session.Connection, err = kind.Open(t.Settings)
	if err != nil {
		return nil, unusableFor(err, provider.Permanent, t.Name, "cannot be opened", session.Secrets)
	}
	if limit := session.Traits().Concurrency; limit > 0 {
		session.slots = make(chan struct{}, limit)
	}
	p.sessions[t.ID] = session
	return session, nil
}

func secretsOf(kind provider.Provider, settings map[string]string) (secrets []string) {
	for _, setting := range kind.Settings() {
		if text := settings[setting.Name]; setting.Secret && text != "" {
			secrets = append(secrets, text)
		}
	}
	return secrets
}
