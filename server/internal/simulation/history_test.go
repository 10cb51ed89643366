package simulation

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

var (
	histories = flag.Int("histories", 100, "how many histories to simulate")
	firstSeed = flag.Int("first-seed", 1, "the seed of the first history")
	onlySeed  = flag.Int("seed", 0, "replay this one history, and print it")
)

// historiesPerDatabase spreads the cost of migrating one.
const historiesPerDatabase = 250

func TestHistories(t *testing.T) {
	first, end := *firstSeed, *firstSeed+*histories
	if *onlySeed > 0 {
		first, end = *onlySeed, *onlySeed+1
	}
	var mu sync.Mutex
	seen := map[string]int{}
	t.Cleanup(func() { checkCoverage(t, seen, end-first) })
	for start := first; start < end; start += historiesPerDatabase {
		t.Run(fmt.Sprint("from ", start), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				for seed := start; seed < min(start+historiesPerDatabase, end) && !t.Failed(); seed++ {
					h := simulate(w, uint64(seed))
					if len(h.faults) > 0 {
						t.Errorf("seed %d: %s\nReplay it with: go test ./server/internal/simulation -run TestHistories -v -seed %[1]d", seed, strings.Join(h.faults, "\n"))
					}
					if *onlySeed > 0 {
						t.Log("\n" + strings.Join(w.cloud.log, "\n"))
					}
					mu.Lock()
					for _, outcome := range h.outcomes {
						seen[outcome]++
					}
					mu.Unlock()
				}
			})
		})
	}
}

// checkCoverage keeps the simulation from passing because nothing happens in it.
func checkCoverage(t *testing.T, seen map[string]int, histories int) {
	t.Logf("%d histories: %v", histories, seen)
	for _, outcome := range []record.Status{
		record.CreateComplete, record.CreateFailed, record.RollbackComplete, record.RollbackFailed, record.UpdateComplete, record.UpdateFailed,
		record.UpdateCleanupFailed, record.UpdateRollbackComplete, record.UpdateRollbackFailed, record.DeleteFailed, "crash", "originals checked",
		"imported", "import undone", "import retried", "moved", "relocated", "scaled", "restarted", "export held", "export defended",
		"recovered", "reaped", "restored midway",
	} {
		if histories >= 1000 && !t.Failed() && seen[string(outcome)] == 0 {
			t.Errorf("no history had the outcome %s", outcome)
		}
	}
}

func TestASeedReplaysItsHistory(t *testing.T) {
	var logs [2][]string
	for i := range logs {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			for seed := range uint64(10) {
				simulate(w, seed+1)
				logs[i] = append(logs[i], w.cloud.log...)
			}
		})
	}
	if diff := cmp.Diff(logs[0], logs[1]); diff != "" || len(logs[0]) < 100 {
		t.Errorf("two runs of %d lines differ:\n%s", len(logs[0]), diff)
	}
}

// history is the life of one stack.
type history struct {
	*world
	*generator
	name    string
	stack   *record.Stack // nil until it exists
	draft   model
	applied map[int]application // by revision
	// target is where the draft is to be, and relocated whether that has ever changed.
	target    string
	relocated bool
	// exported is the value that another stack imports, if one does.
	exported *value.Value
	// over is set by an episode that has wound the history up in its own way.
	over bool

	// originals are the objects of the last sound state, by path. It is nil once
	// the user has done something that may lose one.
	originals map[string]string
	meddled   bool
	faults    []string
	outcomes  []string
}

type application struct {
	model  model
	tags   map[string]string
	target string
}

func simulate(w *world, seed uint64) *history {
	w.reset(seed)
	h := &history{world: w, generator: &generator{Rand: rand.New(rand.NewPCG(seed, 0))}, name: fmt.Sprint("s", seed), applied: map[int]application{}, target: "cloud"}
	h.draft = h.model(0, false).repaired()
	if h.oneIn(5) {
		w.cloud.plant(h.generator.name())
	}
	for step := range 2 + h.IntN(4) {
		h.arrangeFaults(step)
		h.act()
		if !h.over {
			h.check()
		}
		if h.over || len(h.faults) > 0 {
			return h
		}
		if h.stack != nil && h.stack.Status == record.DeleteComplete {
			break
		}
	}
	if w.crashes > 0 {
		h.outcomes = append(h.outcomes, "crash")
	}
	h.windUp()
	return h
}

func (h *history) arrangeFaults(step int) {
	// Most stacks should get past their create, or updates would go untested.
	rate := pick[uint64](h.generator, 0, 5, 15, 30)
	if step == 0 && !h.oneIn(3) {
		rate = 0
	}
	seed := h.Uint64()
	h.cloud.decide = func(path, call string, n int) fault {
		dice, sides := roll(seed, path, call, n), uint64(100)
		faults := []fault{refuse, refuse, throttle, lostRequest, lostReply, lostReply, breaks, hides, hangs}
		if call == "read" || call == "find" {
			sides, faults = 500, []fault{refuse, throttle, throttle, lostRequest, lostRequest}
		}
		if dice%sides >= rate {
			return none
		}
		return faults[dice/1000%uint64(len(faults))]
	}
	h.dbFault = func(point string, n int) bool { return roll(seed, point, n)%1000 < rate }
	clear(h.crashAt)
	for range pick(h.generator, 0, 0, 1, 1, 2, 4) {
		h.crashAt[h.boundaries+1+h.IntN(pick(h.generator, 15, 50))] = true
	}
}

func (h *history) act() {
	if h.stack != nil && h.playEpisode() {
		return
	}
	var op *record.Operation
	var err error
	switch roll := h.IntN(20); {
	case h.stack == nil:
		op, err = h.up()
	case roll < 7 && !h.stack.Retry.At.IsZero():
		h.cloud.notef("> background retry")
		time.Sleep(time.Until(h.stack.Retry.At))
		_, err = h.Operations.StartRetries(h.ctx)
	case roll < 12 && !h.stack.Status.Sound():
		h.cloud.notef("> rollback")
		op, err = h.Rollback(h.ctx, request, h.name)
	case roll == 12:
		op, err = h.destroy()
	case roll == 13 && h.stack.Status.Sound():
		op, err = h.move()
	default:
		if roll > 17 {
			h.meddle()
		}
		h.draft = h.evolve(h.draft, 0, false).repaired()
		op, err = h.up()
	}
	h.see(op, err)
}

// see takes the result of a request, and sees its operation to the end.
func (h *history) see(op *record.Operation, err error) {
	if h.expectRefusal(err); op != nil {
		h.interfere(op)
	}
	h.settle()
	if op != nil {
		h.stack = h.world.stack(op.StackID)
	} else if h.stack != nil {
		h.stack = h.world.stack(h.stack.ID)
	}
}

// expectRefusal admits what a generated request may rightly be refused for.
func (h *history) expectRefusal(err error) {
	if err == nil {
		return
	}
	if refusal.WrongState.Is(err) {
		return
	}
	h.cloud.notef("refused: %v", err)
	if refusal.InUse.Is(err) && h.exported != nil {
		h.outcomes = append(h.outcomes, "export defended")
		return
	}
	problems, _ := errors.AsType[template.Diagnostics](err)
	namesClash := len(problems) > 0 && !slices.ContainsFunc(problems, func(p template.Diagnostic) bool {
		return !p.Warning && !strings.Contains(p.Message, "the name name")
	})
	if !namesClash {
		h.faults = append(h.faults, "refused: "+err.Error())
	}
}

func (h *history) up(options ...option) (*record.Operation, error) {
	wanted := application{model: h.draft, target: h.target, tags: map[string]string{"team": pick(h.generator, "a", "a", "a", "a", "b")}}
	a := stack.Application{
		Stack: h.name, Spec: h.specOf(wanted),
		Options: record.ChangeOptions{Hold: h.oneIn(4)},
	}
	if h.oneIn(15) {
		a.Options.Timeout = time.Duration(1 + h.IntN(int(40*time.Millisecond)))
	}
	if n := pick(h.generator, h.draft...); n.typeName == named && !h.oneIn(3) {
		a.Spec.DeleteFirst, h.originals = []string{n.id}, nil
	}
	for _, apply := range options {
		apply(&a)
	}
	h.cloud.notef("> up on %s %+v, delete first %v, import %v", h.target, a.Options, a.Spec.DeleteFirst, a.Spec.Given)
	for _, file := range slices.Sorted(maps.Keys(a.Spec.Bundle.Files)) {
		h.cloud.notef("  %s: %s", file, a.Spec.Bundle.Files[file])
	}
	op, err := h.Apply(h.ctx, request, a)
	if err == nil && !op.State.Done() {
		h.applied[op.Common().Revision] = wanted
	}
	return op, err
}

func (h *history) specOf(wanted application) stack.Spec {
	return stack.Spec{
		Bundle: wanted.model.bundle(h.name), Tags: wanted.tags,
		Targets: []stack.TargetChoice{{Target: wanted.target}}, AllowMove: h.relocated,
	}
}

func (h *history) failf(format string, args ...any) {
	h.faults = append(h.faults, fmt.Sprintf(format, args...))
}

func (h *history) destroy() (*record.Operation, error) {
	options := record.DestroyOptions{Force: h.oneIn(3)}
	h.cloud.notef("> destroy, force %v", options.Force)
	h.originals = nil
	return h.Destroy(h.ctx, request, h.name, options)
}

func (h *history) move() (*record.Operation, error) {
	committed := h.applied[h.stack.Committed]
	from := pick(h.generator, committed.model...).id
	h.cloud.notef("> move %s", from)
	op, err := h.Move(h.ctx, request, h.name, record.Move{From: from, To: from + "m"})
	if err == nil {
		h.outcomes = append(h.outcomes, "moved")
		committed.model = committed.model.renamed(from, from+"m")
		h.applied[h.stack.Committed], h.draft, h.originals = committed, committed.model, nil
	}
	return op, err
}

// meddle deletes one of the stack's objects, or puts someone else's in its place.
func (h *history) meddle() {
	if objects := h.cloud.contents(); len(objects) > 0 {
		h.meddled = true
		pick(h.generator, h.cloud.vanish, h.cloud.plant)(pick(h.generator, objects...).id)
	}
}

// interfere may cancel the operation, pre-empt it or stop its server.
func (h *history) interfere(op *record.Operation) {
	roll := h.IntN(14)
	if roll > 3 {
		return
	}
	time.Sleep(time.Duration(h.IntN(int(pick(h.generator, 10*time.Millisecond, 60*time.Millisecond, 3*time.Second)))))
	var err error
	switch {
	case roll == 0 && op.Kind != record.KindDestroy:
		_, err = h.destroy()
	case roll == 1:
		h.cloud.notef("> SIGTERM")
		h.handOver()
	default:
		h.cloud.notef("> cancel")
		_, err = h.Operations.Cancel(h.ctx, project, op.ID)
	}
	h.expectRefusal(err)
}

func (h *history) check() {
	if h.stack == nil {
		return
	}
	h.cloud.notef("= %s", h.stack.Status)
	if *onlySeed > 0 {
		h.cloud.notef("  %s", h.stack.Reason)
	}
	h.outcomes = append(h.outcomes, string(h.stack.Status))
	rows := h.rows(h.stack.ID)
	h.faults = append(h.faults, h.audit(h.meddled, []*record.Stack{h.stack}, rows)...)
	h.checkExport()
	if strings.Contains(h.stack.Reason, "Failed cells") && h.stack.Pending > 0 {
		h.originals = nil // the other cells have committed, and cleaned up
	}
	if h.stack.Status.Sound() || h.stack.Status == record.RollbackComplete || h.stack.Status == record.DeleteComplete {
		h.checkContents(rows)
	} else if h.stack.Status == record.UpdateCleanupFailed {
		h.originals = nil
	}
}

// checkContents holds a stack that claims to be complete to its template.
func (h *history) checkContents(rows []*record.Resource) {
	setAside := map[string]bool{}
	for _, row := range rows {
		setAside[row.ID] = row.Standing == record.Leftover || row.Standing == record.Provisional && strings.HasPrefix(row.Note, "Kept")
		if !setAside[row.ID] && (row.Standing != record.Live || h.stack.Status == record.DeleteComplete) {
			h.faults = append(h.faults, fmt.Sprintf("%s is still %s", row.Path, row.Standing))
		}
	}
	if h.meddled {
		return
	}
	committed := h.applied[h.stack.Committed]
	if h.stack.Status == record.DeleteComplete {
		committed = application{}
	}
	want, got := map[string]expectation{}, map[string]expectation{}
	published := committed.model.expect(want, "", "", "")
	serials, ids := map[string]string{}, map[string]string{}
	pathOf := func(o *object) string {
		// A link has no mark to move, so the row says where it is.
		if i := slices.IndexFunc(rows, func(row *record.Resource) bool { return row.ID == o.mark.Token }); i >= 0 && o.typeName == link {
			return rows[i].Path
		}
		return o.mark.Path
	}
	for _, o := range h.cloud.contents() {
		if o.foreign || setAside[o.mark.Token] {
			continue
		}
		path := pathOf(o)
		if _, twice := got[path]; twice || o.phase != provider.Ready || o.busy() || o.typeName == named && !o.finished ||
			o.typeName != link && !o.imported && !maps.Equal(o.tags, committed.tags) || o.region != regionOf(committed.target) {
			h.faults = append(h.faults, fmt.Sprintf("%s is a second object, unfinished, wrongly tagged or misplaced: %+v", path, o))
		}
		found := expectation{Type: o.typeName, Kind: o.properties.Get("Kind").Text(), Size: o.properties.Get("Size").Text(), Note: o.properties.Get("Note").Text()}
		for _, used := range o.uses {
			if found.Uses = append(found.Uses, used.mark.Path); h.cloud.objects[used.id] != used || setAside[used.mark.Token] {
				h.faults = append(h.faults, fmt.Sprintf("%s still uses %s", path, used.serial))
			}
		}
		if got[path], ids[path] = found, o.id; o.typeName != link {
			serials[path] = o.serial
		}
	}
	h.numberMembers(want, got)
	if !reflect.DeepEqual(want, got) {
		h.faults = append(h.faults, "the cloud is not as the template says:\n"+cmp.Diff(want, got))
	}
	if h.stack.Status.Sound() && h.stack.Outputs[0].Value.Text() != ids[published] {
		h.faults = append(h.faults, fmt.Sprintf("the output is %s, and should be %q", h.stack.Outputs[0].Value, ids[published]))
	}
	if h.stack.Status == record.UpdateRollbackComplete && h.originals != nil {
		if h.outcomes = append(h.outcomes, "originals checked"); !maps.Equal(h.originals, serials) {
			h.faults = append(h.faults, "the rollback lost an original:\n"+cmp.Diff(h.originals, serials))
		}
	}
	h.originals = serials
}

// windUp stops the faults. Whatever state the stack is in, a new template must
// then apply, and one destroy must empty the cloud.
func (h *history) windUp() {
	h.heal()
	if h.stack == nil {
		return
	}
	h.dropImporter()
	expect := func(op *record.Operation, err error) {
		if h.settle(); err == nil {
			op, err = h.Store.Operation(h.ctx, project, op.ID)
		}
		if err == nil && op.State != record.Succeeded {
			err = errors.New(op.Reason)
		}
		if err != nil {
			h.faults = append(h.faults, "dead end: even with no faults, "+err.Error())
		}
		h.stack = h.world.stack(h.stack.ID)
		h.check()
	}
	if h.stack.Status != record.DeleteComplete && !h.stack.Status.Sound() && h.oneIn(3) {
		h.cloud.notef("> up, with no faults")
		fresh := application{model: model{{id: "Fresh", typeName: thing}}, tags: map[string]string{"team": "a"}, target: h.target}
		h.applied[h.stack.Latest+1] = fresh
		expect(h.Apply(h.ctx, request, stack.Application{Stack: h.name, Spec: h.specOf(fresh)}))
	}
	if h.stack.Status != record.DeleteComplete {
		h.cloud.notef("> destroy, with no faults")
		expect(h.Destroy(h.ctx, request, h.name, record.DestroyOptions{}))
	}
	var leftovers []string
	for _, row := range h.rows(h.stack.ID) {
		if row.Cause != record.Foreign {
			leftovers = append(leftovers, row.ID)
		}
	}
	if len(leftovers) > 0 && len(h.faults) == 0 {
		h.cloud.notef("> retry the leftovers")
		op, err := h.RetryLeftovers(h.ctx, request, record.LeftoverOptions{Leftovers: leftovers})
		if h.settle(); !h.meddled { // else one may have become someone else's
			expect(op, err)
		}
	}
	h.faults = append(h.faults, h.cloud.violations...)
	for _, o := range h.cloud.contents() {
		if !o.foreign && len(h.faults) == 0 {
			h.faults = append(h.faults, "leak: "+o.serial+" outlived its stack")
		}
	}
}
