package api

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"

	"connectrpc.com/connect"

	"github.com/belay-run/belay/server/internal/platform/memory"
)

const (
	// requestOverhead is a request's goroutine, headers and buffers.
	requestOverhead = 64 << 10
	// bufferCopies is how many copies of a message are in memory before it is decoded:
	// here and in Connect, each in a buffer that grows by doubling.
	bufferCopies = 4
	// framePrefixBytes is a byte of flags and a length, which start each message of a stream.
	framePrefixBytes = 5
	compressedFlag   = 1
)

// withMemoryClaim gives each request a claim on the memory budget, for as long as the request lasts.
func withMemoryClaim(budget *memory.Budget, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serveWithClaim(budget, w, r, func(claim *memory.Claim, w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r.WithContext(memory.WithClaim(r.Context(), claim)))
		})
	})
}

// withAdmission lets Connect decode a message only once its size is known to be within maxBytes,
// and the request's claim covers it. An interceptor would come too late.
func withAdmission(maxBytes int64, next http.Handler) http.Handler {
	errorWriter := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		admission := &admission{ctx: r.Context(), claim: memory.ClaimOf(r.Context()), maxBytes: maxBytes, format: formatOf(r)}
		if r.Method == http.MethodGet {
			if err := admission.admit(messageInURL(r.URL)); err != nil {
				_ = errorWriter.Write(w, r, codeShortage(err)) // fails only if the client has gone
				return
			}
		} else {
			r = r.WithContext(r.Context())
			r.Body = &admittedBody{ReadCloser: r.Body, admission: admission}
		}
		next.ServeHTTP(w, r)
	})
}

// admission is the admission control for the messages of one request.
type admission struct {
	ctx      context.Context
	claim    *memory.Claim
	maxBytes int64
	format   messageFormat
}

// admit waits until there is room to decode a message and to act on it.
func (e *admission) admit(message []byte, compressed bool) error {
	if compressed {
		inflated, err := inflate(message)
		if err == nil {
			message, err = e.buffer(inflated)
		}
		if err != nil {
			return invalidUnlessCoded(err)
		}
	}
	weight, err := e.format.weigh(message)
	if err != nil {
		return err
	}
	return e.claim.Reserve(e.ctx, weight)
}

// buffer reads a message, and claims memory as it arrives. It does not wait for room,
// since an HTTP/2 stream that is not being read holds up the others on its connection.
func (e *admission) buffer(from io.Reader) ([]byte, error) {
	const step = 64 << 10
	var message bytes.Buffer
	for {
		n, err := message.ReadFrom(io.LimitReader(from, step))
		if err != nil {
			return nil, err
		}
		if int64(message.Len()) > e.maxBytes {
			return nil, tooLarge("the request is larger than %d KiB", e.maxBytes>>10)
		}
		if err := e.claim.Take(bufferCopies * n); err != nil {
			return nil, codeShortage(err)
		}
		if n < step {
			return message.Bytes(), nil
		}
	}
}

// admittedBody passes on a body unchanged, a whole admitted message at a time.
type admittedBody struct {
	io.ReadCloser
	admission *admission
	admitted  bytes.Buffer
	err       error
}

func (b *admittedBody) Read(p []byte) (int, error) {
	for b.admitted.Len() == 0 {
		if b.err != nil {
			return 0, b.err
		}
		if b.admission.format.framed {
			b.err = codeShortage(b.nextFrame())
		} else {
			b.err = codeShortage(b.wholeBody())
		}
	}
	n, err := b.admitted.Read(p)
	if b.admitted.Len() == 0 {
		b.admitted = bytes.Buffer{} // free the bytes, since the body is kept for longer than they are claimed
	}
	return n, err
}

func (b *admittedBody) wholeBody() error {
	message, err := b.message(math.MaxInt64, b.admission.format.compressed)
	if err != nil {
		return err
	}
	b.admitted = *bytes.NewBuffer(message)
	return io.EOF
}

func (b *admittedBody) nextFrame() error {
	if b.admission.format.clientStreams {
		b.admission.claim.Shrink(0) // the handler is done with the previous message
	}
	prefix := make([]byte, framePrefixBytes)
	if _, err := io.ReadFull(b.ReadCloser, prefix); err != nil {
		return err
	}
	length := int64(binary.BigEndian.Uint32(prefix[1:]))
	message, err := b.message(length, prefix[0]&compressedFlag != 0)
	if err != nil {
		return err
	}
	if int64(len(message)) < length {
		return io.ErrUnexpectedEOF
	}
	b.admitted = *bytes.NewBuffer(slices.Concat(prefix, message))
	return nil
}

// message reads and admits up to length bytes.
func (b *admittedBody) message(length int64, compressed bool) ([]byte, error) {
	rest := io.LimitReader(b.ReadCloser, length)
	message, err := b.admission.buffer(rest)
	if err != nil {
		// Drain the body, or a client that is still sending would see a broken connection and not the reason.
		_, _ = io.CopyN(io.Discard, rest, 2*b.admission.maxBytes)
		return nil, err
	}
	return message, b.admission.admit(message, compressed)
}

// codeShortage tells the client of a request that found no room to try again.
func codeShortage(err error) error {
	if errors.Is(err, memory.ErrFull) {
		return connect.NewError(connect.CodeUnavailable, memory.ErrFull)
	}
	return err
}

func invalidUnlessCoded(err error) error {
	if _, coded := errors.AsType[*connect.Error](err); coded {
		return err
	}
	return connect.NewError(connect.CodeInvalidArgument, err)
}
