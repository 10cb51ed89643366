package aws

import (
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/providertest"
	"github.com/belay-run/belay/server/internal/value"
)

func TestAnExistingRoleIsLeftExactlyAsItWas(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Moto.Must(t, "iam CreateRole RoleName=master&AssumeRolePolicyDocument=%s", url.QueryEscape(value.Of(trust("ec2")).JSON()))
	contents := w.contents(calls("iam GetRole RoleName=master", "iam ListRolePolicies RoleName=master"))
	before := contents(t)

	role := w.Declare(t, "AWS::IAM::Role", args{"RoleName": "master", "AssumeRolePolicyDocument": trust("lambda")})
	wantError(t, role.Call(t), provider.Foreign, `"master" already exists`, "RoleName", "belay stack import")
	wantError(t, errOf(role.Find(t)), provider.NotFound)
	wantSame(t, "role", before, contents(t))
}

func TestOneOfTwoRacingCreatesWins(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	zone := w.make(t, "Route53::HostedZone", args{"Name": "example.test"}).ID
	for name, properties := range map[string]args{
		"AWS::SQS::Queue":         {"QueueName": "contested"},
		"AWS::SNS::Topic":         {"TopicName": "contested"},
		"AWS::S3::Bucket":         {"BucketName": "contested-" + w.Account.ID},
		"AWS::CloudWatch::Alarm":  {"AlarmName": "contested", "ComparisonOperator": "LessThanThreshold", "EvaluationPeriods": 1, "Threshold": 1, "Period": 60},
		"AWS::Route53::RecordSet": {"HostedZoneId": zone, "Name": "a.example.test", "Type": "A", "TTL": 60, "ResourceRecords": list("10.0.0.1")},
	} {
		t.Run(name, func(t *testing.T) {
			rivals := []*providertest.Resource{w.Declare(t, name, properties), w.Other().Declare(t, name, properties)}
			outcomes := make([]error, len(rivals))
			var racing sync.WaitGroup
			for i, rival := range rivals {
				racing.Go(func() { outcomes[i] = rival.Call(t) })
			}
			racing.Wait()
			winner := slices.Index(outcomes, nil)
			if winner < 0 {
				t.Fatalf("both failed: %v", outcomes)
			}
			wantError(t, outcomes[1-winner], provider.Foreign)
			if state := rivals[winner].Complete(t); !rivals[winner].Type.Unmarked {
				wantSame(t, "mark", rivals[winner].Mark, state.Mark)
			}
		})
	}
}

func TestALostReplyLeavesOneObjectOfOurs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	vpc := w.make(t, "EC2::VPC", args{"CidrBlock": "10.0.0.0/16"}).ID
	zone := w.Other().Create(t, "AWS::Route53::HostedZone", args{"Name": "theirs.test"}).ID
	w.make(t, "IAM::User", args{"UserName": "robot"})
	w.Moto.Must(t, "iam CreateAccessKey UserName=robot")
	for action, c := range map[string]struct {
		typeName   string
		properties args
		listing    string
	}{
		"RunInstances":          {"EC2::Instance", args{"ImageId": image}, "ec2 DescribeInstances"},
		"CreateKeyPair":         {"EC2::KeyPair", args{"KeyName": "deploy"}, "ec2 DescribeKeyPairs"},
		"CreateAccessKey":       {"IAM::AccessKey", args{"UserName": "robot"}, "iam ListAccessKeys UserName=robot"},
		"CreateBucket":          {"S3::Bucket", args{"BucketName": "lost-" + w.Account.ID}, "s3 GET /"},
		"CreateHostedZone":      {"Route53::HostedZone", args{"Name": "ours.test"}, "route53 GET /2013-04-01/hostedzone"},
		"AssociateVpcCidrBlock": {"EC2::VPCCidrBlock", args{"VpcId": vpc, "CidrBlock": "10.1.0.0/16"}, "ec2 DescribeVpcs"},
		"ChangeResourceRecordSets": {
			"Route53::RecordSet", args{"HostedZoneId": zone, "Name": "a.theirs.test", "Type": "A", "TTL": 60, "ResourceRecords": list("10.0.0.1")},
			"route53 GET /2013-04-01/hostedzone/" + zone + "/rrset",
		},
		"CreateResource": {"KMS::Alias", args{"AliasName": "alias/a", "TargetKeyId": "key"}, ""},
	} {
		t.Run(c.typeName, func(t *testing.T) {
			contents := w.contents(calls(c.listing))
			if c.listing == "" {
				contents = func(testing.TB) any { return w.CloudControl.Objects("AWS::" + c.typeName) }
			}
			before, r := contents(t), w.Declare(t, "AWS::"+c.typeName, c.properties)
			w.LoseReply(action)
			wantError(t, r.Call(t), provider.Unsure)
			err := providertest.Persist(t, func() (err error) {
				r.Identity, err = r.Find(t)
				return err
			})
			if provider.NotFound.Is(err) {
				r.Start(t)
			} else if err != nil {
				t.Fatal(err)
			}
			r.Complete(t)
			if reflect.DeepEqual(before, contents(t)) {
				t.Fatal("there is no object")
			}
			r.Delete(t)
			wantSame(t, "backend", before, contents(t))
		})
	}
}

func TestAnUnmarkedObjectThatSomeoneChangedIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	vpc := w.make(t, "EC2::VPC", args{"CidrBlock": "10.0.0.0/16"}).ID
	table, ours, theirs := w.make(t, "EC2::RouteTable", args{"VpcId": vpc}).ID, w.make(t, "EC2::InternetGateway", nil).ID, w.make(t, "EC2::InternetGateway", nil).ID
	role := w.make(t, "IAM::Role", args{"AssumeRolePolicyDocument": trust("ec2")}).ID
	for name, c := range map[string]struct {
		properties      args
		change, listing string
	}{
		"EC2::Route": {
			args{"RouteTableId": table, "DestinationCidrBlock": "0.0.0.0/0", "GatewayId": ours},
			"ec2 ReplaceRoute DestinationCidrBlock=0.0.0.0/0&RouteTableId=" + table + "&GatewayId=" + theirs, "ec2 DescribeRouteTables",
		},
		"IAM::RolePolicy": {
			args{"RoleName": role, "PolicyName": "p", "PolicyDocument": may("s3:*")},
			"iam PutRolePolicy PolicyName=p&RoleName=" + role + "&PolicyDocument=" + url.QueryEscape(value.Of(may("sqs:*")).JSON()), "iam GetRolePolicy PolicyName=p&RoleName=" + role,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, contents := w.make(t, name, c.properties), w.contents(calls(c.listing))
			w.Moto.Must(t, "%s", c.change)
			before := contents(t)
			wantError(t, errOf(r.Read(t)), provider.Foreign, "not as this stack made it")
			r.Intend(provider.Delete)
			_ = r.Call(t) // whatever it says, it must do nothing
			wantSame(t, "backend", before, contents(t))
		})
	}
}

func TestAnUnmarkedCloudControlObjectOfOthersIsNeverDeleted(t *testing.T) {
	t.Parallel()
	w, properties := newWorld(t), args{"AliasName": "alias/taken", "TargetKeyId": "key"}
	w.Other().Create(t, "AWS::KMS::Alias", properties)
	rival := w.Declare(t, "AWS::KMS::Alias", properties)
	rival.Start(t)
	if state, err := rival.Await(t); err != nil || state.Phase != provider.Failed || !strings.Contains(state.Reason, "AlreadyExists") {
		t.Fatalf("got %+v and %v, want the create to fail on the name", state, err)
	}
	rival.Delete(t)
	wantSame(t, "deletes", 0, w.Calls("DeleteResource"))
	wantSame(t, "aliases", 1, len(w.CloudControl.Objects("AWS::KMS::Alias")))
}

func TestOtherCredentialsAreAnotherAccount(t *testing.T) {
	t.Parallel()
	for _, w := range []world{newWorld(t), newWorld(t)} {
		account, err := w.Connection.Account(t.Context())
		if want := w.Account.ID + "/us-east-1"; err != nil || account != want {
			t.Errorf("Account = %q, %v; want %q", account, err, want)
		}
	}
}

func TestGroupsThatReferToEachOtherBothGo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	group := func(stack providertest.Stack) *providertest.Resource {
		return stack.Create(t, "AWS::EC2::SecurityGroup", args{"GroupDescription": "group"})
	}
	refer := func(verb string, holder, peer *providertest.Resource) {
		w.Moto.Must(t, "ec2 %sSecurityGroupIngress GroupId=%s&IpPermissions.1.IpProtocol=-1&IpPermissions.1.Groups.1.GroupId=%s", verb, holder.ID, peer.ID)
	}
	a, b, foreign := group(w.Stack), group(w.Stack), group(w.Other())
	refer("Authorize", a, b)
	refer("Authorize", b, a)
	refer("Authorize", foreign, a)
	contents := w.contents(calls("ec2 DescribeSecurityGroups GroupId.1=" + foreign.ID))
	before := contents(t)

	a.Intend(provider.Delete)
	wantError(t, a.Call(t), provider.InUse, "a rule of "+foreign.ID)
	b.Delete(t)
	wantSame(t, "foreign group", before, contents(t))
	refer("Revoke", foreign, a)
	a.Delete(t)
}

func TestAForeignInstanceThatBlocksASubnetIsNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	vpc := w.make(t, "EC2::VPC", args{"CidrBlock": "10.0.0.0/16"})
	subnet := w.make(t, "EC2::Subnet", args{"VpcId": vpc.ID, "CidrBlock": "10.0.0.0/24"})
	instance := w.Moto.Must(t, "ec2 RunInstances MinCount=1&MaxCount=1&ImageId=%s&SubnetId=%s", image, subnet.ID).First("instanceId")
	subnet.Intend(provider.Delete)
	wantError(t, subnet.Call(t), provider.InUse, instance)
	vpc.Intend(provider.Delete)
	wantError(t, vpc.Call(t), provider.InUse, subnet.ID)
}

func TestABucketIsEmptiedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bucket := w.make(t, "S3::Bucket", nil)
	w.Moto.Must(t, "s3 PUT /%s/unversioned data", bucket.ID)
	bucket.Update(t, args{"VersioningConfiguration": args{"Status": "Enabled"}})
	w.Moto.Must(t, "s3 PUT /%s/versioned data", bucket.ID)
	w.Moto.Must(t, "s3 DELETE /%s/versioned", bucket.ID) // leaves a marker
	for i := range 1000 {
		w.Moto.Must(t, "s3 PUT /%s/%d data", bucket.ID, i%10)
	}
	wantSame(t, "truncated", "true", w.Moto.Must(t, "s3 GET /%s?versions", bucket.ID).First("IsTruncated"))

	bucket.Intend(provider.Delete)
	wantError(t, bucket.Call(t), provider.Permanent, "--empty-buckets")
	wantSame(t, "data", "data", w.Moto.Must(t, "s3 GET /%s/unversioned", bucket.ID).Text)
	empty(t, bucket)
	bucket.Delete(t)
}

func empty(t *testing.T, r *providertest.Resource) {
	t.Helper()
	providertest.Eventually(t, "the bucket to be empty", func() bool {
		more, err := r.Handler.(provider.Emptier).Empty(t.Context(), r.Object)
		if err != nil {
			t.Fatal(err)
		}
		return !more
	})
}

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
