package aws

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/awsproxy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/providertest"
	"github.com/belay-run/belay/server/internal/template/value"
)

// The reference tests hold what AWS documents, and moto would let pass either way.

func TestGeneratedNamesAvoidWhatAWSReserves(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, subnets := twoZones(t, w)
	for _, c := range []struct {
		typeName, stack string
		properties      args
	}{
		{"ElasticLoadBalancingV2::LoadBalancer", "internal", args{"Subnets": subnets}},
		{"EC2::SecurityGroup", "sg", args{"GroupDescription": "a"}},
		{"SSM::Parameter", "AWSome", args{"Type": "String", "Value": "a"}},
	} {
		r := w.Declare(t, "AWS::"+c.typeName, c.properties)
		r.Mark.StackName = c.stack
		r.Start(t)
		r.Complete(t)
	}
}

func twoZones(t *testing.T, w world) (vpc string, subnets []any) {
	vpc = w.make(t, "EC2::VPC", args{"CidrBlock": "10.0.0.0/16"}).ID
	return vpc, list(
		w.make(t, "EC2::Subnet", args{"VpcId": vpc, "CidrBlock": "10.0.0.0/24", "AvailabilityZone": "us-east-1a"}).ID,
		w.make(t, "EC2::Subnet", args{"VpcId": vpc, "CidrBlock": "10.0.1.0/24", "AvailabilityZone": "us-east-1b"}).ID)
}

func TestAnotherSpellingIsNoDrift(t *testing.T) {
	t.Parallel()
	const key = "arn:aws:kms:us-east-1:123456789012:key/1234"
	for _, c := range []struct {
		declared, live string
		same           bool
	}{
		{"10.0.0.18/16", "10.0.0.0/16", true}, {"10.0.0.18/24", "10.0.0.0/16", false}, {"2001:0db8::/56", "2001:db8::/56", true},
		{"1234", key, true}, {"alias/disks", key, true}, {"5678", key, false}, {"alias/disks", "alias/other", false},
	} {
		wantSame(t, c.declared+" as "+c.live, c.same, agrees(value.Of(args{"A": c.declared}), args{"A": c.live}))
	}
}

func TestARuleIsSentAsItWasMeant(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	vpc := w.make(t, "EC2::VPC", args{"CidrBlock": "10.0.0.0/16"}).ID
	w.make(t, "EC2::VPCCidrBlock", args{"VpcId": vpc, "AmazonProvidedIpv6CidrBlock": true})
	group := w.make(t, "EC2::SecurityGroup", args{"VpcId": vpc, "GroupDescription": "a", "SecurityGroupIngress": list(args{"IpProtocol": 58, "CidrIpv6": "::/0"})})
	wantSame(t, "the ICMPv6 type", "-1", w.Moto.Must(t, "ec2 DescribeSecurityGroups GroupId.1=%s", group.ID).All("ipPermissions")[0].First("fromPort"))
	wantSame(t, "drift", group.Properties, observed(t, group))

	owners := w.watch("AuthorizeSecurityGroupIngress", "IpPermissions.1.Groups.1.UserId")
	w.make(t, "EC2::SecurityGroupIngress", args{"GroupId": group.ID, "IpProtocol": -1, "SourceSecurityGroupId": group.ID, "SourceSecurityGroupOwnerId": w.Account.ID})
	wantSame(t, "the peer's account", []string{w.Account.ID}, owners())

	egress := func() *awsproxy.Node {
		return w.Moto.Must(t, "ec2 DescribeSecurityGroups GroupId.1=%s", group.ID).All("ipPermissionsEgress")[0]
	}
	wantSame(t, "a new group's IPv6 rule", "::/0", egress().First("cidrIpv6"))
	w.make(t, "EC2::SecurityGroupEgress", args{"GroupId": group.ID, "IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "CidrIp": "10.0.0.0/8"})
	wantSame(t, "the protocols that may leave", []string{"tcp"}, egress().Texts("ipProtocol"))
}

func TestNetworkACLsAsEC2TakesThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	vpc := w.make(t, "EC2::VPC", args{"CidrBlock": "10.0.0.0/16"})
	acl, subnet := attributeOf(t, vpc, "DefaultNetworkAcl"), w.make(t, "EC2::Subnet", args{"VpcId": vpc.ID, "CidrBlock": "10.0.0.0/24"}).ID
	wantError(t, w.Declare(t, "AWS::EC2::SubnetNetworkAclAssociation", args{"NetworkAclId": acl, "SubnetId": subnet}).Call(t), provider.Permanent, "default network ACL")

	actions := w.watch("CreateNetworkAclEntry", "RuleAction")
	w.rewrite("DescribeNetworkAcls", `(?s)<icmpTypeCode>.*?</icmpTypeCode>`, "")
	w.make(t, "EC2::NetworkAclEntry", args{"NetworkAclId": acl, "RuleNumber": 7, "Protocol": 58, "RuleAction": "DENY", "CidrBlock": "0.0.0.0/0", "Icmp": args{"Type": 1, "Code": 1}})
	wantSame(t, "the action", []string{"deny"}, actions())
}

func TestAVolumeIsModifiedOnceAndWaitedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	properties := args{"AvailabilityZone": "us-east-1a", "Size": 8, "VolumeType": "gp3", "Iops": 5000, "MultiAttachEnabled": false}
	volume := w.make(t, "EC2::Volume", properties)
	volume.IntendUpdate(t, changed(properties, args{"Iops": nil}))
	volume.Start(t)
	end := w.rewrite("DescribeVolumesModifications", ">completed<", ">modifying<")
	wantPhase(t, volume, provider.Pending)
	wantError(t, volume.Call(t), provider.Unfinished)
	end()
	volume.Complete(t)
	wantSame(t, "IOPS", "3000", w.Moto.Must(t, "ec2 DescribeVolumes VolumeId.1=%s", volume.ID).First("iops"))

	volume.IntendUpdate(t, changed(properties, args{"Size": 9}))
	w.rewrite("DescribeVolumesModifications", ">completed<", ">failed<")
	wantPhase(t, volume, provider.Failed)
}

func TestAnInstanceGoesBackToItsOwnDefaults(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	properties := args{"ImageId": image, "InstanceType": "t3.micro"}
	instance := w.make(t, "EC2::Instance", changed(properties, args{"CreditSpecification": args{"CPUCredits": "standard"}}))
	w.Intercept("ModifyInstanceCreditSpecification", 1, func(call *awsproxy.Call, _ func() *awsproxy.Reply) *awsproxy.Reply {
		return call.Answer(`<unsuccessfulInstanceCreditSpecificationSet><item><error><code>InstanceCreditSpecification.NotSupported</code><message>not ` +
			call.Form.Get("InstanceCreditSpecification.1.CpuCredits") + `</message></error></item></unsuccessfulInstanceCreditSpecificationSet>`)
	})
	instance.IntendUpdate(t, properties)
	wantError(t, instance.Call(t), provider.Permanent, "not unlimited")

	launch := args{"LaunchTemplate": args{"LaunchTemplateId": "lt-1", "Version": "1"}}
	wantSame(t, "what replaces", []string{"InstanceType"}, providertest.Replacing(t, instance.Type, value.Of(changed(launch, args{"InstanceType": "t3.micro"})), value.Of(launch)))
}

func TestAScalingGroupIsReadyByItsCapacityInService(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	launch := w.make(t, "AutoScaling::LaunchConfiguration", args{"ImageId": image, "InstanceType": "t3.micro"}).ID
	group := w.Declare(t, "AWS::AutoScaling::AutoScalingGroup", args{"LaunchConfigurationName": launch, "AvailabilityZones": list("us-east-1a"), "MinSize": 2, "MaxSize": 2})
	group.Start(t)
	end := w.rewrite("DescribeAutoScalingGroups", ">InService<", ">Pending<")
	w.Intercept("DescribeScalingActivities", awsproxy.Always, func(call *awsproxy.Call, _ func() *awsproxy.Reply) *awsproxy.Reply {
		return call.Answer("<DescribeScalingActivitiesResult/>")
	})
	wantPhase(t, group, provider.Pending)
	end()
	w.Intercept("DescribeAutoScalingGroups", awsproxy.Always, func(_ *awsproxy.Call, next func() *awsproxy.Reply) *awsproxy.Reply {
		return next().Replace("<DesiredCapacity>2", "<DesiredCapacity>8").Replace("<LifecycleState>", "<WeightedCapacity>4</WeightedCapacity><LifecycleState>")
	})
	wantPhase(t, group, provider.Ready)
}

func TestLoadBalancersAreChangedInWaysThatAWSTakes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	vpc, subnets := twoZones(t, w)
	balancer := w.make(t, "ElasticLoadBalancingV2::LoadBalancer", args{"Subnets": subnets, "LoadBalancerAttributes": oneTag("load_balancing.cross_zone.enabled", "true")})
	balancer.Update(t, args{"Subnets": subnets})

	properties := args{"VpcId": vpc, "Protocol": "HTTP", "Port": 80, "TargetType": "ip"}
	group := w.make(t, "ElasticLoadBalancingV2::TargetGroup", changed(properties, args{"Targets": list(args{"Id": "10.0.0.7"}, args{"Id": "10.0.0.8"})}))
	w.Intercept("DeregisterTargets", 1, func(call *awsproxy.Call, _ func() *awsproxy.Reply) *awsproxy.Reply {
		return call.Refuse(400, "InvalidTarget", "The following targets are not registered: 10.0.0.7")
	})
	group.Update(t, properties)
	health := w.Moto.Must(t, "elbv2 DescribeTargetHealth TargetGroupArn=%s", group.ID)
	wantSame(t, "the other target is still served", false, slices.ContainsFunc(health.All("member"), func(target *awsproxy.Node) bool {
		return target.First("Id") == "10.0.0.8" && !slices.Contains([]string{"draining", "unused"}, target.First("State"))
	}))
	wantSame(t, "deregistrations", 2, w.Calls("DeregisterTargets"))

	datagrams := args{"VpcId": vpc, "Protocol": "UDP", "Port": 53}
	resolvers := w.make(t, "ElasticLoadBalancingV2::TargetGroup", changed(datagrams, args{"TargetGroupAttributes": oneTag("deregistration_delay.connection_termination.enabled", "false")}))
	resets := w.watch("ModifyTargetGroupAttributes", "Attributes.member.1.Value")
	resolvers.Update(t, datagrams)
	wantSame(t, "the default for UDP", []string{"true"}, resets())

	plain := args{"LoadBalancerArn": balancer.ID, "Protocol": "HTTP", "Port": 80, "DefaultActions": list(args{"Type": "forward", "TargetGroupArn": group.ID})}
	listener := w.make(t, "ElasticLoadBalancingV2::Listener", plain)
	listener.Properties = value.Of(changed(plain, args{"Protocol": "HTTPS", "MutualAuthentication": args{"Mode": "passthrough"}}))
	listener.Update(t, plain)

	properties = args{"Subnets": subnets[:1], "Listeners": list(args{"LoadBalancerPort": 80, "InstancePort": 80, "Protocol": "http"})}
	classic := w.make(t, "ElasticLoadBalancing::LoadBalancer", properties)
	neighbour := w.make(t, "EC2::Subnet", args{"VpcId": vpc, "CidrBlock": "10.0.2.0/24", "AvailabilityZone": "us-east-1a"}).ID
	classic.Update(t, changed(properties, args{"Subnets": list(neighbour)}))
	wantSame(t, "attempts to attach", 2, w.Calls("AttachLoadBalancerToSubnets"))
	wantSame(t, "subnets", []string{neighbour}, w.Moto.Must(t, "elb DescribeLoadBalancers").All("Subnets")[0].Texts("member"))
}

func TestAHealthCheckGoesBackToTheDefaultsOfItsKind(t *testing.T) {
	t.Parallel()
	earlier := []provider.Spec{{Properties: value.Of(args{"HealthCheckIntervalSeconds": 99, "HealthCheckTimeoutSeconds": 98, "Matcher": args{"HttpCode": "201"}})}}
	for want, properties := range map[string]args{
		`30 5 {"HttpCode":"200"}`:     {"Protocol": "HTTPS"},
		`30 5 {"GrpcCode":"12"}`:      {"Protocol": "HTTP", "ProtocolVersion": "GRPC"},
		`30 10 `:                      {"Protocol": "TCP"},
		`30 6 {"HttpCode":"200-399"}`: {"Protocol": "TCP", "HealthCheckProtocol": "HTTP"},
		`10 5 `:                       {"Protocol": "GENEVE"},
		`35 30 {"HttpCode":"200"}`:    {"TargetType": "lambda"},
	} {
		check := healthCheckOf(provider.Object{Spec: provider.Spec{Properties: value.Of(properties)}, Earlier: earlier})
		wantSame(t, value.Of(properties).JSON(), want, strings.Join([]string{check.Get("HealthCheckIntervalSeconds").Text(), check.Get("HealthCheckTimeoutSeconds").Text(), textOf(check.Get("Matcher"))}, " "))
	}
}
