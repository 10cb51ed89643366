// Package object is the only caller of resource handlers. It takes one object
// through one action at a time: journal the intent, act, journal the result.
//
// What must hold for every call lives here once: the check of ownership, time-outs,
// retries, the wait for an object to settle, the masking of secrets in what a provider
// says, and the containment of panics. It knows nothing of templates, or of the order
// in which a stack's objects are visited.
package object

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/retry"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
)

var (
	// ErrInterrupted means that a step stopped because it was told to. That is no failure.
	ErrInterrupted = errors.New("interrupted")
	// ErrVanished means that the object was found to be gone, and its row has been dropped.
	ErrVanished = errors.New("the object no longer exists")
	// ErrHandedOver is the cause with which a step's context ends when the server is
	// stopping. Another server resumes the step, so it is not recorded as abandoned.
	ErrHandedOver = errors.New("the operation was handed over")
)

// Interrupted reports whether err is ErrInterrupted.
func Interrupted(err error) bool { return errors.Is(err, ErrInterrupted) }

// HandingOver reports whether ctx ended with ErrHandedOver.
func HandingOver(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrHandedOver) }

// Config is what the steps of one operation share.
type Config struct {
	Store   *store.Store
	Types   *provider.Registry
	Targets *target.Pool

	// Stack is read only for its ID, name, project and last restore.
	Stack   *record.Stack
	Rows    *plan.Rows
	Journal *journal.Journal

	// Alive ends when nothing more can be recorded. Only then is a call abandoned
	// that may be changing something.
	Alive context.Context
	// Lease returns once it is certain that nobody has taken the operation over.
	// It is called before each call that may change something.
	Lease func(context.Context) error
	// Measure, unless it is nil, is called before each call of a handler, and end after it.
	Measure func(ctx context.Context, typeName string, row *record.Resource) (end func(error))

	// EmptyBuckets and SkipSignals are as in record.ChangeOptions.
	EmptyBuckets, SkipSignals bool
	// RetriesLeftovers makes it a failure if a leftover cannot be deleted. In any other
	// operation a leftover is tried only to free what it uses.
	RetriesLeftovers bool
	// Impatient gives up soon on a target that does not answer.
	Impatient bool
}

// Manager acts on the objects of one stack. It is safe for concurrent use.
type Manager struct {
	config  Config
	started time.Time
	// blockersExpected shortens the wait for an object that is in use.
	blockersExpected atomic.Bool
	connections      sync.Map // record.Binding → *connection
}

// NewManager returns the manager for one worker's time with an operation.
func NewManager(config Config) *Manager {
	return &Manager{config: config, started: time.Now()}
}

// ExpectBlockers says that earlier deletes have left objects behind, so one that is
// still in use is unlikely to be let go of.
func (m *Manager) ExpectBlockers() { m.blockersExpected.Store(true) }

// connection is what came of connecting to one target.
type connection struct {
	turn    chan struct{}
	session *target.Session
	err     error
}

// ForgetConnections has each target tried afresh, as at the start of a phase.
func (m *Manager) ForgetConnections() { m.connections.Clear() }

// connect remembers a failure too, so a target that is gone is waited for once
// and not once for each of its objects.
func (m *Manager) connect(ctx context.Context, binding record.Binding) (*target.Session, error) {
	stored, ok := m.connections.Load(binding)
	if !ok {
		stored, _ = m.connections.LoadOrStore(binding, &connection{turn: make(chan struct{}, 1)})
	}
	c := stored.(*connection)
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ErrInterrupted
	}
	if c.session != nil || c.err != nil {
		return c.session, c.err
	}
	budget := retry.Budget{Key: m.config.Stack.Name, Brief: m.config.Impatient}
	err := budget.Do(ctx, func() error {
		return m.config.Store.WithRetry(ctx, func() (err error) {
			c.session, err = m.config.Targets.Connect(ctx, m.config.Stack.Project, binding)
			return err
		})
	})
	if err != nil && ctx.Err() != nil {
		return nil, ErrInterrupted
	}
	c.err = err
	return c.session, err
}
