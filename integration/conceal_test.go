package integration

import (
	"encoding/base64"
	"path"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func TestViewerSeesNoSignedURL(t *testing.T) {
	t.Parallel()
	s := start(t)
	op := s.begin("stack", "up", "s", "-f", template(t, `
Resources:
  Handle: {Type: OS::Heat::WaitConditionHandle}
  Boot: {Type: OS::Heat::Value, Properties: {value: {Fn::Base64: !Sub "curl -X POST ${Handle.endpoint}"}}}
  Wait: {Type: OS::Heat::WaitCondition, DependsOn: Boot, Properties: {handle: !Ref Handle, timeout: 60}}
Outputs:
  URL: {Value: !GetAtt Handle.endpoint, Export: {Name: url}}
  Boot: {Value: !GetAtt Boot.value}`))
	s.awaitResource("s", "Wait", belayv1.Resource_CREATE_IN_PROGRESS)
	as := func(role string) *server {
		secret := get(s, &belayv1.CreateTokenResponse{}, "token", "create", role, "--role", role).GetSecret()
		return &server{t: t, url: s.url, token: secret}
	}
	viewer, operator := as("viewer"), as("operator")
	url := operator.resources("s")["Handle"].GetAttributes().AsMap()["endpoint"].(string)
	send(t, "POST", viewer.resources("s")["Handle"].GetAttributes().AsMap()["endpoint"].(string), "", 403)
	send(t, "POST", url, "", 200)
	s.await(op, belayv1.Operation_SUCCEEDED)
	// What an instance sends may repeat its URL, and ends up in events.
	failed := s.begin("stack", "up", "s", "-f", template(t, `
Resources:
  Handle: {Type: OS::Heat::WaitConditionHandle}
  Wait: {Type: OS::Heat::WaitCondition, Properties: {handle: !Ref Handle, timeout: 61, count: 2}}`))
	send(t, "POST", url, `{"status": "FAILURE", "reason": "cannot reach `+url+`"}`, 200)
	s.await(failed, belayv1.Operation_FAILED)

	secrets := []string{path.Base(url), base64.StdEncoding.EncodeToString([]byte("curl -X POST " + url))}
	for _, command := range [][]string{
		{"stack", "show", "s"}, {"stack", "outputs", "s"}, {"stack", "resources", "s"}, {"stack", "events", "s"}, {"operation", "watch", failed},
	} {
		command = append(command, "-o", "json")
		wantText(t, operator.try(command...).String(), secrets[0])
		seen := viewer.try(command...).String()
		if wantText(t, seen, "/signal/"); strings.Contains(seen, secrets[0]) || strings.Contains(seen, secrets[1]) {
			t.Errorf("%v shows a viewer the signature:\n%s", command, seen)
		}
	}
	if boot := operator.outputs("s")["Boot"]; boot != secrets[1] {
		t.Errorf("an operator sees the user data as %v", boot)
	}
}
