package aws

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/awsproxy"
	"github.com/belay-run/belay/integration/harness"
)

const lostStack = `
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Subnet: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24}}
  A: {Type: AWS::EC2::SecurityGroup, Properties: {VpcId: !Ref Vpc, GroupDescription: a}}
  B: {Type: AWS::EC2::SecurityGroup, Properties: {VpcId: !Ref Vpc, GroupDescription: b}}
  AFromB: {Type: AWS::EC2::SecurityGroupIngress, Properties: {GroupId: !Ref A, SourceSecurityGroupId: !Ref B, IpProtocol: tcp, FromPort: 1, ToPort: 1}}
  BFromA: {Type: AWS::EC2::SecurityGroupIngress, Properties: {GroupId: !Ref B, SourceSecurityGroupId: !Ref A, IpProtocol: tcp, FromPort: 2, ToPort: 2}}
  Unrelated: {Type: AWS::IAM::User}
`

func orphans(s *harness.Server) []*belayv1.OrphanedStack {
	s.T.Helper()
	return harness.Get(s, &belayv1.ListOrphansResponse{}, "admin", "orphans", "--target", "aws").GetStacks()
}

func identify(lost *belayv1.OrphanedStack) []string {
	return []string{"--target", "aws", "--stack-id", lost.GetStackId(), "--from-installation", lost.GetInstallation(), "--yes"}
}

func reap(s *harness.Server, code int, lost *belayv1.OrphanedStack, flags ...string) harness.Result {
	s.T.Helper()
	return s.Exits(code, slices.Concat([]string{"admin", "reap"}, identify(lost), flags)...)
}

// reapAll removes the lost stacks, of which there must be so many, last name first.
func reapAll(s *harness.Server, stacks int, flags ...string) {
	s.T.Helper()
	lost := orphans(s)
	if len(lost) != stacks {
		s.T.Fatalf("the orphans are %v", lost)
	}
	for _, stack := range slices.Backward(lost) {
		reap(s, 0, stack, flags...)
	}
}

// lose deploys a stack, and returns a server that has no record of it.
func (a *account) lose(text string) (*harness.Server, *belayv1.OrphanedStack, map[string]*belayv1.Resource) {
	former := a.server()
	former.OK("stack", "up", "lost", "-f", harness.Template(a.t, text), "--target", "aws", "--yes")
	resources := former.Resources("lost")
	if orphans := orphans(former); len(orphans) > 0 {
		a.t.Fatalf("what is on record is listed as lost: %v", orphans)
	}
	former.Kill()
	s := a.server()
	return s, orphans(s)[0], resources
}

func TestAReapNamesForeignBlockersAndDeletesTheRest(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s, lost, was := a.lose(lostStack)
	theirs := a.Moto.Must(t, "ec2 CreateSecurityGroup GroupName=theirs&GroupDescription=x&VpcId=%s",
		was["Vpc"].GetPhysicalId()).First("groupId")
	a.Moto.Must(t, "ec2 AuthorizeSecurityGroupIngress GroupId=%s&IpPermissions.1.IpProtocol=-1&IpPermissions.1.Groups.1.GroupId=%s", theirs,
		was["A"].GetPhysicalId())
	blocker := a.Moto.Must(t, "ec2 RunInstances MinCount=1&MaxCount=1&ImageId=ami-12c6146b&SubnetId=%s",
		was["Subnet"].GetPhysicalId()).First("instanceId")

	harness.WantText(t, reap(s, 1, lost).Stderr, theirs, blocker)
	left := s.Resources(lost.GetStackId())
	if len(left) != 3 || left["A"] == nil || left["Subnet"] == nil || left["Vpc"] == nil {
		t.Fatalf("what is left is %v", left)
	}
	if rule := a.Moto.Must(t, "ec2 DescribeSecurityGroups GroupId.1=%s", theirs).Texts("groupId"); !slices.Contains(rule,
		was["A"].GetPhysicalId()) {
		t.Error("someone else's rule is gone")
	}
	// What is left does not keep the name from a new stack.
	s.OK("stack", "up", "lost", "-f", harness.Template(t, "Resources: {}"), "--yes")

	a.Moto.Must(t, "ec2 TerminateInstances InstanceId.1=%s", blocker)
	a.Moto.Must(t, "ec2 DeleteSecurityGroup GroupId=%s", theirs)
	reap(s, 0, lost)
	a.wantAsNoted()
	reap(s, 2, lost)
}

func TestAScanThatIsDeniedIsIncompleteAndAReapSparesWhatIsKept(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s, lost, was := a.lose("Resources: {User: {Type: AWS::IAM::User}, Queue: {Type: AWS::SQS::Queue}, Data: {Type: AWS::S3::Bucket, DeletionPolicy: Retain}}")
	allow := a.Deny("ListUsers")
	harness.WantText(t, s.Exits(1, "admin", "orphans", "--target", "aws").String(), "incomplete:", "AWS::IAM::User",
		was["Queue"].GetPhysicalId())
	harness.WantText(t, reap(s, 1, lost).Stderr, "scan is incomplete")
	allow()
	a.Throttle("ListUsers", 2)
	reap(s, 0, lost)
	if leftovers := harness.Get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers(); len(leftovers) != 1 ||
		len(orphans(s)) > 0 {
		t.Fatalf("the leftovers are %v", leftovers)
	}
	a.Moto.Must(t, "s3 DELETE /%s", was["Data"].GetPhysicalId())
	a.wantAsNoted()
}

// readsOnly fails the test if a call that could change something is made before end.
func (a *account) readsOnly() (end func()) {
	return a.Intercept("", awsproxy.Always, func(call *awsproxy.Call, next func() *awsproxy.Reply) *awsproxy.Reply {
		if !slices.ContainsFunc([]string{"Describe", "Get", "List", "GET ", "HEAD ", "Head"},
			func(verb string) bool { return strings.HasPrefix(call.Action, verb) }) {
			a.t.Errorf("%s was called", call.Action)
		}
		return next()
	})
}

func TestARecoveredStackWaitsForItsGeneratedSecrets(t *testing.T) {
	t.Parallel()
	const text = `
Resources:
  Password: {Type: OS::Heat::RandomString}
  Stored: {Type: AWS::SSM::Parameter, Properties: {Name: password, Type: String, Value: !Ref Password}}
`
	for _, way := range []string{"supplied", "made anew"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			a := newAccount(t)
			s, lost, _ := a.lose(text)
			stored := func() string { return a.Moto.Must(t, `ssm GetParameter {"Name": "password"}`).First("Value") }
			original, recovery := stored(), append([]string{"stack", "recover", "lost", "-f", harness.Template(t, text)}, identify(lost)...)
			harness.WantText(t, s.Exits(0, recovery...).Stderr, "Password: Not recovered")
			harness.WantText(t, s.Exits(2, "stack", "up", "lost", "--yes").Stderr, "Password", "--supply", "--accept-new")
			if way == "supplied" {
				s.OK(append(recovery, "--supply", "Password="+original)...)
			} else {
				s.OK("stack", "up", "lost", "--accept-new", "--yes")
			}
			if plan := harness.Get(s, &belayv1.Plan{}, "stack", "plan", "lost"); !plan.GetNoChanges() ||
				(stored() == original) != (way == "supplied") {
				t.Errorf("the password went from %q to %q, and the plan is %v", original, stored(), plan)
			}
			s.OK("stack", "destroy", "lost", "--yes")
			a.wantAsNoted()
		})
	}
}

func TestARecoveryChangesNothingAndRefusesToGuess(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	text := harness.Read(t, "../../examples/network/network.yaml")
	s, lost, was := a.lose(text)
	twin := a.Moto.Must(t, "ec2 CreateInternetGateway").First("internetGatewayId")
	a.Moto.Must(t, "ec2 CreateTags ResourceId.1=%s&Tag.1.Key=belay:stack-id&Tag.1.Value=%s&Tag.2.Key=belay:path&Tag.2.Value=Gateway&Tag.3.Key=belay:token&Tag.3.Value=copied", twin, lost.GetStackId())
	recovery := func(name string, more ...string) []string {
		return slices.Concat([]string{"stack", "recover", name, "-f", harness.Template(t, text)}, identify(lost), more)
	}
	allow := a.Deny("DescribeVpcs")
	harness.WantText(t, s.Exits(2, recovery("lost", "--ignore", twin)...).Stderr, "incomplete")
	allow()
	end := a.readsOnly()
	harness.WantText(t, s.Exits(2, recovery("lost")...).Stderr, "ambiguous", twin, was["Gateway"].GetPhysicalId())
	harness.WantText(t, s.Exits(2, recovery("other", "--ignore", twin)...).Stderr, "was called lost")
	harness.WantText(t, s.Exits(1, recovery("lost", "--ignore", twin, "-p", "Cidr=10.99.0.0/16")...).Stderr, "another CidrBlock")
	s.OK(recovery("lost", "--ignore", twin)...)
	end()
	for id, resource := range s.Resources("lost") {
		if resource.GetPhysicalId() != was[id].GetPhysicalId() {
			t.Errorf("%s was %s, and is now %v", id, was[id].GetPhysicalId(), resource)
		}
	}
	if plan := harness.Get(s, &belayv1.Plan{}, "stack", "plan", "lost"); !plan.GetNoChanges() || int(plan.GetUnchanged()) != len(was) {
		t.Errorf("after the recovery, the plan is %v", plan)
	}
	harness.WantText(t, s.Exits(2, recovery("lost", "--ignore", twin)...).Stderr, "not lost")

	s.OK("stack", "up", "lost", "-p", "ZoneCount=2", "--yes")
	s.OK("stack", "destroy", "lost", "--yes")
	a.Moto.Must(t, "ec2 DeleteInternetGateway InternetGatewayId=%s", twin)
	a.wantAsNoted()
}

func TestASecondRecoveryThatFailsLeavesTheFirstOnesRecord(t *testing.T) {
	t.Parallel()
	const text = `
Parameters: {Cidr: {Type: String, Default: 10.0.0.0/16}}
Resources:
  Password: {Type: OS::Heat::RandomString}
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: !Ref Cidr}}
  Launch: {Type: AWS::AutoScaling::LaunchConfiguration, Properties: {ImageId: ami-12c6146b, InstanceType: t3.micro}}
Outputs: {Vpc: {Value: !Ref Vpc, Export: {Name: vpc}}}
`
	a := newAccount(t)
	s, lost, _ := a.lose(text)
	recovery := append([]string{"stack", "recover", "lost", "-f", harness.Template(t, text)}, identify(lost)...)
	s.OK(recovery...)
	s.OK("stack", "up", "user", "-f", harness.Template(t, "Resources: {}\nOutputs: {Vpc: {Value: !ImportValue vpc}}"), "--yes")
	onRecord := func() []string {
		return []string{s.OK("stack", "resources", "lost", "-o", "json"), s.OK("stack", "outputs", "lost"), s.OK("stack", "template",
			"lost")}
	}
	before := onRecord()

	recovery = append(recovery, "--supply", "Password=remembered")
	harness.WantText(t, s.Exits(1, append(recovery, "-p", "Cidr=10.99.0.0/16")...).Stderr, "another CidrBlock",
		"as the earlier recovery left it")
	s.WantStatus("lost", belayv1.Stack_CREATE_COMPLETE)
	if diff := cmp.Diff(before, onRecord()); diff != "" {
		t.Fatalf("the record has changed:\n%s", diff)
	}

	s.OK(recovery...)
	plan, leftovers := harness.Get(s, &belayv1.Plan{}, "stack", "plan", "lost"), harness.Get(s, &belayv1.ListLeftoversResponse{},
		"leftover", "list").GetLeftovers()
	if !plan.GetNoChanges() || len(leftovers) > 0 || len(orphans(s)) > 0 {
		t.Errorf("the plan is %v, the leftovers are %v, and the orphans %v", plan, leftovers, orphans(s))
	}
	s.OK("stack", "destroy", "user", "--yes")
	s.OK("stack", "destroy", "lost", "--yes")
	a.wantAsNoted()
}

func TestATypeThatCloudControlWillNotListHoldsUpOnlyItsOwnRecovery(t *testing.T) {
	t.Parallel()
	const text = "Resources: {Queue: {Type: AWS::SQS::Queue}, Images: {Type: AWS::ECR::Repository}}"
	a := newAccount(t)
	s, lost, _ := a.lose(text)
	refuse := func(typeName string) (end func()) {
		return a.Intercept("ListResources", awsproxy.Always, func(call *awsproxy.Call, next func() *awsproxy.Reply) *awsproxy.Reply {
			if bytes.Contains(call.Body, []byte(typeName)) {
				return call.Refuse(http.StatusBadRequest, "GeneralServiceException", "The account needs a subscription for the service.")
			}
			return next()
		})
	}
	recovery := append([]string{"stack", "recover", "lost", "-f", harness.Template(t, text)}, identify(lost)...)
	end := refuse("AWS::ECR::Repository")
	harness.WantText(t, s.Exits(2, recovery...).Stderr, "incomplete", "AWS::ECR::Repository")
	end()
	refuse("AWS::Kinesis::Stream")
	harness.WantText(t, s.Exits(0, "admin", "orphans", "--target", "aws").Stderr, "warning:", "AWS::Kinesis::Stream", "subscription")
	s.OK(recovery...)
}
