package stacks

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

func TestAWarningOfLostDataReachesEveryReader(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--allow-local-exec")
	file := harness.Template(t, `
Parameters: {Version: {Type: String}}
Resources:
  Db: {Type: Belay::Local::Command, Properties: {Create: "true", Delete: "true", Triggers: [!Ref Version]}}
  Check: {Type: Belay::Local::Command, DependsOn: Db, Properties: {Create: !Sub "[ ${Version} = 1 ]", Triggers: [!Ref Version]}}
`)
	s.OK("stack", "up", "s", "-f", file, "-p", "Version=1", "--yes")
	failing := []string{"stack", "up", "s", "-p", "Version=2", "--delete-first", "Db", "--yes"}
	const lost = "Db: The original had been deleted, so it was created again. Its data was not restored."

	shown := s.OnTerminal("", failing...)
	_, lastWords, failed := strings.Cut(shown.Stdout, "The update of stack s failed")
	if !failed || shown.Code != 1 {
		t.Fatalf("the update should have failed: %s", shown)
	}
	harness.WantText(t, lastWords, "warning: "+lost)

	var op belayv1.Operation
	harness.Must(t, protojson.Unmarshal([]byte(s.Exits(1, append(failing, "-o", "json")...).Stdout), &op))
	if warnings := op.GetWarnings(); len(warnings) != 1 || warnings[0].GetLogicalId()+": "+warnings[0].GetMessage() != lost {
		t.Errorf("the operation's warnings are %v", warnings)
	}
	if !slices.ContainsFunc(s.Events(op.GetId()), func(event *belayv1.Event) bool { return event.GetNotice().GetWarning() }) {
		t.Error("no event is a warning")
	}
	harness.WantText(t, s.OK("operation", "show", op.GetId()), lost)
	harness.WantText(t, s.OK("stack", "show", "s"), "Its data was not restored")
}
