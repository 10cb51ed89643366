package daemon

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestASharedFolderServesOneMachineAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := folder(t.TempDir())
		_, leave, err := data.occupy(t.Context(), "login1")
		must(t, err)
		_, _, err = data.occupy(t.Context(), "login2")
		if err == nil || !strings.Contains(err.Error(), "a server on login1 is already using") {
			t.Fatalf("a second machine gave %v", err)
		}
		must(t, leave())

		began := time.Now()
		_, leave, err = data.occupy(t.Context(), "login2")
		must(t, err)
		must(t, leave())
		if waited := time.Since(began); waited > 0 {
			t.Errorf("a folder that was left in good order took %s", waited)
		}
	})
}

func TestADeadServersFolderIsTakenOverWithNoPerson(t *testing.T) {
	for host, wait := range map[string]time.Duration{"login1": 0, "login2": vacantAfter} {
		synctest.Test(t, func(t *testing.T) {
			data := folder(t.TempDir())
			must(t, data.writeHeartbeat("login1", os.Link))
			began := time.Now()
			_, leave, err := data.occupy(t.Context(), host)
			must(t, err)
			must(t, leave())
			if waited := time.Since(began); waited != wait {
				t.Errorf("%s waited %s", host, waited)
			}
		})
	}
}

func TestAServerStopsOnceItsFolderIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := folder(t.TempDir())
		occupied, leave, err := data.occupy(t.Context(), "login1")
		must(t, err)
		must(t, data.writeHeartbeat("login2", os.Rename))
		<-occupied.Done()
		if err := leave(); err == nil || !strings.Contains(err.Error(), "login2 has taken over") {
			t.Errorf("leaving gave %v", err)
		}
		if occupant, _, _ := data.occupant(); occupant != "login2" {
			t.Errorf("the folder's occupant is %q", occupant)
		}
	})
}
