package api

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/belay-run/belay/server/internal/platform/memory"
)

const (
	// maxPublicMessageBytes bounds a message of an RPC that needs no token, after decompression.
	maxPublicMessageBytes = 16 << 10
	// publicBodyTime is how long a caller with no token has to send all of a body.
	publicBodyTime = 10 * time.Second
	// publicWait is how long such a caller waits for room in the budget. That
	// is long enough for a slow client to be cut off.
	publicWait = time.Second
)

// pool bounds the memory of requests that have no token. Each kind of caller
// has its own pool, so that none can crowd out another.
type pool struct{ budget *memory.Budget }

// newPool returns a pool whose budget is the memory limit divided by divisor.
func newPool(divisor int64) pool {
	return pool{memory.NewPublicBudget(func() int64 { return memory.Limit() / divisor })}
}

func (p pool) bound(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		setBodyDeadline(w)
		serveWithClaim(p.budget, w, r, func(claim *memory.Claim, w http.ResponseWriter, r *http.Request) {
			if reserveBriefly(r.Context(), claim, requestOverhead) != nil {
				w.Header().Set("Retry-After", "1")
				http.Error(w, "the server has too many requests just now. Try again", http.StatusServiceUnavailable)
				return
			}
			r.Body = chargedBody{r.Body, r.Context(), claim}
			http.MaxBytesHandler(next, maxSignalBytes).ServeHTTP(w, r)
		})
	})
}

// setBodyDeadline limits the time for a request's body, which net/http reads even if the handler does not.
func setBodyDeadline(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(publicBodyTime)) // fails only if the client has gone
}

func reserveBriefly(ctx context.Context, claim *memory.Claim, bytes int64) error {
	ctx, cancel := context.WithTimeout(ctx, publicWait)
	defer cancel()
	if claim.Reserve(ctx, bytes) != nil {
		return memory.ErrFull
	}
	return nil
}

// chargedBody claims bytes as they arrive, so a length that a client only declares reserves nothing.
type chargedBody struct {
	io.ReadCloser
	ctx   context.Context
	claim *memory.Claim
}

func (b chargedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if full := reserveBriefly(b.ctx, b.claim, bufferCopies*int64(n)); full != nil {
		return 0, full
	}
	return n, err
}
