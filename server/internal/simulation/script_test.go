package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/template/value"
)

// script is a world with one stack, "s", and faults that the test chooses.
type script struct {
	*world
	faults  map[string]fault // by "call path"
	limits  map[string]int
	stackID string
	meddled bool
}

// scenario runs a script. Whatever it does, the cloud must match the record
// after each operation, and every fault that it arranged must have happened.
func scenario(t *testing.T, play func(*testing.T, *script)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &script{world: newWorld(t), faults: map[string]fault{}, limits: map[string]int{}}
		play(t, s)
		s.mend()
	})
}

// always makes every call like "create Db" go wrong, until mend.
func (s *script) always(call string, f fault) { s.times(1<<30, call, f) }

func (s *script) times(n int, call string, f fault) {
	s.cloud.mu.Lock()
	defer s.cloud.mu.Unlock()
	s.faults[call], s.limits[call], s.cloud.injected[call] = f, n, 0
	s.cloud.decide = func(path, call string, _ int) fault {
		if key := call + " " + path; s.cloud.injected[key] < s.limits[key] {
			return s.faults[key]
		}
		return none
	}
}

func (s *script) mend() {
	s.t.Helper()
	s.heal()
	for call := range s.faults {
		if s.cloud.injected[call] == 0 {
			s.t.Errorf("%s was to go wrong, but was never called", call)
		}
	}
	clear(s.faults)
	clear(s.limits)
}

// resources writes a template from lines like "Db Thing {Size: 1}", each with
// optional further keys: "Db Thing {}, DependsOn: Net".
func resources(lines ...string) string {
	text := "Resources:\n"
	for _, line := range lines {
		words := strings.SplitN(line, " ", 3)
		if !strings.Contains(words[1], "::") {
			words[1] = "Sim::" + words[1]
		}
		text += fmt.Sprintf("  %s: {Type: %s, Properties: %s}\n", words[0], words[1], append(words, "{}")[2])
	}
	if len(lines) == 0 {
		return "Resources: {}\n"
	}
	return text
}

type option func(*stack.Application)

func hold(a *stack.Application) { a.Options.Hold = true }

func deleteFirst(path string) option {
	return func(a *stack.Application) { a.Spec.DeleteFirst = []string{path} }
}

func file(name, text string) option {
	return func(a *stack.Application) { a.Spec.Bundle.Files[name] = []byte(text) }
}

func parameter(name, text string) option {
	return func(a *stack.Application) { a.Spec.Parameters[name] = value.String(text) }
}

func applicationOf(text string, options ...option) stack.Application {
	a := stack.Application{Stack: "s", Spec: stack.Spec{
		Bundle:  &record.Bundle{Entry: "stack.yaml", Files: map[string][]byte{"stack.yaml": []byte(text)}},
		Targets: []stack.TargetChoice{{Target: "cloud"}}, Parameters: map[string]value.Value{},
	}}
	for _, apply := range options {
		apply(&a)
	}
	return a
}

func (s *script) begin(text string, options ...option) (*record.Operation, error) {
	return s.Apply(s.ctx, request, applicationOf(text, options...))
}

// ends returns a function that waits for an operation, which must leave the
// stack in the status.
func (s *script) ends(want record.Status) func(*record.Operation, error) *record.Operation {
	return func(op *record.Operation, err error) *record.Operation {
		s.t.Helper()
		must(s.t, err)
		s.settle()
		op, err = s.Store.Operation(s.ctx, project, op.ID)
		must(s.t, err)
		s.stackID = op.StackID
		s.wantStatus(want)
		return op
	}
}

func (s *script) wantStatus(want record.Status) *record.Stack {
	s.t.Helper()
	now := s.stack(s.stackID)
	faults := s.audit(s.meddled, []*record.Stack{now}, s.rows(s.stackID))
	if now.Status != want || len(faults) > 0 {
		s.t.Fatalf("the stack is %s, and should be %s. %s\n%s\n%s", now.Status, want, now.Reason, strings.Join(faults, "\n"), strings.Join(s.cloud.log, "\n"))
	}
	return now
}

func (s *script) up(want record.Status, text string, options ...option) *record.Operation {
	s.t.Helper()
	return s.ends(want)(s.begin(text, options...))
}

func (s *script) rollBack(want record.Status) {
	s.t.Helper()
	s.ends(want)(s.Rollback(s.ctx, request, "s"))
}

func (s *script) destroy(want record.Status, options record.DestroyOptions) *record.Operation {
	s.t.Helper()
	return s.ends(want)(s.Destroy(s.ctx, request, "s", options))
}

// destroyAll stops the faults, and one destroy must then leave nothing.
func (s *script) destroyAll() {
	s.t.Helper()
	s.mend()
	s.destroy(record.DeleteComplete, record.DestroyOptions{})
	s.wantCloud()
}

// refused checks that a template is turned down with these words.
func (s *script) refused(words, text string, options ...option) {
	s.t.Helper()
	if _, err := s.begin(text, options...); err == nil || !strings.Contains(err.Error(), words) {
		s.t.Fatalf("want a refusal with %q, got %v", words, err)
	}
}

func (s *script) refusedWith(want remedy.Remedy, text string) {
	s.t.Helper()
	if _, err := s.begin(text); !slices.Contains(remedy.Of(err), want) {
		s.t.Fatalf("want a refusal with the remedy %+v, got %v with %+v", want, err, remedy.Of(err))
	}
}

// wantCloud lists the cloud: "Db#1" is the first object made for Db, and "App#1 → Db#1" uses it.
func (s *script) wantCloud(want ...string) {
	s.t.Helper()
	var got []string
	for _, o := range s.cloud.contents() {
		line := o.serial
		for _, used := range o.uses {
			line += " → " + used.serial
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Fatalf("the cloud is wrong:\n%s\n%s", diff, strings.Join(s.cloud.log, "\n"))
	}
}

// wantPlan lists what a template would change, as "REMOVE Db".
func (s *script) wantPlan(text string, want ...string) {
	s.t.Helper()
	proposal, err := s.Plan(s.ctx, project, "s", applicationOf(text).Spec)
	must(s.t, err)
	var got []string
	for _, change := range proposal.Changes {
		got = append(got, string(change.Action)+" "+change.Path)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Fatalf("the plan is wrong:\n%s", diff)
	}
}

// wantRecord lists the rows as "Db CREATE_COMPLETE".
func (s *script) wantRecord(want ...string) {
	s.t.Helper()
	var got []string
	for _, row := range s.rows(s.stackID) {
		got = append(got, row.Path+" "+string(row.Status()))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Fatalf("the record is wrong:\n%s", diff)
	}
}

func (s *script) wantCauses(op *record.Operation, want ...string) {
	s.t.Helper()
	causes := map[string]bool{}
	for _, failure := range op.Failures {
		causes[failure.Path] = true
	}
	if got := slices.Sorted(maps.Keys(causes)); !slices.Equal(got, want) {
		s.t.Fatalf("the causes are %v, and should be %v", op.Failures, want)
	}
}

func (s *script) wantCalls(call string, want int) {
	s.t.Helper()
	s.cloud.mu.Lock()
	got := s.cloud.calls[call]
	s.cloud.mu.Unlock()
	if got != want {
		s.t.Fatalf("%s was called %d times, and should be %d", call, got, want)
	}
}

func (s *script) size(id string) string {
	s.cloud.mu.Lock()
	defer s.cloud.mu.Unlock()
	return s.cloud.objects[id].properties.Get("Size").Text()
}

func wantText(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Fatalf("%q is missing from %q", part, got)
	}
}
