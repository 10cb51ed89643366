package aws

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/harness/awsaccount"
)

// awaitBackgroundPasses returns once the server has had its chance to act by itself.
func awaitBackgroundPasses(s *harness.Server) {
	s.T.Helper()
	s.OK("stack", "up", "witness", "-f", harness.Template(s.T, "Resources: {}"), "--ttl", "3s", "--yes")
	harness.Eventually(s.T, "a time to live to take effect", func() bool { return s.Try("stack", "show", "witness").Code == 2 })
}

func (a *account) queues() (names []string) {
	listed, err := sqs.NewFromConfig(awsaccount.Config(a.Account)).ListQueues(a.t.Context(), &sqs.ListQueuesInput{})
	harness.Must(a.t, err)
	for _, url := range listed.QueueUrls {
		names = append(names, path.Base(url))
	}
	slices.Sort(names)
	return names
}

func (a *account) wantQueues(want ...string) {
	a.t.Helper()
	if got := a.queues(); !slices.Equal(got, want) {
		a.t.Fatalf("the queues are %q, and should be %q", got, want)
	}
}

func TestARestoredUpdateNeverDeletesTheQueueThatIsLive(t *testing.T) {
	t.Parallel()
	const text = `
Parameters: {Name: {Type: String}, Gate: {Type: String}}
Resources:
  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: !Ref Name}}
  Wait:
    Type: Belay::Local::Command
    Properties: {Create: !Sub "while [ -e ${Gate}/shut ]; do sleep 0.05; done; [ ! -e ${Gate}/fail ]", Triggers: [!Ref Queue]}
  After: {Type: Belay::Local::Command, DependsOn: Wait, Properties: {Create: !Sub "echo ${Name} >>${Gate}/ran", Triggers: [!Ref Name]}}
`
	for _, story := range []struct {
		name string
		// succeeded is what became of the update after the backup, and next what a person does after the restore.
		succeeded bool
		next      string
		live      string
	}{
		{"it succeeded, and is resumed", true, "resume", "new"},
		{"it succeeded, and is cancelled", true, "cancel", "new"},
		{"it was rolled back, and is resumed", false, "resume", "old"},
	} {
		t.Run(story.name, func(t *testing.T) {
			t.Parallel()
			a, gate := newAccount(t), t.TempDir()
			s := harness.Start(t, "--allow-local-exec")
			s.AddTarget("aws", "aws", a.Account.Settings())
			s.OK("stack", "up", "q", "-f", harness.Template(t, text), "--target", "aws", "-p", "Name=old", "-p", "Gate="+gate, "--yes")

			harness.Must(t, os.WriteFile(filepath.Join(gate, "shut"), nil, 0o644))
			const timeout = 20 * time.Second
			update := s.Begin("stack", "up", "q", "-p", "Name=new", "--timeout", timeout.String())
			deadline := time.Now().Add(timeout)
			harness.Eventually(t, "the new queue",
				func() bool { return s.Resources("q")["Wait"].GetStatus() == belayv1.Resource_CREATE_IN_PROGRESS })
			restore := s.BackUp()
			outcome := belayv1.Operation_SUCCEEDED
			if !story.succeeded {
				harness.Must(t, os.WriteFile(filepath.Join(gate, "fail"), nil, 0o644))
				outcome = belayv1.Operation_FAILED
			}
			harness.Must(t, os.Remove(filepath.Join(gate, "shut")))
			s.Await(update, outcome)
			harness.Must(t, os.RemoveAll(filepath.Join(gate, "fail")))
			a.wantQueues(story.live)
			ran := harness.Read(t, filepath.Join(gate, "ran"))

			harness.Eventually(t, "the update's deadline to pass", func() bool { return time.Now().After(deadline) })
			restore()
			awaitBackgroundPasses(s)
			a.wantQueues(story.live)
			if now := harness.Read(t, filepath.Join(gate, "ran")); now != ran {
				t.Errorf("a command ran again by itself: %q", now)
			}
			harness.WantText(t, s.OK("admin", "held"), "q", update)
			harness.WantText(t, s.Exits(2, "stack", "up", "q", "--yes").Stderr, "belay stack resume q")

			s.Try("stack", story.next, "q", "--yes")
			if op := harness.Get(s, &belayv1.Operation{}, "operation", "show", update); !op.GetDone() {
				t.Fatalf("the operation did not go on: %v", op)
			}
			if queues := a.queues(); !slices.Contains(queues, story.live) {
				t.Errorf("the live queue %s is gone, and %q are left", story.live, queues)
			}
			if story.succeeded && story.next == "resume" {
				s.WantStatus("q", belayv1.Stack_UPDATE_COMPLETE)
				a.wantQueues("new")
			}
			if held := harness.Get(s, &belayv1.ListHeldStacksResponse{}, "admin", "held").GetStacks(); len(held) > 0 {
				t.Errorf("still held: %v", held)
			}
		})
	}
}

func TestARestoreHoldsTimesToLiveRetriesAndAlarms(t *testing.T) {
	t.Parallel()
	s, marks := harness.Start(t, "--allow-local-exec"), t.TempDir()
	tries := func() int { return strings.Count(harness.Read(t, filepath.Join(marks, "tries")), "x") }

	s.OK("stack", "up", "healed", "--yes", "-f", harness.Template(t, harness.HOT(`
  db: {type: Belay::Local::Command, properties: {Create: "true"}}
  restarter: {type: OS::Heat::HARestarter, properties: {InstanceId: {get_resource: db}}}`)))
	s.OK("stack", "up", "calm", "--yes", "-f", harness.Template(t, "Resources: {}"))
	s.OK("stack", "up", "retried", "--yes", "-f", harness.Template(t,
		`Resources: {Old: {Type: Belay::Local::Command, Properties: {Create: "true", Delete: "echo x >>`+marks+`/tries; [ -e `+marks+
			`/may ]"}}}`))
	file := harness.Template(t, "Resources: {File: {Type: Belay::Local::File, Properties: {Path: !Ref AWS::StackName}}}")
	for _, name := range []string{"lifted", "ending"} {
		s.OK("stack", "up", name, "-f", file, "--yes")
		s.OK("stack", "protect", name) // which keeps the time to live from ending before the backup
		s.OK("stack", "up", name, "--ttl", "1ms", "--yes")
	}
	s.Exits(1, "stack", "up", "retried", "--yes", "-f", harness.Template(t, "Resources: {}"))
	restore := s.BackUp()
	restore()
	s.OK("stack", "unprotect", "lifted")
	s.OK("stack", "unprotect", "ending")

	triedBefore, due := tries(), s.Stack("retried").GetRetryTime().AsTime()
	harness.Eventually(t, "the retry to fall due", func() bool { return time.Now().After(due) })
	awaitBackgroundPasses(s)
	s.WantFiles("ending", "lifted")
	if tries() != triedBefore {
		t.Error("a clean-up was retried by itself")
	}
	db := s.Resources("healed")["db"].GetId()
	harness.WantText(t, s.Try("stack", "signal", "healed", "restarter", "--yes").String(), "held since a restore")
	held := s.OK("admin", "held")
	harness.WantText(t, held, "a background retry", "its destroy, due at", "scaling and restarts")
	if strings.Contains(held, "calm") || s.Resources("healed")["db"].GetId() != db {
		t.Errorf("a stack with nothing to hold is listed, or a restart ran:\n%s", held)
	}

	harness.Must(t, os.WriteFile(filepath.Join(marks, "may"), nil, 0o644))
	s.OK("stack", "resume", "lifted", "--lift-ttl", "--yes")
	for _, name := range []string{"ending", "retried", "healed"} {
		s.OK("stack", "resume", name, "--yes")
	}
	s.Exits(2, "stack", "resume", "calm", "--yes")
	s.OK("stack", "signal", "healed", "restarter", "--yes")
	harness.Eventually(t, "the retry", func() bool { return s.Stack("retried").GetStatus() == belayv1.Stack_UPDATE_COMPLETE })
	awaitBackgroundPasses(s)
	s.WantFiles("lifted")
	if s.Resources("healed")["db"].GetId() == db {
		t.Error("the restarter did not work again")
	}
}

func TestARestartNeverCreatesOverAnOriginalThatSurvives(t *testing.T) {
	t.Parallel()
	s, marks := harness.Start(t, "--allow-local-exec"), t.TempDir()
	s.OK("stack", "up", "s", "--yes", "-f", harness.Template(t, harness.HOT(`
  db:
    type: Belay::Local::Command
    properties: {Create: "echo create >>`+marks+`/log", Delete: "[ -e `+marks+`/may ] && echo delete >>`+marks+`/log"}
  restarter: {type: OS::Heat::HARestarter, properties: {InstanceId: {get_resource: db}}}`)))

	said := s.Exits(1, "stack", "signal", "s", "restarter", "--yes").Stderr + s.OK("stack", "show", "s")
	if log := harness.Read(t, filepath.Join(marks, "log")); log != "create\n" || strings.Contains(said, "had been deleted") {
		t.Fatalf("the commands were %q, and it said:\n%s", log, said)
	}
	harness.Must(t, os.WriteFile(filepath.Join(marks, "may"), nil, 0o644))
	harness.WantText(t, s.Exits(0, "stack", "rollback", "s", "--yes").Stderr, "The original had been deleted")
	if log := harness.Read(t, filepath.Join(marks, "log")); log != "create\ndelete\ncreate\n" {
		t.Errorf("the commands were %q", log)
	}
}

func TestARestoredCleanUpKeepsWhatHasComeBackIntoUse(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--allow-local-exec")
	const data = "Resources:\n  Data: {Type: Belay::Local::Command, Properties: {Create: touch data, Delete: rm data}}\n"
	s.OK("stack", "up", "s", "--yes", "-f", harness.Template(t, data+
		"  Gate: {Type: Belay::Local::Command, DependsOn: Data, Properties: {Create: 'true', Delete: '[ -e may ]'}}"))
	s.Exits(1, "stack", "up", "s", "--yes", "-f", harness.Template(t, "Resources: {}"))
	restore := s.BackUp()
	harness.Must(t, os.WriteFile(s.Local("may"), nil, 0o644))
	s.OK("stack", "up", "s", "--yes", "-f", harness.Template(t, data))

	restore()
	s.WantStatus("s", belayv1.Stack_UPDATE_CLEANUP_FAILED)
	s.OK("stack", "resume", "s", "--yes")
	harness.Eventually(t, "the retry", func() bool { return s.Stack("s").GetStatus() == belayv1.Stack_UPDATE_COMPLETE })
	s.WantFiles("data", "may")
	s.WantLeftovers("Data")
}
