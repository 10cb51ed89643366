package simulation

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/template/value"
)

// plugin behaves as a provider in another process would. Only its target can plan, its
// calls block until they are done, and each hands back private state that the next needs.
type plugin struct {
	mu sync.Mutex
	// serials holds, by ID, the private state that each object was last given.
	serials map[string]int64
	made    int
}

var widgetType = &provider.Type{
	Name: "Plugin::Widget", Open: true, Unmarked: true, CallTimeout: time.Hour,
	Plan: func(proposal provider.Proposal, diff *provider.Diff) error {
		return proposal.Ask(func(_ context.Context, handler provider.Handler) error {
			handler.(*plugin).plan(proposal, diff)
			return nil
		})
	},
}

func (*plugin) Kind() string                                          { return "plugin" }
func (*plugin) Types() provider.Types                                 { return provider.Declare(widgetType) }
func (*plugin) Settings() []provider.Setting                          { return nil }
func (p *plugin) Open(map[string]string) (provider.Connection, error) { return p, nil }
func (*plugin) Account(context.Context) (string, error)               { return "plugin", nil }
func (p *plugin) Handler(string) provider.Handler                     { return p }
func (*plugin) Traits() provider.Traits                               { return provider.Traits{} }

func (*plugin) plan(proposal provider.Proposal, diff *provider.Diff) {
	if proposal.Changes("Shape") {
		diff.Replace = []string{"Shape"}
	}
	if proposal.Changes("Colour") {
		diff.Warnings = []provider.Problem{provider.Problemf("Colour", "the paint takes a while to dry.")}
	}
}

func (p *plugin) Create(ctx context.Context, object provider.Object) (*provider.Result, error) {
	select {
	case <-time.After(20 * time.Minute):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.made++
	result := &provider.Result{ID: fmt.Sprint("widget-", p.made), Memo: value.Int(1)}
	p.serials[result.ID] = 1
	if object.Properties.Get("Shape").Text() == "impossible" {
		return result, provider.Permanent.Errorf("it came out half made")
	}
	return result, nil
}

func (*plugin) Find(context.Context, provider.Object) (provider.Identity, error) {
	return provider.Identity{}, provider.NotFound.Errorf("it has no way to look")
}

func (p *plugin) Read(_ context.Context, object provider.Object) (provider.State, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.serials[object.ID] == 0 {
		return provider.State{}, provider.NotFound.Errorf("there is no %s", object.ID)
	}
	return provider.State{}, nil
}

func (p *plugin) Update(_ context.Context, object provider.Object) (*provider.Result, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !object.Memo.Equal(value.Int(p.serials[object.ID])) {
		return nil, provider.Permanent.Errorf("its private state is stale")
	}
	p.serials[object.ID]++
	result := &provider.Result{Memo: value.Int(p.serials[object.ID]), Warnings: []string{"It is still wet."}}
	if object.Properties.Get("Colour").Text() == "impossible" {
		return result, provider.Permanent.Errorf("the paint ran out")
	}
	return result, nil
}

func (p *plugin) Delete(_ context.Context, object provider.Object, _ provider.Deletion) (*provider.Result, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.serials, object.ID)
	return nil, nil
}

func TestTheContractServesAProviderThatPlansOnItsTarget(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.plugin.serials = map[string]int64{}
		must(t, target.Service{Pool: s.Targets}.Create(s.ctx, request, "plug", "plugin", nil))
		onPlugin := func(a *stack.Application) { a.Spec.Targets = []stack.TargetChoice{{Target: "plug"}} }
		widget := func(shape, colour string) string {
			return resources(fmt.Sprintf("W Plugin::Widget {Shape: %s, Colour: %s}", shape, colour))
		}
		planOf := func(text string) *stack.Proposal {
			proposal, err := s.Plan(s.ctx, project, "s", applicationOf(text, onPlugin).Spec)
			must(t, err)
			return proposal
		}
		s.up(record.CreateComplete, widget("round", "red"), onPlugin)

		wantText(t, planOf(widget("round", "blue")).Warnings[0].Message, "the paint takes a while")
		op := s.up(record.UpdateComplete, widget("round", "blue"), onPlugin)
		if !slices.ContainsFunc(op.Warnings, func(w record.Warning) bool { return w.Path == "W" && w.Message == "It is still wet." }) {
			t.Errorf("the warnings are %v", op.Warnings)
		}

		// The rollback works only with the private state that came with the failure.
		wantText(t, s.up(record.UpdateRollbackComplete, widget("round", "impossible"), onPlugin).Reason, "the paint ran out")

		wantText(t, string(planOf(widget("impossible", "blue")).Changes[0].Action), "REPLACE")
		wantText(t, s.up(record.UpdateRollbackComplete, widget("impossible", "blue"), onPlugin).Reason, "half made")
		if s.plugin.made != 2 || len(s.plugin.serials) != 1 || s.plugin.serials["widget-1"] != 4 {
			t.Errorf("of %d widgets, these are left: %v", s.plugin.made, s.plugin.serials)
		}
	})
}
