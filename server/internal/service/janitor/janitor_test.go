package janitor_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/daemon/wiring"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/builtin"
	"github.com/belay-run/belay/server/internal/provider/local"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/janitor"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/store/secret"
)

// idleQueue has no workers, so every operation stays where it began.
type idleQueue struct{}

func (idleQueue) Enqueue(context.Context, *store.Tx, *record.Operation, int, string) (int64, error) {
	return 1, nil
}
func (idleQueue) StopRequested() {}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAStuckStackIsSweptOnlyAsItWasShown(t *testing.T) {
	ctx, request := t.Context(), store.Request{Project: store.DefaultProject}
	st := must(store.OpenSQLite(ctx, filepath.Join(t.TempDir(), "db"), must(secret.Parse(secret.Generate()))))
	defer st.Close()
	stacks := wiring.NewCore(st, provider.NewRegistry(builtin.New(), local.New(t.TempDir(), false)), idleQueue{}, "home").Stacks
	bundle := &record.Bundle{Entry: "a.yaml", Files: map[string][]byte{"a.yaml": []byte("Resources: {A: {Type: OS::Heat::None}}")}}
	must(stacks.Apply(ctx, request, stack.Application{Stack: "slow", Spec: stack.Spec{Bundle: bundle}}))
	j := janitor.New(stacks)

	if found := must(j.Find(ctx, request.Project, janitor.Criteria{}, time.Now().Add(59*time.Minute))); len(found) != 0 {
		t.Errorf("within the hour: %+v", found[0])
	}
	found := must(j.Find(ctx, request.Project, janitor.Criteria{}, time.Now().Add(61*time.Minute)))
	if len(found) != 1 || found[0].SkipReason != "" || !strings.Contains(found[0].Reason, "CREATE_IN_PROGRESS with no progress") {
		t.Fatalf("after an hour: %+v", found)
	}
	// By the real clock it is not stuck, so the confirmation no longer holds.
	if swept := must(j.Sweep(ctx, request.Project, janitor.Criteria{}, []string{found[0].ID}, false)); swept[0].SkipReason == "" || swept[0].Operation != nil {
		t.Errorf("swept: %+v", swept[0])
	}
}
