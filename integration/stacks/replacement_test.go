package stacks

import (
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestACommandIsRunOverItsSurvivorOnlyByName(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--allow-local-exec")
	s.OK("stack", "up", "s", "--yes", "-f", harness.Template(t, harness.HOT(`
  db: {type: Belay::Local::Command, properties: {Create: "echo create >>log", Delete: "false"}}
  restarter: {type: OS::Heat::HARestarter, properties: {InstanceId: {get_resource: db}}}`)))
	s.Exits(1, "stack", "signal", "s", "restarter", "--yes")

	harness.WantText(t, s.Exits(1, "stack", "up", "s", "--yes").Stderr, "belay stack up --replace db")
	if log := harness.Read(t, s.Local("log")); log != "create\n" {
		t.Fatalf("the commands were %q", log)
	}
	s.OK("stack", "up", "s", "--replace", "db", "--yes")
	s.WantLeftovers("db")
}

func TestAReplacedCommandDoesNotUndoItsSuccessor(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--allow-local-exec")
	s.OK("stack", "up", "s", "--yes", "-p", "Version=1", "-f", harness.Template(t, `
Parameters: {Version: {Type: String}}
Resources:
  Same:
    Type: Belay::Local::Command
    Properties: {Create: "echo $V >same", Delete: "rm same", Environment: {V: !Ref Version}, Triggers: !Ref Version}
  Other:
    Type: Belay::Local::Command
    Properties: {Create: "ls other-* >>seen; touch other-$V", Delete: "rm other-$V", Environment: {V: !Ref Version}, Triggers: !Ref Version}`))
	s.OK("stack", "up", "s", "--yes", "-p", "Version=2")
	s.WantFiles("other-2", "same", "seen")
	if same, seen := harness.Read(t, s.Local("same")), harness.Read(t, s.Local("seen")); same != "2\n" || seen != "other-1\n" {
		t.Errorf("one command left %q, and the other saw %q", same, seen)
	}
}
