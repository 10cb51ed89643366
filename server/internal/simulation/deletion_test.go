package simulation

import (
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

func TestDeleteNeedsNothingButTheRecord(t *testing.T) {
	t.Run("when no output ever existed", func(t *testing.T) {
		scenario(t, func(_ *testing.T, s *script) {
			s.always("create A", breaks)
			s.up(record.CreateFailed, resources("A Thing", "B Thing {Note: !GetAtt A.Note}"), hold)
			s.destroyAll()
		})
	})
	t.Run("when its inputs are gone", func(t *testing.T) {
		scenario(t, func(t *testing.T, s *script) {
			s.up(record.CreateComplete, "Parameters: {P: {Type: String, NoEcho: true}}\n"+resources("A Thing {Note: !Ref P}"), parameter("P", "secret"))
			must(t, s.Store.Write(s.ctx, func(tx *store.Tx) error {
				_, err := tx.SQL.ExecContext(s.ctx, "DELETE FROM revisions; DELETE FROM bundles")
				return err
			}))
			s.destroyAll()
		})
	})
	t.Run("when a failed update renamed a parameter", func(t *testing.T) {
		scenario(t, func(_ *testing.T, s *script) {
			s.up(record.CreateComplete, "Parameters: {Old: {Type: String}}\n"+resources("A Thing {Note: !Ref Old}"), parameter("Old", "x"))
			s.always("update A", refuse)
			s.up(record.UpdateFailed, "Parameters: {New: {Type: String}}\n"+resources("A Thing {Note: !Ref New}"), parameter("New", "y"), hold)
			s.destroyAll()
		})
	})
	t.Run("with no connection, when nothing was made", func(t *testing.T) {
		scenario(t, func(_ *testing.T, s *script) {
			s.always("create A", refuse)
			s.up(record.CreateFailed, resources("A Thing"), hold)
			s.cloud.account = ""
			s.destroyAll()
		})
	})
}

func TestDestroyKeepsGoingAndKeepsExactlyWhatFailedOrWasBlocked(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("Net Thing", "Z Thing {Uses: [!Ref Net]}", "A Thing", "Free Thing {Uses: [!Ref Net]}"))
		s.always("delete Z", refuse)
		s.always("delete A", breaks)
		const reason = "A: it broke.\nZ: the cloud refuses to delete Z."
		for range 2 {
			if op := s.destroy(record.DeleteFailed, record.DestroyOptions{}); op.Reason != reason {
				t.Errorf("the reason is %q", op.Reason)
			}
		}
		s.wantRecord("A DELETE_FAILED", "Net CREATE_COMPLETE", "Z DELETE_FAILED")
		s.wantCalls("delete Net", 0)
		s.destroyAll()
	})
}

func TestAStackOnATargetThatIsGoneCanBeForcedAway(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("A Thing", "B Thing {Uses: [!Ref A]}"))
		s.cloud.account = ""
		wantText(t, s.destroy(record.DeleteFailed, record.DestroyOptions{}).Reason, "no route")
		s.destroy(record.DeleteComplete, record.DestroyOptions{Force: true})
		s.wantRecord("A DELETE_SKIPPED", "B DELETE_SKIPPED")

		s.cloud.account = "account-1"
		rows := s.rows(s.stackID)
		s.ends(record.DeleteComplete)(s.RetryLeftovers(s.ctx, request, record.LeftoverOptions{Leftovers: []string{rows[0].ID, rows[1].ID}}))
		s.wantCloud()
		s.wantRecord()
	})
}

func TestProtectionOutlivesItsDeclaration(t *testing.T) {
	const declared = ", Metadata: {Belay: {Protect: true}}"
	wantGuarded := func(t *testing.T, s *script) {
		s.refused("protected: Db", resources())
		s.refused("protected: Db", resources("Renamed Thing"))
		s.refused("protected: Db", resources("Db Thing {Kind: new}"))
		if _, err := s.Destroy(s.ctx, request, "s", record.DestroyOptions{Force: true}); !refusal.Protected.Is(err) {
			t.Fatalf("a destroy gave %v", err)
		}
		s.wantCloud("Db#1")
	}
	t.Run("in the template", func(t *testing.T) {
		scenario(t, func(t *testing.T, s *script) {
			s.up(record.CreateComplete, resources("Db Thing {}"+declared))
			wantGuarded(t, s)
			// Lifting it counts only once that change has committed.
			s.always("create Fails", refuse)
			s.up(record.UpdateFailed, resources("Db Thing", "Fails Thing {}, DependsOn: Db"), hold)
			wantGuarded(t, s)
			s.up(record.UpdateComplete, resources("Db Thing"))
			s.up(record.UpdateComplete, resources())
			s.wantCloud()
		})
	})
	t.Run("set by hand", func(t *testing.T) {
		scenario(t, func(t *testing.T, s *script) {
			protect := func(path string, on bool) {
				_, _, err := s.SetProtection(s.ctx, request, "s", path, on)
				must(t, err)
				if s.settle(); path != "" && s.cloud.objects["Db#1"].mark.Keep != on {
					t.Errorf("with protection %v, the mark is %+v", on, s.cloud.objects["Db#1"].mark)
				}
			}
			s.up(record.CreateComplete, resources("Db Thing"))
			protect("Db", true)
			s.up(record.UpdateComplete, resources("Db Thing {Size: 2}"))
			wantGuarded(t, s)
			protect("Db", false)
			protect("", true)
			if _, err := s.Destroy(s.ctx, request, "s", record.DestroyOptions{}); !refusal.Protected.Is(err) {
				t.Fatalf("a destroy gave %v", err)
			}
			protect("", false)
			s.destroyAll()
		})
	})
}

func TestACrashBetweenACreateAndItsRecordLeavesOneObject(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.times(1, "create Named", crashes)
		s.times(1, "create Assigned", crashes)
		s.up(record.CreateComplete, resources("Named Named {Name: n}", "Assigned Thing {}, DependsOn: Named"))
		if s.wantCloud("Assigned#1", "Named#1"); s.crashes != 2 {
			t.Errorf("the server died %d times", s.crashes)
		}
		s.wantCalls("create Named", 1)
		s.wantCalls("create Assigned", 1)
	})
}

func TestRequestsDuringAnOperationFollowOneRule(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.always("create B", hangs)
		create, err := s.begin(resources("A Thing", "B Thing {Uses: [!Ref A]}"))
		must(t, err)
		time.Sleep(time.Second)
		s.wantCloud("A#1", "B#1 → A#1")
		s.refused(create.ID, resources("A Thing {Size: 1}"))
		s.refused(create.ID, resources("A Thing {Size: 2}"))
		first, err := s.Destroy(s.ctx, request, "s", record.DestroyOptions{})
		must(t, err)
		s.refused(first.ID, resources("A Thing {Size: 3}"))
		last := s.destroy(record.DeleteComplete, record.DestroyOptions{})
		for _, earlier := range []*record.Operation{create, first} {
			if op := s.ends(record.DeleteComplete)(earlier, nil); op.State != record.Cancelled || last.State != record.Succeeded {
				t.Errorf("an earlier operation is %s, and the last %s", op.State, last.State)
			}
		}
		s.wantCloud()
	})
}

func TestAUsersOperationPreemptsABackgroundOne(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("Old Thing"))
		s.times(1, "delete Old", refuse)
		s.up(record.UpdateCleanupFailed, resources())
		s.always("delete Old", throttle)
		time.Sleep(time.Until(s.stack("s").Retry.At))
		_, err := s.Operations.StartRetries(s.ctx)
		must(t, err)
		time.Sleep(time.Second)
		s.wantCalls("create Old", 1)
		if holder := s.stack("s").Holder; holder == "" {
			t.Fatal("no retry is running")
		}
		// The user wants it back, and it was never deleted.
		s.up(record.UpdateComplete, resources("Old Thing"))
		s.wantCloud("Old#1")
	})
}
