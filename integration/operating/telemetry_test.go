package operating

import (
	"bytes"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"connectrpc.com/connect"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

var metricsURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+/metrics`)

// scrape returns the metrics of a server that was given --metrics-listen.
func scrape(s *harness.Server) string {
	s.T.Helper()
	harness.Eventually(s.T, "the metrics' address", func() bool { return metricsURL.MatchString(s.Log.String()) })
	urls := metricsURL.FindAllString(s.Log.String(), -1)
	return harness.Send(s.T, http.MethodGet, urls[len(urls)-1], "", http.StatusOK)
}

// metric sums the series whose name and labels start with a prefix.
func metric(s *harness.Server, prefix string) (sum float64) {
	s.T.Helper()
	for line := range strings.Lines(scrape(s)) {
		if strings.HasPrefix(line, prefix) {
			number, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			harness.Must(s.T, err)
			sum += number
		}
	}
	return sum
}

// newCollector stands in for an OTLP collector. It keeps the requests' bodies end
// to end, which protobuf reads as one message.
func newCollector(t *testing.T) (url string, received *harness.SyncBuffer) {
	received = new(harness.SyncBuffer)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if _, _ = received.Write(body); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("traces were sent to %s, %v", r.URL, err)
		}
	}))
	t.Cleanup(collector.Close)
	return collector.URL, received
}

func TestMetricsAndTracesFollowAFailureAndHoldNoSecret(t *testing.T) {
	t.Parallel()
	const canary, traceID = "canary-51c2e8", "0af7651916cd43dd8448eb211c80319c"
	collector, received := newCollector(t)
	s := harness.Start(t, "--metrics-listen", "127.0.0.1:0", "--otlp-endpoint", collector, "--allow-local-exec", "--log-level", "debug")
	ctx, call := connect.NewClientContext(t.Context())
	call.RequestHeader().Set("traceparent", "00-"+traceID+"-b7ad6b7169203331-01")
	created, err := s.Client.Stacks.CreateStack(ctx, &belayv1.CreateStackRequest{Stack: "s", Spec: harness.SpecOf(`
Parameters: {P: {Type: String, NoEcho: true, Default: ` + canary + `}}
Resources: {Echo: {Type: Belay::Local::Command, Properties: {Create: !Sub "echo ${P} >&2; exit 1"}}}`)})
	harness.Must(t, err)
	harness.WantText(t, s.Await(created.GetOperation().GetId(), belayv1.Operation_FAILED).GetReason(), "****")
	s.Exits(2, "stack", "show", canary)
	harness.Send(t, http.MethodPost, s.URL+"/belay.v1.StackService/"+canary, "", http.StatusUnauthorized)

	harness.Eventually(t, "the operation to be counted", func() bool {
		return metric(s, `belay_operation_seconds_count{kind="CREATE",project="default",state="FAILED"}`) == 1
	})
	metrics := scrape(s)
	harness.WantText(t, metrics, "belay_database_up 1\n", "go_goroutines", `belay_operations_running{project="default"} 0`,
		`belay_request_seconds_count{code="ok",method="belay.v1.StackService/CreateStack"} 1`,
		`belay_request_seconds_count{code="not_found",method="belay.v1.StackService/GetStack"} 1`,
		`belay_request_seconds_count{code="unauthenticated",method="unknown"} 1`,
		`belay_call_seconds_count{outcome="ok",type="Belay::Local::Command"}`)

	s.Terminate()
	var traces tracev1.TracesData
	harness.Must(t, proto.Unmarshal([]byte(received.String()), &traces))
	var spans []*tracev1.Span
	for _, batch := range traces.GetResourceSpans() {
		for _, scope := range batch.GetScopeSpans() {
			spans = append(spans, scope.GetSpans()...)
		}
	}
	parent, _ := hex.DecodeString("b7ad6b7169203331")
	for _, name := range []string{"belay.v1.StackService/CreateStack", "operation CREATE", "Belay::Local::Command"} {
		at := slices.IndexFunc(spans, func(span *tracev1.Span) bool {
			return span.GetName() == name && bytes.Equal(span.GetParentSpanId(), parent)
		})
		if at < 0 || hex.EncodeToString(spans[at].GetTraceId()) != traceID {
			t.Fatalf("the caller's trace does not lead to %q: %v", name, spans)
		}
		if failed := spans[at].GetStatus().GetCode() == tracev1.Status_STATUS_CODE_ERROR; failed != (name == "operation CREATE") {
			t.Errorf("%s has the status %v", name, spans[at].GetStatus())
		}
		parent = spans[at].GetSpanId()
	}
	for place, text := range map[string]string{"metrics": metrics, "traces": received.String(), "log": s.Log.String()} {
		if strings.Contains(text, canary) || strings.Contains(text, s.Token) {
			t.Errorf("a secret shows in the %s", place)
		}
	}
}

func TestTelemetryIsOffUnlessBelayIsToldOfIt(t *testing.T) {
	t.Parallel()
	collector, received := newCollector(t)
	s := harness.StartIn(t, t.TempDir(), []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector})
	s.OK("stack", "up", "web", "-f", harness.Template(t, harness.Site), "--yes")
	if s.Terminate(); received.String() != "" || strings.Contains(s.Log.String(), "serving metrics") {
		t.Errorf("traces were sent, or metrics served:\n%s", s.Log.String())
	}
}

func TestACollectorThatFailsHoldsUpNothing(t *testing.T) {
	t.Parallel()
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	s := harness.Start(t, "--otlp-endpoint", collector.URL)
	s.OK("stack", "up", "web", "-f", harness.Template(t, harness.Site), "--yes")
	if s.Terminate(); s.Process.ProcessState.ExitCode() != 0 || !strings.Contains(s.Log.String(), "traces were lost") {
		t.Errorf("the server ended with %s", s.Process.ProcessState)
	}
}
