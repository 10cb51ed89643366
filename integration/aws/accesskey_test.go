package aws

import (
	"net/http"
	"slices"
	"testing"

	"github.com/belay-run/belay/integration/awsproxy"
	"github.com/belay-run/belay/integration/harness"
)

func TestAnothersAccessKeyIsNeverTakenForALostOne(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s := a.server()
	a.Moto.Must(t, "iam CreateUser UserName=robot")
	keys := func() []string { return a.Moto.Must(t, "iam ListAccessKeys UserName=robot").Texts("AccessKeyId") }

	// The stack's call makes nothing and cannot know it, while someone else makes a key.
	made := make(chan string, 1)
	a.Intercept("CreateAccessKey", 1, func(call *awsproxy.Call, _ func() *awsproxy.Reply) *awsproxy.Reply {
		reply, _, err := a.Moto.Do(t.Context(), "iam CreateAccessKey UserName=robot")
		if err == nil {
			made <- reply.First("AccessKeyId")
		}
		close(made)
		return call.Refuse(http.StatusInternalServerError, "ServiceFailure", "The request has failed.")
	})
	file := harness.Template(t, "Resources: {Key: {Type: AWS::IAM::AccessKey, Properties: {UserName: robot}}}")
	up := s.Try("stack", "up", "keys", "-f", file, "--target", "aws", "--yes")
	if a.Calls("CreateAccessKey") == 0 {
		t.Fatalf("no key was asked for: %s", up)
	}
	theirs := <-made
	if up.Code != 1 || !slices.Equal(keys(), []string{theirs}) {
		t.Fatalf("the keys are %v, and should be just %s, after %s", keys(), theirs, up)
	}
	harness.WantText(t, up.Stderr, theirs, "left untouched")

	claim := a.Moto.Must(t, "iam ListUserTags UserName=robot").First("Key")
	harness.WantText(t, up.Stderr, claim)
	a.Moto.Must(t, "iam UntagUser UserName=robot&TagKeys.member.1=%s", claim)
	s.OK("stack", "destroy", "keys", "--yes")
	if !slices.Equal(keys(), []string{theirs}) {
		t.Errorf("after the destroy the keys are %v, and should be just %s", keys(), theirs)
	}
}
