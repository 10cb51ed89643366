package local_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/providertest"
)

// numbered returns the nth resource, the same in every process.
func (d disk) numbered(t *testing.T, n int) *providertest.Resource {
	d.ID = "stack"
	r := []*providertest.Resource{
		d.Declare(t, file, props{"Path": fmt.Sprintf("%d/deep/file", n), "Content": "whole"}),
		d.Declare(t, directory, props{"Path": fmt.Sprintf("%d/directory", n)}),
		d.Declare(t, command, props{"Create": fmt.Sprintf("sleep 0.02; echo ran >>%d", n), "Delete": fmt.Sprint("rm ", n)}),
	}[n%3]
	r.Mark.Token = strconv.Itoa(n)
	return r
}

// TestCreatesSurviveKill9 kills a child process somewhere in a create, again and
// again, and resumes as the engine does: Find, and Create only if that finds nothing.
func TestCreatesSurviveKill9(t *testing.T) {
	if root := os.Getenv("VICTIM_ROOT"); root != "" {
		n, _ := strconv.Atoi(os.Getenv("VICTIM_RESOURCE"))
		r := openDisk(t, root).numbered(t, n)
		_, _ = fmt.Fprintln(os.Stdout, "creating")
		r.Start(t)
		time.Sleep(time.Minute)
	}

	d := newDisk(t)
	// Kills fall within a window that each kind of create steers to about its
	// own length, so that they land inside it on a disk of any speed.
	windows := [3]time.Duration{5 * time.Millisecond, 5 * time.Millisecond, 5 * time.Millisecond}
	outcomes := make(map[bool]int)
	for n := range 120 {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), "VICTIM_ROOT="+d.root, "VICTIM_RESOURCE="+strconv.Itoa(n))
		printed, err := victim.StdoutPipe()
		must(t, err)
		must(t, victim.Start())
		if line, _ := bufio.NewReader(printed).ReadString('\n'); line != "creating\n" {
			t.Fatalf("the victim printed %q", line)
		}
		time.Sleep(rand.N(windows[n%3]))
		must(t, victim.Process.Kill())
		_ = victim.Wait()

		r := d.numbered(t, n)
		r.Identity, err = r.Find(t)
		outcomes[err == nil]++
		if err == nil {
			windows[n%3] = windows[n%3] * 2 / 3
		} else {
			windows[n%3] = windows[n%3] * 5 / 4
			wantError(t, err, provider.NotFound, "does not exist")
			d.wantEmpty(t)
			r.Start(t)
		}
		r.Complete(t)
		top := strconv.Itoa(n)
		d.want(t, []map[string]string{
			{top: "/", top + "/deep": "/", top + "/deep/file": "whole"},
			{top: "/", top + "/directory": "/"},
			{top: "ran\n"},
		}[n%3])
		r.Delete(t)
		d.wantEmpty(t)
	}
	if outcomes[true] == 0 || outcomes[false] == 0 {
		t.Errorf("%d kills came after the object appeared and %d before; want both", outcomes[true], outcomes[false])
	}
}
