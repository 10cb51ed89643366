// Package api serves the RPCs over Connect, gRPC and gRPC-Web. Its handlers only
// translate: the rules are in the packages that they call.
package api

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"runtime/debug"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	"connectrpc.com/validate"

	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
	"github.com/belay-run/belay/server/internal/app"
	"github.com/belay-run/belay/server/internal/auth"
	"github.com/belay-run/belay/server/internal/deployment"
	"github.com/belay-run/belay/server/internal/inbox"
	"github.com/belay-run/belay/server/internal/job"
	"github.com/belay-run/belay/server/internal/stack"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/target"
)

// maxRequestBytes bounds a request after decompression, and so a bundle.
const maxRequestBytes = 96 << 20

// Services are what the handlers call.
type Services struct {
	Store   *store.Store
	Stacks  *stack.Service
	Targets target.Service
	Inbox   inbox.Service
	Log     *slog.Logger
}

// NewHandler returns all routes. Health and reflection need no token, since they
// tell nothing that is not in the published protos.
func NewHandler(s Services) http.Handler {
	options := connect.WithHandlerOptions(
		connect.WithReadMaxBytes(maxRequestBytes),
		connect.WithCompressMinBytes(64<<10),
		connect.WithInterceptors(coder{s.Log}, validate.NewInterceptor(), normalizer{s.Store}),
		connect.WithRecover(func(ctx context.Context, spec connect.Spec, _ http.Header, fault any) error {
			s.Log.ErrorContext(ctx, "a handler panicked", "procedure", spec.Procedure, "panic", fault, "stack", string(debug.Stack()))
			return errInternal()
		}),
	)
	mux := http.NewServeMux()
	var names []string
	serve := func(path string, handler http.Handler) {
		mux.Handle(path, s.authenticated(handler))
		names = append(names, path[1:len(path)-1])
	}
	serve(belayv1connect.NewStackServiceHandler(stackHandler{s}, options))
	serve(belayv1connect.NewOperationServiceHandler(operationHandler{s}, options))
	serve(belayv1connect.NewTargetServiceHandler(targetHandler{s}, options))
	serve(belayv1connect.NewAlarmServiceHandler(alarmHandler{s}, options))
	s.routeSignals(mux)
	serve(belayv1connect.NewAppServiceHandler(appHandler{s, app.Service{Store: s.Store, Sources: s.Stacks.Sources}}, options))
	serve(belayv1connect.NewDeploymentServiceHandler(deploymentHandler{s, deployment.Service{Stacks: s.Stacks}}, options))
	serve(belayv1connect.NewJobServiceHandler(jobHandler{s, job.Service{Stacks: s.Stacks}}, options))
	serve(belayv1connect.NewAdminServiceHandler(adminHandler{s}, options))

	mux.Handle(grpchealth.NewHandler(grpchealth.NewStaticChecker(names...)))
	reflector := grpcreflect.NewStaticReflector(append(names, grpchealth.HealthV1ServiceName)...)
	mux.Handle(grpcreflect.NewHandlerV1(reflector))
	mux.Handle(grpcreflect.NewHandlerV1Alpha(reflector))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	return mux
}

// authenticated checks the token before any of the body is read.
func (s Services) authenticated(next http.Handler) http.Handler {
	writer := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := auth.Check(r.Context(), s.Store.Queries, r.Header.Get("Authorization"))
		if err != nil {
			_ = writer.Write(w, r, coder{s.Log}.code(r.Context(), r.URL.Path, err)) // fails only if the client has gone
			return
		}
		next.ServeHTTP(w, r.WithContext(auth.WithCaller(r.Context(), caller)))
	})
}
