package target_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/store/secret"
)

func TestALoginServesOnlyItsHolder(t *testing.T) {
	key, _ := secret.Parse(secret.Generate())
	st, err := store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "db"), key)
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	targets := target.Service{Pool: target.NewPool(st, provider.NewRegistry(hpc.Providers(false)...), "home")}
	ada, bob := auth.WithToken(t.Context(), &record.Token{Name: "ada"}), auth.WithToken(t.Context(), &record.Token{Name: "bob"})
	err = errors.Join(
		targets.Create(ada, store.Request{Project: store.DefaultProject}, "hpc", "slurm", map[string]string{
			"host": "127.0.0.1", "user": "shared", "password": "ours",
			"known-hosts": "127.0.0.1 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA",
		}),
		targets.AttachLogin(ada, store.DefaultProject, "hpc", map[string]string{"user": "ada", "password": "hers"}))
	if err != nil {
		t.Fatal(err)
	}
	if err := targets.AttachLogin(bob, store.DefaultProject, "hpc", map[string]string{"user": "root"}); !refusal.Invalid.Is(err) {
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
