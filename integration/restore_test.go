package integration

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
)

// backUp returns a function that replaces the server's database with the one it has now.
func (s *server) backUp() (restore func()) {
	s.t.Helper()
	backup := filepath.Join(s.t.TempDir(), "backup.zip")
	s.ok("admin", "backup", backup)
	return func() {
		s.t.Helper()
		s.kill()
		files, _ := filepath.Glob(filepath.Join(s.data, "belay.db*"))
		for _, file := range files {
			must(s.t, os.Remove(file))
		}
		if r := execute(s.t, nil, "restore", backup, "--data", s.data); r.code != 0 {
			s.t.Fatal(r)
		}
		s.restart()
	}
}

// awaitBackgroundPasses returns once the server has had its chance to act by itself.
func (s *server) awaitBackgroundPasses() {
	s.t.Helper()
	s.ok("stack", "up", "witness", "-f", template(s.t, "Resources: {}"), "--ttl", "3s", "--yes")
	eventually(s.t, "a time to live to take effect", func() bool { return s.try("stack", "show", "witness").code == 2 })
}

func (a *account) queues() (names []string) {
	listed, err := sqs.NewFromConfig(awsConfig(a.Account)).ListQueues(a.t.Context(), &sqs.ListQueuesInput{})
	must(a.t, err)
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
			s := start(t, "--allow-local-exec")
			s.addTarget("aws", "aws", a.Account.Settings())
			s.ok("stack", "up", "q", "-f", template(t, text), "--target", "aws", "-p", "Name=old", "-p", "Gate="+gate, "--yes")

			must(t, os.WriteFile(filepath.Join(gate, "shut"), nil, 0o644))
			const timeout = 20 * time.Second
			update := s.begin("stack", "up", "q", "-p", "Name=new", "--timeout", timeout.String())
			deadline := time.Now().Add(timeout)
			eventually(t, "the new queue", func() bool { return s.resources("q")["Wait"].GetStatus() == belayv1.Resource_CREATE_IN_PROGRESS })
			restore := s.backUp()
			outcome := belayv1.Operation_SUCCEEDED
			if !story.succeeded {
				must(t, os.WriteFile(filepath.Join(gate, "fail"), nil, 0o644))
				outcome = belayv1.Operation_FAILED
			}
			must(t, os.Remove(filepath.Join(gate, "shut")))
			s.await(update, outcome)
			must(t, os.RemoveAll(filepath.Join(gate, "fail")))
			a.wantQueues(story.live)
			ran := read(t, filepath.Join(gate, "ran"))

			eventually(t, "the update's deadline to pass", func() bool { return time.Now().After(deadline) })
			restore()
			s.awaitBackgroundPasses()
			a.wantQueues(story.live)
			if now := read(t, filepath.Join(gate, "ran")); now != ran {
				t.Errorf("a command ran again by itself: %q", now)
			}
			wantText(t, s.ok("admin", "held"), "q", update)
			wantText(t, s.exits(2, "stack", "up", "q", "--yes").stderr, "belay stack resume q")

			s.try("stack", story.next, "q", "--yes")
			if op := get(s, &belayv1.Operation{}, "operation", "show", update); !op.GetDone() {
				t.Fatalf("the operation did not go on: %v", op)
			}
			if queues := a.queues(); !slices.Contains(queues, story.live) {
				t.Errorf("the live queue %s is gone, and %q are left", story.live, queues)
			}
			if story.succeeded && story.next == "resume" {
				s.wantStatus("q", belayv1.Stack_UPDATE_COMPLETE)
				a.wantQueues("new")
			}
			if held := get(s, &belayv1.ListHeldStacksResponse{}, "admin", "held").GetStacks(); len(held) > 0 {
				t.Errorf("still held: %v", held)
			}
		})
	}
}

func TestARestoreHoldsTimesToLiveRetriesAndAlarms(t *testing.T) {
	t.Parallel()
	s, marks := start(t, "--allow-local-exec"), t.TempDir()
	tries := func() int { return strings.Count(read(t, filepath.Join(marks, "tries")), "x") }

	s.ok("stack", "up", "healed", "--yes", "-f", template(t, hot(`
  db: {type: Belay::Local::Command, properties: {Create: "true"}}
  restarter: {type: OS::Heat::HARestarter, properties: {InstanceId: {get_resource: db}}}`)))
	s.ok("stack", "up", "calm", "--yes", "-f", template(t, "Resources: {}"))
	s.ok("stack", "up", "retried", "--yes", "-f", template(t,
		`Resources: {Old: {Type: Belay::Local::Command, Properties: {Create: "true", Delete: "echo x >>`+marks+`/tries; [ -e `+marks+`/may ]"}}}`))
	file := template(t, "Resources: {File: {Type: Belay::Local::File, Properties: {Path: !Ref AWS::StackName}}}")
	for _, name := range []string{"lifted", "ending"} {
		s.ok("stack", "up", name, "-f", file, "--yes")
		s.ok("stack", "protect", name) // which keeps the time to live from ending before the backup
		s.ok("stack", "up", name, "--ttl", "1ms", "--yes")
	}
	s.exits(1, "stack", "up", "retried", "--yes", "-f", template(t, "Resources: {}"))
	restore := s.backUp()
	restore()
	s.ok("stack", "unprotect", "lifted")
	s.ok("stack", "unprotect", "ending")

	triedBefore, due := tries(), s.stack("retried").GetRetryTime().AsTime()
	eventually(t, "the retry to fall due", func() bool { return time.Now().After(due) })
	s.awaitBackgroundPasses()
	s.wantFiles("ending", "lifted")
	if tries() != triedBefore {
		t.Error("a clean-up was retried by itself")
	}
	db := s.resources("healed")["db"].GetId()
	wantText(t, s.try("stack", "signal", "healed", "restarter", "--yes").String(), "held since a restore")
	held := s.ok("admin", "held")
	wantText(t, held, "a background retry", "its destroy, due at", "scaling and restarts")
	if strings.Contains(held, "calm") || s.resources("healed")["db"].GetId() != db {
		t.Errorf("a stack with nothing to hold is listed, or a restart ran:\n%s", held)
	}

	must(t, os.WriteFile(filepath.Join(marks, "may"), nil, 0o644))
	s.ok("stack", "resume", "lifted", "--lift-ttl", "--yes")
	for _, name := range []string{"ending", "retried", "healed"} {
		s.ok("stack", "resume", name, "--yes")
	}
	s.exits(2, "stack", "resume", "calm", "--yes")
	s.ok("stack", "signal", "healed", "restarter", "--yes")
	eventually(t, "the retry", func() bool { return s.stack("retried").GetStatus() == belayv1.Stack_UPDATE_COMPLETE })
	s.awaitBackgroundPasses()
	s.wantFiles("lifted")
	if s.resources("healed")["db"].GetId() == db {
		t.Error("the restarter did not work again")
	}
}

func TestARestartNeverCreatesOverAnOriginalThatSurvives(t *testing.T) {
	t.Parallel()
	s, marks := start(t, "--allow-local-exec"), t.TempDir()
	s.ok("stack", "up", "s", "--yes", "-f", template(t, hot(`
  db:
    type: Belay::Local::Command
    properties: {Create: "echo create >>`+marks+`/log", Delete: "[ -e `+marks+`/may ] && echo delete >>`+marks+`/log"}
  restarter: {type: OS::Heat::HARestarter, properties: {InstanceId: {get_resource: db}}}`)))

	said := s.exits(1, "stack", "signal", "s", "restarter", "--yes").stderr + s.ok("stack", "show", "s")
	if log := read(t, filepath.Join(marks, "log")); log != "create\n" || strings.Contains(said, "had been deleted") {
		t.Fatalf("the commands were %q, and it said:\n%s", log, said)
	}
	must(t, os.WriteFile(filepath.Join(marks, "may"), nil, 0o644))
	wantText(t, s.exits(0, "stack", "rollback", "s", "--yes").stderr, "The original had been deleted")
	if log := read(t, filepath.Join(marks, "log")); log != "create\ndelete\ncreate\n" {
		t.Errorf("the commands were %q", log)
	}
}

func TestARestoredCleanUpKeepsWhatHasComeBackIntoUse(t *testing.T) {
	t.Parallel()
	s := start(t, "--allow-local-exec")
	const data = "Resources:\n  Data: {Type: Belay::Local::Command, Properties: {Create: touch data, Delete: rm data}}\n"
	s.ok("stack", "up", "s", "--yes", "-f", template(t, data+
		"  Gate: {Type: Belay::Local::Command, DependsOn: Data, Properties: {Create: 'true', Delete: '[ -e may ]'}}"))
	s.exits(1, "stack", "up", "s", "--yes", "-f", template(t, "Resources: {}"))
	restore := s.backUp()
	must(t, os.WriteFile(s.local("may"), nil, 0o644))
	s.ok("stack", "up", "s", "--yes", "-f", template(t, data))

	restore()
	s.wantStatus("s", belayv1.Stack_UPDATE_CLEANUP_FAILED)
	s.ok("stack", "resume", "s", "--yes")
	eventually(t, "the retry", func() bool { return s.stack("s").GetStatus() == belayv1.Stack_UPDATE_COMPLETE })
	s.wantFiles("data", "may")
	s.wantLeftovers("Data")
}
