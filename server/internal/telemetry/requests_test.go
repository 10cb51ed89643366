package telemetry_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"connectrpc.com/connect"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/belay-run/belay/server/internal/telemetry"
)

func TestAFailedRequestIsTracedWithoutItsErrorsText(t *testing.T) {
	const canary = "canary-90ad41"
	bodies := make(chan []byte, 1)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	}))
	defer collector.Close()
	traces, err := telemetry.NewTraces(t.Context(), collector.URL, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	call := telemetry.Recorder{Traces: traces}.Interceptor().WrapUnary(
		func(ctx context.Context, _ connect.AnyRequest) (connect.AnyResponse, error) {
			telemetry.LabelRequest(ctx, "/Service/Method", "unavailable")
			return nil, connect.NewError(connect.CodeUnavailable, errors.New(canary))
		})
	if _, err := call(t.Context(), connect.NewRequest(&emptypb.Empty{})); err == nil || !strings.Contains(err.Error(), canary) {
		t.Errorf("the caller got %v, and should get the text", err)
	}
	traces.Close(t.Context())

	body := <-bodies
	var sent tracev1.TracesData
	if err := proto.Unmarshal(body, &sent); err != nil {
		t.Fatal(err)
	}
	span := sent.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()[0]
	failed := span.GetStatus().GetCode() == tracev1.Status_STATUS_CODE_ERROR
	if span.GetName() != "Service/Method" || !failed || strings.Contains(string(body), canary) {
		t.Errorf("the span is %v", span)
	}
}
