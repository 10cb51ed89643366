package openstack

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/structpb"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/openstackmock"
	belay "github.com/belay-run/belay/sdk/go"
)

// TestHeatAnswers deploys a recording of Heat: templates, each with its output "out" or an error.
func TestHeatAnswers(t *testing.T) {
	file := os.Getenv("BELAY_HEAT_ANSWERS")
	if file == "" {
		t.Skip("set BELAY_HEAT_ANSWERS to a recording of Heat's answers")
	}
	var answers []struct {
		Name     string
		Template json.RawMessage
		Out      any
		Error    bool
	}
	harness.Must(t, json.Unmarshal([]byte(harness.Read(t, file)), &answers))
	s := harness.Start(t)
	for _, answer := range answers {
		switch r := s.Try("stack", "up", answer.Name, "--yes", "-f", harness.Template(t, string(answer.Template))); {
		case answer.Error != (r.Code != 0):
			t.Errorf("%s: Heat's error is %t, but Belay gave %s", answer.Name, answer.Error, r)
		case !answer.Error:
			if diff := cmp.Diff(answer.Out, s.Outputs(answer.Name)["out"]); diff != "" {
				t.Errorf("%s (-Heat +Belay):\n%s", answer.Name, diff)
			}
		}
	}
	t.Logf("%d answers compared", len(answers))
}

// TestHeatCorpus validates every public Heat template, and deploys and destroys
// on the mock those whose types are served. With -v it lists the rest.
func TestHeatCorpus(t *testing.T) {
	corpus := os.Getenv("BELAY_CORPUS")
	if corpus == "" {
		t.Skip("set BELAY_CORPUS to a folder of public templates with an INDEX.tsv")
	}
	root := t.TempDir() // stand-ins for missing scripts are written beside the templates
	for _, folder := range []string{"hot", "heat-cfn"} {
		harness.Must(t, os.CopyFS(filepath.Join(root, folder), os.DirFS(filepath.Join(corpus, folder))))
	}
	counts := map[string]int{}
	for row := range strings.Lines(harness.Read(t, filepath.Join(corpus, "INDEX.tsv"))) {
		name, _, _ := strings.Cut(row, "\t")
		if strings.HasPrefix(name, "hot/") || strings.HasPrefix(name, "heat-cfn/") {
			t.Run(name, func(t *testing.T) { counts[tryPublicTemplate(t, root, name)]++ })
		}
	}
	t.Log(counts)
}

const notServed = "valid, with a type that is not served on OpenStack"

func tryPublicTemplate(t *testing.T, root, name string) (outcome string) {
	s := harness.Start(t)
	files, validation := validateWithStandIns(s, root, name)
	if !validation.GetValid() {
		t.Fatalf("it does not validate: %v", validation.GetDiagnostics())
	}
	for _, warning := range validation.GetDiagnostics() {
		if strings.Contains(warning.GetMessage(), "no provider serves") {
			t.Log(warning.GetMessage())
			return notServed
		}
	}
	cloud := harness.StartMockCloud(s)
	spec := &belayv1.StackSpec{Targets: []*belayv1.TargetBinding{{Target: "cloud"}}, Parameters: argumentsFor(cloud,
		validation.GetParameters())}
	var failure string
	for range 5 {
		failure = deployPublicTemplate(s, files, spec)
		// The cloud is given whatever images, flavors and keys the template expects.
		missing := regexp.MustCompile(`no (?:glance\.|nova\.)?(image|flavor|keypair) "([^"]+)"|Invalid (keypair)s: "([^"]+)"`).FindStringSubmatch(failure)
		if missing == nil {
			break
		}
		cloud.Seed(missing[1]+missing[3]+"s", openstackmock.Object{"name": missing[2], "id": missing[4]})
	}
	if s.Try("stack", "show", "public").Code == 0 {
		s.OK("stack", "destroy", "public", "--yes")
	}
	cloud.WantEmpty()
	if strings.Contains(failure, "needs a target of kind aws") {
		t.Log(failure)
		return notServed
	} else if failure != "" {
		t.Fatal(failure)
	}
	return "deployed and destroyed"
}

func validateWithStandIns(s *harness.Server, root, name string) (*belay.Bundler, *belayv1.ValidateTemplateResponse) {
	for {
		files, err := belay.NewBundler(filepath.Join(root, name), belay.BundleOptions{Root: root})
		harness.Must(s.T, err)
		validation, err := s.Client.Validate(s.T.Context(), &belayv1.ValidateTemplateRequest{Dialect: "heat"}, files)
		harness.Must(s.T, err)
		at := slices.IndexFunc(validation.GetDiagnostics(), func(d *belayv1.Diagnostic) bool {
			return d.GetMissingFile() != "" && !harness.Exists(filepath.Join(root, d.GetMissingFile()))
		})
		if at < 0 {
			return files, validation
		}
		standIn := filepath.Join(root, validation.GetDiagnostics()[at].GetMissingFile())
		harness.Must(s.T, os.MkdirAll(filepath.Dir(standIn), 0o755))
		harness.Must(s.T, os.WriteFile(standIn, []byte("# a stand-in\n"), 0o644))
	}
}

// argumentsFor guesses from its name what each parameter wants.
func argumentsFor(c harness.MockCloud, declared []*belayv1.ParameterDeclaration) map[string]*structpb.Value {
	arguments := map[string]*structpb.Value{}
	for _, parameter := range declared {
		guess, always := "Passw0rd!", false
		for _, rule := range []struct {
			pattern, text string
			always        bool
		}{
			{"cidr", "10.1.0.0/24", false}, {"gateway", "10.1.0.1", false}, {"pool_start", "10.1.0.9", false},
			{"pool_end", "10.1.0.99", false},
			{"external_server", "outsider", true}, {"pub.*key", "ssh-ed25519 AAAA", false},
			{"key_?(pair_?)?name|^key$", openstackmock.KeyName, false},
			{"image", openstackmock.Image, false}, {"flavor|instance_?type", "m1.small", false}, {"net_name", "made", false},
			{"(public|external|floating).*net", openstackmock.PublicNetwork, true}, {"sub_?net", openstackmock.PrivateSubnet, true},
			{"net(work)?(_id)?$", openstackmock.PrivateNetwork, true}, {"instance_id", "outsider", false}, {"zone", "nova", false},
			{"index", "0", false}, {"size|count|num|port|lengths", "8", false}, {"email", "a@example.com", false},
			{"metadata", "{}", false},
			{"^admin_pass$", "Passw0rd", false}, {"pool_id", "outside-pool", false}, {"security_group", "default", false},
		} {
			if regexp.MustCompile(rule.pattern).MatchString(strings.ToLower(parameter.GetName())) {
				guess, always = rule.text, rule.always
				break
			}
		}
		switch guess {
		case "outsider":
			guess = c.Boot()
		case "outside-pool":
			c.Seed("loadbalancers", openstackmock.Object{"id": guess, "provisioning_status": "ACTIVE"})
			c.Seed("pools", openstackmock.Object{"name": guess, "loadbalancer_id": guess})
		}
		if allowed := parameter.GetAllowedValues(); parameter.GetRequired() && len(allowed) > 0 {
			arguments[parameter.GetName()] = allowed[0]
		} else if parameter.GetRequired() || always {
			arguments[parameter.GetName()] = structpb.NewStringValue(guess)
		}
	}
	return arguments
}

// deployPublicTemplate plays the instances that signal, and returns what went wrong.
func deployPublicTemplate(s *harness.Server, files *belay.Bundler, spec *belayv1.StackSpec) (failure string) {
	ctx, cancel := context.WithTimeout(s.T.Context(), harness.Patience)
	var guest sync.WaitGroup
	defer guest.Wait()
	defer cancel()
	_, spec, err := s.Client.Plan(ctx, &belayv1.PlanStackRequest{Stack: "public", Spec: spec}, files)
	if err != nil {
		return err.Error()
	}
	started, err := s.Client.Stacks.ApplyStack(ctx, &belayv1.ApplyStackRequest{Stack: "public", Spec: spec})
	harness.Must(s.T, err)
	guest.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			listed, _ := s.Client.Stacks.ListResources(ctx, &belayv1.ListResourcesRequest{Stack: "public"})
			for _, resource := range listed.GetResources() {
				if strings.HasSuffix(resource.GetType(), "::WaitCondition") && resource.GetStatus() == belayv1.Resource_CREATE_IN_PROGRESS {
					_, _ = s.Client.Stacks.SignalResource(ctx,
						&belayv1.SignalResourceRequest{Stack: "public", LogicalId: resource.GetLogicalId()})
				}
			}
		}
	})
	op, err := s.Client.Wait(ctx, started.GetOperation().GetId())
	harness.Must(s.T, err)
	if op.GetState() != belayv1.Operation_SUCCEEDED {
		return fmt.Sprint(op.GetState(), ": ", op.GetReason())
	}
	return ""
}
