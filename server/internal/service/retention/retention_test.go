package retention

import (
	"context"
	"errors"
	"math"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/integration/services"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/store/secret"
)

func TestMain(m *testing.M) { os.Exit(services.Run(m)) }

const day = 24 * time.Hour

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// history is a store, and a count of the events in it after each commit.
type history struct {
	*store.Store
	t      *testing.T
	stacks []string
	counts []int
}

func onBothDatabases(t *testing.T, test func(*testing.T, *history)) {
	key, err := secret.Parse(secret.Generate())
	must(t, err)
	for name, open := range map[string]func(*testing.T) (*store.Store, error){
		"sqlite": func(t *testing.T) (*store.Store, error) { return store.OpenMemory(t.Context(), key) },
		"postgres": func(t *testing.T) (*store.Store, error) {
			return store.OpenPostgres(t.Context(), services.Postgres(t), key)
		},
	} {
		t.Run(name, func(t *testing.T) {
			st, err := open(t)
			must(t, err)
			defer st.Close()
			test(t, &history{Store: st, t: t})
		})
	}
}

func (*history) BeforeBegin(context.Context) error  { return nil }
func (*history) BeforeCommit(context.Context) error { return nil }

func (h *history) AfterCommit(ctx context.Context) error {
	count := 0
	for _, id := range h.stacks {
		events, err := h.ListEvents(ctx, store.EventFilter{StackID: id}, store.Page{Limit: math.MaxInt32})
		must(h.t, err)
		count += len(events)
	}
	h.counts = append(h.counts, count)
	return nil
}

// add stores a stack and its operations, oldest first. Each has as many events as its Sequence says.
func (h *history) add(status record.Status, ops ...*record.Operation) {
	ctx := h.t.Context()
	stack := &record.Stack{ID: record.NewID(), Project: store.DefaultProject, Name: record.NewID(), Status: status}
	h.stacks = append(h.stacks, stack.ID)
	must(h.t, h.Write(ctx, func(tx *store.Tx) (err error) {
		for _, op := range ops {
			op.ID, op.Project, op.StackID = record.NewID(), stack.Project, stack.ID
			events := make([]record.Event, op.Sequence)
			op.Sequence = 0
			for i := range events {
				events[i] = op.Stamp(record.Event{})
			}
			if op.Kind == record.KindRun {
				stack.LastRun.OperationID = op.ID
			}
			err = errors.Join(err, tx.PutOperation(ctx, op), tx.AddEvents(ctx, stack.ID, events...))
		}
		return errors.Join(err, tx.PutStack(ctx, stack))
	}))
}

func ended(kind record.Kind, why string) *record.Operation {
	return &record.Operation{Kind: kind, State: record.Succeeded, EndedAt: time.Now(), Sequence: 2, Reason: why}
}

func TestOnlyWhatIsOldAndNoLongerNeededGoes(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, h *history) {
		lately := ended(record.KindUpdate, "began long ago but ended lately")
		lately.EndedAt = time.Now().Add(2 * day)
		h.add(record.DeleteComplete, ended(record.KindCreate, "of a destroyed stack"), lately, ended(record.KindDestroy, "its destroy"))
		h.add(record.UpdateInProgress, ended(record.KindCreate, "before the running one"), &record.Operation{Kind: record.KindUpdate, State: record.Running, Sequence: 2, Reason: "running"})
		busy := []*record.Operation{ended(record.KindCreate, "superseded"), ended(record.KindUpdate, "set the status")}
		for range 30 {
			busy = append(busy, ended(record.KindRun, "an earlier run"))
		}
		h.add(record.UpdateComplete, append(busy, ended(record.KindRun, "the last run"), ended(record.KindMark, "an earlier mark"), ended(record.KindMark, "the latest"))...)

		if deleted, err := (Policy{History: day}).Prune(t.Context(), h.Store, time.Now().Add(day-time.Minute)); err != nil || deleted != (Counts{}) {
			t.Fatalf("a pass before their time deleted %+v, %v", deleted, err)
		}
		deleted, err := Policy{History: day}.Prune(t.Context(), h.Store, time.Now().Add(2*day))
		if must(t, err); deleted != (Counts{Operations: 34, Events: 68}) {
			t.Errorf("the pass deleted %+v", deleted)
		}
		left, err := h.ListOperations(t.Context(), store.OperationFilter{Project: store.DefaultProject}, store.Page{Limit: 100})
		must(t, err)
		var kept []string
		for _, op := range left {
			events, err := h.OperationEvents(t.Context(), op.ID, 0, 10)
			if kept = append(kept, op.Reason); err != nil || len(events) != 2 {
				t.Errorf("%q has the events %v, %v", op.Reason, events, err)
			}
		}
		if diff := cmp.Diff([]string{"the latest", "the last run", "set the status", "running", "before the running one", lately.Reason}, kept); diff != "" {
			t.Error(diff)
		}
	})
}

func TestNoTransactionDeletesMoreThanABatch(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, h *history) {
		large := ended(record.KindCreate, "")
		large.Sequence = 3*batch + 7
		ops := []*record.Operation{large}
		for range batch + 1 {
			ops = append(ops, ended(record.KindUpdate, ""))
		}
		h.Hooks = h
		h.add(record.DeleteComplete, ops...)
		deleted, err := Policy{History: day}.Prune(t.Context(), h.Store, time.Now().Add(2*day))
		if must(t, err); deleted != (Counts{Operations: len(ops), Events: h.counts[0]}) || h.counts[len(h.counts)-1] != 0 {
			t.Errorf("the pass deleted %+v, and the events went %v", deleted, h.counts)
		}
		for i, count := range h.counts[1:] {
			if h.counts[i]-count > batch {
				t.Errorf("the events went %v", h.counts)
			}
		}
	})
}

func TestReceiptsAndAuditEntriesKeepTheirOwnTime(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, h *history) {
		ctx := t.Context()
		_, err := h.Once(ctx, store.Request{Project: store.DefaultProject, ID: "r"}, func(tx *store.Tx) (_ string, err error) {
			for range batch + 1 {
				err = errors.Join(err, tx.PutAuditEntry(ctx, record.AuditEntry{ID: record.NewID(), Project: store.DefaultProject}))
			}
			return "", err
		})
		must(t, err)
		for _, pass := range []struct {
			policy Policy
			after  time.Duration
			want   Counts
		}{
			{Policy{}, 1000 * day, Counts{}},
			{Policy{History: time.Second, Audit: day}, time.Hour, Counts{}},
			{Policy{History: time.Second}, 2 * day, Counts{Receipts: 1}},
			{Policy{Audit: day}, 2 * day, Counts{AuditEntries: batch + 1}},
		} {
			if deleted, err := pass.policy.Prune(ctx, h.Store, time.Now().Add(pass.after)); err != nil || deleted != pass.want {
				t.Errorf("%+v after %s deleted %+v, %v", pass.policy, pass.after, deleted, err)
			}
		}
	})
}
