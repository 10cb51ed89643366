// Package telemetry measures requests, operations and calls to targets, as
// Prometheus metrics and OpenTelemetry traces.
//
// It is told only names, IDs and codes. The one text that comes here, that of an RPC's error,
// is dropped before export, so no secret can leave by it.
package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// OK is the outcome of a request or call that succeeded.
const OK = "ok"

// Recorder measures what it is told of. The zero value measures nothing.
type Recorder struct {
	Metrics *Metrics
	Traces  *Traces
}

func (r Recorder) start(
	ctx context.Context, name string, kind trace.SpanKind, attributes ...attribute.KeyValue,
) (context.Context, trace.Span) {
	if r.Traces == nil {
		return ctx, noop.Span{}
	}
	return r.Traces.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
}

func finish(span trace.Span, outcome string, failed bool) {
	span.SetAttributes(attribute.String("belay.outcome", outcome))
	if failed {
		span.SetStatus(codes.Error, outcome)
	}
	span.End()
}

// Operation measures one worker's time with an operation, until end is called with
// the state that it left it in.
func (r Recorder) Operation(ctx context.Context, op *record.Operation, parent Parent) (_ context.Context, end func(record.State)) {
	if r.Traces != nil {
		ctx = parent.into(ctx)
	}
	ctx, span := r.start(ctx, "operation "+string(op.Kind), trace.SpanKindConsumer,
		attribute.String("belay.project", op.Project), attribute.String("belay.stack", op.StackName),
		attribute.String("belay.operation", op.ID), attribute.Int("belay.epoch", op.Epoch))
	project := op.Project
	kind := string(op.Kind)
	accepted := op.CreatedAt
	if r.Metrics != nil {
		r.Metrics.running.WithLabelValues(project).Inc()
	}
	return ctx, func(state record.State) {
		finish(span, string(state), state == record.Failed)
		if r.Metrics == nil {
			return
		}
		r.Metrics.running.WithLabelValues(project).Dec()
		if state.Done() {
			r.Metrics.operations.WithLabelValues(project, kind, string(state)).Observe(time.Since(accepted).Seconds())
		}
	}
}

// Takeover counts an operation that this server queued again for a dead one.
func (r Recorder) Takeover() {
	if r.Metrics != nil {
		r.Metrics.takeovers.Inc()
	}
}

var classNames = map[provider.Class]string{
	provider.Unsure: "unsure", provider.Transient: "transient", provider.Permanent: "permanent", provider.NotFound: "not_found",
	provider.Foreign: "foreign", provider.InUse: "in_use", provider.Unfinished: "unfinished",
}

// Call measures one call of a handler, until end is called with its error.
func (r Recorder) Call(ctx context.Context, typeName string, row *record.Resource) (end func(error)) {
	began := time.Now()
	_, span := r.start(ctx, typeName, trace.SpanKindClient)
	if row != nil && span.IsRecording() {
		span.SetAttributes(attribute.String("belay.path", row.Path), attribute.String("belay.status", string(row.Status())))
	}
	return func(err error) {
		outcome := OK
		if err != nil {
			outcome = classNames[provider.ClassOf(err)]
		}
		// These two are answers: an object has gone, or is on its way.
		finish(span, outcome, err != nil && !provider.NotFound.Is(err) && !provider.Unfinished.Is(err))
		if r.Metrics != nil {
			r.Metrics.calls.WithLabelValues(typeName, outcome).Observe(time.Since(began).Seconds())
		}
	}
}
