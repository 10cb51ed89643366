package aws

import (
	"net/url"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/integration/harness"
)

const anyPolicy = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:*","Resource":"*"}]}`

func TestAReapDeletesUnmarkedChildrenOnlyOnRequest(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s, lost, was := a.lose(`
Resources:
  Zone: {Type: AWS::Route53::HostedZone, Properties: {Name: shared.test}}
  User: {Type: AWS::IAM::User, Properties: {UserName: robot}}
  Role: {Type: AWS::IAM::Role, Properties: {RoleName: worker, AssumeRolePolicyDocument: ` + trust + `}}
  Policy: {Type: AWS::IAM::ManagedPolicy, Properties: {PolicyDocument: ` + anyPolicy + `}}
  Topic: {Type: AWS::SNS::Topic}
  Queue: {Type: AWS::SQS::Queue}
`)
	zone := sharedZone{a, was["Zone"].GetPhysicalId()}
	zone.byHand("CREATE", "theirs", "10.0.0.1")
	key := a.Moto.Must(t, "iam CreateAccessKey UserName=robot").First("AccessKeyId")
	a.Moto.Must(t, "iam PutRolePolicy RoleName=worker&PolicyName=audit&PolicyDocument=%s", url.QueryEscape(anyPolicy))
	a.Moto.Must(t, "iam CreateGroup GroupName=staff")
	a.Moto.Must(t, "iam AttachGroupPolicy GroupName=staff&PolicyArn=%s", was["Policy"].GetPhysicalId())
	subscription := a.Moto.Must(t, "sns Subscribe Protocol=sqs&Endpoint=arn:aws:sqs:us-east-1:123456789012:theirs&TopicArn=%s",
		was["Topic"].GetPhysicalId()).First("SubscriptionArn")
	children := func() []string {
		return slices.Concat(
			a.Moto.Must(t, "iam ListAccessKeys UserName=robot").Lines(),
			a.Moto.Must(t, "iam ListRolePolicies RoleName=worker").Lines(),
			a.Moto.Must(t, "iam ListAttachedGroupPolicies GroupName=staff").Lines(),
			a.Moto.Must(t, "sns ListSubscriptions").Lines(),
		)
	}
	before := children()
	named := []string{"theirs.shared.test", key, "inline policy audit", "group staff", subscription}
	listing := s.OK("admin", "orphans", "--target", "aws")

	reap(s, 1, lost)
	harness.WantText(t, listing, named...)
	s.WantLeftOfReap(lost, "Policy", "Role", "Topic", "User", "Zone")
	// A destroy of what is left is no way round the flag.
	harness.WantText(t, s.Exits(1, "stack", "destroy", "reap-"+lost.GetStackId(), "--yes").Stderr, append(named, "--delete-unmarked")...)
	zone.wantHosts("theirs")
	if diff := cmp.Diff(before, children()); diff != "" {
		t.Fatalf("what others added has changed:\n%s", diff)
	}

	reap(s, 0, lost, "--delete-unmarked")
	a.wantAsNoted()
}

func TestAReapNeedsNoFlagForLinksBetweenItsOwnObjects(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s, lost, _ := a.lose(`
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Subnet: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24}}
  Gateway: {Type: AWS::EC2::InternetGateway}
  Attachment: {Type: AWS::EC2::VPCGatewayAttachment, Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway}}
  Table: {Type: AWS::EC2::RouteTable, Properties: {VpcId: !Ref Vpc}}
  Association: {Type: AWS::EC2::SubnetRouteTableAssociation, Properties: {RouteTableId: !Ref Table, SubnetId: !Ref Subnet}}
  Route: {Type: AWS::EC2::Route, DependsOn: Attachment, Properties: {RouteTableId: !Ref Table, DestinationCidrBlock: 0.0.0.0/0, GatewayId: !Ref Gateway}}
  Acl: {Type: AWS::EC2::NetworkAcl, Properties: {VpcId: !Ref Vpc}}
  Front: {Type: AWS::EC2::SecurityGroup, Properties: {VpcId: !Ref Vpc, GroupDescription: front}}
  Web: {Type: AWS::EC2::SecurityGroupIngress, Properties: {GroupId: !Ref Front, CidrIp: 10.1.0.0/16, IpProtocol: tcp, FromPort: 80, ToPort: 80}}
  Back:
    Type: AWS::EC2::SecurityGroup
    Properties: {VpcId: !Ref Vpc, GroupDescription: back, SecurityGroupIngress: [{IpProtocol: "-1", SourceSecurityGroupId: !Ref Front}]}
  Permission: {Type: AWS::Lambda::Permission, Properties: {FunctionName: !Ref Function, Action: "lambda:InvokeFunction", Principal: s3.amazonaws.com}}` + aFunction + `
  Policy: {Type: AWS::IAM::ManagedPolicy, Properties: {PolicyDocument: ` + anyPolicy + `}}
  User: {Type: AWS::IAM::User, Properties: {ManagedPolicyArns: [!Ref Policy]}}
`)
	for _, object := range lost.GetObjects() {
		if len(object.GetUnmarked()) > 0 {
			t.Errorf("%v is listed with something unmarked", object)
		}
	}
	harness.WantText(t, reap(s, 0, lost).Stderr, "custom resources. If any was served by Function,")
	a.wantAsNoted()
}

const aFunction = `
  Role: {Type: AWS::IAM::Role, Properties: {AssumeRolePolicyDocument: ` + trust + `}}
  Function:
    Type: AWS::Lambda::Function
    Properties: {FunctionName: worker, Role: !GetAtt Role.Arn, Runtime: python3.12, Handler: index.handler, Code: {ZipFile: pass}}`

func TestAReapSparesOthersRoutesRulesAndPolicies(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s, lost, was := a.lose(`
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Table: {Type: AWS::EC2::RouteTable, Properties: {VpcId: !Ref Vpc}}
  Acl: {Type: AWS::EC2::NetworkAcl, Properties: {VpcId: !Ref Vpc}}
  Group: {Type: AWS::EC2::SecurityGroup, Properties: {VpcId: !Ref Vpc, GroupDescription: shared}}
  Bare: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.1.0.0/16}}
  Bucket: {Type: AWS::S3::Bucket}
  Queue: {Type: AWS::SQS::Queue}
  Topic: {Type: AWS::SNS::Topic}` + aFunction)
	id := func(path string) string { return was[path].GetPhysicalId() }
	defaultGroup := a.Moto.Must(t, "ec2 DescribeSecurityGroups Filter.1.Name=vpc-id&Filter.1.Value.1=%s", id("Bare")).First("groupId")
	s.OK("stack", "up", "theirs", "--target", "aws", "--yes", "-f", harness.Template(t, `
Resources:
  Gateway: {Type: AWS::EC2::EgressOnlyInternetGateway, Properties: {VpcId: `+id("Vpc")+`}}
  Route: {Type: AWS::EC2::Route, Properties: {RouteTableId: `+id("Table")+
		`, DestinationIpv6CidrBlock: "::/0", EgressOnlyInternetGatewayId: !Ref Gateway}}
  Entry: {Type: AWS::EC2::NetworkAclEntry, Properties: {NetworkAclId: `+id("Acl")+
		`, RuleNumber: 7, Protocol: -1, RuleAction: deny, CidrBlock: 10.7.0.0/16}}
  Rule: {Type: AWS::EC2::SecurityGroupIngress, Properties: {GroupId: `+id("Group")+`, IpProtocol: "-1", CidrIp: 10.8.0.0/16}}
  OnDefault: {Type: AWS::EC2::SecurityGroupIngress, Properties: {GroupId: `+defaultGroup+`, IpProtocol: "-1", CidrIp: 10.9.0.0/16}}
  OfBucket: {Type: AWS::S3::BucketPolicy, Properties: {Bucket: `+id("Bucket")+`, PolicyDocument: `+anyPolicy+`}}
  OfQueue: {Type: AWS::SQS::QueuePolicy, Properties: {Queues: ["`+id("Queue")+`"], PolicyDocument: `+anyPolicy+`}}
  OfTopic: {Type: AWS::SNS::TopicPolicy, Properties: {Topics: ["`+id("Topic")+`"], PolicyDocument: `+anyPolicy+`}}
  Permission: {Type: AWS::Lambda::Permission, Properties: {FunctionName: worker, Action: "lambda:InvokeFunction", Principal: s3.amazonaws.com}}`))

	named := []string{
		"route to ::/0", "ingress entry 7", "10.8.0.0/16", "10.9.0.0/16", "bucket's policy", "queue's policy", "topic's policy",
		"permission theirs-Permission",
	}
	harness.WantText(t, s.OK("admin", "orphans", "--target", "aws"), named...)
	harness.WantText(t, reap(s, 1, lost).Stderr, named...)
	s.WantLeftOfReap(lost, "Acl", "Bare", "Bucket", "Function", "Group", "Queue", "Table", "Topic", "Vpc")
	harness.WantText(t, s.OK("stack", "drift", "theirs"), "9 of 9 objects in sync")

	s.OK("stack", "destroy", "theirs", "--yes")
	reap(s, 0, lost)
	a.wantAsNoted()
}

func TestAReapSparesALaunchConfigurationThatCannotSayItIsRetained(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s, lost, was := a.lose(`
Resources:
  Launch:
    Type: AWS::AutoScaling::LaunchConfiguration
    DeletionPolicy: Retain
    Properties: {ImageId: ami-12c6146b, InstanceType: t3.micro}
`)
	harness.WantText(t, reap(s, 1, lost).Stderr, "may have been retained", "--delete-unmarked")
	s.OK("stack", "destroy", "reap-"+lost.GetStackId(), "--force", "--yes")
	name := was["Launch"].GetPhysicalId()
	harness.WantText(t, s.OK("leftover", "list"), name)
	left := a.Moto.Must(t, "autoscaling DescribeLaunchConfigurations").Texts("LaunchConfigurationName")
	if !slices.Equal(left, []string{name}) {
		t.Errorf("the launch configurations are %v, and should be %s", left, name)
	}
}

func TestAReapSparesOthersListenersAndRules(t *testing.T) {
	t.Parallel()
	const (
		elb     = "Type: AWS::ElasticLoadBalancingV2::"
		actions = `[{Type: fixed-response, FixedResponseConfig: {StatusCode: "200", ContentType: text/plain}}]`
		subnets = "Subnets: [!Ref A, !Ref B]"
	)
	listener := func(balancer string) string {
		return "{" + elb + "Listener, Properties: {LoadBalancerArn: " + balancer +
			", Protocol: HTTP, Port: 80, DefaultActions: " + actions + "}}"
	}
	rule := func(listener string) string {
		return "{" + elb + "ListenerRule, Properties: {ListenerArn: " + listener + ", Priority: 1, Actions: " + actions +
			", Conditions: [{Field: path-pattern, Values: [/a]}]}}"
	}
	a := newAccount(t)
	s, lost, was := a.lose(`
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  A: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24, AvailabilityZone: us-east-1a}}
  B: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.1.0/24, AvailabilityZone: us-east-1b}}
  Shared: {` + elb + `LoadBalancer, Properties: {` + subnets + `}}
  Routed: {` + elb + `LoadBalancer, Properties: {` + subnets + `}}
  Listener: ` + listener("!Ref Routed") + `
  Private: {` + elb + `LoadBalancer, Properties: {` + subnets + `}}
  PrivateListener: ` + listener("!Ref Private") + `
  PrivateRule: ` + rule("!Ref PrivateListener"))
	s.OK("stack", "up", "theirs", "--target", "aws", "--yes", "-f", harness.Template(t, `
Resources:
  Listener: `+listener(was["Shared"].GetPhysicalId())+`
  Rule: `+rule(was["Listener"].GetPhysicalId())))
	theirs := s.Resources("theirs")

	named := []string{"the listener " + theirs["Listener"].GetPhysicalId(), "the rule " + theirs["Rule"].GetPhysicalId()}
	harness.WantText(t, s.OK("admin", "orphans", "--target", "aws"), named...)
	harness.WantText(t, reap(s, 1, lost).Stderr, named...)
	harness.WantText(t, s.OK("stack", "drift", "theirs"), "2 of 2 objects in sync")
	left := a.Moto.Must(t, "elbv2 DescribeLoadBalancers").Texts("LoadBalancerArn")
	if len(left) != 2 || slices.Contains(left, was["Private"].GetPhysicalId()) {
		t.Errorf("only the balancer with nothing of others should be gone, but there are %v", left)
	}

	s.OK("stack", "destroy", "theirs", "--yes")
	reap(s, 0, lost)
	a.wantAsNoted()
}
