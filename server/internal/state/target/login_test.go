package target_test

import (
	"context"
	"path/filepath"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/store/secret"
)

const project = store.DefaultProject

var (
	request     = store.Request{Project: project}
	adasLogin   = map[string]string{"user": "ada", "password": "hers"}
	sharedLogin = map[string]string{
		"host": "127.0.0.1", "user": "shared", "password": "ours",
		"known-hosts": "127.0.0.1 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA",
	}
)

// site has the target "hpc". Nothing in these tests dials it.
type site struct {
	target.Service
	t     *testing.T
	store *store.Store
}

func newSite(t *testing.T) site {
	key, _ := secret.Parse(secret.Generate())
	st, err := store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "db"), key)
	must(t, err)
	t.Cleanup(func() { must(t, st.Close()) })
	s := site{t: t, store: st}.replica()
	must(t, s.Create(t.Context(), request, "hpc", "slurm", sharedLogin))
	return s
}

func (s site) replica() site {
	s.Service = target.Service{Pool: target.NewPool(s.store, provider.NewRegistry(hpc.Providers(false)...), "home")}
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// person returns a request of someone new.
func (s site) person(name string) context.Context {
	token := &record.Token{ID: record.NewID(), Name: name, Role: record.Operator, Project: project, ExpiresAt: time.Now().Add(time.Hour)}
	issued, err := auth.Issue(s.t.Context(), s.store, token)
	must(s.t, err)
	return s.requestWith(issued)
}

func (s site) requestWith(bearer string) context.Context {
	token, err := auth.Check(s.t.Context(), s.store.Queries, "Bearer "+bearer)
	must(s.t, err)
	return auth.WithToken(s.t.Context(), token)
}

func (s site) logIn(caller context.Context, login map[string]string) context.Context {
	must(s.t, s.AttachLogin(caller, project, "hpc", login))
	return caller
}

func TestThePoolForgetsCredentialsThatTheRecordNoLongerHas(t *testing.T) {
	for name, c := range map[string]struct {
		change               func(s site, ada context.Context) error
		keepsOurs, keepsHers bool
	}{
		"no change": {func(site, context.Context) error { return nil }, true, true},
		"a new shared password": {func(s site, ada context.Context) error {
			return s.Update(ada, request, "hpc", map[string]string{"password": "new"}, nil)
		}, false, true},
		"a new login": {func(s site, ada context.Context) error {
			return s.AttachLogin(ada, project, "hpc", map[string]string{"user": "ada", "password": "new"})
		}, true, false},
		"a logout":  {func(s site, ada context.Context) error { return s.DetachLogin(ada, project, "hpc") }, true, false},
		"a removal": {func(s site, ada context.Context) error { return s.Delete(ada, request, "hpc") }, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			ada := s.logIn(s.person("ada"), adasLogin)
			sessionOf := func(caller context.Context) weak.Pointer[target.Session] {
				binding, err := s.Bind(caller, project, "hpc")
				must(t, err)
				session, err := s.Connect(caller, project, binding)
				must(t, err)
				return weak.Make(session)
			}
			ours, hers := sessionOf(t.Context()), sessionOf(ada)
			must(t, c.change(s.replica(), ada))
			runtime.GC()
			if ours.Value() == nil || hers.Value() == nil {
				t.Fatal("the pool did not hold the sessions to begin with")
			}

			_, err := s.Prune(t.Context())
			must(t, err)
			runtime.GC()
			keepsOurs, keepsHers := ours.Value() != nil, hers.Value() != nil
			if keepsOurs != c.keepsOurs || keepsHers != c.keepsHers {
				t.Errorf("the shared session is kept: %t, and the personal one: %t", keepsOurs, keepsHers)
			}
			runtime.KeepAlive(s.Pool)
		})
	}
}

func TestALoginServesOnlyItsHolder(t *testing.T) {
	targets := newSite(t)
	ada, bob := targets.logIn(targets.person("ada"), adasLogin), targets.person("bob")
	if err := targets.AttachLogin(bob, project, "hpc", map[string]string{"user": "root"}); !refusal.Invalid.Is(err) {
		t.Errorf("a login that would borrow the shared password: %v", err)
	}
	hers, _ := targets.Bind(ada, store.DefaultProject, "hpc")
	his, _ := targets.Bind(bob, store.DefaultProject, "hpc")
	if hers.Account != "ada@127.0.0.1" || his.Account != "shared@127.0.0.1" {
		t.Errorf("bindings: %+v and %+v", hers, his)
	}
	if target.CheckCaller(bob, hers) == nil || target.CheckCaller(ada, hers) != nil || target.CheckCaller(ada, his) != nil {
		t.Error("the wrong user may act")
	}
	if _, err := targets.Connect(t.Context(), store.DefaultProject, hers); err != nil {
		t.Errorf("a destroy by anyone could not connect: %v", err)
	}
}
