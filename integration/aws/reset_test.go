package aws

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/awsproxy"
	"github.com/belay-run/belay/integration/harness"
)

// subject is the one resource of a stack, whose properties a test changes.
type subject struct {
	*account
	s *harness.Server
	// text is the template, with a verb for the properties that change.
	text string
}

func newSubject(t *testing.T, text string) subject {
	a := newAccount(t)
	return subject{a, a.server(), text}
}

func (r subject) id() string { return r.s.Resources("test")["Subject"].GetPhysicalId() }

func (r subject) up(properties ...any) {
	r.t.Helper()
	r.s.OK("stack", "up", "test", "-f", harness.Template(r.t, fmt.Sprintf(r.text, properties...)), "--target", "aws", "--yes")
}

// upAndRollBack makes a change that goes through, in an update that then fails.
func (r subject) upAndRollBack(action, properties string) {
	r.t.Helper()
	defer r.Deny("CreateQueue")()
	calls := r.Calls(action)
	text := fmt.Sprintf(r.text, properties) + "  Denied: {Type: AWS::SQS::Queue, DependsOn: Subject}\n"
	r.s.Exits(1, "stack", "up", "test", "-f", harness.Template(r.t, text), "--yes")
	r.s.WantStatus("test", belayv1.Stack_UPDATE_ROLLBACK_COMPLETE)
	if r.Calls(action) == calls {
		r.t.Fatalf("%s was never called", action)
	}
}

// want checks the first element of each name in a reply. It reads through the
// proxy if moto lacks the elements.
func (r subject) want(client awsproxy.Client, call string, want map[string]string) {
	r.t.Helper()
	reply := client.Must(r.t, call, r.id())
	got := map[string]string{}
	for name := range want {
		got[name] = reply.First(name)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Fatalf("the object (-want +got):\n%s", diff)
	}
}

const (
	instanceSubject  = "Resources:\n  Subject: {Type: AWS::EC2::Instance, Properties: {ImageId: ami-12c6146b, %s}}\n"
	describeInstance = "ec2 DescribeInstances InstanceId.1=%s"
)

func TestDeleteOnTerminationChangesInPlace(t *testing.T) {
	t.Parallel()
	r := newSubject(t, instanceSubject)
	disk := func(settings string) string {
		return "BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {" + settings + "}}]"
	}
	r.up(disk("VolumeSize: 8"))
	original := r.id()
	wantDeletion := func(deletes string) {
		t.Helper()
		if r.id() != original {
			t.Fatal("the instance was replaced")
		}
		devices := r.Moto.Must(t, describeInstance, original).All("blockDeviceMapping")[0]
		if got := devices.First("deleteOnTermination"); got != deletes {
			t.Fatalf("DeleteOnTermination is %s, and should be %s", got, deletes)
		}
	}
	r.up(disk("VolumeSize: 8, DeleteOnTermination: false"))
	wantDeletion("false")
	r.upAndRollBack("ModifyInstanceAttribute", disk("VolumeSize: 8"))
	wantDeletion("false")
	r.up(disk("VolumeSize: 8"))
	wantDeletion("true")

	r.up(disk("VolumeSize: 9"))
	if r.id() == original {
		t.Fatal("another size did not replace the instance")
	}

	// A mapping can be added just to keep the image's own disk.
	r.up("")
	original = r.id()
	r.up(disk("DeleteOnTermination: false"))
	wantDeletion("false")
	r.up("")
	wantDeletion("true")
}

func TestARollbackPutsBackTheMetadataOptionsThatAnInstanceHad(t *testing.T) {
	t.Parallel()
	r := newSubject(t, instanceSubject)
	r.up("")
	// These stand for what an image or an account gave it, and no default could tell.
	proxied := awsproxy.Client{Account: r.Account}
	proxied.Must(t, "ec2 ModifyInstanceMetadataOptions InstanceId=%s&HttpTokens=required&HttpPutResponseHopLimit=3", r.id())
	r.upAndRollBack("ModifyInstanceMetadataOptions", "MetadataOptions: {HttpTokens: optional, HttpPutResponseHopLimit: 5}")
	r.want(r.Moto, describeInstance, map[string]string{"httpTokens": "required", "httpPutResponseHopLimit": "3"})
}

func TestRemovedMetadataOptionsBecomeWhatALaunchWouldGive(t *testing.T) {
	t.Parallel()
	r := newSubject(t, instanceSubject)
	r.up("MetadataOptions: {HttpTokens: optional, HttpPutResponseHopLimit: 5, InstanceMetadataTags: enabled, HttpEndpoint: disabled}")
	r.Intercept("GetInstanceMetadataDefaults", awsproxy.Always, func(call *awsproxy.Call, _ func() *awsproxy.Reply) *awsproxy.Reply {
		return call.Answer("<accountLevel><httpPutResponseHopLimit>4</httpPutResponseHopLimit></accountLevel>")
	})
	r.Intercept("DescribeImages", awsproxy.Always, func(_ *awsproxy.Call, next func() *awsproxy.Reply) *awsproxy.Reply {
		return next().Replace("<imageId>", "<imdsSupport>v2.0</imdsSupport><imageId>")
	})
	r.up("MetadataOptions: {HttpEndpoint: disabled}")
	r.want(r.Moto, describeInstance, map[string]string{
		"httpTokens": "required", "httpPutResponseHopLimit": "4", "instanceMetadataTags": "disabled", "httpEndpoint": "disabled",
	})
}

func TestRemovedTargetGroupAttributesGoBackToTheDefaultsOfTheirKind(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind      string
		set, want map[string]string
	}{
		{
			"Protocol: HTTP, Port: 80",
			map[string]string{"stickiness.type": "app_cookie", "stickiness.app_cookie.cookie_name": "session"},
			map[string]string{"stickiness.type": "lb_cookie", "stickiness.app_cookie.cookie_name": ""},
		},
		{
			"Protocol: TCP, Port: 80, TargetType: ip",
			map[string]string{"preserve_client_ip.enabled": "true"}, map[string]string{"preserve_client_ip.enabled": "false"},
		},
		{
			"Protocol: TCP, Port: 80",
			map[string]string{"preserve_client_ip.enabled": "false"}, map[string]string{"preserve_client_ip.enabled": "true"},
		},
	} {
		t.Run(c.kind, func(t *testing.T) {
			r := newSubject(t, `Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Subject: {Type: AWS::ElasticLoadBalancingV2::TargetGroup, Properties: {VpcId: !Ref Vpc, `+c.kind+", TargetGroupAttributes: [%s]}}\n")
			var items []string
			for key, text := range c.set {
				items = append(items, fmt.Sprintf("{Key: %s, Value: %q}", key, text))
			}
			wantAttributes := func(want map[string]string) {
				t.Helper()
				for _, attribute := range r.Moto.Must(t, "elbv2 DescribeTargetGroupAttributes TargetGroupArn=%s", r.id()).All("member") {
					if text, listed := want[attribute.First("Key")]; listed && attribute.First("Value") != text {
						t.Fatalf("%s is %q, and should be %q", attribute.First("Key"), attribute.First("Value"), text)
					}
				}
			}
			r.up(strings.Join(items, ", "))
			wantAttributes(c.set)
			r.up("")
			wantAttributes(c.want)
			r.upAndRollBack("ModifyTargetGroupAttributes", strings.Join(items, ", "))
			wantAttributes(c.want)
		})
	}
}

func TestAKeyRemovedFromAFunctionsSettingsIsResetBesideNewCode(t *testing.T) {
	t.Parallel()
	r := newSubject(t, `Resources:
  Role: {Type: AWS::IAM::Role, Properties: {AssumeRolePolicyDocument: `+trust+`}}
  Subject:
    Type: AWS::Lambda::Function
    Properties:
      FunctionName: worker
      Role: !GetAtt Role.Arn
      Runtime: python3.12
      Handler: index.handler
      Code: {ZipFile: %q}
      LoggingConfig: {%s}
      VpcConfig: {SubnetIds: [subnet-1], SecurityGroupIds: [sg-1], %s}
`)
	const getFunction = "lambda GET /2015-03-31/functions/%s"
	proxied := awsproxy.Client{Account: r.Account}
	r.up("1", "LogFormat: JSON, LogGroup: shared, ApplicationLogLevel: DEBUG", "Ipv6AllowedForDualStack: true")
	r.want(proxied, getFunction, map[string]string{"LogGroup": "shared", "ApplicationLogLevel": "DEBUG", "Ipv6AllowedForDualStack": "true"})
	r.up("2", "LogFormat: JSON, LogGroup: shared, ApplicationLogLevel: DEBUG", "")
	r.want(proxied, getFunction, map[string]string{"Ipv6AllowedForDualStack": "false"})
	r.up("3", "LogFormat: JSON", "")
	r.want(proxied, getFunction, map[string]string{"LogGroup": "/aws/lambda/worker", "ApplicationLogLevel": "INFO", "LogFormat": "JSON"})
	r.up("4", "LogGroup: /aws/lambda/worker", "")
	r.want(proxied, getFunction, map[string]string{"ApplicationLogLevel": "", "LogFormat": "Text"})
}

func TestRemovedSettingsBecomeWhatTheLaunchTemplateSays(t *testing.T) {
	t.Parallel()
	// Each setting here is the opposite of what the account or the image would give.
	r := newSubject(t, `
Resources:
  Launch:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: ami-12c6146b
        MetadataOptions: {HttpTokens: required, HttpPutResponseHopLimit: 7}
        BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 8, DeleteOnTermination: false}}]
  Subject:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-12c6146b
      LaunchTemplate: {LaunchTemplateId: !Ref Launch, Version: "1"}
      BlockDeviceMappings: [%s]
      MetadataOptions: {HttpEndpoint: enabled, %s}
`)
	want := func(deletes, tokens, hops string) {
		t.Helper()
		r.want(r.Moto, describeInstance, map[string]string{"httpTokens": tokens, "httpPutResponseHopLimit": hops})
		got := r.Moto.Must(t, describeInstance, r.id()).All("blockDeviceMapping")[0].First("deleteOnTermination")
		if got != deletes {
			t.Fatalf("DeleteOnTermination is %s, and should be %s", got, deletes)
		}
	}
	r.up("{DeviceName: /dev/sda1, Ebs: {DeleteOnTermination: true}}", "HttpTokens: optional, HttpPutResponseHopLimit: 2")
	original := r.id()
	want("true", "optional", "2")

	r.up("", "")
	if r.id() != original {
		t.Fatal("the instance was replaced")
	}
	want("false", "required", "7")
}
