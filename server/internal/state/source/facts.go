package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/retry"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/export"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/heat"
	"github.com/belay-run/belay/server/internal/template/value"
)

// awsKind is the kind of target that answers every look-up but Heat's.
const awsKind = "aws"

// oracle answers one revision's questions, each the same way every time.
type oracle struct {
	*Loader
	stack    *record.Stack
	revision *record.Revision
	stored   bool

	mu       sync.Mutex
	answers  map[fact.Query]value.Value
	sessions sync.Map // record.Binding → *target.Session
}

func (o *oracle) lookup(ctx context.Context) func(fact.Query) (value.Value, error) {
	o.answers = make(map[fact.Query]value.Value, len(o.revision.Facts))
	for _, known := range o.revision.Facts {
		o.answers[known.Query] = known.Answer
	}
	return func(query fact.Query) (answer value.Value, err error) {
		o.mu.Lock()
		answer, known := o.answers[query]
		o.mu.Unlock()
		switch {
		case known:
			return answer, nil
		case o.stored:
			err = o.store.Patiently(ctx, func() (err error) {
				answer, err = o.askAndStore(ctx, query)
				return err
			})
		case query.Kind == fact.Export:
			answer, err = o.export(ctx, o.store.Queries, query)
		default:
			answer, err = o.askTarget(ctx, query)
		}
		if err != nil {
			return value.Null(), err
		}
		return o.remember(query, answer), nil
	}
}

// remember keeps the first answer to a question that was asked twice at once.
func (o *oracle) remember(query fact.Query, answer value.Value) value.Value {
	o.mu.Lock()
	defer o.mu.Unlock()
	if first, known := o.answers[query]; known {
		return first
	}
	o.answers[query] = answer
	o.revision.Facts = append(o.revision.Facts, record.Fact{Query: query, Answer: answer})
	return answer
}

// askAndStore serves a question that depended on a value the plan did not know.
func (o *oracle) askAndStore(ctx context.Context, query fact.Query) (answer value.Value, err error) {
	if query.Kind != fact.Export {
		if answer, err = o.askTarget(ctx, query); err != nil {
			return answer, err
		}
	}
	err = o.store.Change(ctx, o.stack.Project, func(tx *store.Tx) error {
		revision, err := tx.Revision(ctx, o.stack.ID, o.revision.Number)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(revision.Facts, func(known record.Fact) bool { return known.Query == query }); i >= 0 {
			answer = revision.Facts[i].Answer
			return nil
		}
		// Under the project's lock, the export cannot go before its use is recorded.
		if query.Kind == fact.Export {
			if answer, err = o.export(ctx, tx.Queries, query); err != nil {
				return err
			}
		}
		revision.Facts = append(revision.Facts, record.Fact{Query: query, Answer: answer})
		return errors.Join(tx.PutRevision(ctx, revision), tx.AddUsage(ctx, o.stack.Project, revision))
	})
	return answer, err
}

func (o *oracle) export(ctx context.Context, q store.Queries, query fact.Query) (value.Value, error) {
	found, err := export.NewResolver(q, o.stack, o.revision).Resolve(ctx, query)
	return found.Value, err
}

func (o *oracle) askTarget(ctx context.Context, query fact.Query) (answer value.Value, err error) {
	kind := awsKind
	// Heat's custom constraints have names such as nova.flavor.
	if query.Kind == heat.ProjectFact || query.Kind == heat.ZonesFact || query.Kind == fact.Object && strings.Contains(query.Type, ".") {
		kind = heatKind
	}
	binding, err := o.answerer(kind, query)
	if err != nil {
		return value.Null(), err
	}
	budget := retry.Budget{Key: query.Key, Brief: !o.stored}
	err = budget.Do(ctx, func() error {
		session, err := o.connect(ctx, binding)
		if err != nil {
			return err
		}
		answerer, ok := session.Connection.(provider.FactSource)
		if !ok {
			return provider.Permanent.Errorf("the target %q answers no look-ups", binding.Target)
		}
		answer, err = answerer.Lookup(ctx, query)
		return err
	})
	return answer, err
}

// answerer returns the target that the asking template is on.
func (o *oracle) answerer(kind string, query fact.Query) (record.Binding, error) {
	candidates := o.revision.Bindings(kind, query.Alias)
	switch {
	case len(candidates) == 0:
		return record.Binding{}, fmt.Errorf("this needs a target of kind %s, and the stack has none. Bind one with --target NAME", kind)
	case len(candidates) > 1 && query.Kind != fact.Document: // a URL means the same from anywhere
		return record.Binding{}, fmt.Errorf("this depends on the account and region, and the template could be on %s or on %s. "+
			"Bind one with --target %s=NAME, or nest the template on an alias", candidates[0].Target, candidates[1].Target, kind)
	}
	return candidates[0], nil
}

func (o *oracle) connect(ctx context.Context, binding record.Binding) (*target.Session, error) {
	if session, ok := o.sessions.Load(binding); ok {
		return session.(*target.Session), nil
	}
	session, err := o.targets.Connect(ctx, o.stack.Project, binding)
	if err == nil {
		o.sessions.Store(binding, session)
	}
	return session, err
}
