package aws

import (
	"slices"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/awsproxy"
	"github.com/belay-run/belay/integration/harness"
)

func TestAPolicyWhoseRoleWasDeletedHasDrifted(t *testing.T) {
	t.Parallel()
	const role = "arn:aws:iam::123456789012:role/reader"
	r := newSubject(t, `Resources:
  Bucket: {Type: AWS::S3::Bucket}
  Subject:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "s3:ListBucket", Resource: !GetAtt Bucket.Arn, Principal: {AWS: %q}}]
`)
	r.up(role)
	harness.WantText(t, r.s.OK("stack", "drift", "test"), "2 of 2 objects in sync")

	// Once a role is deleted, S3 shows its unique ID, which no later role of that name has.
	r.Moto.Must(t, `s3 PUT /%s?policy {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:ListBucket",`+
		`"Resource": "arn:aws:s3:::%[1]s", "Principal": {"AWS": "AROAEXAMPLEEXAMPLE123"}}]}`, r.id())
	harness.WantText(t, r.s.OK("stack", "drift", "test"), "PolicyDocument", "1 of 2 objects in sync")
	r.s.OK("stack", "drift", "test", "--repair", "--yes")
	r.want(r.Moto, "s3 GET /%s?policy", map[string]string{"AWS": role})
}

func TestAKeyThatIsNamedByAnAliasIsReportedAsNotCompared(t *testing.T) {
	t.Parallel()
	r := newSubject(t, "Resources:\n  Subject: {Type: AWS::Logs::LogGroup, Properties: {KmsKeyId: %s}}\n")
	r.up("alias/logs")
	r.Intercept("DescribeLogGroups", awsproxy.Always, func(_ *awsproxy.Call, next func() *awsproxy.Reply) *awsproxy.Reply {
		return next().Replace("alias/logs", "arn:aws:kms:us-east-1:123456789012:key/1234")
	})
	drift := harness.Get(r.s, &belayv1.DetectDriftResponse{}, "stack", "drift", "test").GetResources()[0]
	if !slices.Contains(drift.GetUnreadProperties(), "KmsKeyId") {
		t.Errorf("the key passes for compared: %v", drift)
	}
}
