package daemon

import (
	"io"
	"net/http"
	"slices"
	"time"
)

// writeStep is how much of a reply a client must read within one time-out.
const writeStep = 32 << 10

// closeStalled ends a request whose client sends or reads nothing for that long
// while the server waits on it. The server's own ReadTimeout and WriteTimeout
// would also end long watches, uploads and downloads that make progress.
//
// Setting a deadline fails only if the connection has gone, and then so does what follows.
func closeStalled(next http.Handler, timeout time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		if r.Body != http.NoBody {
			body := &timedBody{ReadCloser: r.Body, control: control, timeout: timeout, isHTTP1: r.ProtoMajor == 1}
			if body.isHTTP1 {
				body.arm() // net/http itself reads a body that the handler ignores
			}
			r = r.WithContext(r.Context())
			r.Body = body
		}
		reply := timedReply{ResponseWriter: w, control: control, timeout: timeout}
		defer reply.arm() // for what net/http still has in its buffer
		next.ServeHTTP(reply, r)
	})
}

// timedBody gives each read a deadline.
type timedBody struct {
	io.ReadCloser
	control *http.ResponseController
	timeout time.Duration
	isHTTP1 bool
	err     error
}

func (b *timedBody) arm() { _ = b.control.SetReadDeadline(time.Now().Add(b.timeout)) }

func (b *timedBody) Read(p []byte) (n int, err error) {
	// After the body, HTTP/1 reads on to see the client leave. A deadline would pass for that.
	if b.err != nil {
		return 0, b.err
	}
	b.arm()
	n, b.err = b.ReadCloser.Read(p)
	if !b.isHTTP1 {
		// HTTP/2 ends the body at the deadline even if nobody is waiting for it.
		_ = b.control.SetReadDeadline(time.Time{})
	}
	return n, b.err
}

// timedReply gives each write a deadline, and sets none between writes.
type timedReply struct {
	http.ResponseWriter
	control *http.ResponseController
	timeout time.Duration
}

func (r timedReply) arm()    { _ = r.control.SetWriteDeadline(time.Now().Add(r.timeout)) }
func (r timedReply) disarm() { _ = r.control.SetWriteDeadline(time.Time{}) }

func (r timedReply) Write(p []byte) (written int, err error) {
	defer r.disarm()
	for step := range slices.Chunk(p, writeStep) {
		r.arm()
		n, err := r.ResponseWriter.Write(step)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Flush implements http.Flusher, which streams need.
func (r timedReply) Flush() {
	r.arm()
	defer r.disarm()
	_ = r.control.Flush()
}

// Unwrap is for http.ResponseController.
func (r timedReply) Unwrap() http.ResponseWriter { return r.ResponseWriter }
