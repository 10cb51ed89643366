package aws

import (
	"testing"

	"github.com/belay-run/belay/server/internal/provider"
)

func TestOnlyWhatMayBeTooNewIsRetried(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Hide("CreateRole", "RoleName", 2)
	role := w.Declare(t, "AWS::IAM::Role", args{"RoleName": "fresh", "AssumeRolePolicyDocument": trust("lambda")})
	role.Start(t)
	wantError(t, errOf(role.Read(t)), provider.NotFound)

	properties := args{"Role": w.arnOf("iam", "role/fresh"), "Runtime": "nodejs22.x", "Handler": "index.handler", "Code": args{"ZipFile": "//"}}
	function := w.Declare(t, "AWS::Lambda::Function", properties)
	wantError(t, function.Call(t), provider.Transient, "cannot be assumed")
	function.Start(t)

	properties["Role"] = "not an ARN"
	wantError(t, w.Declare(t, "AWS::Lambda::Function", properties).Call(t), provider.Permanent)
	orphan := w.Declare(t, "AWS::EC2::RouteTable", args{"VpcId": "vpc-00000000"})
	wantError(t, orphan.Call(t), provider.Transient)
	orphan.Since = orphan.Since.Add(-lag)
	wantError(t, orphan.Call(t), provider.Permanent)

	w.Throttle("CreateVpc", 1)
	wantError(t, w.Declare(t, "AWS::EC2::VPC", args{"CidrBlock": "10.0.0.0/16"}).Call(t), provider.Transient, "RequestLimitExceeded")
}
