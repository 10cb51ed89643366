package telemetry

import (
	"context"
	"strings"

	"connectrpc.com/connect"
	"connectrpc.com/otelconnect"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// Interceptor traces and times RPCs. Whatever it wraps must call [LabelRequest].
func (r Recorder) Interceptor() connect.Interceptor {
	options := []otelconnect.Option{
		otelconnect.WithoutMetrics(), otelconnect.WithoutTracing(),
		otelconnect.WithPropagator(propagation.TraceContext{}), otelconnect.WithTrustRemote(),
	}
	if r.Metrics != nil {
		options = append(options, otelconnect.WithMeterProvider(r.Metrics.requests))
	}
	if r.Traces != nil {
		options = append(options, otelconnect.WithTracerProvider(r.Traces.provider))
	}
	interceptor, err := otelconnect.NewInterceptor(options...)
	if err != nil {
		panic(err) // only for an invalid name of an instrument, and the names are constants
	}
	return interceptor
}

// LabelRequest gives the context's RPC the names that the manual documents. The code is OK or that of its error.
func LabelRequest(ctx context.Context, procedure, code string) {
	method := strings.TrimPrefix(procedure, "/")
	labeler, _ := otelconnect.LabelerFromContext(ctx)
	labeler.Add(attribute.String("method", method), attribute.String("code", code))
	span := trace.SpanFromContext(ctx)
	span.SetName(method)
	span.SetAttributes(attribute.String("belay.outcome", code))
}

// newRequestMeters publishes otelconnect's histogram as belay_request_seconds, with only the labels of [LabelRequest].
func newRequestMeters(registry prometheus.Registerer) *sdkmetric.MeterProvider {
	exporter, err := otelprometheus.New(
		otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		panic(err) // only for a name that is registered twice
	}
	view := sdkmetric.NewView(sdkmetric.Instrument{Name: "rpc.server.call.duration"}, sdkmetric.Stream{
		Name:            "belay_request_seconds",
		Description:     "How long RPCs took.",
		Aggregation:     sdkmetric.AggregationExplicitBucketHistogram{Boundaries: buckets(0.001)},
		AttributeFilter: attribute.NewAllowKeysFilter("method", "code"),
	})
	return sdkmetric.NewMeterProvider(
		sdkmetric.WithReader(exporter), sdkmetric.WithView(view), sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter))
}

// textlessExporter drops the description from the status of an RPC's span.
// otelconnect puts the error's message there, which may quote what a user wrote.
type textlessExporter struct{ sdktrace.SpanExporter }

func (e textlessExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	textless := make([]sdktrace.ReadOnlySpan, len(spans))
	for i, span := range spans {
		textless[i] = span
		if span.SpanKind() == trace.SpanKindServer {
			textless[i] = textlessSpan{span}
		}
	}
	return e.SpanExporter.ExportSpans(ctx, textless)
}

type textlessSpan struct{ sdktrace.ReadOnlySpan }

func (s textlessSpan) Status() sdktrace.Status {
	return sdktrace.Status{Code: s.ReadOnlySpan.Status().Code}
}
