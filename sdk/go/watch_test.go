package belay

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func sequences(watch iter.Seq2[*belayv1.WatchOperationResponse, error]) ([]int64, error) {
	var all []int64
	for message, err := range watch {
		if err != nil {
			return all, err
		}
		for _, event := range message.GetEvents() {
			all = append(all, event.GetSequence())
		}
	}
	return all, nil
}

// oneEventPerStream serves events up to the fourth, and breaks after each.
func oneEventPerStream(breakOff func(context.Context) error) *script {
	return &script{watch: func(ctx context.Context, request *belayv1.WatchOperationRequest, stream *watchStream) error {
		if request.GetProject() != "blue" {
			return connect.NewError(connect.CodeNotFound, errors.New("wrong project"))
		}
		next := request.GetAfterSequence() + 1
		err := stream.Send(&belayv1.WatchOperationResponse{
			Events:    []*belayv1.Event{{Sequence: next}},
			Operation: &belayv1.Operation{Done: next == 4},
		})
		if err != nil || next == 4 {
			return err
		}
		return breakOff(ctx)
	}}
}

func TestWatchResumesWithNoEventLostOrRepeated(t *testing.T) {
	t.Parallel()
	for name, breakOff := range map[string]func(context.Context) error{
		"the server is killed":     func(context.Context) error { dropConnection(); return nil },
		"the server shuts down":    func(context.Context) error { return errUnavailable },
		"the handler is cancelled": func(context.Context) error { return context.Canceled },
		"the stream just ends":     func(context.Context) error { return nil },
		"the server freezes":       func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := oneEventPerStream(breakOff).serve(t, Config{Project: "blue"})
			client.heartbeat = 200 * time.Millisecond

			breaks := 0
			got, err := sequences(client.Watch(t.Context(), "op", WatchOptions{After: 1, OnDisconnect: func(error) { breaks++ }}))
			if err != nil || breaks < 2 {
				t.Fatalf("after %d breaks: %v", breaks, err)
			}
			if diff := cmp.Diff([]int64{2, 3, 4}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWatchEndsOnAnErrorThatWaitingCannotCure(t *testing.T) {
	t.Parallel()
	revoked := func(context.Context) error {
		return connect.NewError(connect.CodeUnauthenticated, errors.New("revoked"))
	}
	client := oneEventPerStream(revoked).serve(t, Config{Project: "blue"})
	got, err := sequences(client.Watch(t.Context(), "op", WatchOptions{}))
	if len(got) != 1 || connect.CodeOf(err) != connect.CodeUnauthenticated {
		t.Errorf("got events %v and %v", got, err)
	}
}

func TestWatchEndsWithItsContext(t *testing.T) {
	t.Parallel()
	client := oneEventPerStream(func(context.Context) error { return errUnavailable }).serve(t, Config{Project: "blue"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := sequences(client.Watch(ctx, "op", WatchOptions{OnDisconnect: func(error) { cancel() }}))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancelled", err)
	}
}

func TestLeavingAWatchClosesItsStream(t *testing.T) {
	t.Parallel()
	closed := make(chan struct{})
	client := oneEventPerStream(func(ctx context.Context) error {
		<-ctx.Done()
		close(closed)
		return nil
	}).serve(t, Config{Project: "blue"})
	for range client.Watch(t.Context(), "op", WatchOptions{}) {
		break
	}
	select {
	case <-closed:
	case <-time.After(10 * time.Second):
		t.Error("the stream is still open")
	}
}

func TestWaitOutlastsAnOutageAndReturnsAFailedOperation(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	client := (&script{wait: func() (*belayv1.Operation, error) {
		switch calls.Add(1) {
		case 1:
			return &belayv1.Operation{State: belayv1.Operation_RUNNING}, nil
		case 2:
			dropConnection()
		case 3:
			return nil, errUnavailable
		}
		return &belayv1.Operation{State: belayv1.Operation_FAILED, Done: true}, nil
	}}).serve(t, Config{RetryFor: -1})

	operation, err := client.Wait(t.Context(), "op")
	if err != nil || operation.GetState() != belayv1.Operation_FAILED || calls.Load() != 4 {
		t.Errorf("after %d calls: %v, %v", calls.Load(), operation, err)
	}
}
