package aws

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

// customRequest is what a custom resource's provider is sent.
type customRequest struct {
	RequestType, RequestID, ResponseURL, ResourceType, LogicalResourceID, PhysicalResourceID string
	ResourceProperties, OldResourceProperties                                                map[string]any
}

// customProvider is just enough of AWS to pass requests on to the test.
type customProvider struct {
	t        *testing.T
	requests chan customRequest
}

func startCustomProvider(s *harness.Server) *customProvider {
	p := &customProvider{t: s.T, requests: make(chan customRequest, 10)}
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		payload, _ := io.ReadAll(r.Body)
		switch form, _ := url.ParseQuery(string(payload)); {
		case strings.HasSuffix(r.URL.Path, "/invocations") && r.Header.Get("X-Amz-Invocation-Type") == "Event":
			w.WriteHeader(http.StatusAccepted)
		case form.Get("Action") == "Publish":
			payload = []byte(form.Get("Message"))
			fmt.Fprint(w, "<PublishResponse><PublishResult><MessageId>1</MessageId></PublishResult></PublishResponse>")
		default:
			fmt.Fprint(w, "<GetCallerIdentityResponse><GetCallerIdentityResult><Account>123456789012</Account></GetCallerIdentityResult></GetCallerIdentityResponse>")
			return
		}
		var request customRequest
		if err := json.Unmarshal(payload, &request); err != nil {
			s.T.Error(err)
		}
		p.requests <- request
	}))
	s.T.Cleanup(endpoint.Close)
	s.AddTarget("aws", "aws", map[string]string{"region": "us-east-1", "endpoint": endpoint.URL, "access-key-id": "test",
		"secret-access-key": "unused"})
	return p
}

// expect returns the next request, which must be as "Update thing-1" says.
func (p *customProvider) expect(want string) customRequest {
	p.t.Helper()
	select {
	case request := <-p.requests:
		if got := strings.TrimSpace(request.RequestType + " " + request.PhysicalResourceID); got != want {
			p.t.Fatalf("the provider was sent %q, and should be sent %q", got, want)
		}
		return request
	case <-time.After(harness.Patience):
		p.t.Fatalf("the provider was never sent %q", want)
		return customRequest{}
	}
}

func (p *customProvider) respond(request customRequest, status, physicalID string) {
	p.t.Helper()
	harness.Send(p.t, "PUT", request.ResponseURL,
		fmt.Sprintf(`{"Status": %q, "Reason": "out of stock", "RequestId": %q, "PhysicalResourceId": %q, "Data": {"Echo": %q}}`,
			status, request.RequestID, physicalID, request.ResourceProperties["Size"]), 200)
}

const customThing = `
Parameters:
  Token: {Type: String, Default: "arn:aws:lambda:us-east-1:123456789012:function:things"}
  Size: {Type: Number, Default: 1}
  Fail: {Type: String, Default: "false"}
  Timeout: {Type: Number, Default: 600}
Resources:
  Thing: {Type: Custom::Thing, Properties: {ServiceToken: !Ref Token, ServiceTimeout: !Ref Timeout, Size: !Ref Size}}
  User: {Type: OS::Heat::TestResource, Properties: {value: !Ref Thing, fail: !Ref Fail}}
Outputs:
  Thing: {Value: !Sub "${Thing} ${Thing.Echo}"}
`

func TestCustomResourceLife(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	p := startCustomProvider(s)
	finish := func(op string, state belayv1.Operation_State, want string) {
		t.Helper()
		s.Await(op, state)
		if got := s.Outputs("c")["Thing"]; got != want {
			t.Fatalf("the output is %q, and should be %q", got, want)
		}
	}
	op := s.Begin("stack", "up", "c", "--target", "aws", "-f", harness.Template(t, customThing))
	request := p.expect("Create")
	if request.ResourceType != "Custom::Thing" || request.LogicalResourceID != "Thing" || request.ResourceProperties["Size"] != "1" {
		t.Errorf("request = %+v", request)
	}
	harness.Send(t, "PUT", request.ResponseURL, `{"Status": "SUCCESS", "RequestId": "another", "PhysicalResourceId": "x"}`, 400)
	s.Kill()
	s.Restart()
	p.respond(request, "SUCCESS", "thing-1")
	finish(op, belayv1.Operation_SUCCEEDED, "thing-1 1")

	// A new physical ID is a replacement, and the old object goes in the clean-up.
	op = s.Begin("stack", "up", "c", "-p", "Size=2")
	if request = p.expect("Update thing-1"); request.OldResourceProperties["Size"] != "1" {
		t.Errorf("request = %+v", request)
	}
	p.respond(request, "SUCCESS", "thing-2")
	p.respond(p.expect("Delete thing-1"), "SUCCESS", "thing-1")
	finish(op, belayv1.Operation_SUCCEEDED, "thing-2 2")

	// A rollback that comes back to the old object must not delete it.
	op = s.Begin("stack", "up", "c", "-p", "Size=3", "-p", "Fail=true")
	p.respond(p.expect("Update thing-2"), "SUCCESS", "thing-3")
	p.respond(p.expect("Update thing-3"), "SUCCESS", "thing-2")
	p.respond(p.expect("Delete thing-3"), "SUCCESS", "thing-3")
	finish(op, belayv1.Operation_FAILED, "thing-2 2")

	op = s.Begin("stack", "destroy", "c")
	p.respond(p.expect("Delete thing-2"), "FAILED", "thing-2")
	harness.WantText(t, s.Await(op, belayv1.Operation_FAILED).GetReason(), "out of stock")
	op = s.Begin("stack", "destroy", "c")
	p.respond(p.expect("Delete thing-2"), "SUCCESS", "thing-2")
	s.Await(op, belayv1.Operation_SUCCEEDED)
}

func TestCustomResourceThatFailsIsDeleted(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	p := startCustomProvider(s)
	file := harness.Template(t, customThing)
	op := s.Begin("stack", "up", "c", "--target", "aws", "-f", file, "-p", "Token=arn:aws:sns:us-east-1:123456789012:things")
	p.respond(p.expect("Create"), "FAILED", "half-made")
	p.respond(p.expect("Delete half-made"), "SUCCESS", "half-made")
	harness.WantText(t, s.Await(op, belayv1.Operation_FAILED).GetReason(), "Thing: its provider responded FAILED: out of stock")
	s.WantStatus("c", belayv1.Stack_ROLLBACK_COMPLETE)

	harness.WantText(t, s.Exits(1, "stack", "up", "silent", "--yes", "--target", "aws", "-f", file, "-p", "Timeout=1").Stderr,
		"did not respond within 1s")
	harness.WantText(t, s.Exits(2, "stack", "plan", "bad", "--target", "aws", "-f", file, "-p", "Token=things").Stderr,
		"ARN of a Lambda function or an SNS topic")
}
