package daemon

import (
	"context"
	"fmt"
	"net/http"

	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/telemetry"
)

// startTelemetry starts what is configured. It goes on until stop is called, so
// that it sees the handover too.
func startTelemetry(ctx context.Context, config Config, st *store.Store) (recorder telemetry.Recorder, stop func(), err error) {
	var scrapes *http.Server
	stop = func() {
		if scrapes != nil {
			_ = scrapes.Close()
		}
		if recorder.Traces != nil {
			recorder.Traces.Close(ctx)
		}
	}
	if config.OTLPEndpoint != "" {
		recorder.Traces, err = telemetry.NewTraces(ctx, config.OTLPEndpoint, config.Log)
		if err != nil {
			return recorder, nil, fmt.Errorf("--otlp-endpoint: %w", err)
		}
	}
	if config.MetricsListen != "" {
		listener, url, err := listen(ctx, config, "--metrics-listen", config.MetricsListen)
		if err != nil {
			stop()
			return recorder, nil, err
		}
		recorder.Metrics = telemetry.NewMetrics(st)
		scrapes = newServer(config.Log, recorder.Metrics.Handler(config.Log), defaultTimeouts)
		go func() { _ = scrapes.Serve(listener) }() // it ends when it is closed
		config.Log.InfoContext(ctx, "serving metrics", "url", url+"/metrics")
	}
	return recorder, stop, nil
}
