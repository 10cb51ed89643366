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
	"google.golang.org/protobuf/proto"

	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
	"github.com/belay-run/belay/server/internal/platform/memory"
)

const (
	// requestOverhead is a request's goroutine, headers and buffers.
	requestOverhead = 64 << 10
	// bufferCopies is how often a message is in memory before it is decoded: here and in
	// Connect, each time in a buffer that grows by doubling.
	bufferCopies = 4
	// framePrefixBytes is a byte of flags and a length, which start each message of a stream.
	framePrefixBytes = 5
	compressedFlag   = 1
)

// claiming gives each request a claim on the budget, for as long as it lasts.
func claiming(budget *memory.Budget, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		attend(budget, w, r, func(claim *memory.Claim, w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r.WithContext(memory.WithClaim(r.Context(), claim)))
		})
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
	n, err := b.admitted.Read(p)
	if b.admitted.Len() == 0 {
		b.admitted = bytes.Buffer{} // the body outlasts the claim on its bytes
	}
	return n, err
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
	if b.entrance.format.clientStreams {
		b.entrance.claim.Shrink(0) // the handler has done with any message before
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
// It also gives back what a request no longer needs, once its client decides how long it lasts.
type budgeted struct{}

func (budgeted) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		claim := memory.ClaimOf(ctx)
		if request.Spec().Procedure == belayv1connect.OperationServiceWaitOperationProcedure {
			claim.Shrink(toHold(request.Any()))
			defer claim.AwaitClient()()
		}
		response, err := next(ctx, request)
		if err == nil {
			claim.Shrink(toHold(response.Any()))
		}
		// A template that was stopped short looks like one that is wrong.
		readOnly := request.Spec().IdempotencyLevel == connect.IdempotencyNoSideEffects
		if stopped := claim.Stopped(); stopped != nil && (err != nil || readOnly) {
			return nil, codeShortage(stopped)
		}
		return response, codeShortage(err)
	}
}

// WrapStreamingHandler hides the claim. A stream reads a little at a time, which would add up without end.
func (budgeted) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		if claim := memory.ClaimOf(ctx); conn.Spec().StreamType == connect.StreamTypeServer {
			defer claim.AwaitClient()()
			conn = inspectedStream{conn, func(request any) error {
				claim.Shrink(toHold(request))
				return nil
			}}
		}
		return next(memory.WithClaim(ctx, nil), conn)
	}
}

// toHold returns the memory that a message takes while it is only kept or sent.
func toHold(message any) int64 {
	return requestOverhead + bufferCopies*int64(proto.Size(message.(proto.Message)))
}

func (budgeted) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}
