//go:build bench

package bench

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
)

// A benchmark fails only if its work was not done. A goal that is missed is printed.

var rounds = flag.Int("rounds", 3, "how often each side of a benchmark runs")

var databases = []string{"SQLite", "Postgres"}

// flagsFor returns the flags of a server with a new database.
func flagsFor(t *testing.T, database string) []string {
	t.Helper()
	if database == "Postgres" {
		return []string{"--database-url", services.Postgres(t)}
	}
	return nil
}

func startOn(t *testing.T, database string) *harness.Server {
	t.Helper()
	return harness.Start(t, flagsFor(t, database)...)
}

// cost is what one piece of work took.
type cost struct{ seconds, mib, unsharedMiB, calls float64 }

// then returns the cost of two pieces of work, one after the other.
func (c cost) then(next cost) cost {
	return cost{c.seconds + next.seconds, max(c.mib, next.mib), max(c.unsharedMiB, next.unsharedMiB), c.calls + next.calls}
}

// samples holds the cost in each round, by who did what.
type samples map[[2]string][]cost

func (s samples) add(who, what string, c cost) {
	s[[2]string{who, what}] = append(s[[2]string{who, what}], c)
}

func (s samples) median(who, what string) cost {
	var seconds, mib, unshared, calls []float64
	for _, c := range s[[2]string{who, what}] {
		seconds, calls = append(seconds, c.seconds), append(calls, c.calls)
		mib, unshared = append(mib, c.mib), append(unshared, c.unsharedMiB)
	}
	return cost{percentile(seconds, 50), percentile(mib, 50), percentile(unshared, 50), percentile(calls, 50)}
}

func percentile(values []float64, rank int) float64 {
	slices.Sort(values)
	return values[len(values)*rank/100]
}

// peer returns the path of a program that `make bench` fetches.
func peer(t *testing.T, program string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../../.cache/peers/bin", program))
	if err == nil && !harness.Exists(path) {
		path, err = exec.LookPath(program)
	}
	if err != nil {
		t.Fatalf("this benchmark needs %s, from conda-forge or Debian: %v", program, err)
	}
	return path
}

// measure runs a peer's command that must succeed, and returns all that it printed. GNU
// time starts it, since a child of this process would inherit our peak memory.
func measure(t *testing.T, cmd *exec.Cmd) (cost, string) {
	t.Helper()
	report := filepath.Join(t.TempDir(), "peak")
	timed := exec.CommandContext(t.Context(), peer(t, "time"), append([]string{"--format=%M", "--output", report}, cmd.Args...)...)
	var printed bytes.Buffer
	timed.Dir, timed.Env, timed.Stdout, timed.Stderr = cmd.Dir, cmd.Env, &printed, &printed
	began := time.Now()
	err := timed.Run()
	took := time.Since(began)
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, ending(printed.String()))
	}
	kib, err := strconv.ParseFloat(strings.TrimSpace(harness.Read(t, report)), 64)
	harness.Must(t, err)
	return cost{seconds: took.Seconds(), mib: kib / 1024}, printed.String()
}

// measureClient runs a client command. Its memory is the server's peak plus the client's.
// They are one executable, whose pages they share, so mib counts those once.
func measureClient(s *harness.Server, args ...string) (cost, string) {
	s.T.Helper()
	harness.Must(s.T, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", s.Process.Process.Pid), []byte("5"), 0)) // resets VmHWM
	client := harness.Command(s.T.Context(), []string{"BELAY_SERVER=" + s.URL, "BELAY_TOKEN=" + s.Token}, args...)
	var printed bytes.Buffer
	client.Stdout, client.Stderr = &printed, &printed
	began, ended := time.Now(), make(chan error)
	harness.Must(s.T, client.Start())
	go func() { ended <- client.Wait() }()
	var own, whole float64
	for sample := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-sample:
			status := statusOf(client.Process)
			own, whole = max(own, status["RssAnon"]), max(whole, status["VmHWM"])
		case err := <-ended:
			took, server := time.Since(began), memory(s, "VmHWM")
			if err != nil {
				s.T.Fatalf("%s: %v\n%s", client, err, ending(printed.String()))
			}
			return cost{seconds: took.Seconds(), mib: server + own, unsharedMiB: server + whole}, printed.String()
		}
	}
}

func ending(text string) string { return text[max(0, len(text)-2000):] }

// statusOf returns the sizes in a process's /proc status, in MiB. It has none once it has ended.
func statusOf(process *os.Process) map[string]float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
	sizes := map[string]float64{}
	for line := range strings.Lines(string(status)) {
		if name, size, _ := strings.Cut(line, ":"); strings.HasSuffix(size, " kB\n") {
			kib, _ := strconv.ParseFloat(strings.Fields(size)[0], 64)
			sizes[name] = kib / 1024
		}
	}
	return sizes
}

func memory(s *harness.Server, field string) float64 {
	s.T.Helper()
	size := statusOf(s.Process.Process)[field]
	if size == 0 {
		s.T.Fatalf("/proc gives no %s for the server", field)
	}
	return size
}

// table starts a report, which is printed when the benchmark ends. Cells end at tabs.
func table(t *testing.T, heading string) (row func(format string, args ...any)) {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	row = func(format string, args ...any) { _, _ = fmt.Fprintf(out, format+"\n", args...) }
	row("\n%s", heading)
	t.Cleanup(func() { harness.Must(t, out.Flush()) })
	return row
}

func atLeast(ratio, goal float64) string {
	return fmt.Sprintf("%.2f× (%s ≥ %g)", ratio, verdict(ratio >= goal), goal)
}

func atMost(ratio, goal float64) string {
	return fmt.Sprintf("%.2f× (%s ≤ %g)", ratio, verdict(ratio <= goal), goal)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
