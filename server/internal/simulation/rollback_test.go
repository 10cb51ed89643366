package simulation

import (
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
)

func TestARollbackBringsBackTheOriginals(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		template := func(more ...string) string {
			return "Parameters: {Kind: {Type: String}, Size: {Type: Number}}\nOutputs: {Db: {Value: !Ref A}}\n" +
				resources(append(more, "A Thing {Kind: !Ref Kind}", "User Thing {Uses: [!Ref A], Size: !Ref Size}")...)
		}
		tagged := func(team string) option {
			return func(a *stack.Application) { a.Spec.Tags = map[string]string{"team": team} }
		}
		s.up(record.CreateComplete, template(), parameter("Kind", "old"), parameter("Size", "1"), tagged("a"))
		s.always("create Later", breaks)
		op := s.up(record.UpdateRollbackComplete, template("Later Thing {}, DependsOn: User"), parameter("Kind", "new"), parameter("Size", "2"), tagged("b"))
		s.wantCauses(op, "Later")
		s.wantCalls("create A", 2)
		s.wantCloud("A#1", "User#1 → A#1")
		now := s.stack("s")
		if now.Committed != 1 || now.Pending != 0 || now.Outputs[0].Value.Text() != "A#1" || s.size("User#1") != "1" || s.cloud.objects["User#1"].tags["team"] != "a" {
			t.Errorf("the stack is %+v, and the user %+v", now, s.cloud.objects["User#1"])
		}
	})
}

func TestEachKindOfChangeSurvivesEachFailure(t *testing.T) {
	base := []string{"Stays Thing", "X Thing {Size: 1}"}
	var (
		add     = append(base[:2:2], "New Thing")
		remove  = base[:1]
		change  = []string{"Stays Thing", "X Thing {Size: 2}"}
		replace = []string{"Stays Thing", "X Thing {Size: 1, Kind: new}"}
	)
	for name, c := range map[string]struct {
		template []string
		faults   []string
		status   record.Status
		cloud    []string
	}{
		"add, create fails":             {add, []string{"create New"}, record.UpdateRollbackComplete, []string{"Stays#1", "X#1"}},
		"remove, delete fails":          {remove, []string{"delete X"}, record.UpdateCleanupFailed, []string{"Stays#1", "X#1"}},
		"change, update fails":          {change, []string{"update X"}, record.UpdateRollbackComplete, []string{"Stays#1", "X#1"}},
		"replace, create fails":         {replace, []string{"create X"}, record.UpdateRollbackComplete, []string{"Stays#1", "X#1"}},
		"replace, the old delete fails": {replace, []string{"delete X"}, record.UpdateCleanupFailed, []string{"Stays#1", "X#1", "X#2"}},
		"add, its undoing fails too": {
			append(add[:3:3], "Last Thing {}, DependsOn: New"), []string{"create Last", "delete New"}, record.UpdateRollbackFailed, []string{"New#1", "Stays#1", "X#1"},
		},
		"replace, its undoing fails too": {
			append(replace[:2:2], "Last Thing {}, DependsOn: X"), []string{"create Last", "delete X"}, record.UpdateRollbackFailed, []string{"Stays#1", "X#1", "X#2"},
		},
	} {
		for _, how := range []fault{refuse, breaks} {
			for way, out := range map[string]func(*script){
				"again":   func(s *script) { s.up(record.UpdateComplete, resources(c.template...)) },
				"back":    func(s *script) { s.up(record.UpdateComplete, resources(append(base[:2:2], "Other Thing")...)) },
				"destroy": func(*script) {},
			} {
				t.Run(name+"/"+string(how)+"/"+way, func(t *testing.T) {
					scenario(t, func(t *testing.T, s *script) {
						s.up(record.CreateComplete, resources(base...))
						for _, call := range c.faults {
							s.times(1, call, how)
						}
						if op := s.up(c.status, resources(c.template...)); op.State != record.Failed || s.size("X#1") != "1" {
							t.Errorf("the operation is %s, and X has the size %s", op.State, s.size("X#1"))
						}
						s.wantCloud(c.cloud...)
						s.mend()
						out(s)
						s.destroyAll()
					})
				})
			}
		}
	}
}

func TestAFailedRollbackForgetsNothing(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("A Thing"))
		s.always("create D", refuse)
		s.always("delete C", refuse)
		s.wantCauses(s.up(record.UpdateRollbackFailed, resources("A Thing", "C Thing", "D Thing {}, DependsOn: C")), "C", "D")
		s.wantRecord("A CREATE_COMPLETE", "C DELETE_FAILED")
		wantText(t, s.rows(s.stackID)[1].Note, "refuses to delete")
		s.rollBack(record.UpdateRollbackFailed)
		s.up(record.UpdateCleanupFailed, resources("A Thing {Size: 2}"))
		s.destroy(record.DeleteFailed, record.DestroyOptions{})
		s.wantCloud("C#1")
		s.destroyAll()
	})
}

func TestASlowSiblingDoesNotDelayAFailure(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.always("create A", breaks)
		s.always("create B", hangs)
		began := time.Now()
		s.wantCauses(s.up(record.RollbackComplete, resources("A Thing", "B Thing", "C Thing {}, DependsOn: B")), "A")
		if took := time.Since(began); took > time.Second {
			t.Errorf("it took %s", took)
		}
		s.wantCalls("create C", 0)
		s.wantCalls("delete B", 1)
		s.wantCloud()
	})
}

func TestOnlyWhatCanSucceedIsRetried(t *testing.T) {
	scenario(t, func(_ *testing.T, s *script) {
		s.times(5, "create Throttled", throttle)
		s.times(2, "create Lost", lostRequest)
		s.up(record.CreateComplete, resources("Throttled Thing", "Lost Thing"))
		s.always("create Bad", refuse)
		s.up(record.UpdateRollbackComplete, resources("Throttled Thing", "Lost Thing", "Bad Thing"))
		s.wantCloud("Lost#1", "Throttled#1")
		s.wantCalls("create Bad", 1)
		s.wantCalls("find Bad", 0)
		s.wantCalls("delete Bad", 0)
	})
}

func TestARollbackDoesNotTakeLateVisibilityForDeletion(t *testing.T) {
	scenario(t, func(_ *testing.T, s *script) {
		s.always("create Role", hides)
		s.always("create Sibling", breaks)
		s.wantCauses(s.up(record.RollbackComplete, resources("Role Thing", "Sibling Thing")), "Sibling")
		s.wantCloud()
		s.up(record.CreateComplete, resources("Role Thing"))
		s.wantCalls("create Role", 2)
	})
}

func TestARetainedObjectOutlivesARollbackAndIsUsedAgain(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		template := resources("Db Named {Name: db}, DeletionPolicy: Retain", "App Thing {Uses: [!Ref Db]}")
		s.times(1, "create App", refuse)
		s.up(record.RollbackComplete, template)
		s.wantCloud("Db#1")
		s.up(record.CreateComplete, template)
		s.destroy(record.DeleteComplete, record.DestroyOptions{})
		s.wantCloud("Db#1")
		if s.wantRecord("Db DELETE_SKIPPED"); !s.cloud.objects["db"].mark.Keep {
			t.Error("it is not marked to keep")
		}
	})
}

func TestFailedCleanupsAreRetriedAFewTimesEverMoreSlowly(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("Old Thing"))
		s.always("delete Old", refuse)
		s.up(record.UpdateCleanupFailed, resources())
		var last time.Duration
		for retry := s.stack("s").Retry; !retry.At.IsZero(); retry = s.wantStatus(record.UpdateCleanupFailed).Retry {
			if wait := time.Until(retry.At); wait <= last {
				t.Fatalf("after a wait of %s comes one of %s", last, wait)
			}
			last = time.Until(retry.At)
			s.retryInBackground()
		}
		s.wantCalls("delete Old", 7)
		s.destroyAll()
	})
}

func (s *script) retryInBackground() {
	s.t.Helper()
	time.Sleep(time.Until(s.stack("s").Retry.At))
	if started, err := s.Operations.StartRetries(s.ctx); started != 1 || err != nil {
		s.t.Fatalf("%d retries started: %v", started, err)
	}
	s.settle()
}
