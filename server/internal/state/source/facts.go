package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay-run/belay/server/internal/platform/remedy"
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

// factResolver answers one revision's look-ups, each the same way every time.
type factResolver struct {
	*Loader
	stack    *record.Stack
	revision *record.Revision
	stored   bool

	mu       sync.Mutex
	answers  map[fact.Query]value.Value
	sessions sync.Map // record.Binding → *target.Session
}

func (r *factResolver) lookup(ctx context.Context) func(fact.Query) (value.Value, error) {
	r.answers = make(map[fact.Query]value.Value, len(r.revision.Facts))
	for _, known := range r.revision.Facts {
		r.answers[known.Query] = known.Answer
	}
	return func(query fact.Query) (answer value.Value, err error) {
		r.mu.Lock()
		answer, known := r.answers[query]
		r.mu.Unlock()
		switch {
		case known:
			return answer, nil
		case r.stored:
			err = r.store.WithRetry(ctx, func() (err error) {
				answer, err = r.askAndStore(ctx, query)
				return err
			})
		case query.Kind == fact.Export:
			answer, err = r.export(ctx, r.store.Queries, query)
		default:
			answer, err = r.askTarget(ctx, query)
		}
		if err != nil {
			return value.Null(), err
		}
		return r.remember(query, answer), nil
	}
}

// remember keeps the first answer to a question that was asked twice at once.
func (r *factResolver) remember(query fact.Query, answer value.Value) value.Value {
	r.mu.Lock()
	defer r.mu.Unlock()
	if first, known := r.answers[query]; known {
		return first
	}
	r.answers[query] = answer
	r.revision.Facts = append(r.revision.Facts, record.Fact{Query: query, Answer: answer})
	return answer
}

// askAndStore answers a look-up that depended on a value the plan did not know, and stores the answer with the revision.
func (r *factResolver) askAndStore(ctx context.Context, query fact.Query) (answer value.Value, err error) {
	if query.Kind != fact.Export {
		answer, err = r.askTarget(ctx, query)
		if err != nil {
			return answer, err
		}
	}
	err = r.store.Change(ctx, r.stack.Project, func(tx *store.Tx) error {
		revision, err := tx.Revision(ctx, r.stack.ID, r.revision.Number)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(revision.Facts, func(known record.Fact) bool { return known.Query == query }); i >= 0 {
			answer = revision.Facts[i].Answer
			return nil
		}
		// Under the project's lock, the export cannot go before its use is recorded.
		if query.Kind == fact.Export {
			answer, err = r.export(ctx, tx.Queries, query)
			if err != nil {
				return err
			}
		}
		revision.Facts = append(revision.Facts, record.Fact{Query: query, Answer: answer})
		return errors.Join(tx.PutRevision(ctx, revision), tx.AddUsage(ctx, r.stack.Project, revision))
	})
	return answer, err
}

func (r *factResolver) export(ctx context.Context, q store.Queries, query fact.Query) (value.Value, error) {
	found, err := export.NewResolver(q, r.stack, r.revision).Resolve(ctx, query)
	return found.Value, err
}

func (r *factResolver) askTarget(ctx context.Context, query fact.Query) (answer value.Value, err error) {
	kind := awsKind
	// Heat's custom constraints have names such as nova.flavor.
	if query.Kind == heat.ProjectFact || query.Kind == heat.ZonesFact || query.Kind == fact.Object && strings.Contains(query.Type, ".") {
		kind = heatKind
	}
	binding, err := r.targetFor(kind, query)
	if err != nil {
		return value.Null(), err
	}
	budget := retry.Budget{Key: query.Key, Brief: !r.stored}
	err = budget.Do(ctx, func() error {
		session, err := r.connect(ctx, binding)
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

// targetFor returns the target that the asking template is on.
func (r *factResolver) targetFor(kind string, query fact.Query) (record.Binding, error) {
	candidates := r.revision.Bindings(kind, query.Alias)
	switch {
	case len(candidates) == 0:
		err := fmt.Errorf("this needs a target of kind %s, and the stack has none. Bind one", kind)
		return record.Binding{}, remedy.Attach(err, remedy.BindTarget.Remedy())
	case len(candidates) > 1 && query.Kind != fact.Document: // a URL means the same from anywhere
		err := fmt.Errorf("this depends on the account and region, and the template could be on %s or on %s. "+
			"Bind one to the alias %q, or nest the template on an alias", candidates[0].Target, candidates[1].Target, kind)
		return record.Binding{}, remedy.Attach(err, remedy.BindTarget.OnName(kind))
	}
	return candidates[0], nil
}

func (r *factResolver) connect(ctx context.Context, binding record.Binding) (*target.Session, error) {
	if session, ok := r.sessions.Load(binding); ok {
		return session.(*target.Session), nil
	}
	session, err := r.targets.Connect(ctx, r.stack.Project, binding)
	if err == nil {
		r.sessions.Store(binding, session)
	}
	return session, err
}
