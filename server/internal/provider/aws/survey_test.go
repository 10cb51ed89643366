package aws

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/awsproxy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/providertest"
)

func survey(t *testing.T, stack providertest.Stack) provider.Survey {
	return stack.Connection.(provider.Surveyor).Survey(t.Context())
}

// cluster makes at least one object of every marked type, and returns those.
func cluster(t *testing.T, w world) (marked []string) {
	add := func(typeName string, properties args) *providertest.Resource {
		r := w.make(t, typeName, properties)
		if !r.Type.Unmarked || r.Type.Name == launchConfigurationType.name {
			marked = append(marked, r.Type.Name+" "+r.ID)
		}
		return r
	}
	vpc, gateway := add("EC2::VPC", args{"CidrBlock": "10.0.0.0/16"}).ID, add("EC2::InternetGateway", nil).ID
	add("EC2::VPCGatewayAttachment", args{"VpcId": vpc, "InternetGatewayId": gateway})
	add("EC2::EgressOnlyInternetGateway", args{"VpcId": vpc})
	subnet := add("EC2::Subnet", args{"VpcId": vpc, "CidrBlock": "10.0.0.0/24", "AvailabilityZone": "us-east-1a"}).ID
	table, acl := add("EC2::RouteTable", args{"VpcId": vpc}).ID, add("EC2::NetworkAcl", args{"VpcId": vpc}).ID
	add("EC2::SubnetRouteTableAssociation", args{"RouteTableId": table, "SubnetId": subnet})
	add("EC2::SubnetNetworkAclAssociation", args{"NetworkAclId": acl, "SubnetId": subnet})
	nat := add("EC2::NatGateway", args{"SubnetId": subnet, "AllocationId": add("EC2::EIP", nil).ID}).ID
	add("EC2::Route", args{"RouteTableId": table, "DestinationCidrBlock": "0.0.0.0/0", "NatGatewayId": nat})
	add("EC2::VPCEndpoint", args{"VpcId": vpc, "ServiceName": "com.amazonaws.us-east-1.s3", "RouteTableIds": list(table)})
	masters := add("EC2::SecurityGroup", args{"VpcId": vpc, "GroupDescription": "masters"}).ID
	workers := add("EC2::SecurityGroup", args{"VpcId": vpc, "GroupDescription": "workers", "SecurityGroupIngress": list(args{"IpProtocol": "-1", "SourceSecurityGroupId": masters})}).ID
	add("EC2::SecurityGroupIngress", args{"GroupId": masters, "IpProtocol": "-1", "SourceSecurityGroupId": workers})
	add("EC2::SecurityGroupEgress", args{"GroupId": masters, "IpProtocol": "tcp", "FromPort": 1, "ToPort": 2, "CidrIp": "10.0.0.0/8"})

	managed := add("IAM::ManagedPolicy", args{"PolicyDocument": may("s3:*")}).ID
	role := add("IAM::Role", args{"AssumeRolePolicyDocument": trust("lambda"), "ManagedPolicyArns": list(managed)})
	add("IAM::Policy", args{"PolicyName": "p", "PolicyDocument": may("sqs:*"), "Roles": list(role.ID)})
	add("IAM::AccessKey", args{"UserName": add("IAM::User", args{"ManagedPolicyArns": list(managed)}).ID})
	add("EC2::KeyPair", args{"KeyName": "deploy"})
	instance := add("EC2::Instance", args{
		"ImageId": image, "SubnetId": subnet, "SecurityGroupIds": list(masters), "KeyName": "deploy",
		"IamInstanceProfile": add("IAM::InstanceProfile", args{"Roles": list(role.ID)}).ID,
	}).ID
	add("EC2::EIP", args{"InstanceId": instance})
	add("EC2::Volume", args{"AvailabilityZone": "us-east-1a", "Size": 1})
	launch := args{"ImageId": image, "InstanceType": "t3.micro"}
	add("EC2::LaunchTemplate", args{"LaunchTemplateData": launch})
	add("AutoScaling::AutoScalingGroup", args{
		"LaunchConfigurationName": add("AutoScaling::LaunchConfiguration", launch).ID, "VPCZoneIdentifier": list(subnet), "MinSize": 1, "MaxSize": 1,
		"LoadBalancerNames": list(add("ElasticLoadBalancing::LoadBalancer", args{
			"Subnets": list(subnet), "SecurityGroups": list(workers), "Listeners": list(args{"LoadBalancerPort": 80, "InstancePort": 80, "Protocol": "HTTP"}),
		}).ID),
	})

	forward := list(args{"Type": "forward", "TargetGroupArn": add("ElasticLoadBalancingV2::TargetGroup", args{"VpcId": vpc, "Protocol": "HTTP", "Port": 80}).ID})
	balancer := add("ElasticLoadBalancingV2::LoadBalancer", args{"Subnets": list(subnet), "SecurityGroups": list(workers)}).ID
	add("ElasticLoadBalancingV2::ListenerRule", args{
		"ListenerArn": add("ElasticLoadBalancingV2::Listener", args{"LoadBalancerArn": balancer, "Protocol": "HTTP", "Port": 80, "DefaultActions": forward}).ID,
		"Priority":    1, "Actions": forward, "Conditions": list(args{"Field": "path-pattern", "Values": list("/a")}),
	})
	zone := add("Route53::HostedZone", args{"Name": "cluster.test"}).ID
	add("Route53::RecordSet", args{"HostedZoneId": zone, "Name": "api.cluster.test", "Type": "A", "TTL": 60, "ResourceRecords": list("10.0.0.1")})

	add("Lambda::Function", args{"Role": attributeOf(t, role, "Arn"), "Runtime": "python3.12", "Handler": "index.handler", "Code": args{"ZipFile": "pass"}})
	add("S3::Bucket", nil)
	add("SQS::Queue", args{"FifoQueue": true})
	add("SNS::Topic", nil)
	add("Logs::LogGroup", nil)
	add("SSM::Parameter", args{"Type": "String", "Value": "a"})
	add("CloudWatch::Alarm", args{"ComparisonOperator": "LessThanThreshold", "EvaluationPeriods": 1, "Threshold": 1, "Period": 60})
	add("DynamoDB::Table", args{
		"KeySchema": list(args{"AttributeName": "id", "KeyType": "HASH"}), "AttributeDefinitions": list(args{"AttributeName": "id", "AttributeType": "S"}),
		"BillingMode": "PAY_PER_REQUEST",
	})
	return marked
}

// reap deletes with no record: wave by wave, severing all of a wave first.
func reap(t *testing.T, stack providertest.Stack, found []provider.Found) {
	for wave := range len(waves) + 1 {
		var doomed []*providertest.Resource
		for _, object := range found {
			if object.Wave == wave && object.Mark.StackID == stack.ID {
				r := &providertest.Resource{Type: stack.Type(t, object.Type), Handler: stack.Connection.Handler(object.Type)}
				r.Identity, r.Mark = object.Identity, object.Mark
				doomed = append(doomed, r)
				if severer, ok := r.Handler.(provider.Parent); ok {
					if err := severer.Sever(t.Context(), r.Object); err != nil {
						t.Fatalf("sever %s: %v", object.Type, err)
					}
				}
			}
		}
		for _, r := range doomed {
			r.Delete(t)
		}
	}
}

func TestALostClusterIsFoundAndRemovedByItsMarks(t *testing.T) {
	t.Parallel()
	for _, endpoint := range []string{"strict", "moto"} {
		t.Run(endpoint, func(t *testing.T) {
			w := newWorld(t)
			if endpoint == "moto" {
				w.Stack = providertest.NewStack(t, New(), w.Moto.Account.Settings())
			}
			w.Other().Create(t, "AWS::IAM::Role", args{"AssumeRolePolicyDocument": trust("ec2")})
			before := w.Moto.Inventory(t)
			want := cluster(t, w)
			if endpoint == "strict" {
				want = append(want, "AWS::ECR::Repository "+w.make(t, "ECR::Repository", nil).ID)
			}

			result := survey(t, w.Stack)
			var got []string
			for _, object := range result.Found {
				if object.Mark.StackID == w.ID {
					got = append(got, object.Type+" "+object.ID)
				}
			}
			wantSame(t, "failures", []string(nil), result.Failures)
			wantSame(t, "found", slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
			wantSame(t, "warned of no Cloud Control", endpoint == "moto", len(result.Warnings) == 1)
			for _, r := range slices.Concat(waves...) {
				if r.kind.carriesMark() && (!slices.Contains(result.Covered, r.name) || !slices.ContainsFunc(got, func(line string) bool { return strings.HasPrefix(line, r.name+" ") })) {
					t.Errorf("%s is not covered, or the cluster has none", r.name)
				}
			}

			reap(t, w.Stack, result.Found)
			wantSame(t, "account", before, w.Moto.Inventory(t))
			wantSame(t, "repositories", 0, len(w.CloudControl.Objects("AWS::ECR::Repository")))
		})
	}
}

func TestASurveyOutlastsThrottlingAndOwnsUpToDenial(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	role := w.make(t, "IAM::Role", args{"AssumeRolePolicyDocument": trust("ec2")})
	deleted := w.make(t, "IAM::User", nil)
	w.make(t, "SQS::Queue", nil)
	w.Intercept("ListUsers", 1, func(_ *awsproxy.Call, next func() *awsproxy.Reply) *awsproxy.Reply {
		stale := next()
		_, _, _ = w.Moto.Do(t.Context(), "iam DeleteUser UserName="+deleted.ID)
		return stale
	})
	throttled := 0
	w.Intercept("ListRoles", awsproxy.Always, func(call *awsproxy.Call, next func() *awsproxy.Reply) *awsproxy.Reply {
		if call.Page() == 2 && throttled == 0 {
			throttled++
			return call.Throttled()
		}
		return next()
	})
	w.Deny("ListQueues")

	result := survey(t, w.Stack)
	wantSame(t, "calls for three pages and a throttled one", 4, w.Calls("ListRoles"))
	wantSame(t, "pages that listed the deleted user", 3, w.Calls("ListUsers"))
	wantSame(t, "found", []provider.Found{{Type: roleType.name, Identity: role.Identity, Mark: role.Mark, Wave: 5}}, result.Found)
	wantSame(t, "failures", []string{"AWS::SQS::Queue: ListQueues: AccessDenied: You are not authorized to perform ListQueues"}, result.Failures)
	wantSame(t, "queues are covered", false, slices.Contains(result.Covered, queueType.name))
}

func TestDriftIsSeenAndMended(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	queue := w.make(t, "SQS::Queue", args{"VisibilityTimeout": "60", "DelaySeconds": 5, "Tags": oneTag("team", "red")})
	w.Moto.Must(t, `sqs SetQueueAttributes {"QueueUrl": %q, "Attributes": {"VisibilityTimeout": "10"}}`, queue.ID)
	w.Moto.Must(t, `sqs TagQueue {"QueueUrl": %q, "Tags": {"team": "blue", "theirs": "x"}}`, queue.ID)
	live := observed(t, queue)
	wantSame(t, "live", `{"DelaySeconds":5,"Tags":[{"Key":"team","Value":"blue"}],"VisibilityTimeout":"10"}`, live.JSON())

	queue.Earlier = []provider.Spec{{Properties: live, Mark: queue.Mark}}
	queue.Intend(provider.Update)
	queue.Start(t)
	queue.Complete(t)
	wantSame(t, "mended", queue.Properties, observed(t, queue))
}
