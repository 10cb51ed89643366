package access

import (
	"encoding/base64"
	"path"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

func TestViewerSeesNoSignedURL(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	op := s.Begin("stack", "up", "s", "-f", harness.Template(t, `
Resources:
  Handle: {Type: OS::Heat::WaitConditionHandle}
  Boot: {Type: OS::Heat::Value, Properties: {value: {Fn::Base64: !Sub "curl -X POST ${Handle.endpoint}"}}}
  Wait: {Type: OS::Heat::WaitCondition, DependsOn: Boot, Properties: {handle: !Ref Handle, timeout: 60}}
Outputs:
  URL: {Value: !GetAtt Handle.endpoint, Export: {Name: url}}
  Boot: {Value: !GetAtt Boot.value}`))
	s.AwaitResource("s", "Wait", belayv1.Resource_CREATE_IN_PROGRESS)
	as := func(role string) *harness.Server {
		secret := harness.Get(s, &belayv1.CreateTokenResponse{}, "token", "create", role, "--role", role).GetSecret()
		return &harness.Server{T: t, URL: s.URL, Token: secret}
	}
	viewer, operator := as("viewer"), as("operator")
	url := operator.Resources("s")["Handle"].GetAttributes().AsMap()["endpoint"].(string)
	harness.Send(t, "POST", viewer.Resources("s")["Handle"].GetAttributes().AsMap()["endpoint"].(string), "", 403)
	harness.Send(t, "POST", url, "", 200)
	s.Await(op, belayv1.Operation_SUCCEEDED)
	// What an instance sends may repeat its URL, and ends up in events.
	failed := s.Begin("stack", "up", "s", "-f", harness.Template(t, `
Resources:
  Handle: {Type: OS::Heat::WaitConditionHandle}
  Wait: {Type: OS::Heat::WaitCondition, Properties: {handle: !Ref Handle, timeout: 61, count: 2}}`))
	harness.Send(t, "POST", url, `{"status": "FAILURE", "reason": "cannot reach `+url+`"}`, 200)
	s.Await(failed, belayv1.Operation_FAILED)

	secrets := []string{path.Base(url), base64.StdEncoding.EncodeToString([]byte("curl -X POST " + url))}
	for _, command := range [][]string{
		{"stack", "show", "s"}, {"stack", "outputs", "s"}, {"stack", "resources", "s"}, {"stack", "events", "s"},
		{"operation", "watch", failed},
	} {
		command = append(command, "-o", "json")
		harness.WantText(t, operator.Try(command...).String(), secrets[0])
		seen := viewer.Try(command...).String()
		if harness.WantText(t, seen, "/signal/"); strings.Contains(seen, secrets[0]) || strings.Contains(seen, secrets[1]) {
			t.Errorf("%v shows a viewer the signature:\n%s", command, seen)
		}
	}
	if boot := operator.Outputs("s")["Boot"]; boot != secrets[1] {
		t.Errorf("an operator sees the user data as %v", boot)
	}
}
