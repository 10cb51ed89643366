package openstackmock

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// Remote steers a mock that runs in another process.
type Remote struct {
	URL string
	// Fail is called when a command does, and does not return.
	Fail func(...any)
}

// Open asks the command serve, at a URL, for a cloud of one's own, and returns its URL.
func Open(ctx context.Context, url string) (string, error) {
	return command[string](ctx, url, "open", nil)
}

// Ping reports whether a mock answers at a URL.
func Ping(ctx context.Context, url string) error {
	_, err := command[any](ctx, url, "contents", nil)
	return err
}

func command[Result any](ctx context.Context, url, name string, given Object) (result Result, err error) {
	encoded, err := json.Marshal(given)
	if err != nil {
		return result, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+controlPath+name, bytes.NewReader(encoded))
	if err != nil {
		return result, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return result, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the mock answered %s with %s: %s", name, response.Status, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &struct{ Result *Result }{&result})
	}
	return result, err
}

// ask runs a command. It does not use the test's context, so that it works in a test's clean-up too.
func ask[Result any](r Remote, name string, given Object) Result {
	result, err := command[Result](context.Background(), r.URL, name, given)
	if err != nil {
		r.Fail(err)
	}
	return result
}

// Hold stops or resumes one kind of change of servers: "build", "delete" or "unplug".
func (r Remote) Hold(kind string, held bool) { ask[any](r, "hold", Object{"kind": kind, "held": held}) }

// SetQuota limits how many objects of a kind, such as "servers", there may be.
func (r Remote) SetQuota(kind string, most int) {
	ask[any](r, "quota", Object{"kind": kind, "most": most})
}

// ExpireTokens ends every session.
func (r Remote) ExpireTokens() { ask[any](r, "expire", nil) }

// Token returns a new token for the project.
func (r Remote) Token() string { return ask[string](r, "token", nil) }

// LoseReply serves the next request for a route, such as "POST /compute/v2.1/servers",
// and then answers 502.
func (r Remote) LoseReply(route string) { ask[any](r, "lose", Object{"route": route}) }

// ServeLate answers the next request for a route with 504, and serves it a second later.
func (r Remote) ServeLate(route string) { ask[any](r, "slow", Object{"route": route}) }

// Requests counts those that a route has served.
func (r Remote) Requests(route string) int { return ask[int](r, "requests", Object{"route": route}) }

// Seed adds an object, such as an image, that Contents leaves out.
func (r Remote) Seed(kind string, object Object) {
	ask[any](r, "seed", Object{"kind": kind, "object": object})
}

// Edit changes an object behind its owner's back.
func (r Remote) Edit(kind, id string, fields Object) {
	ask[any](r, "edit", Object{"kind": kind, "id": id, "fields": fields})
}

// Boot adds a running server, and returns its ID. Contents then leaves out all that exists so far.
func (r Remote) Boot() string { return ask[string](r, "boot", nil) }

// Contents returns what has been made, by kind.
func (r Remote) Contents() map[string][]Object { return ask[map[string][]Object](r, "contents", nil) }
