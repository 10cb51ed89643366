package belay

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
)

// script is a server whose answers each test writes.
type script struct {
	belayv1connect.UnimplementedStackServiceHandler
	belayv1connect.UnimplementedOperationServiceHandler

	apply    func(*belayv1.ApplyStackRequest) error
	list     func(*belayv1.ListStacksRequest) (*belayv1.ListStacksResponse, error)
	validate func(*belayv1.Bundle) []*belayv1.Diagnostic
	plan     func(*belayv1.Bundle) (*belayv1.Plan, error)
	wait     func() (*belayv1.Operation, error)
	watch    func(context.Context, *belayv1.WatchOperationRequest, *watchStream) error
}

type watchStream = connect.ServerStream[belayv1.WatchOperationResponse]

func (s *script) ApplyStack(_ context.Context, request *belayv1.ApplyStackRequest) (*belayv1.ApplyStackResponse, error) {
	return &belayv1.ApplyStackResponse{}, s.apply(request)
}

func (s *script) ListStacks(_ context.Context, request *belayv1.ListStacksRequest) (*belayv1.ListStacksResponse, error) {
	return s.list(request)
}

func (s *script) ValidateTemplate(_ context.Context, request *belayv1.ValidateTemplateRequest) (*belayv1.ValidateTemplateResponse, error) {
	diagnostics := s.validate(request.GetBundle())
	return &belayv1.ValidateTemplateResponse{Valid: len(diagnostics) == 0, Diagnostics: diagnostics}, nil
}

func (s *script) PlanStack(_ context.Context, request *belayv1.PlanStackRequest) (*belayv1.PlanStackResponse, error) {
	plan, err := s.plan(request.GetSpec().GetBundle())
	return &belayv1.PlanStackResponse{Plan: plan}, err
}

func (s *script) WaitOperation(context.Context, *belayv1.WaitOperationRequest) (*belayv1.WaitOperationResponse, error) {
	operation, err := s.wait()
	return &belayv1.WaitOperationResponse{Operation: operation}, err
}

func (s *script) WatchOperation(ctx context.Context, request *belayv1.WatchOperationRequest, stream *watchStream) error {
	return s.watch(ctx, request, stream)
}

// serve starts the server, and returns a client of it.
func (s *script) serve(t *testing.T, config Config) *Client {
	t.Helper()
	mux := http.NewServeMux()
	mux.Handle(belayv1connect.NewStackServiceHandler(s))
	mux.Handle(belayv1connect.NewOperationServiceHandler(s))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	config.Server = server.URL
	return newClient(t, config)
}

func newClient(t *testing.T, config Config) *Client {
	t.Helper()
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// dropConnection ends a call as a killed server would.
func dropConnection() { panic(http.ErrAbortHandler) }

func withDetail(t *testing.T, code connect.Code, message proto.Message) error {
	t.Helper()
	detail, err := connect.NewErrorDetail(message)
	if err != nil {
		t.Error(err)
	}
	refusal := connect.NewError(code, errors.New("refused"))
	refusal.AddDetail(detail)
	return refusal
}
