package api

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/belay-run/belay/server/internal/platform/memory"
)

// serveWithClaim serves a request under a memory claim that knows when it is waiting on the client.
// So the budget can cut off a slow client when other work needs its memory.
func serveWithClaim(
	budget *memory.Budget, w http.ResponseWriter, r *http.Request, serve func(*memory.Claim, http.ResponseWriter, *http.Request),
) {
	ctx, end := context.WithCancelCause(r.Context())
	defer end(nil)
	control := http.NewResponseController(w)
	claim := budget.ForClient(func() {
		end(memory.ErrFull)
		// Deadlines in the past end any blocked read or write. Setting them fails only if the client has gone.
		past := time.Now().Add(-time.Second)
		_ = control.SetReadDeadline(past)
		_ = control.SetWriteDeadline(past)
	})
	defer claim.Release()
	r = r.WithContext(ctx)
	r.Body = awaitedBody{r.Body, claim}
	serve(claim, awaitedReply{w, claim}, r)
}

type awaitedBody struct {
	io.ReadCloser
	claim *memory.Claim
}

func (b awaitedBody) Read(p []byte) (int, error) {
	defer b.claim.AwaitClient()()
	return b.ReadCloser.Read(p)
}

// Close waits too, since HTTP/1 reads what is left.
func (b awaitedBody) Close() error {
	defer b.claim.AwaitClient()()
	return b.ReadCloser.Close()
}

type awaitedReply struct {
	http.ResponseWriter
	claim *memory.Claim
}

func (r awaitedReply) Write(p []byte) (int, error) {
	defer r.claim.AwaitClient()()
	return r.ResponseWriter.Write(p)
}

// Flush implements http.Flusher, which streams need.
func (r awaitedReply) Flush() {
	defer r.claim.AwaitClient()()
	_ = http.NewResponseController(r.ResponseWriter).Flush() // fails only if the client has gone
}

// Unwrap is for http.ResponseController.
func (r awaitedReply) Unwrap() http.ResponseWriter { return r.ResponseWriter }
