package aws

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

var (
	mentionedType = regexp.MustCompile(`\bType"?\s*:\s*["']?(\w+::[\w:]+)`)
	missingExport = regexp.MustCompile(`exports "([^"]+)"`)
)

// TestEveryNativeTemplateOfTheCorpusDeploys reports what does not, with -v.
func TestEveryNativeTemplateOfTheCorpusDeploys(t *testing.T) {
	templates := nativeTemplates(t)
	queue := make(chan string, len(templates))
	for _, path := range templates {
		queue <- path
	}
	close(queue)
	var mu sync.Mutex
	var failures []string
	t.Run("accounts", func(t *testing.T) {
		for range 3 {
			t.Run("account", func(t *testing.T) {
				t.Parallel()
				f := furnish(t)
				for path := range queue {
					if cause := f.deployAndDestroy(path); cause != "" {
						mu.Lock()
						failures = append(failures, path+": "+cause)
						mu.Unlock()
					}
				}
			})
		}
	})
	slices.Sort(failures)
	complete := len(templates) - len(failures)
	if t.Logf("%d of %d complete. The rest:\n%s", complete, len(templates), strings.Join(failures, "\n")); complete*10 < len(templates)*9 {
		t.Error("that is under 90%")
	}
}

// nativeTemplates returns the sound templates whose types all have an AWS handler of their own.
func nativeTemplates(t *testing.T) (paths []string) {
	index, native := harness.Read(t, corpus(t, "INDEX.tsv")), map[string]bool{}
	for _, served := range harness.Get(harness.Start(t), &belayv1.ListResourceTypesResponse{}, "types", "AWS::").GetTypes() {
		native[served.GetName()] = served.GetTargetKind() != "" && !served.GetFallback() && !strings.HasPrefix(served.GetName(),
			"AWS::CloudFormation::")
	}
	for line := range strings.Lines(index) {
		path, rest, _ := strings.Cut(line, "\t")
		if !strings.HasPrefix(path, "cloudformation/") || !strings.HasPrefix(rest, "accept") {
			continue
		}
		// A name with more parts is the type of a parameter.
		if !slices.ContainsFunc(mentionedType.FindAllStringSubmatch(harness.Read(t, corpus(t, path)), -1), func(match []string) bool {
			return strings.Count(match[1], "::") < 3 && !native[match[1]]
		}) {
			paths = append(paths, path)
		}
	}
	return paths
}

// furnished is an account with one of everything that templates ask to be given.
type furnished struct {
	*account
	s     *harness.Server
	has   map[string]any
	image string
}

const furniture = `
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Gateway: {Type: AWS::EC2::InternetGateway}
  Attachment: {Type: AWS::EC2::VPCGatewayAttachment, Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway}}
  A: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.250.0/24, AvailabilityZone: us-east-1a}}
  B: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.251.0/24, AvailabilityZone: us-east-1b}}
  Table: {Type: AWS::EC2::RouteTable, Properties: {VpcId: !Ref Vpc}}
  Group: {Type: AWS::EC2::SecurityGroup, Properties: {VpcId: !Ref Vpc, GroupDescription: given}}
  Key: {Type: AWS::EC2::KeyPair, Properties: {KeyName: given}}
  Zone: {Type: AWS::Route53::HostedZone, Properties: {Name: example.com}}
  Topic: {Type: AWS::SNS::Topic}
  Bucket: {Type: AWS::S3::Bucket}
  Role: {Type: AWS::IAM::Role, Properties: {AssumeRolePolicyDocument: ` + trust + `}}
  Profile: {Type: AWS::IAM::InstanceProfile, Properties: {InstanceProfileName: CloudWatchAgentAdminRole, Roles: [!Ref Role]}}
`

func furnish(t *testing.T) *furnished {
	f := &furnished{account: newAccount(t), has: map[string]any{}}
	f.s = f.server()
	f.s.OK("stack", "up", "furniture", "-f", harness.Template(t, furniture), "--target", "aws", "--yes")
	for id, resource := range f.s.Resources("furniture") {
		f.has[id] = resource.GetPhysicalId()
	}
	f.image = f.Moto.Must(t, "ec2 DescribeImages").First("imageId")
	f.Moto.Must(t, `ssm PutParameter {"Name": "/image", "Type": "String", "Value": %q}`, f.image)
	f.note()
	return f
}

// guess returns a likely value for a parameter or an export, going by its type and name.
func (f *furnished) guess(name string) string {
	for _, rule := range []struct {
		pattern string
		value   any
	}{
		{`ssm::parameter`, "/image"},
		{`keypair|keyname`, "given"},
		{`image|ami\b`, f.image},
		{`list<.*zone::name|azs$|azlist`, "us-east-1a,us-east-1b"},
		{`availabilityzone|az[a-d]?$| zonename$`, "us-east-1a"},
		{`cidr|location$`, "10.0.9.0/24"},
		{`routetable`, f.has["Table"]},
		{`list<.*subnet|subnets|subnetids`, fmt.Sprint(f.has["A"], ",", f.has["B"])},
		{`subnet(b|.*2)`, f.has["B"]},
		{`subnet`, f.has["A"]},
		{`parent.*stack$`, "parent"},
		{`securitygroup`, f.has["Group"]},
		{`internetgateway`, f.has["Gateway"]},
		{`vpc`, f.has["Vpc"]},
		{`zone.*id`, f.has["Zone"]},
		{`zone|domain`, "example.com"},
		{`topic`, f.has["Topic"]},
		{`parent-bucket|logbucket|destinationbucket`, f.has["Bucket"]},
		{`notificationbucket`, "given" + f.Account.ID}, // the accounts share the names of buckets
		{`profile`, f.has["Profile"]},
		{`role.*arn`, fmt.Sprintf("arn:aws:iam::%s:role/%s", f.Account.ID, f.has["Role"])},
		{`role`, f.has["Role"]},
		{`account`, f.Account.ID},
		{`mail`, "ops@example.com"},
		{`^number`, "1"},
	} {
		if regexp.MustCompile(rule.pattern).MatchString(strings.ToLower(name)) {
			return fmt.Sprint(rule.value)
		}
	}
	return "given1value"
}

// arguments keeps each default that does not have to name something in the account.
func (f *furnished) arguments(file string) (args []string) {
	for _, parameter := range harness.Get(f.s, &belayv1.ValidateTemplateResponse{}, "stack", "validate", "-f", file).GetParameters() {
		name, allowed := parameter.GetName(), parameter.GetAllowedValues()
		switch {
		case name == "PrivateSubnetCidr": // one template's defaults clash
			args = append(args, "-p", name+"=10.0.8.0/24")
		case !parameter.GetRequired() && !strings.Contains(parameter.GetType(), "AWS::"):
		case len(allowed) > 0:
			args = append(args, "-p", fmt.Sprint(name, "=", allowed[0].AsInterface()))
		default:
			args = append(args, "-p", name+"="+f.guess(parameter.GetType()+" "+name))
		}
	}
	return args
}

// deployAndDestroy returns why a template did not complete, or "". A leak fails the test.
func (f *furnished) deployAndDestroy(path string) (cause string) {
	file := corpus(f.t, path)
	up := append([]string{"stack", "up", "it", "-f", file, "--target", "aws", "--skip-signals", "--timeout", "3m", "--yes"},
		f.arguments(file)...)
	r, exports := f.s.Try(up...), "Resources: {}\nOutputs:\n"
	for n := 0; r.Code == 2 && missingExport.MatchString(r.Stderr); r = f.s.Try(up...) {
		for _, match := range missingExport.FindAllStringSubmatch(r.Stderr, -1) {
			n++
			exports += fmt.Sprintf("  E%d: {Value: %q, Export: {Name: %q}}\n", n, f.guess(match[1]), match[1])
		}
		f.s.OK("stack", "up", "exports", "-f", harness.Template(f.t, exports), "--yes")
	}
	switch r.Code {
	case 1:
		cause = f.s.Stack("it").GetStatusReason()
	case 2:
		_, cause, _ = strings.Cut(r.Stderr, "error: ")
	}
	if r.Code != 2 {
		if destroyed := f.s.Try("stack", "destroy", "it", "--yes"); destroyed.Code != 0 {
			f.t.Errorf("%s could not be destroyed: %s", path, f.s.Stack("it").GetStatusReason())
			f.s.OK("stack", "destroy", "it", "--force", "--yes", "--timeout", "1s")
		}
	}
	// What a template retains is listed, and so no leak.
	for _, leftover := range slices.Backward(harness.Get(f.s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers()) {
		if id := leftover.GetResource().GetId(); f.s.Try("leftover", "retry", id, "--yes").Code != 0 {
			f.s.OK("leftover", "dismiss", id, "--yes")
		}
	}
	// AWS itself makes this group for a classic load balancer that names none, and never removes it.
	for _, group := range f.Moto.Must(f.t, "ec2 DescribeSecurityGroups").All("item") {
		if strings.HasPrefix(group.First("groupName"), "default_elb_") && !slices.Contains(f.noted, "ec2 groupId "+group.First("groupId")) {
			f.Moto.Must(f.t, "ec2 DeleteSecurityGroup GroupId=%s", group.First("groupId"))
		}
	}
	before := f.noted
	f.note()
	// moto copies one of AWS's public parameters into the account when it is first read.
	f.noted = slices.DeleteFunc(f.noted, func(line string) bool { return strings.HasPrefix(line, "ssm Name /aws/service/") })
	if !slices.Equal(before, f.noted) {
		f.t.Errorf("%s leaked:\n%s", path, cmp.Diff(before, f.noted))
	}
	cause, _, _ = strings.Cut(cause, "\n")
	return cause
}
