package integration

import (
	"io"
	"net/http"
	"path"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/services"
)

// send makes a request as plain curl would, and returns the reply's body.
func send(t *testing.T, method, url, body string, wantStatus int) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	request.Close = true // the server may be killed before the next one
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	must(t, err)
	if response.StatusCode != wantStatus {
		t.Fatalf("%s of %s gave %s, and should give %d: %s", method, body, response.Status, wantStatus, reply)
	}
	return string(reply)
}

// awaitResource returns a resource once it has a status.
func (s *server) awaitResource(stack, id string, want belayv1.Resource_Status) (resource *belayv1.Resource) {
	s.t.Helper()
	eventually(s.t, id+" to be "+want.String(), func() bool {
		resource = s.resources(stack)[id]
		return resource.GetStatus() == want
	})
	return resource
}

const awsWait = `
Parameters: {Count: {Type: Number, Default: 2}, Timeout: {Type: Number, Default: 600}}
Resources:
  Handle: {Type: AWS::CloudFormation::WaitConditionHandle}
  Other: {Type: AWS::CloudFormation::WaitConditionHandle}
  Url: {Type: OS::Heat::Value, Properties: {value: [!Ref Handle, !Ref Other]}}
  Wait:
    Type: AWS::CloudFormation::WaitCondition
    DependsOn: Url
    Properties: {Handle: !Ref Handle, Timeout: !Ref Timeout, Count: !Ref Count}
Outputs:
  Url: {Value: !Ref Handle}
  Data: {Value: !GetAtt Wait.Data}
`

func (s *server) handleURLs(stack string) (handle, other string) {
	s.t.Helper()
	s.awaitResource(stack, "Wait", belayv1.Resource_CREATE_IN_PROGRESS)
	urls := s.resources(stack)["Url"].GetAttributes().AsMap()["value"].([]any)
	return urls[0].(string), urls[1].(string)
}

func signalBody(status, id, data string) string {
	return `{"Status": "` + status + `", "Reason": "because ` + id + `", "UniqueId": "` + id + `", "Data": "` + data + `"}`
}

func TestWaitConditionCountsDistinctSignalsAcrossARestart(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, flags ...string) {
		s := start(t, flags...)
		op := s.begin("stack", "up", "w", "-f", template(t, awsWait))
		url, other := s.handleURLs("w")

		send(t, "PUT", url, signalBody("SUCCESS", "a", "first"), 200)
		send(t, "POST", url, signalBody("SUCCESS", "a", "again"), 200)
		send(t, "PUT", other, signalBody("SUCCESS", "c", ""), 200)
		wantText(t, send(t, "PUT", url, `{"Status": "SUCCESS"}`, 400), "exactly the keys")
		send(t, "PUT", url, signalBody("MAYBE", "b", ""), 400)
		send(t, "PUT", strings.TrimSuffix(url, path.Base(url))+path.Base(other), signalBody("SUCCESS", "b", ""), 403)
		s.kill()
		s.restart()
		s.wantStatus("w", belayv1.Stack_CREATE_IN_PROGRESS)

		send(t, "PUT", url, signalBody("SUCCESS", "b", "second"), 200)
		s.await(op, belayv1.Operation_SUCCEEDED)
		if outputs := s.outputs("w"); outputs["Data"] != `{"a":"again","b":"second"}` || outputs["Url"] != url {
			t.Errorf("outputs = %v", outputs)
		}

		op = s.begin("stack", "up", "w", "-p", "Count=3")
		s.awaitResource("w", "Wait", belayv1.Resource_UPDATE_IN_PROGRESS)
		s.ok("stack", "signal", "w", "Wait", "--id", "c", "--data", "third")
		s.await(op, belayv1.Operation_SUCCEEDED)
		if outputs := s.outputs("w"); outputs["Data"] != `{"a":"again","b":"second","c":"third"}` || outputs["Url"] != url {
			t.Errorf("outputs after the update = %v", outputs)
		}
		s.ok("stack", "destroy", "w", "--yes")
		send(t, "PUT", url, signalBody("SUCCESS", "d", ""), 403)
	})
}

func TestWaitConditionFails(t *testing.T) {
	t.Parallel()
	s := start(t)
	op := s.begin("stack", "up", "told", "-f", template(t, awsWait))
	url, _ := s.handleURLs("told")
	send(t, "PUT", url, signalBody("FAILURE", "a", ""), 200)
	wantText(t, s.await(op, belayv1.Operation_FAILED).GetReason(), "Wait: it was sent FAILURE: because a")
	s.wantStatus("told", belayv1.Stack_ROLLBACK_COMPLETE)

	wantText(t, s.exits(1, "stack", "up", "late", "--yes", "-f", template(t, awsWait), "-p", "Timeout=1").stderr, "0 of 2 signals")

	for _, handle := range []string{url, "!Ref Url"} {
		foreign := template(t, strings.Replace(awsWait, "{Handle: !Ref Handle", "{Handle: "+handle, 1))
		wantText(t, s.exits(2, "stack", "validate", "-f", foreign).stderr, "must be a wait condition handle of this template")
	}
}

func TestHeatWaitConditionTakesEarlySignalsThroughAnyReplica(t *testing.T) {
	t.Parallel()
	flags := []string{"--database-url", services.Postgres(t), "--public-url", "https://belay.example/base/"}
	key := []string{"BELAY_SECRET_KEY=" + strings.Repeat("ab", 32)}
	first, second := startIn(t, t.TempDir(), key, flags...), startIn(t, t.TempDir(), key, flags...)
	op := first.begin("stack", "up", "w", "-f", template(t, `
heat_template_version: wallaby
resources:
  handle: {type: OS::Heat::WaitConditionHandle}
  gate_handle: {type: OS::Heat::WaitConditionHandle}
  gate: {type: OS::Heat::WaitCondition, properties: {handle: {get_resource: gate_handle}, timeout: 600}}
  wait: {type: OS::Heat::WaitCondition, depends_on: gate, properties: {handle: {get_resource: handle}, timeout: 600, count: 2}}
outputs:
  data: {value: {get_attr: [wait, data]}}
`))
	words := strings.Fields(first.awaitResource("w", "handle", belayv1.Resource_CREATE_COMPLETE).GetAttributes().AsMap()["curl_cli"].(string))
	route, ok := strings.CutPrefix(words[len(words)-1], "https://belay.example/base")
	if !ok {
		t.Fatalf("curl_cli %q does not end in a URL under --public-url", words)
	}
	send(t, "POST", first.url+route, "", 200)
	send(t, "POST", second.url+route, `{"data": {"port": 80}}`, 200)
	first.awaitResource("w", "gate", belayv1.Resource_CREATE_IN_PROGRESS)
	second.ok("stack", "signal", "w", "gate_handle")
	first.await(op, belayv1.Operation_SUCCEEDED)
	if got := first.outputs("w")["data"]; got != `{"1":null,"2":{"port":80}}` {
		t.Errorf("data = %v", got)
	}
}

func TestCreationPolicy(t *testing.T) {
	t.Parallel()
	s := start(t)
	file := template(t, `
Resources:
  Server:
    Type: Belay::Local::File
    CreationPolicy: {ResourceSignal: {Count: 2, Timeout: PT10M}}
    Properties: {Path: !Ref AWS::StackName, Content: /opt/aws/bin/cfn-signal -e 0}
`)
	wantText(t, s.exits(0, "stack", "plan", "met", "-f", file).stderr, "cfn-signal talks to AWS's own service", "belay stack signal met Server", "--skip-signals")

	op := s.begin("stack", "up", "met", "-f", file)
	s.awaitResource("met", "Server", belayv1.Resource_CREATE_IN_PROGRESS)
	s.ok("stack", "signal", "met", "Server", "--id", "one")
	s.ok("stack", "signal", "met", "Server", "--id", "one")
	s.kill()
	s.restart()
	s.wantStatus("met", belayv1.Stack_CREATE_IN_PROGRESS)
	s.ok("stack", "signal", "met", "Server")
	s.await(op, belayv1.Operation_SUCCEEDED)
	wantText(t, s.exits(2, "stack", "signal", "met", "Server").stderr, "waits for no signal")

	op = s.begin("stack", "up", "failed", "-f", file)
	s.awaitResource("failed", "Server", belayv1.Resource_CREATE_IN_PROGRESS)
	s.ok("stack", "signal", "failed", "Server", "--failure", "--reason", "no disk")
	wantText(t, s.await(op, belayv1.Operation_FAILED).GetReason(), "no disk")

	s.ok("stack", "up", "skipped", "-f", file, "--skip-signals", "--yes")
	s.wantFiles("met", "skipped")
}
