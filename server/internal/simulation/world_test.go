package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/daemon/wiring"
	"github.com/belay-run/belay/server/internal/engine"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/builtin"
	"github.com/belay-run/belay/server/internal/provider/local"
	"github.com/belay-run/belay/server/internal/provider/signalled"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/inbox"
	"github.com/belay-run/belay/server/internal/service/scaling"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/store/secret"
	"github.com/belay-run/belay/server/internal/template/value"
)

const project = store.DefaultProject

var request = store.Request{Project: project}

// world is a server and its cloud, inside a synctest bubble. It stands in for
// River and the runner alone, so that a worker can die at any boundary.
type world struct {
	*stack.Service
	scaling scaling.Service
	t       *testing.T
	ctx     context.Context
	cloud   *cloud
	key     *secret.Key

	plugin plugin

	workers sync.WaitGroup
	mu      sync.Mutex
	running map[string]*worker // by operation
	jobs    int64
	// lost is set once the database is gone, so that no worker starts again.
	lost bool
	// boundaries counts those passed, and the server dies at each in crashAt.
	boundaries int
	crashAt    map[int]bool
	crashes    int
	// dbFault says whether the nth write of a worker fails, and at which point.
	dbFault func(point string, n int) bool
	writes  int
}

type worker struct {
	kill  context.CancelFunc
	stops chan record.Stop
}

// inWorker marks the contexts whose transactions can be made to fail.
type inWorker struct{}

func newWorld(t *testing.T) *world {
	key, err := secret.Parse(secret.Generate())
	must(t, err)
	w := &world{t: t, ctx: context.Background(), key: key, running: map[string]*worker{}}
	w.reset(0)
	w.install()
	t.Cleanup(func() {
		w.workers.Wait()
		must(t, w.Store.Close())
	})
	return w
}

// install starts a server with a new database. Its targets are two regions of the cloud.
func (w *world) install() {
	st, err := store.OpenMemory(w.ctx, w.key)
	must(w.t, err)
	w.serve(st)
	must(w.t, target.Service{Pool: w.Targets}.Create(w.ctx, request, "cloud", "sim", nil))
	must(w.t, target.Service{Pool: w.Targets}.Create(w.ctx, request, "west", "sim", map[string]string{"region": "west"}))
}

func (w *world) serve(st *store.Store) {
	types := provider.NewRegistry(builtin.New(), local.New("unused", false), cloudProvider{world: w}, &w.plugin)
	core := wiring.NewCore(st, types.With(signalled.Extensions(inbox.Mailboxes{Store: st, Base: "http://127.0.0.1"})...), w, "home")
	w.Service, w.scaling = core.Stacks, core.Scaling
	st.Hooks = w
}

// loseDatabase kills the server for good, wherever it is.
func (w *world) loseDatabase() {
	w.mu.Lock()
	w.lost = true
	w.mu.Unlock()
	w.crash()
	w.settle()
	must(w.t, w.Store.Close())
	w.lost = false
}

// backUp returns a function that gives the server the database as it is now.
func (w *world) backUp() (restore func()) {
	file, err := os.CreateTemp("", "belay-backup")
	must(w.t, err)
	must(w.t, errors.Join(w.Store.Backup(w.ctx, file), file.Close()))
	return func() {
		w.loseDatabase()
		archive, err := store.OpenArchive(file.Name())
		must(w.t, err)
		st, err := archive.RestoreMemory(w.ctx, w.key)
		must(w.t, errors.Join(err, archive.Close(), os.Remove(file.Name())))
		w.serve(st)
	}
}

// reset gives the server an empty cloud, with no faults.
func (w *world) reset(seed uint64) {
	w.cloud = newCloud(seed)
	w.cloud.recordedID = func(token string) string {
		row, _, err := w.Store.Addressee(w.ctx, token)
		if err != nil {
			return ""
		}
		return row.Object.ID
	}
	w.cloud.boundary, w.cloud.crash = w.boundary, w.crash
	w.boundaries, w.writes, w.crashes = 0, 0, 0
	w.heal()
}

func (w *world) heal() {
	w.cloud.heal()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.crashAt, w.dbFault = map[int]bool{}, func(string, int) bool { return false }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) Enqueue(_ context.Context, _ *store.Tx, op *record.Operation, epoch int, _ string) (int64, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.jobs++
	id, job := op.ID, w.jobs
	w.workers.Go(func() { w.work(id, epoch, job) })
	return job, nil
}

func (w *world) work(id string, epoch int, job int64) {
	time.Sleep(100 * time.Microsecond)
	if op, err := w.Store.Operation(w.ctx, project, id); err != nil || op.JobID != job {
		return // the transaction that queued it was rolled back
	}
	op, err := w.Operations.Claim(w.ctx, project, id, epoch, fmt.Sprint("worker-", job))
	if errors.Is(err, store.ErrFenced) {
		return
	}
	ctx, kill := context.WithCancel(context.WithValue(w.ctx, inWorker{}, true))
	defer kill()
	self := &worker{kill: kill, stops: make(chan record.Stop, 100)}
	w.mu.Lock()
	w.running[id] = self
	if w.lost {
		kill()
	}
	w.mu.Unlock()
	if err == nil {
		err = w.Engine.Run(ctx, op, engine.Control{Stops: self.stops, Stored: w.Operations.Wake, Lease: func(context.Context) error { return nil }})
	}
	w.mu.Lock()
	delete(w.running, id)
	lost := w.lost
	w.mu.Unlock()
	if err == nil || lost {
		return
	}
	if ctx.Err() == nil && !errors.Is(err, engine.ErrHandedOver) {
		w.t.Errorf("seed %d: the operation broke off: %v", w.cloud.seed, err)
	}
	time.Sleep(10 * time.Millisecond)
	if err := w.Operations.Reassign(w.ctx, op, ctx.Err() != nil); err != nil {
		w.t.Error(err)
	}
}

// StopRequested delivers late, so that a request can cross with a commit.
func (w *world) StopRequested() {
	w.workers.Go(func() {
		time.Sleep(3*time.Millisecond + 7)
		for id, running := range w.snapshot() {
			if stop, _ := w.Store.StopRequested(w.ctx, id); stop != "" {
				running.stops <- stop
			}
		}
	})
}

func (w *world) snapshot() map[string]*worker {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.running)
}

// handOver does what SIGTERM does.
func (w *world) handOver() {
	for _, running := range w.snapshot() {
		running.stops <- record.StopHandover
	}
}

// crash does what kill -9 does.
func (w *world) crash() {
	w.cloud.notef("the server dies")
	w.mu.Lock()
	defer w.mu.Unlock()
	w.crashes++
	for _, running := range w.running {
		running.kill()
	}
}

func (w *world) boundary() {
	w.mu.Lock()
	w.boundaries++
	due := w.crashAt[w.boundaries]
	w.mu.Unlock()
	if due {
		w.crash()
	}
}

// BeforeBegin lets all that is ready to run do so, which makes batches repeatable.
func (w *world) BeforeBegin(context.Context) error {
	time.Sleep(50*time.Microsecond + 1)
	return nil
}

func (w *world) BeforeCommit(ctx context.Context) error { return w.atCommit(ctx, "before") }
func (w *world) AfterCommit(ctx context.Context) error  { return w.atCommit(ctx, "after") }

func (w *world) atCommit(ctx context.Context, point string) error {
	if ctx.Value(inWorker{}) == nil {
		return nil
	}
	w.boundary()
	w.mu.Lock()
	w.writes++
	fails := w.dbFault(point, w.writes)
	w.mu.Unlock()
	if fails {
		w.cloud.notef("the database fails %s a commit", point)
		return errors.New("injected")
	}
	return ctx.Err()
}

// settle waits until no operation is running.
func (w *world) settle() { w.workers.Wait() }

func (w *world) stack(nameOrID string) *record.Stack {
	w.t.Helper()
	found, err := stack.Find(w.ctx, w.Store.Queries, project, nameOrID)
	must(w.t, err)
	return found
}

func (w *world) rows(stackID string) []*record.Resource {
	w.t.Helper()
	rows, err := w.Store.Resources(w.ctx, stackID)
	must(w.t, err)
	return rows
}

// audit compares the cloud with the record of the stacks that have used it.
// Unless someone else has deleted things, it goes both ways.
func (w *world) audit(meddled bool, stacks []*record.Stack, rows []*record.Resource) (faults []string) {
	faults = append(faults, w.cloud.violations...)
	for _, s := range stacks {
		if s.Holder != "" || s.Successor != "" || strings.HasSuffix(string(s.Status), "IN_PROGRESS") {
			faults = append(faults, fmt.Sprintf("stale lock: %s is %s, and held by %q", s.Name, s.Status, s.Holder))
		}
	}
	unclaimed := map[string]*object{}
	for _, o := range w.cloud.contents() {
		if !o.foreign {
			unclaimed[o.mark.Token] = o
		}
	}
	for _, row := range rows {
		o := unclaimed[row.ID]
		if row.Stage != record.Rejected {
			delete(unclaimed, row.ID)
		}
		switch {
		case strings.HasSuffix(string(row.Status()), "IN_PROGRESS"):
			faults = append(faults, fmt.Sprintf("%s is left %s", row.Path, row.Status()))
		case row.Stage != record.Ready || row.Binding.Kind != "sim" || row.Nest != nil || row.Standing == record.Leftover || meddled:
		case o == nil || o.deleting || o.phase != provider.Ready || !sameProperties(o.properties, row.Object.Properties):
			faults = append(faults, fmt.Sprintf("%s is on record as ready with %s, but the cloud has %+v", row.Path, row.Object.Properties, o))
		}
	}
	for _, o := range unclaimed {
		faults = append(faults, "leak: "+o.serial+" is not on record")
	}
	return faults
}

func sameProperties(a, b value.Value) bool {
	return !slices.ContainsFunc(append(a.Keys(), b.Keys()...), func(name string) bool { return !a.Get(name).Equal(b.Get(name)) })
}
