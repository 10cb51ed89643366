package operating

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sys/unix"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

// memoryCap is what docs/limits.md says that any refusal fits in.
const memoryCap = 2 << 30

// slowestRefusal leaves room for the tests that run beside this one. Alone, each takes under 3 s.
const slowestRefusal = 20 * time.Second

// numbered repeats a format for each number from 1, which it gets after the one before.
func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

// doubled is an expression for a string of 2^times bytes.
func doubled(times int) string {
	return strings.Repeat(`!Sub ["${A}${A}", {A: `, times) + "a" + strings.Repeat("}]", times)
}

func TestEachLimitIsRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	s := startCapped(t, memoryCap)

	const heat, none = "heat_template_version: 2018-08-31\nresources:\n", "{type: OS::Heat::None}"
	group := func(count any, member string) string {
		return fmt.Sprintf("{type: OS::Heat::ResourceGroup, properties: {count: %v, resource_def: %s}}", count, member)
	}
	holding := func(expression string) string {
		return "Resources: {A: {Type: OS::Heat::Value, Properties: {value: " + expression + "}}}"
	}
	nesting := func(count int, file string) string {
		return "Resources:\n" + numbered(count, "  N%[2]d: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: "+file+"}}\n")
	}
	loops := numbered(30, `{"Fn::ForEach::L": [I%[2]d, [`+strings.Repeat("a,", 99)+"a], ") + "{}" + strings.Repeat("]}", 30)
	const tooMany = "more than 100000 resources"
	for _, c := range []struct{ name, stack, child, want string }{
		{"bundle", strings.Repeat("#", 64<<20+1), "", "over 64 MiB"},
		{"values", "a: [" + strings.Repeat("0,", 7_000_000) + "]", "", "more than 4000000 values"},
		{"levels", strings.Repeat("[", 100_000), "", "nested more than 200 deep"},
		{"aliases", "a0: &a0 ha\n" + numbered(60, "a%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]\n"), "", "aliases expand too far"},
		{"loops", holding(loops), "", "more than 512 MiB"},
		{"string", holding(doubled(40)), "", "longer than 16 MiB"},
		{"strings in nested stacks", nesting(1000, "child.yaml"), holding(doubled(23)), "more than 512 MiB"},
		{"resources", heat + numbered(100_001, "  r%[2]d: "+none+"\n"), "", tooMany},
		{"resources in nested stacks", nesting(5000, "child.yaml"), heat + numbered(5000, "  r%[2]d: "+none+"\n"), tooMany},
		{"a group", heat + "  g: " + group(1_000_000_000, none), "", "more than 512 MiB"},
		{"groups in groups", heat + "  g: " + group(5000, "{type: child.yaml}"), heat + "  g: " + group(5000, none), tooMany},
		{"a template that includes itself", nesting(9, "stack.yaml"), "", "nested more than 10 deep"},
	} {
		file, began := harness.Write(t, "stack.yaml", c.stack, "child.yaml", c.child), time.Now()
		refusal := s.Exits(2, "stack", "up", "big", "-f", file, "--yes").Stderr
		took := time.Since(began)
		t.Logf("%s: refused in %s", c.name, took.Round(time.Millisecond))
		if harness.WantText(t, refusal, c.want); len(refusal) > 2000 || took > slowestRefusal {
			t.Errorf("%s: the refusal took %s and %d bytes", c.name, took, len(refusal))
		}
	}

	huge := harness.SpecOf(strings.Repeat("#", 97<<20))
	_, err := s.Client.Stacks.ValidateTemplate(t.Context(), &belayv1.ValidateTemplateRequest{Bundle: huge.GetBundle()})
	if connect.CodeOf(err) != connect.CodeResourceExhausted {
		t.Errorf("a request of 97 MiB gave %v", err)
	}

	// What the plan cannot count, the engine does.
	const unknown = "{str_replace: {template: '101', params: {x: {get_param: OS::stack_id}}}}"
	late := heat + "  n: {type: OS::Heat::TestResource, properties: {value: " + unknown + "}}\n  g: " +
		group("{get_attr: [n, output]}", none) + "\n  rest: {type: child.yaml, depends_on: g}"
	file := harness.Write(t, "stack.yaml", late, "child.yaml", heat+"  g: "+group(99_900, none))
	harness.WantText(t, s.Exits(1, "stack", "up", "late", "-f", file, "--yes").Stderr, tooMany)
	s.WantStatus("late", belayv1.Stack_ROLLBACK_COMPLETE)

	op := s.Begin("stack", "up", "w", "-f", harness.Template(t, harness.AWSWait), "-p", "Count=1")
	url, other := s.HandleURLs("w")
	harness.WantText(t, harness.Send(t, "PUT", url, harness.SignalBody("SUCCESS", "a", strings.Repeat("x", 128<<10)), 400), "over 128 KiB")
	if taken := floodUntilThrottled(t, other); taken < 1000 {
		t.Errorf("only %d requests were taken before the throttle", taken)
	}
	harness.Send(t, "PUT", url, harness.SignalBody("SUCCESS", "a", ""), 200)
	s.Await(op, belayv1.Operation_SUCCEEDED)

}

// startCapped starts a server that dies if it needs more memory than that.
func startCapped(t *testing.T, bytes uint64, flags ...string) *harness.Server {
	s := harness.StartPlain(t, t.TempDir(), nil, flags...)
	harness.Must(t, unix.Prlimit(s.Process.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: bytes, Max: bytes}, nil))
	// Some sandboxes accept the cap and do not enforce it.
	t.Cleanup(func() {
		peak := peakMemory(s)
		t.Logf("peak memory: %d MiB", peak>>20)
		if peak > bytes {
			t.Error("that is over the cap")
		}
	})
	return s
}

// peakMemory fails the test if the server has ended. It returns 0 if the system does not tell.
func peakMemory(s *harness.Server) uint64 {
	select {
	case <-s.Exited:
		s.T.Error("the server has ended")
		return 0
	default:
	}
	status := harness.Read(s.T, fmt.Sprintf("/proc/%d/status", s.Process.Process.Pid))
	found := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(status)
	if found == nil {
		return 0
	}
	kibibytes, _ := strconv.ParseUint(found[1], 10, 64)
	return kibibytes << 10
}

// floodUntilThrottled returns how many requests were read before one was put off.
func floodUntilThrottled(t *testing.T, url string) int64 {
	var taken atomic.Int64
	var throttled atomic.Bool
	var senders sync.WaitGroup
	for range 16 {
		senders.Go(func() {
			for deadline := time.Now().Add(harness.Patience); !throttled.Load() && time.Now().Before(deadline); {
				request, _ := http.NewRequestWithContext(t.Context(), http.MethodPut, url, strings.NewReader("no JSON"))
				response, err := http.DefaultClient.Do(request)
				if err != nil {
					t.Error(err)
					return
				}
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
				if response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") == "1" {
					throttled.Store(true)
				} else {
					taken.Add(1)
				}
			}
		})
	}
	if senders.Wait(); !throttled.Load() {
		t.Errorf("%d requests were sent, and none was throttled", taken.Load())
	}
	return taken.Load()
}
