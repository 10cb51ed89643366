package belay

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
)

// retrier repeats calls while the server is unavailable.
type retrier struct {
	retryFor time.Duration
	// reached is whether anything has ever answered at the server's address.
	reached atomic.Bool
}

func (r *retrier) wrap(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		giveUp := time.Now().Add(r.retryFor)
		var pause backoff
		for {
			response, err := next(ctx, request)
			if !r.isTransient(err) || !safeToRepeat(request) || time.Now().After(giveUp) {
				return response, err
			}
			if err := pause.wait(ctx); err != nil {
				return nil, err
			}
		}
	}
}

// isTransient records whether a call reached the server, and reports whether err is a failure that waiting may cure.
func (r *retrier) isTransient(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	network, broken := errors.AsType[*net.OpError](err)
	if broken && network.Op == "dial" {
		return r.reached.Load()
	}
	r.reached.Store(true)
	return broken || errors.Is(err, io.ErrUnexpectedEOF) || connect.CodeOf(err) == connect.CodeUnavailable
}

func safeToRepeat(request connect.AnyRequest) bool {
	identified, ok := request.Any().(interface{ GetRequestId() string })
	return ok && identified.GetRequestId() != "" || request.Spec().IdempotencyLevel != connect.IdempotencyUnknown
}

// backoff spaces tries ever further apart, with jitter so that the clients of
// a restarted server do not all return together. The zero value is ready.
type backoff struct {
	ceiling time.Duration
}

func (b *backoff) wait(ctx context.Context) error {
	b.ceiling = min(max(2*b.ceiling, 100*time.Millisecond), 2*time.Second)
	select {
	case <-time.After(b.ceiling/2 + rand.N(b.ceiling/2)):
		return nil
	case <-ctx.Done():
		return contextError(ctx)
	}
}

// contextError codes the end of a context as a generated client would.
func contextError(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return connect.NewError(connect.CodeDeadlineExceeded, ctx.Err())
	}
	return connect.NewError(connect.CodeCanceled, ctx.Err())
}
