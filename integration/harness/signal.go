package harness

import (
	"io"
	"net/http"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// Send makes a request as plain curl would, and returns the reply's body.
func Send(t *testing.T, method, url, body string, wantStatus int) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	Must(t, err)
	request.Close = true // the server may be killed before the next one
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	Must(t, err)
	if response.StatusCode != wantStatus {
		t.Fatalf("%s of %s gave %s, and should give %d: %s", method, body, response.Status, wantStatus, reply)
	}
	return string(reply)
}

// AWSWait is a template that waits for Count signals at one of its two handles.
const AWSWait = `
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

// HandleURLs returns the URLs of the handles of [AWSWait], once the stack is waiting.
func (s *Server) HandleURLs(stack string) (handle, other string) {
	s.T.Helper()
	s.AwaitResource(stack, "Wait", belayv1.Resource_CREATE_IN_PROGRESS)
	urls := s.Resources(stack)["Url"].GetAttributes().AsMap()["value"].([]any)
	return urls[0].(string), urls[1].(string)
}

// SignalBody returns a signal in the format of CloudFormation.
func SignalBody(status, id, data string) string {
	return `{"Status": "` + status + `", "Reason": "because ` + id + `", "UniqueId": "` + id + `", "Data": "` + data + `"}`
}
