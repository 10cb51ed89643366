package openstack

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

// classicHA has the loop of Heat's old samples: the instance names the alarm,
// which names the restarter, which names the instance.
const classicHA = `
AWSTemplateFormatVersion: "2010-09-09"
Resources:
  User: {Type: AWS::IAM::User}
  Key: {Type: AWS::IAM::AccessKey, Properties: {UserName: {Ref: User}}}
  Handle: {Type: AWS::CloudFormation::WaitConditionHandle}
  Instance:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: cirros
      InstanceType: m1.small
      UserData: {Fn::Base64: {Fn::Join: [" ", [{Ref: Handle}, {Ref: Heartbeat}, {Ref: Key}, {Fn::GetAtt: [Key, SecretAccessKey]}]]}}
  Booted: {Type: AWS::CloudFormation::WaitCondition, DependsOn: Instance, Properties: {Handle: {Ref: Handle}, Timeout: "600"}}
  Disk: {Type: AWS::EC2::Volume, Properties: {Size: "1", AvailabilityZone: {Fn::GetAtt: [Instance, AvailabilityZone]}}}
  Mount: {Type: AWS::EC2::VolumeAttachment, Properties: {InstanceId: {Ref: Instance}, VolumeId: {Ref: Disk}, Device: /dev/vdc}}
  Restarter: {Type: OS::Heat::HARestarter, Properties: {InstanceId: {Ref: Instance}}}
  Heartbeat:
    Type: AWS::CloudWatch::Alarm
    DependsOn: Booted
    Properties:
      {MetricName: Heartbeat, Namespace: system/linux, Statistic: SampleCount, Period: "2", EvaluationPeriods: "1", Threshold: "1",
       ComparisonOperator: LessThanThreshold, AlarmActions: [Ref: Restarter]}
`

func TestMissedHeartbeatsReplaceTheInstance(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	cloud := harness.StartMockCloud(s)
	op := s.Begin("stack", "up", "ha", "--target", "cloud", "-f", harness.Template(t, classicHA))
	s.AwaitResource("ha", "Booted", belayv1.Resource_CREATE_IN_PROGRESS)
	// The test plays the instance, and knows only what that was given.
	given := strings.Fields(values(cloud, "servers", "user_data")[0])
	handle, alarm, guest := given[0], given[1], strings.Replace(s.URL, "//", "//"+given[2]+":"+given[3]+"@", 1)+"/guest"
	boot := func(op string) (stop func()) {
		stop = keepPushing(s, "ha", &belayv1.Sample{Metric: "Heartbeat", Value: 1, Alarm: alarm})
		harness.Send(t, "PUT", handle, harness.SignalBody("SUCCESS", "instance", "up"), 200)
		s.Await(op, belayv1.Operation_SUCCEEDED)
		awaitAlarm(s, "ha", belayv1.Alarm_OK, "")
		return stop
	}
	stop := boot(op)
	first, disks := servers(cloud), values(cloud, "volumes", "id")
	harness.Send(t, "POST", guest+"/metrics", `{"metric": "Heartbeat", "value": 1}`, 200)
	harness.Send(t, "POST", guest+"/metrics", `{"metric": "Other", "value": 1}`, 404)
	harness.Send(t, "POST", strings.Replace(guest, given[3], "wrong", 1)+"/metrics", `{"metric": "Heartbeat", "value": 1}`, 403)
	harness.Send(t, "POST", strings.TrimSuffix(guest, "/guest")+"/belay.v1.StackService/ListStacks", "{}", 401)
	if restarts := operations(s, belayv1.Operation_RESTART); len(restarts) > 0 {
		t.Fatalf("it was restarted while it was healthy: %v", restarts)
	}

	stop()
	harness.Eventually(t, "a new instance", func() bool { now := servers(cloud); return len(now) == 1 && !slices.Equal(now, first) })
	// The old instance's signal is gone, so the new one has to boot too.
	s.AwaitResource("ha", "Booted", belayv1.Resource_CREATE_IN_PROGRESS)
	s.Kill()
	s.Restart()
	boot(operations(s, belayv1.Operation_RESTART)[0])

	if restarts, creates := len(operations(s, belayv1.Operation_RESTART)), cloud.Requests(createServer); restarts != 1 || creates != 2 {
		t.Errorf("there were %d restarts and %d creates of a server", restarts, creates)
	}
	if now := values(cloud, "volumes", "id"); !slices.Equal(now, disks) {
		t.Errorf("the volume %v was replaced by %v", disks, now)
	}
	harness.WantText(t, values(cloud, "volumes", "attachments")[0], servers(cloud)[0])
	s.OK("stack", "destroy", "ha", "--yes")
	cloud.WantEmpty()
	harness.Send(t, "POST", guest+"/metrics", `{"metric": "Heartbeat", "value": 1}`, 403)
}

func TestClassicGroupKeepsItsBalancerUpToDate(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	cloud := harness.StartMockCloud(s)
	s.OK("stack", "up", "web", "--yes", "--target", "cloud", "-f", harness.Template(t, `
HeatTemplateFormatVersion: "2012-12-12"
Parameters: {Script: {Type: String, Default: one}}
Resources:
  Launch: {Type: AWS::AutoScaling::LaunchConfiguration, Properties: {ImageId: cirros, InstanceType: m1.tiny, UserData: {Ref: Script}}}
  Balancer:
    Type: AWS::ElasticLoadBalancing::LoadBalancer
    Properties: {AvailabilityZones: {Fn::GetAZs: ""}, Listeners: [{LoadBalancerPort: "80", InstancePort: "8080", Protocol: HTTP}]}
  Group:
    Type: AWS::AutoScaling::AutoScalingGroup
    UpdatePolicy: {AutoScalingRollingUpdate: {MaxBatchSize: "1", PauseTime: PT0S}}
    Properties:
      {AvailabilityZones: {Fn::GetAZs: ""}, LaunchConfigurationName: {Ref: Launch}, MinSize: "1", MaxSize: "5", DesiredCapacity: "4", LoadBalancerNames: [Ref: Balancer]}
  Halve:
    Type: AWS::AutoScaling::ScalingPolicy
    Properties: {AutoScalingGroupName: {Ref: Group}, AdjustmentType: PercentChangeInCapacity, ScalingAdjustment: "-50"}
Outputs:
  Addresses: {Value: {Fn::GetAtt: [Group, InstanceList]}}
`))
	want := func(scripts ...string) {
		t.Helper()
		listed := regexp.MustCompile(`[\d.]+`).FindAllString(s.Outputs("web")["Addresses"].(string), -1)
		slices.Sort(listed)
		if got, members := values(cloud, "servers", "user_data"), values(cloud, "members", "address"); !slices.Equal(got, scripts) ||
			!slices.Equal(members, listed) || len(members) != len(got) {
			t.Fatalf("the servers have %q, and should have %q. The members are %v, and the group lists %v", got, scripts, members, listed)
		}
	}
	want("one", "one", "one", "one")
	s.OK("stack", "signal", "web", "Halve", "--yes")
	want("one", "one")
	s.OK("stack", "up", "web", "--yes", "-p", "Script=two")
	want("two", "two")
	s.OK("stack", "destroy", "web", "--yes")
	cloud.WantEmpty()
}
