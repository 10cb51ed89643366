package aws

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/awsproxy"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
)

const trust = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":"ec2.amazonaws.com"},"Action":"sts:AssumeRole"}]}`

const roleStack = `
Resources:
  Queue: {Type: AWS::SQS::Queue}
  Role: {Type: AWS::IAM::Role, DependsOn: Queue, Properties: {RoleName: prod-master, AssumeRolePolicyDocument: ` + trust + `}}
`

// account is a strict AWS account, with what was in it when it was last noted.
type account struct {
	*awsproxy.Proxy
	t     *testing.T
	noted []string
}

func newAccount(t *testing.T) *account {
	a := &account{Proxy: awsproxy.Start(t, services.MotoAccount(t)), t: t}
	a.note()
	return a
}

func (a *account) note() { a.noted = a.Moto.Inventory(a.t) }

func (a *account) wantAsNoted() {
	a.t.Helper()
	if diff := cmp.Diff(a.noted, a.Moto.Inventory(a.t)); diff != "" {
		a.t.Fatalf("the account is not as it was:\n%s", diff)
	}
}

// server starts an installation of its own, with the account as its target "aws".
func (a *account) server() *harness.Server {
	s := harness.Start(a.t)
	s.AddTarget("aws", "aws", a.Account.Settings())
	return s
}

// foreignRole makes someone else's role, and returns a check that it is unchanged.
func (a *account) foreignRole() (wantUntouched func()) {
	a.Moto.Must(a.t, "iam CreateRole RoleName=prod-master&Tags.member.1.Key=owner&Tags.member.1.Value=them&AssumeRolePolicyDocument=%s",
		url.QueryEscape(trust))
	a.note()
	describe := func() []string { return a.Moto.Must(a.t, "iam GetRole RoleName=prod-master").Lines("RequestId") }
	before := describe()
	return func() {
		a.t.Helper()
		if diff := cmp.Diff(before, describe()); diff != "" {
			a.t.Fatalf("someone else's role has changed:\n%s", diff)
		}
	}
}

func TestARoleThatWasThereFirstIsNeverTouched(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	wantUntouched, s, file := a.foreignRole(), a.server(), harness.Template(t, roleStack)
	harness.WantText(t, s.Exits(1, "stack", "up", "prod", "-f", file, "--target", "aws", "--yes").Stderr, "Role", "prod-master",
		"already exists")
	s.WantStatus("prod", belayv1.Stack_ROLLBACK_COMPLETE)
	wantUntouched()

	s.Exits(1, "stack", "up", "prod", "--on-failure", "hold", "--yes")
	s.OK("stack", "destroy", "prod", "--yes")
	wantUntouched()

	s.Exits(1, "stack", "up", "prod", "-f", file, "--target", "aws", "--on-failure", "hold", "--yes")
	s.Kill()
	reapAll(a.server(), 1)
	wantUntouched()
	a.wantAsNoted()
}

func TestTwoStacksOfOneNameNeverTouchEachOthersObjects(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	first, second, file := a.server(), a.server(), harness.Template(t, roleStack)
	empty := a.noted
	// They race for the one name.
	ids := []string{
		first.Begin("stack", "up", "prod", "-f", file, "--target", "aws"),
		second.Begin("stack", "up", "prod", "-f", file, "--target", "aws"),
	}
	op, err := first.Client.Wait(t.Context(), ids[0])
	harness.Must(t, err)
	if op.GetState() == belayv1.Operation_FAILED {
		first, second, ids[0], ids[1] = second, first, ids[1], ids[0]
	}
	first.Await(ids[0], belayv1.Operation_SUCCEEDED)
	harness.WantText(t, second.Await(ids[1], belayv1.Operation_FAILED).GetReason(), "prod-master")
	a.note()

	second.OK("stack", "up", "prod", "-f", harness.Template(t, "Resources: {Queue: {Type: AWS::SQS::Queue}}"), "--yes")
	second.OK("stack", "destroy", "prod", "--yes")
	theirs := first.Stack("prod").GetId()
	harness.WantText(t, second.Exits(2, "admin", "reap", "--target", "aws", "--stack-id", theirs, "--yes").Stderr, "--from-installation")
	harness.WantText(t, first.Exits(2, "admin", "reap", "--target", "aws", "--stack-id", theirs, "--yes").Stderr, "on record")
	a.wantAsNoted()
	harness.WantText(t, first.OK("stack", "drift", "prod"), "2 of 2 objects in sync")

	first.OK("stack", "destroy", "prod", "--yes")
	a.noted = empty
	a.wantAsNoted()
}

func TestAnImportThatIsRolledBackLeavesTheObjectAsItWas(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	wantUntouched, s := a.foreignRole(), a.server()
	failing := harness.Template(t, roleStack+"  Fails: {Type: OS::Heat::TestResource, DependsOn: Role, Properties: {fail: true}}\n")
	harness.WantText(t, s.Exits(1, "stack", "import", "prod", "Role=prod-master", "-f", failing, "--target", "aws", "--yes").Stderr,
		"CREATE_COMPLETE     Role", "import was undone")
	wantUntouched()
	a.wantAsNoted()

	harness.WantText(t, s.Exits(2, "stack", "import", "prod", "Role=absent", "-f", harness.Template(t, roleStack), "--yes").Stderr,
		"absent")
	harness.WantText(t, s.Exits(2, "stack", "import", "prod", "Rol=prod-master", "--yes").Stderr, `"Role"`)
	s.OK("stack", "import", "prod", "Role=prod-master", "-f", harness.Template(t, roleStack), "--yes")
	if !slices.Contains(a.Moto.Must(t, "iam GetRole RoleName=prod-master").Texts("Value"), s.Stack("prod").GetId()) {
		t.Error("the imported role has no mark")
	}
	if plan := harness.Get(s, &belayv1.Plan{}, "stack", "plan", "prod"); !plan.GetNoChanges() {
		t.Errorf("after the import, the plan is %v", plan)
	}
	s.OK("stack", "destroy", "prod", "--yes")
	a.wantAsNoted()
}

func TestABucketIsEmptiedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s := a.server()
	s.OK("stack", "up", "data", "--target", "aws", "--yes", "-f", harness.Template(t, `
Resources:
  Bucket: {Type: AWS::S3::Bucket}
  Queue: {Type: AWS::SQS::Queue}
`))
	bucket := s.Resources("data")["Bucket"].GetPhysicalId()
	a.Moto.Must(t, "s3 PUT /%s/old from before versioning", bucket)
	a.Moto.Must(t, "s3 PUT /%s?versioning <VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>", bucket)
	for i := range 1010 {
		a.Moto.Must(t, "s3 PUT /%s/key%d data", bucket, i%100)
	}
	a.Moto.Must(t, "s3 DELETE /%s/key0", bucket)

	harness.WantText(t, s.Exits(1, "stack", "destroy", "data", "--yes").Stderr, "--empty-buckets")
	if left, keys := s.Resources("data"), a.Moto.Must(t, "s3 GET /%s", bucket).Texts("Key"); len(left) != 1 || len(keys) != 100 {
		t.Fatalf("the record holds %v, and the bucket %d keys", left, len(keys))
	}
	s.OK("stack", "destroy", "data", "--empty-buckets", "--yes")
	a.wantAsNoted()
}

func TestAnUpdateEmptiesTheBucketsThatItRemovesOnlyOnRequest(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s := a.server()
	s.OK("stack", "up", "data", "--target", "aws", "--yes", "-f", harness.Template(t,
		"Resources: {Goes: {Type: AWS::S3::Bucket}, Stays: {Type: AWS::S3::Bucket}}"))
	goes, stays := s.Resources("data")["Goes"].GetPhysicalId(), s.Resources("data")["Stays"].GetPhysicalId()
	a.Moto.Must(t, "s3 PUT /%s/key data", goes)
	a.Moto.Must(t, "s3 PUT /%s/key data", stays)

	harness.WantText(t, s.Exits(1, "stack", "up", "data", "--yes", "-f", harness.Template(t,
		"Resources: {Stays: {Type: AWS::S3::Bucket}}")).Stderr, goes, "--empty-buckets")
	s.WantStatus("data", belayv1.Stack_UPDATE_CLEANUP_FAILED)
	a.Moto.Must(t, "s3 GET /%s/key", goes)

	s.OK("stack", "up", "data", "--empty-buckets", "--yes")
	if buckets := a.Moto.Must(t, "s3 GET /").Texts("Name"); !slices.Equal(buckets, []string{stays}) {
		t.Errorf("the buckets are %v", buckets)
	}
	a.Moto.Must(t, "s3 GET /%s/key", stays)
}

func TestABucketThatMayOrMayNotBeOursIsListedAndLeft(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s, name := a.server(), "contested-"+a.Account.ID
	// A store that drops the tags makes the bucket, and the reply never comes.
	a.Intercept("CreateBucket", 1, func(call *awsproxy.Call, _ func() *awsproxy.Reply) *awsproxy.Reply {
		_, _, _ = a.Moto.Do(t.Context(), "s3 PUT /"+name)
		return call.Refuse(http.StatusInternalServerError, "InternalError", "We encountered an internal error.")
	})
	file := harness.Template(t, "Resources: {Bucket: {Type: AWS::S3::Bucket, Properties: {BucketName: "+name+"}}}")
	harness.WantText(t, s.Exits(1, "stack", "up", "data", "-f", file, "--target", "aws", "--yes").Stderr, "already exists")
	s.WantStatus("data", belayv1.Stack_ROLLBACK_COMPLETE)
	harness.WantText(t, s.OK("leftover", "list"), "Bucket", "The reply to its create was lost")
	a.Moto.Must(t, "s3 HEAD /%s", name)
}

func TestAnAttributeThatALaterResourceChangesIsReadAgain(t *testing.T) {
	t.Parallel()
	s := newAccount(t).server()
	s.OK("stack", "up", "net", "--target", "aws", "--yes", "-f", harness.Template(t, `
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Block: {Type: AWS::EC2::VPCCidrBlock, Properties: {VpcId: !Ref Vpc, AmazonProvidedIpv6CidrBlock: true}}
  Seen: {Type: OS::Heat::Value, DependsOn: Block, Properties: {value: !Join [",", !GetAtt Vpc.Ipv6CidrBlocks]}}
Outputs: {Blocks: {Value: !GetAtt Seen.value}}
`))
	harness.WantText(t, fmt.Sprint(s.Outputs("net")["Blocks"]), "::/56")
	if plan := harness.Get(s, &belayv1.Plan{}, "stack", "plan", "net"); !plan.GetNoChanges() {
		t.Errorf("what was read again is not on record: the plan is %v", plan)
	}
}

func TestDriftIsShownAndRepaired(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s := a.server()
	s.OK("stack", "up", "app", "--target", "aws", "--yes", "-f", harness.Template(t, `
Resources:
  Queue: {Type: AWS::SQS::Queue, Properties: {VisibilityTimeout: 45}}
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Subnet: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24}}
  Pointer: {Type: AWS::SSM::Parameter, Properties: {Type: String, Value: !Ref Subnet}}
`))
	drifted := func() (lines []string) {
		for _, drift := range harness.Get(s, &belayv1.DetectDriftResponse{}, "stack", "drift", "app").GetResources() {
			line := fmt.Sprint(drift.GetLogicalId(), " ", drift.GetState())
			for _, d := range drift.GetDifferences() {
				line += fmt.Sprint(" ", d.GetPath(), " ", d.GetBefore().AsInterface(), " → ", d.GetAfter().AsInterface())
			}
			if !strings.HasSuffix(line, "IN_SYNC") {
				lines = append(lines, line)
			}
		}
		return lines
	}
	before := s.Resources("app")
	a.Moto.Must(t, `sqs SetQueueAttributes {"QueueUrl": %q, "Attributes": {"VisibilityTimeout": "5"}}`, before["Queue"].GetPhysicalId())
	a.Moto.Must(t, "ec2 DeleteSubnet SubnetId=%s", before["Subnet"].GetPhysicalId())
	if diff := cmp.Diff([]string{"Queue CHANGED VisibilityTimeout 45 → 5", "Subnet MISSING"}, drifted()); diff != "" {
		t.Fatal(diff)
	}
	s.OK("stack", "drift", "app", "--repair", "--yes")
	after := s.Resources("app")
	pointer := a.Moto.Must(t, `ssm GetParameter {"Name": %q}`, after["Pointer"].GetPhysicalId()).First("Value")
	if lines := drifted(); len(lines) > 0 || pointer != after["Subnet"].GetPhysicalId() || pointer == before["Subnet"].GetPhysicalId() {
		t.Errorf("after the repair the drift is %v, and the pointer %s", lines, pointer)
	}
	s.OK("stack", "destroy", "app", "--yes")
	a.wantAsNoted()
}

func TestAnImportTakesOnlyWhatItShould(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s := a.server()
	const queue = "Resources: {Q: {Type: AWS::SQS::Queue, DeletionPolicy: %s, Properties: {QueueName: %s}}}"
	s.OK("stack", "up", "first", "-f", harness.Template(t, fmt.Sprintf(queue, "Retain", "jobs")), "--target", "aws", "--yes")
	id := s.Resources("first")["Q"].GetPhysicalId()
	adopt := func(code int, path, file string) string {
		return s.Exits(code, "stack", "import", "second", path+"="+id, "-f", file, "--target", "aws", "--yes").Stderr
	}
	file := harness.Template(t, fmt.Sprintf(queue, "Delete", "jobs"))
	harness.WantText(t, adopt(2, "Q", file), "belongs to the stack first")
	s.OK("stack", "destroy", "first", "--yes")
	harness.WantText(t, adopt(2, "Q", harness.Template(t, fmt.Sprintf(queue, "Delete", "other"))), "other", "not that of")

	// Its cell commits, and then the stack rolls back.
	tags := func() []string { return a.Moto.Must(t, `sqs ListQueueTags {"QueueUrl": %q}`, id).Lines() }
	before := tags()
	harness.WantText(t, adopt(1, "F/one/Q", harness.Write(t, "root.yaml", `
Resources:
  F: {Type: Belay::Cells, Properties: {Template: cell.yaml, Cells: {one: {}}}}
  Fails: {Type: OS::Heat::TestResource, DependsOn: F, Properties: {fail: true}}
`, "cell.yaml", harness.Read(t, file))), "import was undone")
	if diff := cmp.Diff(before, tags()); diff != "" || len(before) == 0 {
		t.Fatalf("the leftover's mark is not as it was:\n%s", diff)
	}

	adopt(0, "Q", file)
	if leftovers := harness.Get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers(); len(leftovers) > 0 {
		t.Errorf("it is still listed: %v", leftovers)
	}
	s.OK("stack", "destroy", "second", "--yes")
	a.wantAsNoted()
	tagged := "Parameters: {P: {Type: String, NoEcho: true, Default: canary}}\nResources: {Q: {Type: AWS::SQS::Queue, Properties: {Tags: [{Key: k, Value: !Ref P}]}}}"
	harness.WantText(t, s.Exits(2, "stack", "plan", "third", "-f", harness.Template(t, tagged), "--target", "aws").Stderr,
		"a tag is visible")
}
