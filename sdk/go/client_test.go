package belay

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

var errUnavailable = connect.NewError(connect.CodeUnavailable, errors.New("shutting down"))

func TestTriesOfOneCallShareARequestIDAndCallsDoNot(t *testing.T) {
	t.Parallel()
	seen := make(chan *belayv1.ApplyStackRequest, 10)
	client := (&script{apply: func(request *belayv1.ApplyStackRequest) error {
		switch seen <- request; len(seen) {
		case 1:
			dropConnection()
		case 2:
			return errUnavailable
		}
		return nil
	}}).serve(t, Config{Project: "blue"})

	request := &belayv1.ApplyStackRequest{Stack: "net"}
	for range 2 {
		if _, err := client.Stacks.ApplyStack(t.Context(), request); err != nil {
			t.Fatal(err)
		}
	}
	if len(seen) != 4 {
		t.Fatalf("the server got %d requests, want three tries and one more call", len(seen))
	}
	first, second, third, next := <-seen, <-seen, <-seen, <-seen
	if id := first.GetRequestId(); id == "" || second.GetRequestId() != id || third.GetRequestId() != id || next.GetRequestId() == id {
		t.Errorf("request IDs: %q, %q, %q, then %q", id, second.GetRequestId(), third.GetRequestId(), next.GetRequestId())
	}
	if first.GetProject() != "blue" {
		t.Errorf("project = %q, want the client's", first.GetProject())
	}
	if request.GetRequestId() != "" || request.GetProject() != "" {
		t.Errorf("the caller's request was modified: %v", request)
	}
}

func TestWhatTheCallerSetIsKept(t *testing.T) {
	t.Parallel()
	seen := make(chan *belayv1.ApplyStackRequest, 1)
	client := (&script{apply: func(request *belayv1.ApplyStackRequest) error {
		seen <- request
		return nil
	}}).serve(t, Config{Project: "blue"})
	if _, err := client.Stacks.ApplyStack(t.Context(), &belayv1.ApplyStackRequest{Project: "green", RequestId: "mine"}); err != nil {
		t.Fatal(err)
	}
	if got := <-seen; got.GetProject() != "green" || got.GetRequestId() != "mine" {
		t.Errorf("the server got %v", got)
	}
}

func TestARefusalIsNotRetriedAndKeepsItsDetail(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	client := (&script{apply: func(*belayv1.ApplyStackRequest) error {
		calls.Add(1)
		return withDetail(t, connect.CodeAborted, &belayv1.Refusal{Reason: belayv1.Refusal_STALE_PLAN})
	}}).serve(t, Config{})

	_, err := client.Stacks.ApplyStack(t.Context(), &belayv1.ApplyStackRequest{})
	if RefusalOf(err).GetReason() != belayv1.Refusal_STALE_PLAN || DiagnosticsOf(err) != nil || calls.Load() != 1 {
		t.Errorf("after %d calls: %v, with refusal %v", calls.Load(), err, RefusalOf(err))
	}
}

func TestRetriesEnd(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	client := (&script{apply: func(*belayv1.ApplyStackRequest) error {
		calls.Add(1)
		return errUnavailable
	}}).serve(t, Config{RetryFor: time.Second})

	_, err := client.Stacks.ApplyStack(t.Context(), &belayv1.ApplyStackRequest{})
	if connect.CodeOf(err) != connect.CodeUnavailable || calls.Load() < 2 {
		t.Errorf("after %d calls: %v", calls.Load(), err)
	}
}

func TestAServerThatWasNeverReachedFailsAtOnce(t *testing.T) {
	t.Parallel()
	gone := httptest.NewServer(nil)
	gone.Close()
	client := newClient(t, Config{Server: gone.URL, RetryFor: time.Hour})

	_, callErr := client.Stacks.ListStacks(t.Context(), &belayv1.ListStacksRequest{})
	_, waitErr := client.Wait(t.Context(), "op")
	_, watchErr := sequences(client.Watch(t.Context(), "op", WatchOptions{}))
	for _, err := range []error{callErr, waitErr, watchErr} {
		if connect.CodeOf(err) != connect.CodeUnavailable {
			t.Errorf("got %v, want unavailable", err)
		}
	}
}

func TestTheTokenDoesNotFollowARedirect(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the redirect was followed")
	}))
	defer elsewhere.Close()
	sent := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent <- r.Header.Get("Authorization")
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	}))
	defer server.Close()

	_, err := newClient(t, Config{Server: server.URL, Token: "secret"}).Stacks.ListStacks(t.Context(), &belayv1.ListStacksRequest{})
	if header := <-sent; err == nil || header != "Bearer secret" {
		t.Errorf("sent %q and got %v", header, err)
	}
}

func TestAllPassesAnEmptyPageAndEndsWithAnError(t *testing.T) {
	t.Parallel()
	pages := map[string]*belayv1.ListStacksResponse{
		"":  {Stacks: []*belayv1.Stack{{Name: "a"}, {Name: "b"}}, NextPageToken: "2"},
		"2": {NextPageToken: "3"},
		"3": {Stacks: []*belayv1.Stack{{Name: "c"}}, NextPageToken: "4"},
	}
	client := (&script{list: func(request *belayv1.ListStacksRequest) (*belayv1.ListStacksResponse, error) {
		if page := pages[request.GetPageToken()]; page != nil {
			return page, nil
		}
		return nil, connect.NewError(connect.CodePermissionDenied, errors.New("no"))
	}}).serve(t, Config{})

	stacks := All(t.Context(), client.Stacks.ListStacks, &belayv1.ListStacksRequest{}, (*belayv1.ListStacksResponse).GetStacks)
	for range 2 { // a second range starts again
		var got []string
		for stack, err := range stacks {
			if err != nil {
				got = append(got, connect.CodeOf(err).String())
			} else {
				got = append(got, stack.GetName())
			}
		}
		if diff := cmp.Diff([]string{"a", "b", "c", "permission_denied"}, got); diff != "" {
			t.Error(diff)
		}
	}
}
