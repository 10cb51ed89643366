package simulation

import (
	"fmt"
	"testing"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
)

func TestAReversedDependencyLeavesTheStackDeletable(t *testing.T) {
	before := []string{"A Thing", "B Thing {Uses: [!Ref A]}"}
	for name, c := range map[string]struct{ before, after []string }{
		"with no property change": {[]string{"A Thing", "B Thing {}, DependsOn: A"}, []string{"A Thing {}, DependsOn: B", "B Thing"}},
		"in place":                {before, []string{"A Thing {Uses: [!Ref B]}", "B Thing"}},
		"replacing both":          {before, []string{"A Thing {Kind: new, Uses: [!Ref B]}", "B Thing {Kind: new}"}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, s *script) {
				s.up(record.CreateComplete, resources(c.before...))
				s.up(record.UpdateComplete, resources(c.after...))
				s.destroyAll()
			})
		})
		for _, halfway := range []struct {
			status  record.Status
			options []option
		}{{record.UpdateFailed, []option{hold}}, {record.UpdateRollbackComplete, nil}} {
			t.Run(name+", failing halfway to "+string(halfway.status), func(t *testing.T) {
				scenario(t, func(_ *testing.T, s *script) {
					s.up(record.CreateComplete, resources(c.before...))
					s.always("create Fails", refuse)
					after := []string{c.after[0], c.after[1], "Fails Thing {}, DependsOn: B"}
					s.up(halfway.status, resources(after...), halfway.options...)
					s.destroyAll()
				})
			})
		}
	}
}

func TestAUserLetsGoBeforeItsDependencyIsDeleted(t *testing.T) {
	scenario(t, func(_ *testing.T, s *script) {
		s.up(record.CreateComplete, resources("Monitor Thing", "Pool Thing {Uses: [!Ref Monitor]}"))
		s.wantCloud("Monitor#1", "Pool#1 → Monitor#1")
		s.up(record.UpdateComplete, resources("Pool Thing"))
		s.wantCloud("Pool#1")
		s.wantCalls("delete Monitor", 1)
	})
}

func TestASameNameReplacementNeverDeletesTheOnlyCopy(t *testing.T) {
	scenario(t, func(_ *testing.T, s *script) {
		s.cloud.naive = true
		s.up(record.CreateComplete, resources("Db Named {Name: db}"))
		s.refusedWith(remedy.DeleteFirst.OnResource("s", "Db"), resources("Db Named {Name: db, Kind: new}"))
		s.refusedWith(remedy.Remedy{Action: remedy.Move, Stack: "s", Name: "Db", Path: "Other"}, resources("Other Named {Name: db}"))

		// The plan cannot know this name, so the engine has to refuse it.
		late := resources("Namer Thing {Note: db}", "Db Named {Name: !GetAtt Namer.Note, Kind: new}")
		s.wantCauses(s.up(record.UpdateRollbackComplete, late), "Db")
		s.wantCloud("Db#1")

		s.up(record.UpdateComplete, resources("Db Named {Name: db, Kind: new}"), deleteFirst("Db"))
		s.wantCloud("Db#2")
	})
}

func TestACreateThatReturnsSomeoneElsesObjectAdoptsNothing(t *testing.T) {
	for _, naive := range []bool{false, true} {
		t.Run(map[bool]string{false: "refused", true: "returned"}[naive], func(t *testing.T) {
			scenario(t, func(_ *testing.T, s *script) {
				s.cloud.naive = naive
				s.cloud.plant("role")
				s.wantCauses(s.up(record.RollbackComplete, resources("Role Named {Name: role}")), "Role")
				s.destroy(record.DeleteComplete, record.DestroyOptions{})
				s.wantCloud("foreign role")
			})
		})
	}
}

func TestAnObjectThatSomeoneReplacedIsNeitherUpdatedNorDeleted(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("Role Named {Name: role}", "Gone Thing"))
		s.meddled = true
		s.cloud.plant("role")
		s.cloud.vanish("Gone#1")
		wantText(t, s.up(record.UpdateRollbackComplete, resources("Role Named {Name: role, Size: 2}", "Gone Thing")).Reason, "left untouched")
		s.destroy(record.DeleteComplete, record.DestroyOptions{})
		s.wantCloud("foreign role")
		s.wantRecord("Role DELETE_SKIPPED")
	})
}

func TestAFailedDeleteFirstReplacementIsRecreatedAndSaysSo(t *testing.T) {
	old := resources("Db Named {Name: db}", "App Thing {Note: !GetAtt Db.Note}", "Log Thing {}, DependsOn: Db")
	changed := resources("Db Named {Name: db, Kind: new}", "App Thing {Note: !GetAtt Db.Note}", "Log Thing {}, DependsOn: Db")
	wantRepointed := func(t *testing.T, s *script) {
		s.wantCloud("App#1", "Db#2", "Log#1")
		if rows := s.rows(s.stackID); rows[0].DependsOn[0] != rows[1].ID || rows[2].DependsOn[0] != rows[1].ID {
			t.Errorf("the dependents lead to %v and %v, not to %s", rows[0].DependsOn, rows[2].DependsOn, rows[1].ID)
		}
	}
	t.Run("by a rollback", func(t *testing.T) {
		scenario(t, func(t *testing.T, s *script) {
			s.up(record.CreateComplete, old)
			s.times(1, "create Db", refuse)
			wantText(t, fmt.Sprint(s.up(record.UpdateRollbackComplete, changed, deleteFirst("Db")).Warnings), "Its data was not restored")
			wantRepointed(t, s)
		})
	})
	t.Run("by the old template", func(t *testing.T) {
		scenario(t, func(t *testing.T, s *script) {
			s.up(record.CreateComplete, old)
			s.times(1, "create Db", refuse)
			s.up(record.UpdateFailed, changed, deleteFirst("Db"), hold)
			s.wantCloud("App#1", "Log#1")
			wantText(t, fmt.Sprint(s.up(record.UpdateComplete, old).Warnings), "Its data was not restored")
			wantRepointed(t, s)
		})
	})
	t.Run("with a new ID", func(t *testing.T) {
		scenario(t, func(_ *testing.T, s *script) {
			s.up(record.CreateComplete, resources("Db Thing", "App Thing {Note: !Ref Db}"))
			s.meddled = true
			s.cloud.vanish("Db#1")
			s.up(record.UpdateComplete, resources("Db Thing {Size: 2}", "App Thing {Note: !Ref Db}"))
			wantText(t, s.cloud.objects["App#1"].properties.Get("Note").Text(), "Db#2")
		})
	})
}

func TestAReplacementThatThePlanDidNotShowIsNotMade(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("Net Thing", "Db Thing {Parent: !Ref Net}"))
		s.meddled = true
		s.cloud.vanish("Net#1")
		// The plan shows an update of Net alone. Its new ID would replace Db.
		wantText(t, s.up(record.UpdateRollbackFailed, resources("Net Thing {Size: 2}", "Db Thing {Parent: !Ref Net}")).Reason, "the plan did not show")
		s.wantCalls("create Db", 1)
		s.wantCalls("delete Db", 0)
	})
}

func TestAMoveChangesOnlyTheMark(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("Db Named {Name: db}", "App Thing {Uses: [!Ref Db]}"))
		s.ends(record.UpdateComplete)(s.Move(s.ctx, request, "s", record.Move{From: "Db", To: "Store"}))
		wantText(t, s.cloud.objects["db"].mark.Path, "Store")

		// The committed template still has the old name, and a rollback must cope.
		renamed := []string{"Store Named {Name: db}", "App Thing {Uses: [!Ref Store]}"}
		s.times(1, "create Fails", refuse)
		s.up(record.UpdateRollbackComplete, resources(append(renamed, "Fails Thing")...))
		s.up(record.UpdateComplete, resources(renamed...))
		s.wantCloud("App#1 → Db#1", "Db#1")
		s.wantCalls("update Store", 1)
		s.wantCalls("update App", 0)
	})
}
