package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func printed(t *testing.T, write func(*printer)) string {
	t.Helper()
	var text strings.Builder
	p := newPrinter(&text)
	write(p)
	if err := p.flush(); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

const hostile = "a\x1b]0;title\x07\rb\u009b2J\u202ec"

func TestTextCannotControlTheTerminal(t *testing.T) {
	t.Parallel()
	const want = `a\x1b]0;title\a\rb\u009b2J\u202ec`
	for name, write := range map[string]func(*printer){
		"a string":    func(p *printer) { p.printf("%s", hostile) },
		"an error":    func(p *printer) { p.printf("%s", errors.New(hostile)) },
		"styled text": func(p *printer) { p.printf("%s", red.of(hostile)) },
		"a table":     func(p *printer) { p.section("T", map[string]string{"key": hostile}) },
		"a file on a terminal": func(p *printer) {
			p.size = func() (int, int) { return 80, 24 }
			p.verbatim(hostile)
		},
	} {
		if got := printed(t, write); !strings.Contains(got, want) {
			t.Errorf("%s: printed %q", name, got)
		}
	}
}

func TestJSONIsSafeToShowAndLosesNothing(t *testing.T) {
	t.Parallel()
	text := printed(t, func(p *printer) {
		if err := (&app{stdout: p}).printJSON(structpb.NewStringValue(hostile)); err != nil {
			t.Error(err)
		}
	})
	var decoded string
	if err := json.Unmarshal([]byte(text), &decoded); err != nil || decoded != hostile || strings.ContainsFunc(text, controlsTerminal) {
		t.Errorf("printed %q, which decodes to %q, %v", text, decoded, err)
	}
}

func TestAPlanPutsWhatLosesDataLastAndSaysWhy(t *testing.T) {
	t.Parallel()
	text := structpb.NewStringValue
	plan := &belayv1.Plan{Unchanged: 3, Changes: []*belayv1.Change{
		{LogicalId: "A", Type: "T", PhysicalId: "a-1", Action: belayv1.Change_REMOVE, Retained: true},
		{LogicalId: "B", Type: "T", PhysicalId: "b-1", Action: belayv1.Change_REPLACE, Differences: []*belayv1.Difference{
			{Path: "Cidr", Before: text("10.0.0.0/16"), After: text("10.1.0.0/16"), ForcesReplacement: true},
		}},
		{LogicalId: "C", Type: "T", PhysicalId: "c-1", Action: belayv1.Change_UPDATE, Differences: []*belayv1.Difference{
			{Path: "Body", Before: text("same\nold\nsame\n"), After: text("same\nnew\nsame\n")},
			{Path: "Port", Before: structpb.NewNumberValue(80)},
			{Path: "Vpc", Before: text("b-1"), KnownAfterApply: true},
		}},
		{LogicalId: "D", Type: "T", Action: belayv1.Change_ADD},
	}}
	const want = `Plan for stack net:

  + add     D  T

  ~ update  C  T  c-1
      Body:
        - old
        + new
      Port: 80 → (removed)
      Vpc: "b-1" → (known after apply)

  ± REPLACE B  T  b-1
      Cidr: "10.0.0.0/16" → "10.1.0.0/16"  (forces replacement)

  - REMOVE  A  T  a-1
      The old object is left in place, as a leftover.

1 to add, 1 to update, 1 to replace, 1 to remove, 3 unchanged.
`
	if diff := cmp.Diff(want, printed(t, func(p *printer) { planView{printer: p}.print("net", plan) })); diff != "" {
		t.Error(diff)
	}
}

func TestAnAbridgedPlanHidesNoRemoval(t *testing.T) {
	t.Parallel()
	plan := &belayv1.Plan{}
	for range 100 {
		plan.Changes = append(plan.Changes, &belayv1.Change{Action: belayv1.Change_ADD}, &belayv1.Change{Action: belayv1.Change_REMOVE})
	}
	got := printed(t, func(p *printer) { planView{printer: p, abridged: true}.print("net", plan) })
	if strings.Count(got, "- REMOVE") != 100 || strings.Count(got, "+ add") != abridgeAfter || !strings.Contains(got, "60 more to add") {
		t.Errorf("printed:\n%s", got)
	}
}

func TestLiveProgressFitsTheScreenAndNeverHidesAFailure(t *testing.T) {
	t.Parallel()
	events := func(from, to int, status belayv1.Resource_Status) *belayv1.WatchOperationResponse {
		message := &belayv1.WatchOperationResponse{}
		for i := from; i < to; i++ {
			message.Events = append(message.Events, &belayv1.Event{
				Sequence: int64(i), Time: timestamppb.Now(), Phase: belayv1.Operation_APPLYING,
				Subject: &belayv1.Event_Resource{Resource: &belayv1.Event_ResourceChanged{LogicalId: fmt.Sprint("R", i), Status: status}},
			})
		}
		return message
	}
	synctest.Test(t, func(t *testing.T) {
		got := printed(t, func(p *printer) {
			p.size = func() (int, int) { return 80, 8 }
			live := startLiveProgress(p, adviser{}, &belayv1.Operation{CreateTime: timestamppb.Now()})
			live.update(events(0, 10_000, belayv1.Resource_CREATE_IN_PROGRESS))
			time.Sleep(frameInterval * 3 / 2)
			live.update(events(0, 9_999, belayv1.Resource_CREATE_COMPLETE))
			live.update(events(9_999, 10_000, belayv1.Resource_CREATE_FAILED))
			live.close()
		})
		frame, _, erased := strings.Cut(got, "\r\x1b[6A\x1b[J")
		if !erased || strings.Count(frame, "\n") != 7 || !strings.Contains(frame, "9996 more in progress") {
			t.Errorf("want a heading and a frame of 6 lines, then its erasure; got:\n%q", frame)
		}
		if strings.Count(got, "\n") > 2*abridgeAfter || !strings.Contains(got, "failed   R9999") {
			t.Errorf("printed:\n%s", got)
		}
	})
}
