package api

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"

	"connectrpc.com/connect"

	"github.com/belay-run/belay/server/internal/memory"
)

const (
	// maxPublicMessageBytes bounds a message of an RPC that needs no token, after decompression.
	maxPublicMessageBytes = 16 << 10
	// requestOverhead is a request's goroutine, headers and buffers.
	requestOverhead = 64 << 10
	// bufferCopies is how often a message is in memory before it is decoded: here and in
	// Connect, each time in a buffer that grows by doubling.
	bufferCopies = 4
	// framePrefixBytes is a byte of flags and a length, which start each message of a stream.
	framePrefixBytes = 5
	compressedFlag   = 1
)

// public bounds a route that needs no token. Its callers have a budget of their
// own, so that they cannot crowd out those who have a token.
func public(budget *memory.Budget, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		length := r.ContentLength
		if length < 0 || length > maxSignalBytes {
			length = maxSignalBytes
		}
		claim := budget.ForRequest()
		defer claim.Release()
		if err := claim.Take(requestOverhead + bufferCopies*length); err != nil {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "the server has too many requests just now. Try again", http.StatusServiceUnavailable)
			return
		}
		http.MaxBytesHandler(next, maxSignalBytes).ServeHTTP(w, r)
	})
}

// claiming gives each request a claim on the budget, for as long as it lasts.
func claiming(budget *memory.Budget, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		claim := budget.ForRequest()
		defer claim.Release()
		next.ServeHTTP(w, r.WithContext(memory.WithClaim(r.Context(), claim)))
	})
}

// admitting lets Connect decode a message only once its size is known to be within
// maxBytes, and the request's claim covers it. An interceptor would come too late.
func admitting(maxBytes int64, next http.Handler) http.Handler {
	errorWriter := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		entrance := &entrance{ctx: r.Context(), claim: memory.ClaimOf(r.Context()), maxBytes: maxBytes, format: formatOf(r)}
		if r.Method == http.MethodGet {
			if err := entrance.admit(messageInURL(r.URL)); err != nil {
				_ = errorWriter.Write(w, r, codeShortage(err)) // fails only if the client has gone
				return
			}
		} else {
			r = r.WithContext(r.Context())
			r.Body = &admittedBody{ReadCloser: r.Body, entrance: entrance}
		}
		next.ServeHTTP(w, r)
	})
}

// entrance admits the messages of one request.
type entrance struct {
	ctx      context.Context
	claim    *memory.Claim
	maxBytes int64
	format   messageFormat
}

// admit waits until there is room to decode a message and to act on it.
func (e *entrance) admit(message []byte, compressed bool) error {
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
func (e *entrance) buffer(from io.Reader) ([]byte, error) {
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
	entrance *entrance
	admitted bytes.Buffer
	messages int
	err      error
}

func (b *admittedBody) Read(p []byte) (int, error) {
	for b.admitted.Len() == 0 {
		if b.err != nil {
			return 0, b.err
		}
		if b.entrance.format.framed {
			b.err = codeShortage(b.nextFrame())
		} else {
			b.err = codeShortage(b.wholeBody())
		}
	}
	return b.admitted.Read(p)
}

func (b *admittedBody) wholeBody() error {
	message, err := b.message(math.MaxInt64, b.entrance.format.compressed)
	if err != nil {
		return err
	}
	b.admitted = *bytes.NewBuffer(message)
	return io.EOF
}

func (b *admittedBody) nextFrame() error {
	prefix := make([]byte, framePrefixBytes)
	if _, err := io.ReadFull(b.ReadCloser, prefix); err != nil {
		return err
	}
	if b.messages > 0 && b.entrance.format.clientStreams {
		b.entrance.claim.Release() // the handler has done with the message before
	}
	b.messages++
	length := int64(binary.BigEndian.Uint32(prefix[1:]))
	message, err := b.message(length, prefix[0]&compressedFlag != 0)
	if err != nil {
		return err
	}
	if int64(len(message)) < length {
		return io.ErrUnexpectedEOF
	}
	b.admitted = *bytes.NewBuffer(append(prefix, message...))
	return nil
}

// message reads and admits up to length bytes.
func (b *admittedBody) message(length int64, compressed bool) ([]byte, error) {
	rest := io.LimitReader(b.ReadCloser, length)
	message, err := b.entrance.buffer(rest)
	if err != nil {
		// A client that is still sending would see a broken connection, and not the reason.
		_, _ = io.CopyN(io.Discard, rest, 2*b.entrance.maxBytes)
		return nil, err
	}
	return message, b.entrance.admit(message, compressed)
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

// budgeted reports a shortage that a handler meets while it reads the record or expands a template.
type budgeted struct{}

func (budgeted) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		// A template that was stopped short looks like one that is wrong.
		readOnly := request.Spec().IdempotencyLevel == connect.IdempotencyNoSideEffects
		if stopped := memory.ClaimOf(ctx).Stopped(); stopped != nil && (err != nil || readOnly) {
			return nil, codeShortage(stopped)
		}
		return response, codeShortage(err)
	}
}

// WrapStreamingHandler hides the claim. A stream reads a little at a time, which would add up without end.
func (budgeted) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		return next(memory.WithClaim(ctx, nil), conn)
	}
}

func (budgeted) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}
