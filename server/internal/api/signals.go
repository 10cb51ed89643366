package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/platform/memory"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/router"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/inbox"
	"github.com/belay-run/belay/server/internal/service/scaling"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template/value"
)

// maxSignalBytes bounds the body of a request that has no token.
const maxSignalBytes = 128 << 10

func (h stackHandler) SignalResource(ctx context.Context, r *belayv1.SignalResourceRequest) (*belayv1.SignalResourceResponse, error) {
	signal := record.Signal{ID: r.GetUniqueId(), Failed: r.GetFailure(), Reason: r.GetReason()}
	if r.GetData() != "" {
		signal.Data = value.String(r.GetData())
	}
	outcome, err := h.Inbox.Signal(ctx, h.identify(r), r.GetStack(), r.GetLogicalId(), signal)
	if err != nil {
		return nil, err
	}
	op, err := h.started(ctx, r.GetProject(), outcome.OperationID)
	return &belayv1.SignalResourceResponse{Operation: op, Dropped: outcome.Dropped, Remedies: remediesToProto(outcome.Remedies)}, err
}

// started returns the operation that a call started, or nil if the ID is empty.
func (s Services) started(ctx context.Context, project, operationID string) (*belayv1.Operation, error) {
	if operationID == "" {
		return nil, nil
	}
	op, err := s.Store.Operation(ctx, project, operationID)
	return operationToProto(op), err
}

// routeSignals serves callers who have a signed URL or an access key, and no token. It checks those
// before it reads a body, so that only their holders can use the senders' pool.
func (s Services) routeSignals(mux router.Router, senders pool) {
	deny := func(w http.ResponseWriter, r *http.Request) {
		setBodyDeadline(w)
		s.answer(w, r, scaling.Outcome{}, inbox.ErrDenied)
	}
	signed := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, signature := r.PathValue("token"), r.PathValue("signature")
		if !s.Inbox.Signed(token, signature) {
			deny(w, r)
			return
		}
		senders.bound(s.posted(func(ctx context.Context, body []byte) (scaling.Outcome, error) {
			return s.Inbox.Post(ctx, token, signature, body)
		})).ServeHTTP(w, r)
	})
	keyed := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		if !s.Inbox.Issued(id, secret) {
			deny(w, r)
			return
		}
		senders.bound(s.posted(func(ctx context.Context, body []byte) (scaling.Outcome, error) {
			return s.Inbox.PostAs(ctx, id, secret, r.PathValue("path"), body)
		})).ServeHTTP(w, r)
	})
	for _, method := range []string{http.MethodPost, http.MethodPut} {
		mux.Handle(method+" "+inbox.Route+"{token}/{signature}", signed)
		mux.Handle(method+" /guest/signal/{path...}", keyed)
		mux.Handle(method+" /guest/metrics", keyed)
	}
}

func (s Services) posted(deliver func(context.Context, []byte) (scaling.Outcome, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var outcome scaling.Outcome
		body, err := io.ReadAll(r.Body)
		if err == nil {
			outcome, err = deliver(r.Context(), body)
		} else if !errors.Is(err, memory.ErrFull) {
			err = refusal.Invalid.Errorf("field", "body",
				"the body broke off, took over %s, or is over %d KiB.", publicBodyTime, maxSignalBytes>>10)
		}
		s.answer(w, r, outcome, err)
	}
}

func (s Services) answer(w http.ResponseWriter, r *http.Request, outcome scaling.Outcome, err error) {
	w.Header().Set("Content-Type", "application/json")
	var reply any = outcome
	if err != nil {
		status, message := s.statusOf(r.Context(), err)
		if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(status)
		reply = map[string]string{"error": message}
	}
	_ = json.NewEncoder(w).Encode(reply) // fails only if the client has gone
}

// statusOf maps an error to an HTTP status. It logs no URL, since that is a credential.
func (s Services) statusOf(ctx context.Context, err error) (status int, message string) {
	switch {
	case errors.Is(err, inbox.ErrDenied):
		return http.StatusForbidden, err.Error()
	case errors.Is(err, inbox.ErrTooFast):
		return http.StatusTooManyRequests, err.Error()
	case refusal.Invalid.Is(err):
		return http.StatusBadRequest, err.Error()
	case refusal.NotFound.Is(err):
		return http.StatusNotFound, err.Error()
	case refusal.WrongState.Is(err):
		return http.StatusConflict, err.Error()
	case store.Unavailable(err), errors.Is(err, memory.ErrFull), ctx.Err() != nil:
		return http.StatusServiceUnavailable, "the server cannot take this just now. Try again"
	}
	s.Log.ErrorContext(ctx, "a signal failed", "error", err)
	return http.StatusInternalServerError, "a fault in the server. Its log has the cause"
}
