package belay

import (
	"context"
	"errors"
	"iter"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// missedHeartbeats is how many heartbeats a server may miss before its connection is
// taken for dead. A frozen server, or a lost route, closes nothing.
const missedHeartbeats = 2.5

var (
	errSilent = connect.NewError(connect.CodeUnavailable, errors.New("the server has gone silent"))
	errCut    = connect.NewError(connect.CodeUnavailable, errors.New("the stream ended before the operation did"))
)

// WatchOptions adjusts [Client.Watch]. The zero value follows from the start.
type WatchOptions struct {
	// After is the sequence of the last event that the caller already has.
	After int64
	// OnDisconnect, if set, is called with the cause before each new try to
	// connect, on the goroutine that ranges.
	OnDisconnect func(error)
}

// Watch follows an operation, yielding each event once and in order. It
// reconnects for as long as ctx lasts, so it outlives a restart of the server.
//
// The last thing yielded is either a message whose operation is done, or an
// error. An operation that failed is not an error: look at its state. Ending
// the watch leaves the operation running.
func (c *Client) Watch(ctx context.Context, operationID string, options WatchOptions) iter.Seq2[*belayv1.WatchOperationResponse, error] {
	return func(yield func(*belayv1.WatchOperationResponse, error) bool) {
		request := &belayv1.WatchOperationRequest{Id: operationID, AfterSequence: options.After}
		var pause backoff
		for {
			err := c.watchOnce(ctx, request, func(message *belayv1.WatchOperationResponse) bool {
				pause = backoff{}
				if events := message.GetEvents(); len(events) > 0 {
					request.AfterSequence = events[len(events)-1].GetSequence()
				}
				done := message.GetOperation().GetDone()
				return yield(message, nil) && !done
			})
			if err == nil {
				return
			}
			if ctx.Err() != nil {
				err = contextError(ctx)
			} else if c.retrier.isTransient(err) {
				if options.OnDisconnect != nil {
					options.OnDisconnect(err)
				}
				err = pause.wait(ctx)
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

// watchOnce reads one stream. It returns nil once deliver wants no more.
func (c *Client) watchOnce(
	ctx context.Context, request *belayv1.WatchOperationRequest, deliver func(*belayv1.WatchOperationResponse) bool,
) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.silenceLimit(), func() { cancel(errSilent) })
	defer watchdog.Stop()

	heard := false
	stream, err := c.Operations.WatchOperation(ctx, request)
	if err == nil {
		defer func() {
			cancel(nil) // or Close would wait for the rest of the stream
			_ = stream.Close()
		}()
		for stream.Receive() {
			heard = true
			c.retrier.reached.Store(true)
			watchdog.Stop() // a slow consumer is not a silent server
			if !deliver(stream.Msg()) {
				return nil
			}
			watchdog.Reset(c.silenceLimit())
		}
		err = stream.Err()
	}
	switch {
	case errors.Is(context.Cause(ctx), errSilent):
		return errSilent
	case err == nil, connect.CodeOf(err) == connect.CodeCanceled:
		return errCut
	case heard && !connect.IsWireError(err):
		// The code of a broken stream depends on the byte at which it broke.
		return connect.NewError(connect.CodeUnavailable, errors.Unwrap(err))
	}
	return err
}

// Wait returns an operation once it is done, whether it succeeded or not. Like
// [Client.Watch] it outlives a restart of the server, but it reads no events.
func (c *Client) Wait(ctx context.Context, operationID string) (*belayv1.Operation, error) {
	request := &belayv1.WaitOperationRequest{Id: operationID, Timeout: durationpb.New(c.heartbeat)}
	var pause backoff
	for {
		call, cancel := context.WithTimeout(ctx, c.silenceLimit())
		response, err := c.Operations.WaitOperation(call, request)
		cancel()
		switch {
		case response.GetOperation().GetDone():
			return response.GetOperation(), nil
		case err == nil:
			pause = backoff{}
		case connect.CodeOf(err) != connect.CodeDeadlineExceeded && !c.retrier.isTransient(err):
			return nil, err
		}
		if err := pause.wait(ctx); err != nil {
			return nil, err
		}
	}
}

func (c *Client) silenceLimit() time.Duration {
	return time.Duration(missedHeartbeats * float64(c.heartbeat))
}
