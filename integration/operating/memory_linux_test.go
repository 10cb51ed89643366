package operating

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

// crowdCap fits one of the large requests below, and not six.
const crowdCap = 3 << 30

// crowd makes a large call six times at once, and meanwhile small ones, which must not wait for those.
func crowd(s *harness.Server, call func(i int) error) {
	t := s.T
	var large sync.WaitGroup
	outcomes := make([]error, 6)
	for i := range outcomes {
		large.Go(func() { outcomes[i] = call(i) })
	}
	done := make(chan struct{})
	go func() {
		large.Wait()
		close(done)
	}()
	began := time.Now()
	var slowest time.Duration
	for running := true; running; {
		sent := time.Now()
		_, err := s.Client.Stacks.PlanStack(t.Context(), &belayv1.PlanStackRequest{Stack: "small", Spec: harness.SpecOf(harness.Forever)})
		if err != nil {
			t.Errorf("a small request gave %v", err)
			<-done
			return
		}
		slowest = max(slowest, time.Since(sent))
		select {
		case <-done:
			running = false
		case <-time.After(200 * time.Millisecond):
		}
	}
	took := time.Since(began)
	t.Logf("the large calls took %s, and the slowest small one %s", took, slowest)
	if slowest > max(took/4, 2*time.Second) {
		t.Error("the small call queued behind the large ones")
	}
	served := 0
	for _, err := range outcomes {
		if err == nil {
			served++
		} else if connect.CodeOf(err) != connect.CodeUnavailable || !strings.Contains(err.Error(), "short of memory") {
			t.Errorf("a large call gave %.300v", err)
		}
	}
	if served < 2 {
		t.Errorf("only %d of the large calls were served", served)
	}
}

// dense returns a valid template of 8 MB, with as many values as a file may have. No two are the same.
func dense(i int) *belayv1.StackSpec {
	return harness.SpecOf(fmt.Sprintf("Description: number %d\n%s\nMetadata: {zeros: [%s]}", i, harness.Forever,
		strings.Repeat("0,", 3_990_000)))
}

func TestLargeRequestsTakeTurnsAndSmallOnesPassThem(t *testing.T) {
	t.Parallel()
	s := startCapped(t, crowdCap)
	viewer := s.As("viewer", "--role", "viewer")
	crowd(s, func(i int) error {
		reply, err := viewer.Client.Stacks.ValidateTemplate(t.Context(), &belayv1.ValidateTemplateRequest{Bundle: dense(i).GetBundle()})
		if err == nil && !reply.GetValid() {
			return fmt.Errorf("the template is not valid: %v", reply.GetDiagnostics())
		}
		return err
	})
}

func TestSmallTemplatesThatExpandTakeTurns(t *testing.T) {
	t.Parallel()
	items := func(count int) string { return "[" + numbered(count, "i%[2]d,") + "]" }
	const heat = "heat_template_version: 2018-08-31\ndescription: number %d\nresources: {r: %s}"
	repeat := "{repeat: {for_each: {X: " + items(400) + ", Y: " + items(500) + "}, template: {a: X, b: Y}}}"
	for name, c := range map[string]struct {
		resource string
		cap      uint64
	}{
		"a group":  {"{type: OS::Heat::ResourceGroup, properties: {count: 90000, resource_def: {type: OS::Heat::None}}}", 768 << 20},
		"a repeat": {"{type: OS::Heat::None, properties: {value: " + repeat + "}}", 1 << 30},
	} {
		t.Run(name, func(t *testing.T) {
			s := startCapped(t, c.cap)
			crowd(s, func(i int) error {
				request := &belayv1.PlanStackRequest{Stack: "large", Spec: harness.SpecOf(fmt.Sprintf(heat, i, c.resource)),
					MaxAdditions: 1}
				_, err := s.Client.Stacks.PlanStack(t.Context(), request)
				return err
			})
		})
	}
}

func TestSmallRequestsForALargeBundleTakeTurns(t *testing.T) {
	t.Parallel()
	s := startCapped(t, crowdCap)
	_, err := s.Client.Apps.AddApp(t.Context(), &belayv1.AddAppRequest{Name: "large", Bundle: dense(0).GetBundle()})
	harness.Must(t, err)
	// This pushes the compiled template out of the cache.
	s.OK("stack", "plan", "small", "-f", harness.Template(t, harness.Forever))
	viewer := s.As("viewer", "--role", "viewer")
	crowd(s, func(int) error {
		_, err := viewer.Client.Apps.GetApp(t.Context(), &belayv1.GetAppRequest{Name: "large"})
		return err
	})
}
