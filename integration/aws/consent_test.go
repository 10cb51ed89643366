package aws

import (
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/harness/awsaccount"
	"github.com/belay-run/belay/integration/services"
)

func TestAMoveToAnotherRegionNeedsAFlag(t *testing.T) {
	t.Parallel()
	s, east, west := startInThreePlaces(t)
	queuesIn := func(account services.Account) int {
		listed, err := sqs.NewFromConfig(awsaccount.Config(account)).ListQueues(t.Context(), &sqs.ListQueuesInput{})
		harness.Must(t, err)
		return len(listed.QueueUrls)
	}
	s.OK("stack", "up", "q", "-f", harness.Template(t, "Resources: {Queue: {Type: AWS::SQS::Queue}}"), "--target", "east", "--yes")

	renamed := harness.Template(t, "Resources: {Another: {Type: AWS::SQS::Queue}}")
	aliased := harness.Template(t, "Resources: {Queue: {Type: AWS::SQS::Queue, Metadata: {Belay: {Target: far}}}}")
	for _, flags := range [][]string{
		{"--target", "west"}, {"--target", "other"}, {"--target", "west", "-f", renamed}, {"--target", "far=west", "-f", aliased},
	} {
		harness.WantText(t, s.Exits(2, append([]string{"stack", "up", "q", "--yes"}, flags...)...).Stderr, "would move Queue", "us-east-1",
			"--allow-move")
	}
	if queuesIn(east) != 1 || queuesIn(west) != 0 {
		t.Fatal("a refused move changed something")
	}

	// Another target for the same place moves nothing.
	s.AddTarget("same", "aws", east.Settings())
	s.OK("stack", "up", "q", "--target", "same", "--yes")
	s.OK("stack", "up", "q", "--target", "west", "--allow-move", "--yes")
	if queuesIn(east) != 0 || queuesIn(west) != 1 {
		t.Error("the queue did not move")
	}
	harness.WantText(t, s.Exits(2, "stack", "up", "q", "--revision", "1", "--yes").Stderr, "--allow-move")
}

func TestARepairDoesNotReplaceWhatUsesAMissingObject(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s := a.server()
	s.OK("stack", "up", "s", "--target", "aws", "--yes", "-f", harness.Template(t, `
Resources:
  Topic: {Type: AWS::SNS::Topic}
  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: !GetAtt Topic.TopicName}}`))
	a.Moto.Must(t, "sns DeleteTopic TopicArn=%s", s.Resources("s")["Topic"].GetPhysicalId())
	queues := a.queues()

	harness.WantText(t, s.Exits(2, "stack", "drift", "s", "--repair", "--yes").Stderr, "would replace Queue", "--replace Queue")
	a.wantQueues(queues...)
}

func TestAFailedImportIsNotForgotten(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s := a.server()
	vpc := func() string { return a.Moto.Must(t, "ec2 CreateVpc CidrBlock=10.0.0.0/16").First("vpcId") }
	first, second := vpc(), vpc()
	a.note()
	file := harness.Template(t, `
Parameters: {Fail: {Type: String}}
Resources:
  A: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  B: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Check: {Type: OS::Heat::TestResource, DependsOn: [A, B], Properties: {fail: !Ref Fail}}
`)
	plan := []string{"stack", "plan", "s", "-f", file, "--target", "aws", "-p", "Fail=false"}
	harness.WantText(t, s.Exits(2, append(plan, "--import", "A=vpc-0000000a", "--import", "B=vpc-0000000b")...).Stderr,
		"Resources.A", "vpc-0000000a", "Resources.B", "vpc-0000000b")
	harness.WantText(t, s.Exits(2, append(plan, "--import", "A="+first, "--import", "B="+first)...).Stderr, "already this stack's A")

	s.Exits(1, "stack", "import", "s", "A="+first, "B="+second, "-f", file, "--target", "aws", "-p", "Fail=true", "--yes")
	s.WantStatus("s", belayv1.Stack_ROLLBACK_COMPLETE)
	s.Exits(1, "stack", "up", "s", "--yes")
	for _, change := range harness.Get(s, &belayv1.Plan{}, "stack", "plan", "s", "--forget-imports").GetChanges() {
		if change.GetAction() != belayv1.Change_ADD {
			t.Errorf("with the imports forgotten, the plan has %v", change)
		}
	}
	s.OK("stack", "up", "s", "-p", "Fail=false", "--yes")
	if now := s.Resources("s"); now["A"].GetPhysicalId() != first || now["B"].GetPhysicalId() != second {
		t.Errorf("the stack has %v", now)
	}
	a.wantAsNoted()
}

func TestAReapSparesAProtectedStack(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	former := a.server()
	const queue = "{Type: AWS::SQS::Queue, Properties: {QueueName: !Sub '${AWS::StackName}-%s'}}"
	one := harness.Template(t, fmt.Sprintf("Resources: {A: "+queue+"}", "a"))
	for _, name := range []string{"guarded", "released"} {
		former.OK("stack", "up", name, "-f", one, "--target", "aws", "--yes")
		former.OK("stack", "protect", name)
	}
	former.OK("stack", "up", "guarded", "--yes", "-f", harness.Template(t, fmt.Sprintf("Resources: {A: "+queue+", B: "+queue+"}", "a",
		"b")))
	former.OK("stack", "unprotect", "released")
	former.Kill()

	reapAll(a.server(), 2)
	a.wantQueues("guarded-a", "guarded-b")
}

func TestThePlanShowsWhatAnAssociationAlters(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s := a.server()
	stack := func(association, dependsOn string) string {
		return harness.Template(t, `
Resources:
  Instance: {Type: AWS::EC2::Instance, Properties: {ImageId: ami-12c6146b, InstanceType: t3.micro}}
  Address: {Type: AWS::EC2::EIP}
  Note: {Type: AWS::SSM::Parameter, DependsOn: [`+dependsOn+
			`], Properties: {Name: note, Type: String, Value: !Sub "at ${Instance.PublicIp}"}}
`+association+`
Outputs:
  Reached: {Value: !Sub "at ${Instance.PublicIp}"}
  Fixed: {Value: !Sub "at ${Address}"}
`)
	}
	apply := func(file string) (noted string) {
		t.Helper()
		plan := harness.Get(s, &belayv1.Plan{}, "stack", "plan", "s", "-f", file)
		updatesNote := slices.ContainsFunc(plan.GetChanges(), func(change *belayv1.Change) bool { return change.GetLogicalId() == "Note" })
		if !updatesNote || len(plan.GetOutputs()) != 1 || !plan.GetOutputs()[0].GetKnownAfterApply() {
			t.Errorf("the plan misses the address: %v", plan)
		}
		s.OK("stack", "up", "s", "-f", file, "--yes")
		noted = a.Moto.Must(t, `ssm GetParameter {"Name": "note"}`).First("Value")
		if again := harness.Get(s, &belayv1.Plan{}, "stack", "plan", "s"); !again.GetNoChanges() || s.Outputs("s")["Reached"] != noted {
			t.Errorf("the note is %q, the outputs are %v, and the next plan is %v", noted, s.Outputs("s"), again)
		}
		return noted
	}
	s.OK("stack", "up", "s", "-f", stack("", ""), "--target", "aws", "--yes")
	fixed := s.Outputs("s")["Fixed"]

	const joined = "  Join: {Type: AWS::EC2::EIPAssociation, Properties: {InstanceId: !Ref Instance, AllocationId: !GetAtt Address.AllocationId}}"
	if noted := apply(stack(joined, "Join")); noted != fixed {
		t.Errorf("with the association, the note is %q and not %q", noted, fixed)
	}
	if noted := apply(stack("", "")); noted == fixed {
		t.Errorf("without the association, the note is still %q", noted)
	}
}

func TestARepairDoesNotDiscardAHeldUpdate(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.OK("stack", "up", "s", "--yes", "-f", harness.Template(t, "Resources: {}"))
	s.Exits(1, "stack", "up", "s", "--on-failure", "hold", "--yes", "-f", harness.Template(t, `
Resources:
  New: {Type: Belay::Local::File, Properties: {Path: new}}
  Check: {Type: OS::Heat::TestResource, DependsOn: New, Properties: {fail: true}}`))
	harness.WantText(t, s.Exits(2, "stack", "drift", "s", "--repair", "--yes").Stderr, "half made")
	s.WantFiles("new")
}

func TestGoingBackToAFailedImportKeepsItsIDs(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s := a.server()
	vpc := a.Moto.Must(t, "ec2 CreateVpc CidrBlock=10.0.0.0/16").First("vpcId")
	s.OK("stack", "up", "s", "--target", "aws", "--yes", "-f", harness.Template(t, "Resources: {}"))
	s.Exits(1, "stack", "import", "s", "Vpc="+vpc, "-p", "Fail=true", "--yes", "-f", harness.Template(t, `
Parameters: {Fail: {Type: String}}
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Check: {Type: OS::Heat::TestResource, DependsOn: Vpc, Properties: {fail: !Ref Fail}}`))
	s.OK("stack", "up", "s", "--tag", "a=b", "--yes")
	s.OK("stack", "up", "s", "--revision", "2", "-p", "Fail=false", "--yes")
	if made := s.Resources("s")["Vpc"].GetPhysicalId(); made != vpc {
		t.Errorf("the stack has %s, and not %s", made, vpc)
	}
}
