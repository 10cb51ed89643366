package daemon

import (
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// writeStep is how much of a reply a client must read within one time-out.
const writeStep = 32 << 10

// closeStalled ends a request whose client sends or reads nothing for that long
// while the server waits on it. The server's own ReadTimeout and WriteTimeout
// would also end long watches, uploads and downloads that make progress.
//
// A handler may set earlier deadlines with http.ResponseController, from any goroutine.
func closeStalled(next http.Handler, timeout time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		reply := timedReply{
			ResponseWriter: w, control: control,
			reading: &deadline{set: control.SetReadDeadline, timeout: timeout},
			writing: &deadline{set: control.SetWriteDeadline, timeout: timeout},
		}
		if r.Body != http.NoBody {
			body := &timedBody{ReadCloser: r.Body, reading: reply.reading, isHTTP1: r.ProtoMajor == 1}
			if body.isHTTP1 {
				body.reading.arm() // net/http itself reads a body that the handler ignores
			}
			r = r.WithContext(r.Context())
			r.Body = body
		}
		defer reply.writing.arm() // for what net/http still has in its buffer
		next.ServeHTTP(reply, r)
	})
}

// deadline times one direction of a request. Setting it fails only if
// the connection has gone, and then so does what follows.
type deadline struct {
	set     func(time.Time) error
	timeout time.Duration

	mu sync.Mutex
	// stall is zero while the server is not waiting. latest is the handler's own deadline, or zero if it has set none.
	stall, latest time.Time
}

func (d *deadline) arm()    { d.update(&d.stall, time.Now().Add(d.timeout)) }
func (d *deadline) disarm() { d.update(&d.stall, time.Time{}) }

func (d *deadline) update(field *time.Time, to time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	*field = to
	if !d.latest.IsZero() && d.latest.Before(d.stall) {
		_ = d.set(d.latest)
	} else {
		_ = d.set(d.stall)
	}
}

// timedBody gives each read a deadline.
type timedBody struct {
	io.ReadCloser
	reading *deadline
	isHTTP1 bool
	err     error
}

func (b *timedBody) Read(p []byte) (n int, err error) {
	// After the body, HTTP/1 keeps reading to see the client leave. Set no more
	// deadlines, as their expiry would look like that.
	if b.err != nil {
		return 0, b.err
	}
	b.reading.arm()
	n, b.err = b.ReadCloser.Read(p)
	if !b.isHTTP1 {
		// HTTP/2 ends the body at the deadline even if nobody is waiting for it.
		b.reading.disarm()
	}
	return n, b.err
}

// timedReply gives each write a deadline, and sets none between writes.
type timedReply struct {
	http.ResponseWriter
	control          *http.ResponseController
	reading, writing *deadline
}

func (r timedReply) Write(p []byte) (written int, err error) {
	defer r.writing.disarm()
	for step := range slices.Chunk(p, writeStep) {
		r.writing.arm()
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
	r.writing.arm()
	defer r.writing.disarm()
	_ = r.control.Flush()
}

// SetReadDeadline is for http.ResponseController. Progress does not put this deadline off.
func (r timedReply) SetReadDeadline(at time.Time) error {
	r.reading.update(&r.reading.latest, at)
	return nil
}

// SetWriteDeadline is as SetReadDeadline.
func (r timedReply) SetWriteDeadline(at time.Time) error {
	r.writing.update(&r.writing.latest, at)
	return nil
}

// Unwrap is for http.ResponseController.
func (r timedReply) Unwrap() http.ResponseWriter { return r.ResponseWriter }
