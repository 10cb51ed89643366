package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const (
	flushTimeout = 3 * time.Second
	// ParentHeader is where a request names its Parent.
	ParentHeader = "traceparent"
)

// Traces sends spans to a collector in batches. It drops them sooner than wait.
type Traces struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
}

// NewTraces sends OTLP over HTTP to a URL, under /v1/traces if that has no path.
// The OTEL_ variables set the rest, such as headers and sampling.
func NewTraces(ctx context.Context, endpoint string, log *slog.Logger) (*Traces, error) {
	collector, err := url.Parse(endpoint)
	if err != nil || collector.Host == "" || collector.Scheme != "http" && collector.Scheme != "https" ||
		collector.User != nil || collector.RawQuery != "" {
		return nil, errors.New("give a scheme, a host and at most a path, such as http://localhost:4318. " +
			"Credentials go in OTEL_EXPORTER_OTLP_HEADERS")
	}
	if collector.Path == "" || collector.Path == "/" {
		collector.Path = "/v1/traces"
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("traces were lost", "error", err) }))
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "belay")), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(collector.String()))
	if err != nil {
		return nil, err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(textlessExporter{exporter}), sdktrace.WithResource(service))
	return &Traces{provider: provider, tracer: provider.Tracer("github.com/belay-run/belay")}, nil
}

// Close sends the spans that are waiting, if the collector takes them soon.
func (t *Traces) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

// Parent names a span in another process, in the form of W3C Trace Context. It may be empty.
type Parent string

// ParentOf returns the context's span.
func ParentOf(ctx context.Context) Parent {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return Parent(carrier[ParentHeader])
}

func (p Parent) into(ctx context.Context) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{ParentHeader: string(p)})
}
