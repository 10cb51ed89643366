package simulation

import (
	"fmt"
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/record"
)

// backUpEarly starts an update, and backs up while that is still at the resource First.
func (s *script) backUpEarly(text string, options ...option) (op *record.Operation, restore func()) {
	s.times(3, "update First", throttle)
	op, err := s.begin(text, options...)
	must(s.t, err)
	time.Sleep(50 * time.Millisecond)
	restore = s.backUp()
	if size := s.size("First#1"); size != "1" {
		s.t.Fatalf("First had the size %s at the backup", size)
	}
	return op, restore
}

func TestARollbackAfterARestoreUndoesWhatTheUpdateDidSinceTheBackup(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		// The condition keeps a plan from seeing into the nested stack.
		child := file("c.yaml", "Parameters: {N: {Type: String}}\nConditions: {Big: !Equals [!Ref N, '9']}\n"+
			resources("Leaf Thing {Size: !Ref N}", "Extra Thing {}, Condition: Big"))
		text := func(size string) string {
			return resources("First Thing {Size: "+size+"}", "Second Thing {Size: "+size+"}, DependsOn: First",
				"N AWS::CloudFormation::Stack {TemplateURL: c.yaml, Parameters: {N: !GetAtt First.Size}}")
		}
		wantSizes := func(want string) {
			t.Helper()
			for _, id := range []string{"First#1", "Second#1", "N/Leaf#1"} {
				if s.size(id) != want {
					t.Fatalf("%s has the size %s, and should have %s", id, s.size(id), want)
				}
			}
		}
		s.up(record.CreateComplete, text("1"), child)
		op, restore := s.backUpEarly(text("2"), child)
		s.ends(record.UpdateComplete)(op, nil)
		wantSizes("2")

		restore()
		s.ends(record.UpdateRollbackComplete)(s.Operations.Cancel(s.ctx, project, op.ID))
		wantSizes("1")
	})
}

func withDatabase(version string) string {
	return resources("First Thing {Size: "+version+"}", "Db Thing {Kind: k"+version+"}, DependsOn: First", "App Thing {Uses: [!Ref Db]}")
}

func TestAResumedUpdateGoesOnWithTheObjectThatItMadeAfterTheBackup(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, withDatabase("1"))
		op, restore := s.backUpEarly(withDatabase("2"))
		s.ends(record.UpdateComplete)(op, nil)
		s.wantCloud("App#1 → Db#2", "Db#2", "First#1")

		restore()
		s.ends(record.UpdateComplete)(s.Resume(s.ctx, request, "s", false))
		s.wantCloud("App#1 → Db#2", "Db#2", "First#1")
		s.destroyAll()
	})
}

func TestARollbackListsTheObjectThatWasMadeAfterTheBackup(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, withDatabase("1"))
		op, restore := s.backUpEarly(withDatabase("2"))
		s.ends(record.UpdateComplete)(op, nil)

		restore()
		op = s.ends(record.UpdateRollbackComplete)(s.Operations.Cancel(s.ctx, project, op.ID))
		wantText(t, fmt.Sprint(op.Warnings), "Its data was not restored")
		s.wantCloud("App#1 → Db#3", "Db#2", "Db#3", "First#1")
		s.wantRecord("App UPDATE_COMPLETE", "Db DELETE_SKIPPED", "Db CREATE_COMPLETE", "First UPDATE_COMPLETE")
	})
}

func TestAResumedUpdateRetainsAnOriginalThatStayedInUse(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, withDatabase("1"))
		op, restore := s.backUpEarly(withDatabase("2"))
		s.ends(record.UpdateRollbackComplete)(s.Operations.Cancel(s.ctx, project, op.ID))
		s.wantCloud("App#1 → Db#1", "Db#1", "First#1")

		restore()
		s.ends(record.UpdateComplete)(s.Resume(s.ctx, request, "s", false))
		s.wantCloud("App#1 → Db#2", "Db#1", "Db#2", "First#1")
	})
}
