package simulation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/store"
)

// nested returns a root template and the files of templates nested so deep. A
// secret goes down to the leaf, and comes back up.
func nested(depth int, leaf string) (root string, path string, options []option) {
	const head = "Parameters: {Secret: {Type: String%s}}\n"
	level := func(n int) string {
		return resources(fmt.Sprintf("N AWS::CloudFormation::Stack {TemplateURL: l%d.yaml, Parameters: {Secret: !Ref Secret}}", n)) +
			"Outputs: {Out: {Value: !GetAtt N.Outputs.Out}}"
	}
	for n := 1; n < depth; n++ {
		options = append(options, file(fmt.Sprintf("l%d.yaml", n), fmt.Sprintf(head, "")+level(n+1)))
	}
	options = append(options, parameter("Secret", "canary"),
		file(fmt.Sprintf("l%d.yaml", depth), fmt.Sprintf(head, "")+resources(leaf)+"Outputs: {Out: {Value: !GetAtt Leaf.Note}}"))
	return fmt.Sprintf(head, ", NoEcho: true") + level(1), strings.Repeat("N/", depth) + "Leaf", options
}

func TestEverythingReachesThroughTenNestedStacks(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		root, leaf, options := nested(10, "Leaf Thing {Note: !Ref Secret}")
		s.up(record.CreateComplete, root, options...)
		if out := s.stack("s").Outputs[0].Value; out.Text() != "canary" || !out.IsSensitive() {
			t.Errorf("the output is %q, and sensitive: %v", out.Text(), out.IsSensitive())
		}

		root, _, options = nested(10, "Leaf Thing {Note: !Ref Secret, Kind: new}")
		planned, err := s.Plan(s.ctx, project, "s", applicationOf(root, options...).Spec)
		must(t, err)
		if len(planned.Changes) != 1 || planned.Changes[0].Path != leaf || planned.Changes[0].Action != "REPLACE" {
			t.Errorf("the plan is %+v", planned.Changes)
		}

		s.times(1, "create "+leaf, refuse) // with the note in its error
		op := s.up(record.UpdateRollbackComplete, root, options...)
		s.wantCauses(op, leaf)
		events, err := s.Store.ListEvents(s.ctx, store.EventFilter{StackID: s.stackID, Path: leaf}, store.Page{Limit: 100})
		must(t, err)
		if shown := fmt.Sprint(op.Reason, events); strings.Contains(shown, "canary") || strings.Count(shown, "****") != 2 {
			t.Errorf("the reason and the events are %s", shown)
		}

		s.times(1, "create "+leaf, hangs)
		op, err = s.begin(root, options...)
		must(t, err)
		time.Sleep(time.Second)
		s.wantCloud(leaf+"#1", leaf+"#2")
		if op = s.ends(record.UpdateRollbackComplete)(s.Operations.Cancel(s.ctx, project, op.ID)); op.State != record.Cancelled {
			t.Errorf("the operation is %s", op.State)
		}
		s.wantCloud(leaf + "#1")

		root, _, options = nested(11, "Leaf Thing")
		s.refused("more than 10 deep", root, options...)
		s.destroyAll()
	})
}

// fleet returns a template of the cells a, b and c, of the given kinds. An empty kind leaves one out.
func fleet(kinds ...string) (string, option) {
	var each []string
	for i, kind := range kinds {
		if kind != "" {
			each = append(each, fmt.Sprintf("%c: {Kind: %s}", 'a'+i, kind))
		}
	}
	return resources("F Belay::Cells {Template: cell.yaml, Cells: {"+strings.Join(each, ", ")+"}}", "Router Thing {Note: !Join [' ', !GetAtt F.Registered]}"),
		file("cell.yaml", "Parameters: {Kind: {Type: String}}\n"+resources("Db Thing {Kind: !Ref Kind}", "App Thing {Kind: !Ref Kind, Uses: [!Ref Db]}"))
}

func (s *script) upFleet(want record.Status, kinds ...string) *record.Operation {
	s.t.Helper()
	text, cell := fleet(kinds...)
	return s.up(want, text, cell)
}

// cell lists the nth objects of a cell.
func cell(name string, db, app int) []string {
	return []string{fmt.Sprintf("F/%s/App#%d → F/%[1]s/Db#%[3]d", name, app, db), fmt.Sprintf("F/%s/Db#%d", name, db)}
}

func (s *script) wantCells(router string, cells ...[]string) {
	s.t.Helper()
	var want []string
	for _, objects := range cells {
		want = append(want, objects...)
	}
	if slices.Sort(want); router == "" {
		s.wantCloud(want...)
		return
	}
	s.wantCloud(append(want, "Router#1")...)
	if got := s.cloud.objects["Router#1"].properties.Get("Note").Text(); got != router {
		s.t.Fatalf("the router lists %q, and should list %q", got, router)
	}
}

func TestACellThatFailsToBeCreatedStopsNoOther(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.always("create F/c/App", refuse)
		s.always("create F/a/App", breaks)
		wantText(t, s.upFleet(record.CreateFailed, "x", "x", "x").Reason, "Failed cells: F/a, F/c.")
		s.wantCells("", cell("b", 1, 1))
		s.mend()
		s.retryInBackground()
		s.wantStatus(record.CreateComplete)
		s.wantCells("a b c", cell("a", 2, 2), cell("b", 1, 1), cell("c", 2, 1))
		s.destroyAll()
	})
}

func TestEachCellCommitsOrRollsBackItsOwnRevision(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.upFleet(record.CreateComplete, "x", "x", "x")
		s.always("create F/b/App", refuse)
		// The parent does not commit, so c is not removed yet, and the router still holds the old a.
		wantText(t, s.upFleet(record.UpdateFailed, "y", "y").Reason, "Failed cells: F/b.")
		s.wantCells("a b c", cell("a", 1, 1), cell("a", 2, 2), cell("b", 1, 1), cell("c", 1, 1))

		// Now a fails, and goes back to its own last revision, which the parent never had.
		s.always("create F/a/App", refuse)
		wantText(t, s.upFleet(record.UpdateFailed, "z", "x").Reason, "Failed cells: F/a.")
		s.wantCells("a b c", cell("a", 1, 1), cell("a", 2, 2), cell("b", 1, 1), cell("c", 1, 1))

		s.mend()
		s.retryInBackground()
		s.wantStatus(record.UpdateComplete)
		s.wantCells("a b", cell("a", 4, 3), cell("b", 1, 1))
	})
}

func TestAHealthyCellCleansUpWhileItsParentIsHeld(t *testing.T) {
	scenario(t, func(_ *testing.T, s *script) {
		up := func(want record.Status, kind string) {
			text, cell := fleet(kind, kind)
			text, _, _ = strings.Cut(text, "  Router")
			s.up(want, text, cell)
		}
		up(record.CreateComplete, "x")
		s.always("create F/b/App", refuse)
		up(record.UpdateFailed, "y")
		s.wantCells("", cell("a", 2, 2), cell("b", 1, 1))
		s.destroyAll()
	})
}

func TestAFailureOutsideTheCellsRollsThemAllBack(t *testing.T) {
	scenario(t, func(_ *testing.T, s *script) {
		s.upFleet(record.CreateComplete, "x", "x")
		s.times(1, "update Router", refuse)
		s.wantCauses(s.upFleet(record.UpdateRollbackComplete, "y", "", "y"), "Router")
		s.wantCells("a b", cell("a", 1, 1), cell("b", 1, 1))
	})
}

func TestACellThatCannotBeDestroyedStaysRegistered(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.upFleet(record.CreateComplete, "x", "x", "x")
		s.always("delete F/b/App", refuse)
		wantText(t, s.destroy(record.DeleteFailed, record.DestroyOptions{}).Reason, "Failed cells: F/b.")
		s.wantCells("", cell("b", 1, 1))
		s.wantRecord("F DELETE_FAILED", "F/b DELETE_FAILED", "F/b/App DELETE_FAILED", "F/b/Db CREATE_COMPLETE")
		if registered := s.rows(s.stackID)[0].Outputs.Attributes["Registered"].JSON(); registered != `["b"]` {
			t.Errorf("the register is %s", registered)
		}
		s.mend()
		s.retryInBackground()
		s.wantStatus(record.DeleteComplete)
		s.wantCloud()
	})
}

func TestParallelBoundsWhatIsInProgressThroughNests(t *testing.T) {
	scenario(t, func(_ *testing.T, s *script) {
		s.cloud.decide = func(_, _ string, _ int) fault { return hangs }
		text, cell := fleet("x", "x", "x")
		op, err := s.begin(text, cell, func(a *stack.Application) { a.Options.Parallel = 2 })
		time.Sleep(time.Second)
		if made := len(s.cloud.contents()); made != 2 {
			s.t.Errorf("%d objects are in progress", made)
		}
		s.heal()
		s.ends(record.CreateComplete)(op, err)
	})
}
