package aws

import (
	"testing"
)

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
			properties: args{"GroupId": group, "IpProtocol": 50, "SourceSecurityGroupId": group, "Description": "IPsec"}, listings: rules,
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
