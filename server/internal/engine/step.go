package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/retry"
	"github.com/belay-run/belay/server/internal/target"
	"github.com/belay-run/belay/server/internal/value"
)

const (
	// callTimeout bounds one call of a handler, which never waits for an object.
	callTimeout = 5 * time.Minute
	// staleCheck is how long an ownership check stays good while intent is written.
	staleCheck = time.Second
)

// errInterrupted means that a step stopped because it was told to. It is no cause.
var errInterrupted = errors.New("interrupted")

// step is one action on one object.
type step struct {
	*run
	// ctx interrupts waits. A call that changes something is never interrupted,
	// since its outcome has to be known.
	ctx     context.Context
	row     *record.Resource
	kind    *provider.Type
	session *target.Session
	handler provider.Handler
	// spareDisplaced retains an object that an update swaps for another.
	spareDisplaced bool
	// recall is good until recallUntil, or the next wait.
	recall      *provider.Recall
	recallUntil time.Time
}

// connection is what came of connecting to one target in this phase.
type connection struct {
	turn    chan struct{}
	session *target.Session
	err     error
}

func (r *run) newStep(ctx context.Context, row *record.Resource, kind *provider.Type, binding record.Binding) (*step, error) {
	session, err := r.connect(ctx, binding)
	if err != nil {
		return nil, err
	}
	return &step{run: r, ctx: ctx, row: row, kind: kind, session: session, handler: session.Handler(kind.Name)}, nil
}

// connect remembers a failure too, so a target that is gone is waited for once
// and not once for each of its objects.
func (r *run) connect(ctx context.Context, binding record.Binding) (*target.Session, error) {
	stored, ok := r.connections.Load(binding)
	if !ok {
		stored, _ = r.connections.LoadOrStore(binding, &connection{turn: make(chan struct{}, 1)})
	}
	c := stored.(*connection)
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, errInterrupted
	}
	if c.session != nil || c.err != nil {
		return c.session, c.err
	}
	err := (&retry.Budget{Key: r.stack.Name, Brief: r.impatient}).Do(ctx, func() error {
		return r.Store.Patiently(ctx, func() (err error) {
			c.session, err = r.Targets.Connect(ctx, r.stack.Project, binding)
			return err
		})
	})
	if err != nil && ctx.Err() != nil {
		return nil, errInterrupted
	}
	c.err = err
	return c.session, err
}

// put records the row's next state, with an event if its status has changed.
func (s *step) put(row *record.Resource) {
	e := entry{put: []*record.Resource{row}}
	if s.row == nil || s.row.Status() != row.Status() {
		e.events, e.headway = []record.Event{eventOf(row, row.Status(), row.Note)}, row.Stage == record.Ready
	}
	s.row = row
	s.journal.record(e)
}

// intend records what is about to be done, and returns once that is durable.
func (s *step) intend(row *record.Resource) error {
	if s.ctx.Err() != nil {
		return errInterrupted
	}
	s.put(row)
	if s.journal.sync(s.alive) != nil {
		return errInterrupted
	}
	return nil
}

// ask makes a call that changes nothing, and repeats it while that may help.
func (s *step) ask(call func(context.Context) error) error {
	budget := s.budget()
	for {
		err := s.call(s.ctx, call)
		if err == nil {
			return nil
		}
		if s.ctx.Err() != nil {
			return errInterrupted
		}
		if err := s.pause(budget, err); err != nil {
			return err
		}
	}
}

// send makes a call that changes something, once. If the error is
// errInterrupted, the call was not made.
func (s *step) send(call func(context.Context) error) error {
	return s.call(s.alive, func(ctx context.Context) error {
		if s.control.Lease(s.ctx) != nil || s.ctx.Err() != nil {
			return errInterrupted
		}
		return call(s.recalling(ctx)) // the lease may have been a long wait
	})
}

func (s *step) call(ctx context.Context, call func(context.Context) error) (err error) {
	release, err := s.session.Acquire(s.ctx)
	if err != nil {
		return errInterrupted
	}
	defer release()
	if s.control.Measure != nil {
		end := s.control.Measure(ctx, s.kind.Name, s.row)
		defer func() { end(err) }()
	}
	ctx, cancel := context.WithTimeout(s.recalling(ctx), callTimeout)
	defer cancel()
	defer func() {
		if fault := recover(); fault != nil {
			s.Store.Log.ErrorContext(ctx, "a handler panicked", "type", s.kind.Name, "stack", string(debug.Stack()))
			err = s.redacted(provider.Unsure, fmt.Sprint("a fault in Belay's handler: ", fault))
		}
	}()
	if err = call(ctx); err == nil || interrupted(err) {
		return err
	}
	return &provider.Error{Class: provider.ClassOf(err), Lasting: provider.IsLasting(err), Err: s.redacted(provider.ClassOf(err), err.Error())}
}

func (s *step) recalling(ctx context.Context) context.Context {
	if now := time.Now(); !now.Before(s.recallUntil) {
		s.recall, s.recallUntil = new(provider.Recall), now.Add(staleCheck)
	}
	return provider.WithRecall(ctx, s.recall)
}

// redacted is the only way that a provider's words get into the record.
func (s *step) redacted(class provider.Class, text string) error {
	return class.Errorf("%s", value.Redact(text, slices.Concat(s.secrets(), s.session.Secrets)))
}

func (s *step) budget() *retry.Budget {
	budget := &retry.Budget{Key: s.stack.Name + "/" + s.row.Path, Release: s.kind.Release, Timeout: s.timeout()}
	if s.obstructed {
		budget.Release = min(budget.Release, retry.LastingRelease)
	}
	return budget
}

// pause waits until a failed call is worth repeating, or returns why it is not.
func (s *step) pause(budget *retry.Budget, err error) error {
	delay, again := budget.Next(err)
	if !again || interrupted(err) {
		return err
	}
	if delay >= time.Second && !provider.Unfinished.Is(err) {
		s.journal.record(entry{events: []record.Event{{Path: s.row.Path, Message: "Trying again: " + sentence(err.Error())}}})
	}
	return s.sleep(delay)
}

func (s *step) sleep(duration time.Duration) error {
	s.recallUntil = time.Time{}
	if retry.Sleep(s.ctx, duration) != nil {
		return errInterrupted
	}
	return nil
}

// calls says what came of the tries at a change that did not go through.
type calls struct{ made, unsure bool }

// change makes a call on an object that exists. Before each try it checks that
// the object is still ours, and before the first it makes the intent durable.
func (s *step) change(intent *record.Resource, call func(context.Context, provider.Object) error) (tries calls, err error) {
	budget := s.budget()
	for {
		if _, err := s.inspect(); err != nil {
			return tries, err
		}
		if s.row != intent {
			checked := time.Now()
			if err := s.intend(intent); err != nil {
				return tries, err
			}
			if time.Since(checked) > staleCheck {
				continue
			}
		}
		hidden := s.mayBeHidden()
		err := s.send(func(ctx context.Context) error { return call(ctx, s.row.Object) })
		if interrupted(err) {
			return tries, err
		}
		tries.made, tries.unsure = true, tries.unsure || provider.Unsure.Is(err) || provider.Unfinished.Is(err)
		switch {
		case err == nil:
			return tries, nil
		case hidden && provider.NotFound.Is(err):
			err = s.awaitVisibility(1)
		default:
			err = s.pause(budget, err)
		}
		if err != nil {
			return tries, err
		}
	}
}

func interrupted(err error) bool { return errors.Is(err, errInterrupted) }

func handingOver(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrHandedOver) }

func eventOf(row *record.Resource, status record.Status, message string) record.Event {
	event := record.Event{Path: row.Path, Type: row.ShownType(), Status: status, Message: message}
	if row.Nest == nil {
		event.ResourceID, event.PhysicalID = row.ID, row.Object.ID
	}
	return event
}
