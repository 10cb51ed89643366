package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/belay-run/belay/server/internal/platform/router"
	"github.com/belay-run/belay/server/internal/store"
)

const scrapeTimeout = 3 * time.Second

// Metrics holds a server's counters.
type Metrics struct {
	registry          *prometheus.Registry
	requests          *sdkmetric.MeterProvider
	operations, calls *prometheus.HistogramVec
	running           *prometheus.GaugeVec
	takeovers         prometheus.Counter
}

// NewMetrics returns those of a server. Each scrape also asks the store for the backlog.
func NewMetrics(st *store.Store) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), backlog{
		store: st,
		up:    prometheus.NewDesc("belay_database_up", "Whether the database answered this scrape.", nil, nil),
		waiting: prometheus.NewDesc("belay_operations_waiting",
			"Operations that no server is running. Every replica gives the same.", []string{"project"}, nil),
	})
	factory := promauto.With(registry)
	seconds := func(name, help string, least float64, labels ...string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets(least)}, labels)
	}
	return &Metrics{
		registry: registry,
		requests: newRequestMeters(registry),
		operations: seconds("belay_operation_seconds",
			"How long the operations that this server ended took, from their acceptance.", 0.25, "project", "kind", "state"),
		calls: seconds("belay_call_seconds", "How long calls to targets took.", 0.004, "type", "outcome"),
		running: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "belay_operations_running", Help: "Operations that this server is running.",
		}, []string{"project"}),
		takeovers: factory.NewCounter(prometheus.CounterOpts{
			Name: "belay_takeovers_total", Help: "Operations that this server found with a dead one.",
		}),
	}
}

// buckets returns the bounds of a histogram of seconds.
func buckets(least float64) []float64 { return prometheus.ExponentialBuckets(least, 4, 9) }

// Handler serves GET /metrics.
func (m *Metrics) Handler(log *slog.Logger) http.Handler {
	mux := router.New(log)
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	return mux
}

// backlog collects what only the database knows.
type backlog struct {
	store       *store.Store
	up, waiting *prometheus.Desc
}

func (b backlog) Describe(to chan<- *prometheus.Desc) {
	to <- b.up
	to <- b.waiting
}

func (b backlog) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	unfinished, err := b.store.UnfinishedOperations(ctx)
	if err != nil {
		to <- prometheus.MustNewConstMetric(b.up, prometheus.GaugeValue, 0)
		return
	}
	to <- prometheus.MustNewConstMetric(b.up, prometheus.GaugeValue, 1)
	waiting := map[string]float64{}
	for _, op := range unfinished {
		if op.Replica == "" {
			waiting[op.Project]++
		}
	}
	for project, count := range waiting {
		to <- prometheus.MustNewConstMetric(b.waiting, prometheus.GaugeValue, count, project)
	}
}
