package simulation

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/janitor"
	"github.com/belay-run/belay/server/internal/service/stack"
)

// These episodes take the database away, or put an old one in its place.

// startOver gives the server a new database, and returns what names the lost stack.
func (h *history) startOver() stack.Lost {
	h.cloud.notef("> the database is lost")
	lost := stack.Lost{StackID: h.stack.ID, FromInstallation: cmp.Or(h.stack.Installation, h.Store.Installation())}
	h.loseDatabase()
	h.install()
	h.exported = nil
	time.Sleep(lag)
	return lost
}

// ended waits for an operation, and reports whether it succeeded.
func (h *history) ended(op *record.Operation, err error) bool {
	if err != nil {
		h.cloud.notef("refused: %s", strings.ReplaceAll(err.Error(), h.stack.ID, "ID"))
		return false
	}
	h.settle()
	op, err = h.Store.Operation(h.ctx, project, op.ID)
	must(h.t, err)
	h.stack = h.world.stack(op.StackID)
	h.cloud.notef("= %s, %s", op.State, h.stack.Status)
	return op.State == record.Succeeded
}

// recoverAll rebuilds the record of a sound stack, which must change nothing and leave
// nothing to change. The history then goes on. It reports whether the stack was fit for that.
func (h *history) recoverAll() bool {
	committed := h.applied[h.stack.Committed]
	rows := h.rows(h.stack.ID)
	allLive := !slices.ContainsFunc(rows, func(row *record.Resource) bool { return row.Standing != record.Live })
	marked := slices.ContainsFunc(rows, func(row *record.Resource) bool { return row.Type == thing || row.Type == named })
	// The key that signs the URLs of policies and restarters goes with the database.
	if !h.stack.Status.Sound() || h.meddled || !allLive || !marked || len(h.signallable()) > 0 {
		return false
	}
	recovery := stack.Recovery{Lost: h.startOver(), Stack: h.name, Spec: h.specOf(committed)}
	changes := h.cloud.changes()
	if !h.ended(h.Recover(h.ctx, request, recovery)) {
		h.heal()
		if !h.ended(h.Recover(h.ctx, request, recovery)) {
			h.failf("even with no faults, the recovery failed: %s", h.stack.Reason)
			return true
		}
	}
	if h.cloud.changes() != changes {
		h.failf("the recovery changed the cloud")
	}
	if next, err := h.Plan(h.ctx, project, h.name, h.specOf(committed)); err != nil || len(next.Changes) > 0 {
		h.failf("after the recovery, the plan is not empty: %v, %+v", err, next)
	}
	h.applied = map[int]application{h.stack.Committed: committed}
	h.outcomes = append(h.outcomes, "recovered")
	return true
}

// reapAll loses the database in the middle of a change, and removes the stack by its marks.
func (h *history) reapAll() {
	h.over = true
	h.draft = h.evolve(h.draft, 0, false).repaired()
	_, err := h.up()
	h.expectRefusal(err)
	time.Sleep(time.Duration(h.IntN(int(60 * time.Millisecond))))
	lost := h.startOver()

	// A reap takes neither what is marked to keep nor, unless it is told to, what has no mark.
	spared := slices.DeleteFunc(h.cloud.contents(), func(o *object) bool { return o.deleting || !o.mark.Keep && o.typeName != link })
	h.cloud.notef("> reap")
	h.ended(h.Reap(h.ctx, request, h.target, lost, record.DestroyOptions{}))
	for _, o := range spared {
		if !h.cloud.holds(o) {
			h.failf("the reap deleted %s", o.serial)
		}
	}
	h.outcomes = append(h.outcomes, "reaped")
	h.clearByMarks(lost)
}

// clearByMarks stops the faults. Reaps and retries must then empty the cloud, but
// for the links that hang on nothing and so cannot be found.
func (h *history) clearByMarks(lost stack.Lost) {
	h.heal()
	time.Sleep(lag)
	findable := func(o *object) bool { return !o.foreign && o.typeName != link }
	// What is on record, what is not and what is in the other region may hold each other in turn.
	for round := 0; round < 20 && (round == 0 || slices.ContainsFunc(h.cloud.contents(), findable)); round++ {
		// No reap touches what hangs on an object that is marked to keep, so a person does.
		// A destroy in an earlier round may have marked more.
		for _, o := range h.cloud.contents() {
			if o.typeName == link && slices.ContainsFunc(o.uses, func(used *object) bool { return used.mark.Keep }) {
				h.cloud.vanish(o.id)
			}
		}
		for _, target := range []string{h.target, "cloud", "west"} {
			h.cloud.notef("> destroy, and reap %s", target)
			h.ended(h.Destroy(h.ctx, request, lost.StackID, record.DestroyOptions{Force: true, DeleteUnmarked: true}))
			if leftovers := h.rows(lost.StackID); len(leftovers) > 0 {
				ids := make([]string, len(leftovers))
				for i, row := range leftovers {
					ids[i] = row.ID
				}
				h.ended(h.RetryLeftovers(h.ctx, request, record.LeftoverOptions{Leftovers: ids}))
				h.dismissLeftovers(lost.StackID)
			}
			h.ended(h.Reap(h.ctx, request, target, lost, record.DestroyOptions{DeleteUnmarked: true}))
		}
	}
	h.ended(h.Destroy(h.ctx, request, lost.StackID, record.DestroyOptions{Force: true}))
	h.faults = append(h.faults, h.cloud.violations...)
	for _, o := range h.cloud.contents() {
		if findable(o) {
			h.failf("leak: %s outlived every reap", o.serial)
		}
	}
}

// dismissLeftovers leaves what is still listed to the next reap.
func (h *history) dismissLeftovers(stackID string) {
	for _, row := range h.rows(stackID) {
		must(h.t, h.DismissLeftovers(h.ctx, request, []string{row.ID}))
	}
}

// restoreMidway backs up in the middle of an update, lets that end, and restores. Nothing
// may then happen by itself. And if the update had gone through, what it made live must
// survive whatever a person does with the held one.
func (h *history) restoreMidway() {
	h.over = true
	h.draft = h.evolve(h.draft, 0, false).repaired()
	op, err := h.up(func(a *stack.Application) {
		a.Options.Timeout = time.Hour
		a.TimeToLive = &stack.TimeToLive{Duration: 100 * time.Hour}
	})
	h.expectRefusal(err)
	time.Sleep(time.Duration(h.IntN(int(25 * time.Millisecond))))
	h.cloud.notef("> back up")
	restore := h.backUp()
	h.settle()
	live := h.madeLiveBy(op)

	h.cloud.notef("> restore")
	restore()
	h.stack = h.world.stack(h.stack.ID)
	h.wantNothingToHappen()
	h.cloud.forgetDeletedTokens() // only now, since a delete that hung has ended during that wait

	h.arrangeFaults(1)
	switch held := h.stack.Held(); {
	case held.OperationID != "" && h.oneIn(2):
		h.cloud.notef("> cancel")
		h.ended(h.Operations.Cancel(h.ctx, project, held.OperationID))
	case held.OperationID != "":
		h.outcomes = append(h.outcomes, "restored midway")
	}
	h.cloud.notef("> resume")
	_, err = h.Resume(h.ctx, request, h.stack.ID, true)
	h.expectRefusal(err)
	h.settle()
	if h.oneIn(2) {
		h.cloud.notef("> rollback")
		h.ended(h.Rollback(h.ctx, request, h.name))
	}
	for _, o := range live {
		if !h.cloud.holds(o) {
			h.failf("%s was live, and the restored record deleted it", o.serial)
		}
	}
	h.heal()
	h.dropImporter()
	h.clearByMarks(stack.Lost{StackID: h.stack.ID, FromInstallation: h.stack.Installation})
}

// madeLiveBy returns the objects with data that are in use, if an operation has succeeded.
func (h *history) madeLiveBy(op *record.Operation) (live []*object) {
	if op == nil || !h.ended(op, nil) || h.meddled {
		return nil
	}
	for _, row := range h.rows(op.StackID) {
		if row.Standing == record.Live && (row.Type == thing || row.Type == named) {
			live = append(live, h.cloud.objects[row.Object.ID])
		}
	}
	return live
}

// wantNothingToHappen gives every unattended duty its chance, long after all is due.
func (h *history) wantNothingToHappen() {
	time.Sleep(1000 * time.Hour)
	jobs := h.jobs
	_, err := h.Operations.StartRetries(h.ctx)
	must(h.t, err)
	_, err = janitor.New(h.Service).Expire(h.ctx, time.Now())
	must(h.t, err)
	for _, row := range h.signallable() {
		h.signal(row)
	}
	unfinished, err := h.Store.UnfinishedOperations(h.ctx)
	must(h.t, err)
	// A patrol takes over whatever has a worker or a job.
	claimed := slices.ContainsFunc(unfinished, func(op *record.Operation) bool { return op.Replica != "" || op.JobID != 0 })
	if h.settle(); h.jobs != jobs || claimed {
		h.failf("the restored record acted by itself")
	}
}

// forgetDeletedTokens lets a restored row make its object again, if that has since been deleted.
func (c *cloud) forgetDeletedTokens() {
	present := map[string]bool{}
	for _, o := range c.contents() {
		present[o.mark.Token] = true
	}
	maps.DeleteFunc(c.tokens, func(token string, _ bool) bool { return !present[token] })
}
