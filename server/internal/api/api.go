// Package api serves the RPCs over Connect, gRPC and gRPC-Web. Its handlers only
// translate: the rules are in the packages that they call.
package api

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	"connectrpc.com/validate"

	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
	"github.com/belay-run/belay/server/internal/platform/memory"
	"github.com/belay-run/belay/server/internal/platform/router"
	"github.com/belay-run/belay/server/internal/service/app"
	"github.com/belay-run/belay/server/internal/service/deployment"
	"github.com/belay-run/belay/server/internal/service/inbox"
	"github.com/belay-run/belay/server/internal/service/job"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/telemetry"
	"github.com/belay-run/belay/web"
)

// maxRequestBytes bounds a request after decompression, and so a bundle.
const maxRequestBytes = 96 << 20

// readyTimeout keeps checks of readiness from piling up behind a database that hangs.
const readyTimeout = 5 * time.Second

// Services are what the handlers call.
type Services struct {
	Store     *store.Store
	Stacks    *stack.Service
	Targets   target.Service
	Inbox     inbox.Service
	Log       *slog.Logger
	Telemetry telemetry.Recorder
	Memory    *memory.Budget
}

// NewHandler returns all routes. Each either needs a token, or is bounded by a [pool], or keeps nothing.
func NewHandler(s Services) http.Handler {
	options := connect.WithHandlerOptions(
		connect.WithReadMaxBytes(maxRequestBytes),
		connect.WithCompressMinBytes(64<<10),
		connect.WithInterceptors(
			newMeasured(s), audited{s}, coder{s.Log}, budgeted{}, normalizer{s.Store}, concealer{}, validate.NewInterceptor(),
		),
		connect.WithRecover(s.recovered),
	)
	mux := router.New(s.Log)
	var names []string
	serve := func(path string, handler http.Handler) {
		mux.Handle(path, s.authenticated(withMemoryClaim(s.Memory, withAdmission(maxRequestBytes, handler))))
		names = append(names, path[1:len(path)-1])
	}
	serve(belayv1connect.NewStackServiceHandler(stackHandler{s}, options))
	serve(belayv1connect.NewOperationServiceHandler(operationHandler{s}, options))
	serve(belayv1connect.NewTargetServiceHandler(targetHandler{s}, options))
	serve(belayv1connect.NewAlarmServiceHandler(alarmHandler{s}, options))
	serve(belayv1connect.NewAppServiceHandler(appHandler{s, app.Service{Store: s.Store, Sources: s.Stacks.Sources}}, options))
	serve(belayv1connect.NewDeploymentServiceHandler(deploymentHandler{s, deployment.Service{Stacks: s.Stacks}}, options))
	serve(belayv1connect.NewJobServiceHandler(jobHandler{s, job.Service{Stacks: s.Stacks}}, options))
	serve(belayv1connect.NewTokenServiceHandler(tokenHandler{s}, options))
	serve(belayv1connect.NewAdminServiceHandler(adminHandler{s}, options))
	serve(belayv1connect.NewSignInServiceHandler(signInHandler{s}, options))

	s.routePublic(mux, names)
	return mux
}

// routePublic adds the routes that need no token. Health and reflection are among
// them, since they tell nothing that is not in the published protos.
func (s Services) routePublic(mux router.Router, services []string) {
	anonymous := newPool(16)
	pages := newPool(16)
	senders := newPool(4)
	options := connect.WithHandlerOptions(connect.WithReadMaxBytes(maxPublicMessageBytes), connect.WithRecover(s.recovered))
	serve := func(path string, handler http.Handler) {
		mux.Handle(path, anonymous.bound(withAdmission(maxPublicMessageBytes, handler)))
	}
	serve(s.redeemHandler(options))
	serve(grpchealth.NewHandler(grpchealth.NewStaticChecker(services...), options))
	reflector := grpcreflect.NewStaticReflector(append(services, grpchealth.HealthV1ServiceName)...)
	serve(grpcreflect.NewHandlerV1(reflector, options))
	serve(grpcreflect.NewHandlerV1Alpha(reflector, options))
	s.routeSignals(mux, senders)
	mux.Handle("/", pages.bound(web.Handler()))
	// These read and keep nothing. They must answer in a flood, or the server would be restarted or taken out of service.
	mux.Handle("GET /healthz", http.HandlerFunc(sayOK))
	mux.Handle("GET /readyz", http.HandlerFunc(s.ready))
}

func sayOK(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

func (s Services) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if s.Store.Ping(ctx) != nil {
		http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
		return
	}
	sayOK(w, r)
}

// recovered turns a handler's panic into an error. A panic in an interceptor reaches
// net/http, which logs it and breaks off only that request.
func (s Services) recovered(ctx context.Context, spec connect.Spec, _ http.Header, fault any) error {
	s.Log.ErrorContext(ctx, "a handler panicked", "procedure", spec.Procedure, "panic", fault, "stack", string(debug.Stack()))
	return errInternal()
}
