package simulation

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/scaling"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template/value"
)

// playEpisode may do something other than the usual change, and reports whether it did.
func (h *history) playEpisode() bool {
	switch roll := h.IntN(40); {
	case roll < 3:
		h.importOne()
	case roll == 3:
		h.relocate()
	case roll < 7:
		// It comes before a usual change, which is what puts the export at risk.
		h.addImporter()
		return false
	case roll == 7:
		return h.recoverAll()
	case roll == 8:
		h.reapAll()
	case roll < 11:
		h.restoreMidway()
	case roll < 27:
		return h.react()
	default:
		return false
	}
	return true
}

func regionOf(target string) string { return strings.TrimPrefix(target, "cloud") }

// importOne adds a resource whose object someone has made by hand. Until the import
// commits, that object must come to no harm, and no attempt may make a second.
func (h *history) importOne() {
	h.serial++
	n := node{id: fmt.Sprint("R", h.serial), typeName: pick(h.generator, thing, named), kind: "a", name: fmt.Sprint("name-by-hand-", h.serial)}
	properties := map[string]value.Value{"Kind": value.String("a"), "Size": value.Int(0), "Uses": value.List(), "Parent": value.String("")}
	if n.typeName == named {
		properties["Name"] = value.String(n.name)
	}
	original := h.cloud.makeByHand(regionOf(h.target), n.typeName, regionOf(h.target)+n.name, value.Map(properties))
	before, latest := h.draft, h.stack.Latest
	h.draft = append(slices.Clone(h.draft), n)
	committed := func() bool {
		return slices.ContainsFunc(h.applied[h.stack.Committed].model, func(other node) bool { return other.id == n.id })
	}
	// The plan reads the object, and the cloud may refuse that.
	attempt := func(options ...option) {
		op, err := h.up(append(options, func(a *stack.Application) { a.Spec.DeleteFirst = nil })...)
		if err != nil && (strings.Contains(err.Error(), "the cloud refuses") || strings.Contains(err.Error(), "timed out")) {
			err = nil
		}
		h.see(op, err)
	}

	attempt(func(a *stack.Application) { a.Spec.Given = map[string]string{n.id: original.id} })
	if !committed() && h.stack.Latest > latest && h.stack.Status != record.DeleteComplete && h.oneIn(2) {
		h.check()
		h.arrangeFaults(1)
		h.outcomes = append(h.outcomes, "import retried")
		attempt()
	}
	if h.cloud.serials[n.id] > 0 {
		h.failf("%s was to be imported, and another was made", n.id)
	}
	if committed() {
		h.outcomes = append(h.outcomes, "imported")
		return
	}
	h.draft = before
	undone := h.stack.Status == record.UpdateRollbackComplete || h.stack.Status == record.RollbackComplete
	if !h.cloud.holds(original) || undone && !original.foreign {
		h.failf("an import that never committed left %s deleted or marked", original.id)
	}
	if undone {
		h.outcomes = append(h.outcomes, "import undone")
	}
}

// relocate takes the stack to the other region, which must be refused until it is asked for.
func (h *history) relocate() {
	holdsData := slices.ContainsFunc(h.rows(h.stack.ID), func(row *record.Resource) bool {
		return row.Standing == record.Live && row.Stage == record.Ready && row.Binding.Target == h.target
	})
	h.target = map[string]string{"cloud": "west", "west": "cloud"}[h.target]
	spec := h.specOf(application{model: h.draft, target: h.target})
	spec.AllowMove = false
	if _, err := h.Plan(h.ctx, project, h.name, spec); holdsData && err == nil {
		h.failf("a move to %s was planned without being asked for", h.target)
	}
	h.relocated = true
	h.outcomes = append(h.outcomes, "relocated")
	h.see(h.up())
}

func (h *history) importerName() string { return h.name + "-importer" }

// addImporter has another stack import this one's output. It makes nothing that uses
// the object, so only Belay can keep that from being deleted.
func (h *history) addImporter() {
	exports, err := h.Store.ExportsOf(h.ctx, h.stack.ID)
	must(h.t, err)
	settled := h.stack.Status.Sound() || h.stack.Status == record.UpdateFailed && h.stack.Pending != h.stack.Committed
	if h.exported != nil || len(exports) == 0 || !settled || h.cloud.objects[exports[0].Value.Text()] == nil {
		return
	}
	h.cloud.notef("> another stack imports %s", exports[0].Value)
	h.heal()
	a := applicationOf("Resources: {}\nOutputs: {In: {Value: !ImportValue " + h.name + "}}")
	a.Stack = h.importerName()
	if _, err := h.Apply(h.ctx, request, a); err != nil {
		if h.stack.Status.Sound() {
			h.failf("the import of an export was refused: %v", err)
		}
		return
	}
	h.settle()
	h.exported = &h.world.stack(a.Stack).Outputs[0].Value
	h.arrangeFaults(1)
}

// checkExport holds the stack to what its importer was told.
func (h *history) checkExport() {
	if h.exported == nil || h.meddled {
		return
	}
	h.outcomes = append(h.outcomes, "export held")
	exports, err := h.Store.ExportsOf(h.ctx, h.stack.ID)
	must(h.t, err)
	exported := h.cloud.objects[h.exported.Text()]
	if len(exports) != 1 || !exports[0].Value.Equal(*h.exported) || exported == nil || exported.deleting {
		h.failf("%s is imported, but the exports are %v and its object is %+v", h.exported, exports, exported)
	}
}

func (h *history) dropImporter() {
	if h.exported != nil {
		_, err := h.Destroy(h.ctx, request, h.importerName(), record.DestroyOptions{})
		must(h.t, err)
		h.settle()
		h.exported = nil
	}
}

// signal sends one to a policy or a restarter, and returns the operation that it starts, if any.
func (h *history) signal(row *record.Resource) *record.Operation {
	var outcome scaling.Outcome
	must(h.t, h.Store.Change(h.ctx, project, func(tx *store.Tx) error {
		current, err := tx.Stack(h.ctx, project, row.StackID)
		if err == nil {
			outcome, err = h.scaling.React(h.ctx, tx, current, row.ID)
		}
		return err
	}))
	h.cloud.notef("> signal %s: %s", row.Path, outcome.Dropped)
	if outcome.OperationID == "" {
		return nil
	}
	op, err := h.Store.Operation(h.ctx, project, outcome.OperationID)
	must(h.t, err)
	return op
}

func (h *history) signallable() []*record.Resource {
	return slices.DeleteFunc(h.rows(h.stack.ID), func(row *record.Resource) bool {
		return row.Standing != record.Live || row.Type != policy && row.Type != restarter
	})
}

// react has a group resized or an instance restarted, and reports whether it could.
func (h *history) react() bool {
	candidates := h.signallable()
	if len(candidates) == 0 {
		return false
	}
	row := pick(h.generator, candidates...)
	wasSound, before := h.stack.Status.Sound(), h.countMembers()
	if row.Type == restarter {
		h.cloud.restarting = h.cloud.objects[row.Object.Properties.Get("InstanceId").Text()]
		h.originals = nil
		defer func() { h.cloud.restarting = nil }()
	}
	op := h.signal(row)
	if op == nil {
		return false
	}
	h.see(op, nil)
	op, err := h.Store.Operation(h.ctx, project, op.ID)
	must(h.t, err)
	if op.State != record.Succeeded || !wasSound || h.meddled || h.stack.Status != record.UpdateComplete {
		return true
	}
	if row.Type == restarter {
		h.outcomes = append(h.outcomes, "restarted")
		if h.cloud.holds(h.cloud.restarting) {
			h.failf("the restart succeeded, and %s is still there", h.cloud.restarting.serial)
		}
		return true
	}
	h.outcomes = append(h.outcomes, "scaled")
	if step, _ := row.Object.Properties.Get("scaling_adjustment").AsInt(); h.countMembers() != before+int(step) {
		h.failf("%s took the groups from %d to %d members", row.Path, before, h.countMembers())
	}
	return true
}

var memberPath = regexp.MustCompile(`^\w+/\d+$`)

// countMembers counts the objects of all groups, less those that were given up on.
func (h *history) countMembers() (count int) {
	live := map[string]bool{}
	for _, row := range h.rows(h.stack.ID) {
		live[row.ID] = row.Standing != record.Leftover
	}
	for _, o := range h.cloud.contents() {
		if memberPath.MatchString(o.mark.Path) && live[o.mark.Token] {
			count++
		}
	}
	return count
}

// numberMembers expects of each member that a group has what its template says of any.
func (h *history) numberMembers(want, got map[string]expectation) {
	for _, pattern := range slices.Sorted(maps.Keys(want)) {
		groupPath, isGroup := strings.CutSuffix(pattern, anyMember)
		if !isGroup {
			continue
		}
		members := 0
		for path := range got {
			if record.Parent(path) == groupPath && memberPath.MatchString(path) {
				want[path] = want[pattern]
				members++
			}
		}
		delete(want, pattern)
		if members < fewestMembers || members > mostMembers {
			h.failf("the group %s has %d members", groupPath, members)
		}
	}
}
