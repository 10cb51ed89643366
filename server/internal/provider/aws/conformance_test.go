package aws

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/provider/providertest"
)

// trial is one type's case.
type trial struct {
	properties args
	// changes are what its update does to the properties.
	changes args
	// listings show the object, apart from the elements ignored.
	listings   []string
	ignored    string
	unobserved bool
}

// trials each set up what their objects stand on, and return cases by type.
var trials = map[string]func(*testing.T, world) map[string]trial{
	"network": networkTrials, "compute": computeTrials, "balancing": balancingTrials, "identity": identityTrials, "services": serviceTrials,
}

func (c trial) updated() args {
	if c.changes == nil {
		return nil
	}
	updated := maps.Clone(c.properties)
	maps.Copy(updated, c.changes)
	return updated
}

func TestEveryNativeTypeConforms(t *testing.T) {
	t.Parallel()
	untried := make(map[string]bool)
	for _, r := range slices.Concat(waves...) {
		untried[r.name] = true
	}
	groupsRun := 0
	for _, group := range slices.Sorted(maps.Keys(trials)) {
		t.Run(group, func(t *testing.T) {
			w := newWorld(t)
			cases := trials[group](t, w)
			groupsRun++
			for _, name := range slices.Sorted(maps.Keys(cases)) {
				c := cases[name]
				delete(untried, "AWS::"+name)
				t.Run(name, func(t *testing.T) {
					providertest.Conform(t, w.Stack, providertest.Case{
						Type: "AWS::" + name, Properties: c.properties, Updated: c.updated(), Unobserved: c.unobserved,
						Contents: w.contents(c.listings, strings.Fields(c.ignored)...),
					})
				})
			}
		})
	}
	if groupsRun == len(trials) && len(untried) > 0 {
		t.Errorf("these types have no case: %v", slices.Sorted(maps.Keys(untried)))
	}
}

func calls(lines ...string) []string { return lines }

func networkTrials(t *testing.T, w world) map[string]trial {
	vpc := w.make(t, "EC2::VPC", args{"CidrBlock": "10.0.0.0/16"}).ID
	subnet := w.make(t, "EC2::Subnet", args{"VpcId": vpc, "CidrBlock": "10.0.0.0/24"}).ID
	table := w.make(t, "EC2::RouteTable", args{"VpcId": vpc}).ID
	acl := w.make(t, "EC2::NetworkAcl", args{"VpcId": vpc}).ID
	gateway, spare := w.make(t, "EC2::InternetGateway", nil).ID, w.make(t, "EC2::InternetGateway", nil).ID
	address := w.make(t, "EC2::EIP", nil).ID
	nat := w.make(t, "EC2::NatGateway", args{"SubnetId": subnet, "ConnectivityType": "private"}).ID
	web := args{"IpProtocol": "tcp", "FromPort": 443, "ToPort": "443", "CidrIp": "10.0.0.0/8"}
	group := w.make(t, "EC2::SecurityGroup", args{"VpcId": vpc, "GroupDescription": "peer", "SecurityGroupEgress": list(web)}).ID
	retag := args{"Tags": oneTag("team", "red")}
	inVPC := " Filter.1.Name=vpc-id&Filter.1.Value.1=" + vpc
	tables, acls, groups := calls("ec2 DescribeRouteTables"+inVPC), calls("ec2 DescribeNetworkAcls"+inVPC), calls("ec2 DescribeSecurityGroups"+inVPC)
	rules := append(calls("ec2 DescribeSecurityGroupRules Filter.1.Name=group-id&Filter.1.Value.1="+group), groups...)
	return map[string]trial{
		"EC2::VPC": {properties: args{"CidrBlock": "10.1.0.0/16"}, changes: args{"EnableDnsHostnames": true, "Tags": oneTag("a", "b")}, listings: calls("ec2 DescribeVpcs")},
		"EC2::Subnet": {
			properties: args{"VpcId": vpc, "CidrBlock": "10.0.1.0/24", "Tags": oneTag("a", "b")},
			changes:    args{"MapPublicIpOnLaunch": "true", "Tags": nil}, listings: calls("ec2 DescribeSubnets" + inVPC),
		},
		"EC2::InternetGateway":           {properties: args{}, changes: retag, unobserved: true, listings: calls("ec2 DescribeInternetGateways")},
		"EC2::EgressOnlyInternetGateway": {properties: args{"VpcId": vpc}, listings: calls("ec2 DescribeEgressOnlyInternetGateways")},
		"EC2::VPCGatewayAttachment": {
			properties: args{"VpcId": vpc, "InternetGatewayId": gateway}, changes: args{"InternetGatewayId": spare},
			listings: calls("ec2 DescribeInternetGateways InternetGatewayId.1=" + gateway),
		},
		"EC2::VPCCidrBlock": {properties: args{"VpcId": vpc, "AmazonProvidedIpv6CidrBlock": true}, listings: calls("ec2 DescribeVpcs")},
		"EC2::RouteTable":   {properties: args{"VpcId": vpc, "Tags": oneTag("team", "blue")}, changes: retag, listings: tables},
		"EC2::Route": {
			properties: args{"RouteTableId": table, "DestinationCidrBlock": "0.0.0.0/0", "GatewayId": gateway},
			changes:    args{"GatewayId": nil, "NatGatewayId": nat}, listings: tables,
		},
		"EC2::SubnetRouteTableAssociation": {properties: args{"RouteTableId": table, "SubnetId": subnet}, listings: tables},
		"EC2::EIP":                         {properties: args{"Tags": oneTag("team", "blue")}, changes: retag, listings: calls("ec2 DescribeAddresses")},
		"EC2::NatGateway": {
			properties: args{"SubnetId": subnet, "AllocationId": address, "Tags": oneTag("team", "blue")}, changes: retag, listings: calls("ec2 DescribeNatGateways"),
		},
		"EC2::VPCEndpoint": {
			properties: args{"VpcId": vpc, "ServiceName": "com.amazonaws.us-east-1.s3", "PolicyDocument": may("s3:Get*")},
			changes:    args{"RouteTableIds": list(table), "PolicyDocument": may("s3:*")}, listings: calls("ec2 DescribeVpcEndpoints"),
		},
		"EC2::NetworkAcl": {properties: args{"VpcId": vpc, "Tags": oneTag("team", "blue")}, changes: retag, listings: acls},
		"EC2::NetworkAclEntry": {
			properties: args{"NetworkAclId": acl, "RuleNumber": 100, "Protocol": 6, "RuleAction": "allow", "CidrBlock": "0.0.0.0/0", "PortRange": args{"From": 80, "To": 80}},
			changes:    args{"RuleAction": "deny"}, listings: acls,
		},
		"EC2::SubnetNetworkAclAssociation": {properties: args{"NetworkAclId": acl, "SubnetId": subnet}, listings: acls, ignored: "networkAclAssociationId"},
		"EC2::SecurityGroup": {
			properties: args{"VpcId": vpc, "GroupName": "web", "GroupDescription": "web", "SecurityGroupIngress": list(web)},
			changes:    args{"SecurityGroupIngress": list(args{"IpProtocol": -1, "SourceSecurityGroupId": group, "Description": "peer"}), "SecurityGroupEgress": list(web)}, listings: groups,
		},
		"EC2::SecurityGroupIngress": {
			properties: args{"GroupId": group, "IpProtocol": "udp", "FromPort": 53, "ToPort": 53, "SourceSecurityGroupId": group, "Description": "names"}, listings: rules,
		},
		"EC2::SecurityGroupEgress": {
			properties: args{"GroupId": group, "IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": "10.0.0.0/8", "Description": "shell"},
			changes:    args{"Description": "SSH"}, listings: rules,
		},
	}
}

func computeTrials(t *testing.T, w world) map[string]trial {
	instance := w.make(t, "EC2::Instance", args{"ImageId": image, "AvailabilityZone": "us-east-1a"}).ID
	volume := w.make(t, "EC2::Volume", args{"AvailabilityZone": "us-east-1a", "Size": 1}).ID
	address := w.make(t, "EC2::EIP", nil).ID
	launch := args{"ImageId": image, "InstanceType": "t3.micro"}
	size := args{"LaunchConfigurationName": w.make(t, "AutoScaling::LaunchConfiguration", launch).ID, "AvailabilityZones": list("us-east-1a"), "MinSize": "0", "MaxSize": "2"}
	group := w.make(t, "AutoScaling::AutoScalingGroup", size).ID
	size["AutoScalingGroupName"], size["Tags"] = "workers", list(args{"Key": "role", "Value": "worker", "PropagateAtLaunch": true})
	return map[string]trial{
		"EC2::Instance": {
			properties: args{"ImageId": image, "InstanceType": "t3.micro", "UserData": "b25l", "BlockDeviceMappings": list(args{"DeviceName": "/dev/sdb", "Ebs": args{"VolumeSize": "4", "DeleteOnTermination": true}})},
			changes:    args{"InstanceType": "t3.large", "UserData": "dHdv", "SourceDestCheck": false},
			listings:   calls("ec2 DescribeInstances"), ignored: "ipAddress dnsName publicIp association reason stateReason sourceDestCheck",
		},
		"EC2::Volume":           {properties: args{"AvailabilityZone": "us-east-1a", "Size": 2, "VolumeType": "gp2"}, changes: args{"VolumeType": "standard"}, listings: calls("ec2 DescribeVolumes")},
		"EC2::VolumeAttachment": {properties: args{"VolumeId": volume, "InstanceId": instance, "Device": "/dev/sdf"}, listings: calls("ec2 DescribeVolumes")},
		"EC2::EIPAssociation":   {properties: args{"AllocationId": address, "InstanceId": instance}, listings: calls("ec2 DescribeAddresses")},
		"EC2::KeyPair":          {properties: args{"KeyName": "deploy"}, listings: calls("ec2 DescribeKeyPairs", "ssm DescribeParameters")},
		"EC2::LaunchTemplate": {
			properties: args{"LaunchTemplateName": "node", "LaunchTemplateData": launch},
			changes: args{
				"LaunchTemplateData": args{"ImageId": image, "InstanceType": "t3.large"},
				"TagSpecifications":  list(args{"ResourceType": "launch-template", "Tags": oneTag("a", "b")}),
			},
			listings: calls("ec2 DescribeLaunchTemplates", "ec2 DescribeTags Filter.1.Name=key&Filter.1.Value.1=a"), ignored: "latestVersionNumber",
		},
		"AutoScaling::LaunchConfiguration": {properties: launch, listings: calls("autoscaling DescribeLaunchConfigurations")},
		"AutoScaling::AutoScalingGroup":    {properties: size, changes: args{"MaxSize": 5, "Tags": nil}, listings: calls("autoscaling DescribeAutoScalingGroups")},
		"AutoScaling::ScalingPolicy": {
			properties: args{"AutoScalingGroupName": group, "AdjustmentType": "ChangeInCapacity", "ScalingAdjustment": 1, "Cooldown": "60"},
			changes:    args{"ScalingAdjustment": -1}, listings: calls("autoscaling DescribePolicies"),
		},
	}
}

func balancingTrials(t *testing.T, w world) map[string]trial {
	vpc := w.make(t, "EC2::VPC", args{"CidrBlock": "10.0.0.0/16"}).ID
	subnets := list(
		w.make(t, "EC2::Subnet", args{"VpcId": vpc, "CidrBlock": "10.0.0.0/24", "AvailabilityZone": "us-east-1a"}).ID,
		w.make(t, "EC2::Subnet", args{"VpcId": vpc, "CidrBlock": "10.0.1.0/24", "AvailabilityZone": "us-east-1b"}).ID)
	third := w.make(t, "EC2::Subnet", args{"VpcId": vpc, "CidrBlock": "10.0.2.0/24", "AvailabilityZone": "us-east-1c"}).ID
	balancer := w.make(t, "ElasticLoadBalancingV2::LoadBalancer", args{"Subnets": subnets}).ID
	forward := list(args{"Type": "forward", "TargetGroupArn": w.make(t, "ElasticLoadBalancingV2::TargetGroup", args{"VpcId": vpc, "Protocol": "HTTP", "Port": 80}).ID})
	listener := w.make(t, "ElasticLoadBalancingV2::Listener", args{"LoadBalancerArn": balancer, "Protocol": "HTTP", "Port": 80, "DefaultActions": forward}).ID
	port := func(number int) args {
		return args{"LoadBalancerPort": number, "InstancePort": "80", "Protocol": "HTTP", "InstanceProtocol": "HTTP"}
	}
	sticky := port(80)
	sticky["PolicyNames"] = list("sticky")
	zone := w.make(t, "Route53::HostedZone", args{"Name": "example.test"}).ID
	records := calls("route53 GET /2013-04-01/hostedzone/" + zone + "/rrset")
	alias := args{"Name": "api.example.test", "Type": "A", "AliasTarget": args{"DNSName": "LB.example.test", "HostedZoneId": "Z1"}}
	return map[string]trial{
		"ElasticLoadBalancingV2::LoadBalancer": {
			properties: args{"Name": "front", "Subnets": subnets, "LoadBalancerAttributes": oneTag("idle_timeout.timeout_seconds", "30")},
			changes:    args{"Subnets": list(subnets[0], third), "LoadBalancerAttributes": nil}, listings: calls("elbv2 DescribeLoadBalancers"),
		},
		"ElasticLoadBalancingV2::TargetGroup": {
			properties: args{"Name": "web", "VpcId": vpc, "Protocol": "HTTP", "Port": 80, "TargetGroupAttributes": oneTag("deregistration_delay.timeout_seconds", "60")},
			changes:    args{"HealthCheckPath": "/healthz", "TargetGroupAttributes": nil}, listings: calls("elbv2 DescribeTargetGroups"),
		},
		"ElasticLoadBalancingV2::Listener": {
			properties: args{"LoadBalancerArn": balancer, "Protocol": "HTTP", "Port": 8080, "DefaultActions": forward},
			changes:    args{"Port": 8081}, listings: calls("elbv2 DescribeListeners LoadBalancerArn=" + balancer),
		},
		"ElasticLoadBalancingV2::ListenerRule": {
			properties: args{"ListenerArn": listener, "Priority": 1, "Actions": forward, "Conditions": list(args{"Field": "path-pattern", "Values": list("/a")})},
			changes:    args{"Priority": 2, "Conditions": list(args{"Field": "path-pattern", "Values": list("/b")})}, listings: calls("elbv2 DescribeRules ListenerArn=" + listener),
		},
		"ElasticLoadBalancing::LoadBalancer": {
			properties: args{
				"LoadBalancerName": "classic", "AvailabilityZones": list("us-east-1a"), "CrossZone": true, "Listeners": list(sticky),
				"LBCookieStickinessPolicy": list(args{"PolicyName": "sticky", "CookieExpirationPeriod": "60"}),
				"HealthCheck":              args{"Target": "HTTP:80/", "Interval": "30", "Timeout": "5", "HealthyThreshold": "3", "UnhealthyThreshold": "5"},
			},
			changes: args{"AvailabilityZones": list("us-east-1b"), "Listeners": list(sticky, port(81))}, listings: calls("elb DescribeLoadBalancers"),
		},
		"Route53::HostedZone": {
			properties: args{"Name": "inner.test", "HostedZoneConfig": args{"Comment": "one"}, "VPCs": list(args{"VPCId": vpc, "VPCRegion": "us-east-1"})},
			changes:    args{"HostedZoneConfig": args{"Comment": "two"}, "HostedZoneTags": oneTag("a", "b")}, listings: calls("route53 GET /2013-04-01/hostedzone"),
		},
		"Route53::RecordSet": {
			properties: args{"HostedZoneName": "example.test.", "Name": "*.Apps.example.test", "Type": "A", "TTL": "60", "ResourceRecords": list("10.0.0.2", "10.0.0.1")},
			changes:    args{"TTL": 30}, listings: records,
		},
		"Route53::RecordSetGroup": {
			properties: args{"HostedZoneId": zone, "RecordSets": list(alias)},
			changes:    args{"RecordSets": list(args{"Name": "t.example.test.", "Type": "TXT", "TTL": 60, "ResourceRecords": list(`"hello"`)})}, listings: records,
		},
	}
}

func identityTrials(t *testing.T, w world) map[string]trial {
	for _, name := range []string{"one", "two"} {
		w.make(t, "IAM::Role", args{"RoleName": name, "AssumeRolePolicyDocument": trust("ec2")})
	}
	w.make(t, "IAM::User", args{"UserName": "robot"})
	w.Moto.Must(t, "iam CreateGroup GroupName=staff")
	shared := w.make(t, "IAM::ManagedPolicy", args{"PolicyDocument": may("sqs:*")}).ID
	inline := func(name, action string) []any { return list(args{"PolicyName": name, "PolicyDocument": may(action)}) }
	policies := calls("iam GetRolePolicy RoleName=one&PolicyName=p", "iam GetRolePolicy RoleName=two&PolicyName=p", "iam ListGroupPolicies GroupName=staff")
	return map[string]trial{
		"IAM::Role": {
			properties: args{"RoleName": "app", "AssumeRolePolicyDocument": trust("ec2"), "Policies": inline("a", "s3:Get*"), "Description": "one"},
			changes:    args{"AssumeRolePolicyDocument": trust("lambda"), "Policies": inline("b", "s3:*"), "ManagedPolicyArns": list(shared), "Description": "two"},
			listings:   calls("iam GetRole RoleName=app", "iam ListRolePolicies RoleName=app", "iam ListAttachedRolePolicies RoleName=app"),
		},
		"IAM::InstanceProfile": {properties: args{"InstanceProfileName": "node", "Roles": list("one")}, changes: args{"Roles": list("two")}, listings: calls("iam ListInstanceProfiles")},
		"IAM::Policy": {
			properties: args{"PolicyName": "p", "PolicyDocument": may("s3:Get*"), "Roles": list("one"), "Groups": list("staff")},
			changes:    args{"PolicyDocument": may("s3:*"), "Roles": list("two")}, listings: policies,
		},
		"IAM::RolePolicy": {properties: args{"PolicyName": "p", "RoleName": "one", "PolicyDocument": may("s3:Get*")}, changes: args{"PolicyDocument": may("s3:*")}, listings: policies},
		"IAM::ManagedPolicy": {
			properties: args{"ManagedPolicyName": "reader", "PolicyDocument": may("s3:Get*"), "Roles": list("one")},
			changes:    args{"PolicyDocument": may("s3:*"), "Roles": nil, "Users": list("robot")},
			listings:   calls("iam GetPolicy PolicyArn="+w.arnOf("iam", "policy/reader"), "iam ListAttachedRolePolicies RoleName=one"), ignored: "DefaultVersionId UpdateDate",
		},
		"IAM::User": {
			properties: args{"UserName": "ada", "Policies": inline("a", "s3:Get*"), "Groups": list("staff"), "LoginProfile": args{"Password": "made-up-1A!"}},
			changes:    args{"Policies": nil, "Groups": nil, "ManagedPolicyArns": list(shared)},
			listings:   calls("iam GetUser UserName=ada", "iam ListUserPolicies UserName=ada", "iam ListGroupsForUser UserName=ada"),
		},
		"IAM::AccessKey": {properties: args{"UserName": "robot"}, changes: args{"Status": "Inactive"}, listings: calls("iam ListAccessKeys UserName=robot", "iam GetUser UserName=robot")},
	}
}

func serviceTrials(t *testing.T, w world) map[string]trial {
	role := attributeOf(t, w.make(t, "IAM::Role", args{"AssumeRolePolicyDocument": trust("lambda")}), "Arn")
	code := args{"Role": role, "Runtime": "python3.12", "Handler": "index.handler", "Code": args{"ZipFile": "def handler(event, context): pass"}}
	function, bucket := w.make(t, "Lambda::Function", code).ID, w.make(t, "S3::Bucket", nil).ID
	queue, topic := w.make(t, "SQS::Queue", nil), w.make(t, "SNS::Topic", nil).ID
	queueARN := attributeOf(t, queue, "Arn")
	code["FunctionName"], code["Environment"] = "worker", args{"Variables": args{"A": "1"}}
	open := func(action, resource string) args { return allow(action, args{"Principal": "*", "Resource": resource}) }
	named := "site-" + w.Account.ID
	jobs, news := strings.Replace(queue.ID, path.Base(queue.ID), "jobs", 1), w.arnOf("sns", "news")
	queueAt := func(url string) string {
		return `sqs GetQueueAttributes {"AttributeNames": ["All"], "QueueUrl": "` + url + `"}`
	}
	return map[string]trial{
		"S3::Bucket": {
			properties: args{
				"BucketName": named, "VersioningConfiguration": args{"Status": "Enabled"}, "WebsiteConfiguration": args{"IndexDocument": "index.html"},
				"BucketEncryption":          args{"ServerSideEncryptionConfiguration": list(args{"ServerSideEncryptionByDefault": args{"SSEAlgorithm": "AES256"}})},
				"NotificationConfiguration": args{"QueueConfigurations": list(args{"Event": "s3:ObjectCreated:*", "Queue": queueARN})},
			},
			changes: args{
				"VersioningConfiguration": nil, "WebsiteConfiguration": nil,
				"CorsConfiguration":      args{"CorsRules": list(args{"AllowedMethods": list("GET"), "AllowedOrigins": list("*"), "MaxAge": 60})},
				"LifecycleConfiguration": args{"Rules": list(args{"Id": "old", "Status": "Enabled", "ExpirationInDays": 30})},
			},
			listings: calls("s3 GET /", "s3 GET /"+named+"?tagging", "s3 GET /"+named+"?versioning", "s3 GET /"+named+"?cors", "s3 GET /"+named+"?lifecycle", "s3 GET /"+named+"?website"),
		},
		"S3::BucketPolicy": {
			properties: args{"Bucket": bucket, "PolicyDocument": open("s3:GetObject", "arn:aws:s3:::"+bucket+"/*")},
			changes:    args{"PolicyDocument": open("s3:*", "arn:aws:s3:::"+bucket+"/*")}, listings: calls("s3 GET /" + bucket + "?policy"),
		},
		"SQS::Queue": {
			properties: args{"QueueName": "jobs", "DelaySeconds": "5"}, changes: args{"DelaySeconds": nil, "VisibilityTimeout": 60},
			listings: calls(queueAt(jobs), `sqs ListQueueTags {"QueueUrl": "`+jobs+`"}`), ignored: "LastModifiedTimestamp",
		},
		"SQS::QueuePolicy": {
			properties: args{"Queues": list(queue.ID), "PolicyDocument": open("sqs:SendMessage", queueARN)}, changes: args{"PolicyDocument": open("sqs:*", queueARN)},
			listings: calls(queueAt(queue.ID)), ignored: "LastModifiedTimestamp",
		},
		"SNS::Topic": {
			properties: args{"TopicName": "news", "DisplayName": "News"}, changes: args{"DisplayName": nil, "Subscription": list(args{"Protocol": "sqs", "Endpoint": queueARN})},
			listings: calls("sns GetTopicAttributes TopicArn="+news, "sns ListTagsForResource ResourceArn="+news, "sns ListSubscriptions"),
		},
		"SNS::TopicPolicy": {
			properties: args{"Topics": list(topic), "PolicyDocument": open("sns:Publish", topic)}, changes: args{"PolicyDocument": open("sns:Subscribe", topic)},
			listings: calls("sns GetTopicAttributes TopicArn=" + topic),
		},
		"SNS::Subscription": {
			properties: args{"TopicArn": topic, "Protocol": "sqs", "Endpoint": queueARN, "RawMessageDelivery": true},
			listings:   calls("sns ListSubscriptions", "sns ListTagsForResource ResourceArn="+topic),
		},
		"CloudWatch::Alarm": {
			properties: args{
				"AlarmName": "busy", "Namespace": "AWS/EC2", "MetricName": "CPUUtilization", "Statistic": "Average", "Period": "60", "EvaluationPeriods": 2,
				"Threshold": "90", "ComparisonOperator": "GreaterThanThreshold", "Dimensions": list(args{"Name": "a", "Value": "b"}), "AlarmActions": list(topic),
			},
			changes: args{"Threshold": 70.5}, listings: calls("monitoring DescribeAlarms"), ignored: "AlarmConfigurationUpdatedTimestamp StateUpdatedTimestamp",
		},
		"Logs::LogGroup": {properties: args{"LogGroupName": "/app", "RetentionInDays": "7"}, changes: args{"RetentionInDays": nil}, listings: calls("logs DescribeLogGroups")},
		"SSM::Parameter": {
			properties: args{"Name": "/app/colour", "Type": "String", "Value": "red", "Tags": args{"a": "b"}}, changes: args{"Value": "blue"},
			listings: calls(`ssm GetParameter {"Name": "/app/colour"}`), ignored: "Version LastModifiedDate",
		},
		"DynamoDB::Table": {
			properties: args{
				"TableName": "items", "KeySchema": list(args{"AttributeName": "id", "KeyType": "HASH"}),
				"AttributeDefinitions":             list(args{"AttributeName": "id", "AttributeType": "S"}),
				"ProvisionedThroughput":            args{"ReadCapacityUnits": "5", "WriteCapacityUnits": "5"},
				"PointInTimeRecoverySpecification": args{"PointInTimeRecoveryEnabled": true},
			},
			changes: args{
				"ProvisionedThroughput": args{"ReadCapacityUnits": 9, "WriteCapacityUnits": 5},
				"GlobalSecondaryIndexes": list(args{
					"IndexName": "again", "KeySchema": list(args{"AttributeName": "id", "KeyType": "HASH"}), "Projection": args{"ProjectionType": "ALL"},
					"ProvisionedThroughput": args{"ReadCapacityUnits": 1, "WriteCapacityUnits": 1},
				}),
			},
			listings: calls(`dynamodb DescribeTable {"TableName": "items"}`), ignored: "NumberOfDecreasesToday",
		},
		"Lambda::Function": {
			properties: code, changes: args{"Timeout": 30, "Environment": args{"Variables": args{"B": "2"}}, "Code": args{"ZipFile": "def handler(event, context): return 1"}},
			listings: calls("lambda GET /2015-03-31/functions"), ignored: "LastModified",
		},
		"Lambda::Permission": {
			properties: args{"FunctionName": function, "Action": "lambda:InvokeFunction", "Principal": "sns.amazonaws.com", "SourceArn": topic},
			listings:   calls("lambda GET /2015-03-31/functions/" + function + "/policy"),
		},
	}
}

func TestCloudControlTypesConform(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]trial{
		"AWS::Kinesis::Stream": {properties: args{"Name": "events", "ShardCount": 1, "RetentionPeriodHours": 48}, changes: args{"ShardCount": "2", "RetentionPeriodHours": nil}},
		"AWS::KMS::Key":        {properties: args{"Description": "one"}, changes: args{"Description": "two", "Tags": oneTag("a", "b")}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			providertest.Conform(t, w.Stack, providertest.Case{
				Type: name, Properties: c.properties, Updated: c.updated(),
				Contents: func(testing.TB) any { return w.CloudControl.Objects(name) },
			})
		})
	}
}
