package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

const site = `
Description: A site
Parameters:
  Title: {Type: String, Default: Hello}
  Styles: {Type: String, Default: one.css}
Resources:
  Folder: {Type: Belay::Local::Directory, Properties: {Path: site}}
  Sheet: {Type: Belay::Local::File, Properties: {Path: !Sub "${Folder}/${Styles}", Content: ""}}
  Page: {Type: Belay::Local::File, Properties: {Path: !Sub "${Folder}/index.html", Content: !Sub "${Title} ${Sheet}"}}
Outputs:
  Page: {Value: !Ref Page}
`

func TestAStackIsCreatedUpdatedAndDestroyed(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, flags ...string) {
		s := start(t, flags...)
		s.ok("stack", "up", "web", "-f", template(t, site), "-p", "Title=One", "--tag", "team=a", "--yes")
		first := s.wantStatus("web", belayv1.Stack_CREATE_COMPLETE)
		s.wantFiles("site", "site/index.html", "site/one.css")

		plan := get(s, &belayv1.Plan{}, "stack", "plan", "web", "-p", "Styles=two.css")
		var changes []string
		for _, change := range plan.GetChanges() {
			difference := change.GetDifferences()[0]
			changes = append(changes, fmt.Sprint(change.GetLogicalId(), " ", change.GetAction(), " ", difference.GetPath(), " ", difference.GetForcesReplacement()))
		}
		if diff := cmp.Diff([]string{"Page UPDATE Content false", "Sheet REPLACE Path true"}, changes); diff != "" || plan.GetUnchanged() != 1 {
			t.Errorf("the plan is wrong, with %d unchanged:\n%s", plan.GetUnchanged(), diff)
		}
		s.ok("stack", "up", "web", "-p", "Styles=two.css", "--yes")
		s.wantFiles("site", "site/index.html", "site/two.css")
		if page := read(t, s.local("site/index.html")); page != "One site/two.css" {
			t.Errorf("the page is %q, so an omitted parameter was not kept", page)
		}
		if tags := s.wantStatus("web", belayv1.Stack_UPDATE_COMPLETE).GetTags(); tags["team"] != "a" {
			t.Errorf("the omitted tags became %v", tags)
		}

		s.ok("stack", "up", "web", "--reset-param", "Title", "--yes")
		wantText(t, read(t, s.local("site/index.html")), "Hello")
		s.ok("stack", "up", "web", "--revision", "1", "--yes")
		if page := read(t, s.local("site/index.html")); page != "One site/one.css" {
			t.Errorf("back at revision 1, the page is %q", page)
		}
		if revisions := get(s, &belayv1.ListRevisionsResponse{}, "stack", "revisions", "web").GetRevisions(); len(revisions) != 4 ||
			revisions[0].GetState() != belayv1.Revision_CURRENT || revisions[3].GetState() != belayv1.Revision_SUPERSEDED {
			t.Errorf("the history is %v", revisions)
		}

		s.ok("stack", "destroy", "web", "--yes")
		s.wantFiles()
		s.exits(2, "stack", "show", "web")
		s.wantStatus(first.GetId(), belayv1.Stack_DELETE_COMPLETE)
		s.ok("stack", "up", "web", "-f", template(t, site), "--yes")
		if s.stack("web").GetId() == first.GetId() {
			t.Error("a new stack of the same name has the old one's ID")
		}
	})
}

func TestOnlyWhatChangedIsTouched(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.ok("stack", "up", "web", "-f", template(t, site), "--yes")
	touched := func(text string) (resources int) {
		for _, event := range s.events(s.begin("stack", "up", "web", "-f", template(t, text))) {
			if event.GetResource() != nil {
				resources++
			}
		}
		return resources
	}
	wantText(t, s.exits(0, "stack", "up", "web", "-f", template(t, site), "--yes").String(), "nothing to change")
	if stack := s.wantStatus("web", belayv1.Stack_CREATE_COMPLETE); stack.GetRevision() != 1 {
		t.Errorf("an identical template made revision %d", stack.GetRevision())
	}
	if n := touched(strings.Replace(site, "A site", "The site", 1) + "  Count: {Value: 3}\n"); n != 0 {
		t.Errorf("a change of description and outputs caused %d resource events", n)
	}
	if s.stack("web").GetDescription() != "The site" || len(s.outputs("web")) != 2 {
		t.Errorf("the change did not take: %v", s.stack("web"))
	}
	if n := touched(strings.Replace(site, "${Title} ", "", 1)); n != 2 {
		t.Errorf("a change of one resource caused %d resource events", n)
	}
}

func TestAnExportInUseCannotBeRemoved(t *testing.T) {
	t.Parallel()
	s := start(t)
	base := "Resources: {}\nOutputs: {Zone: {Value: north, Export: {Name: zone}}}\n"
	user := template(t, "Resources: {Note: {Type: Belay::Local::File, Properties: {Path: !Ref AWS::StackName, Content: !ImportValue zone}}}")
	wantText(t, s.exits(2, "stack", "up", "early", "-f", user, "--yes").stderr, "stack.yaml:1:", `exports "zone"`)
	s.ok("stack", "up", "base", "-f", template(t, base), "--yes")
	s.ok("stack", "up", "b", "-f", user, "--yes")
	s.ok("stack", "up", "a", "-f", user, "--yes")
	wantText(t, read(t, s.local("a")), "north")

	wantText(t, s.exits(2, "stack", "destroy", "base", "--force", "--yes").stderr, "imported by a, b")
	wantText(t, s.exits(2, "stack", "up", "base", "-f", template(t, "Resources: {}"), "--yes").stderr, "removed", "imported by a, b")
	wantText(t, s.exits(2, "stack", "up", "base", "-f", template(t, strings.Replace(base, "north", "south", 1)), "--yes").stderr, "changed")
	wantText(t, s.exits(2, "stack", "up", "rival", "-f", template(t, base), "--yes").stderr, "base already exports")

	s.ok("stack", "destroy", "a", "--yes")
	s.ok("stack", "up", "b", "-f", template(t, "Resources: {}"), "--yes")
	s.ok("stack", "destroy", "base", "--yes")
}

func TestBadInputIsRefusedAndStoresNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	file := func(properties string) string {
		return "Resources:\n  F:\n    Type: Belay::Local::File\n    Properties: " + properties
	}
	for name, c := range map[string]struct {
		template string
		flags    []string
		want     []string
	}{
		"malformed YAML":    {"Resources:\n  A: [", nil, []string{"stack.yaml:"}},
		"malformed JSON":    {`{"Resources": {"A": }}`, nil, []string{"stack.yaml:1:21"}},
		"empty":             {"", nil, []string{"stack.yaml", "empty"}},
		"binary":            {"\x00\xff\xfe\x01", nil, []string{"stack.yaml"}},
		"duplicate ID":      {"Resources:\n  A: {Type: OS::Heat::None}\n  A: {Type: OS::Heat::None}", nil, []string{"stack.yaml:3:3", "line 2"}},
		"self-made alias":   {"Resources: &r\n  A: *r", nil, []string{"stack.yaml:2:"}},
		"mistyped type":     {"Resources: {A: {Type: AWS::EC2::VCP}}", nil, []string{"AWS::EC2::VPC"}},
		"mistyped property": {file("{Path: a, Contnet: b}"), nil, []string{"stack.yaml:4:", `"Content"`}},
		"cycle":             {"Resources: {A: {Type: OS::Heat::None, DependsOn: B}, B: {Type: OS::Heat::None, DependsOn: A}}", nil, []string{"A -> B -> A"}},
		"SAM":               {"Transform: AWS::Serverless-2016-10-31\nResources: {}", nil, []string{"SAM"}},
		"escaping path":     {file("{Path: ../x}"), nil, []string{"stack.yaml:4:"}},
		"commands are off":  {"Resources: {C: {Type: Belay::Local::Command, Properties: {Create: id}}}", nil, []string{"--allow-local-exec"}},
		"no target":         {"Resources: {V: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}}", nil, []string{"--target"}},
		"missing nested":    {"Resources: {N: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: gone.yaml}}}", nil, []string{"gone.yaml"}},
		"nested outside":    {"Resources: {N: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: /etc/passwd}}}", nil, []string{"outside the bundle"}},
		"wrong parameter":   {"Parameters: {N: {Type: Number}}\nResources: {}", []string{"-p", "N=many"}, []string{"Parameters.N", "many"}},
		"missing parameter": {"Parameters: {N: {Type: Number}}\nResources: {}", nil, []string{"Parameters.N"}},
		"unknown parameter": {site, []string{"-p", "Titel=x"}, []string{"Titel", `"Title"`}},
		"unknown target":    {site, []string{"--target", "nowhere"}, []string{`no target "nowhere"`}},
		"unknown dialect":   {site, []string{"--dialect", "bicep"}, []string{"bicep"}},
		"unknown project":   {site, []string{"--project", "other"}, []string{`no project "other"`}},
		"a tag of ours":     {site, []string{"--tag", "belay:stack-id=x"}, []string{"Belay's own"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := s.try(append([]string{"stack", "up", "bad", "--yes", "-f", template(t, c.template)}, c.flags...)...)
			if r.code != 2 {
				t.Errorf("it should be refused, but gave %s", r)
			}
			wantText(t, r.stderr, c.want...)
		})
	}
	wantText(t, s.exits(2, "stack", "up", "bad", "-f", template(t, site)).stderr, "--yes")
	stacks := get(s, &belayv1.ListStacksResponse{}, "stack", "list").GetStacks()
	if ops := get(s, &belayv1.ListOperationsResponse{}, "operation", "list").GetOperations(); len(stacks)+len(ops) > 0 {
		t.Errorf("refused requests stored %v and %v", stacks, ops)
	}
	s.wantFiles()
}

func TestInvalidPropertiesStopAnUpdateBeforeAnyHandler(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.ok("stack", "up", "web", "-f", template(t, site), "--yes")
	broken := strings.Replace(site, `Content: !Sub "${Title} ${Sheet}"`, "Mode: sideways", 1)
	wantText(t, s.exits(2, "stack", "up", "web", "-f", template(t, broken), "-p", "Styles=two.css", "--yes").stderr, "Mode")
	s.wantStatus("web", belayv1.Stack_CREATE_COMPLETE)
	s.wantFiles("site", "site/index.html", "site/one.css")
}

func TestYAMLScalarsReachTheProviderAsWritten(t *testing.T) {
	t.Parallel()
	s := start(t)
	scalars := []string{"012345670123", "012345678901", "2010-09-09", "2012-10-17", "1.10"}
	text := "Mappings:\n  M:\n"
	for _, scalar := range scalars[:4] {
		text += fmt.Sprintf("    %s: {V: %[1]s}\n", scalar)
	}
	text += "Resources:\n  Base: &file {Type: Belay::Local::File, Properties: {Path: base}}\n"
	for i, scalar := range scalars {
		text += fmt.Sprintf("  F%d: {<<: *file, Properties: {Path: f%[1]d, Content: %s}}\n", i, scalar)
		if i < 4 {
			text += fmt.Sprintf("  K%d: {<<: *file, Properties: {Path: k%[1]d, Content: !FindInMap [M, %s, V]}}\n", i, scalar)
		}
	}
	s.ok("stack", "up", "y", "-f", template(t, text), "--yes")
	for i, scalar := range scalars {
		if got := read(t, s.local(fmt.Sprint("f", i))); got != scalar || i < 4 && read(t, s.local(fmt.Sprint("k", i))) != scalar {
			t.Errorf("%s became %s, or was changed as a key", scalar, got)
		}
	}
	if plan := get(s, &belayv1.Plan{}, "stack", "plan", "y", "-f", template(t, s.ok("stack", "template", "y"))); !plan.GetNoChanges() {
		t.Errorf("the exported template would change the stack: %v", plan)
	}
}

func TestASecretShowsNowhere(t *testing.T) {
	t.Parallel()
	const canary = "canary-7f3a9c"
	s := start(t, "--allow-local-exec")
	entry := write(t, "root.yaml", `
Parameters:
  Password: {Type: String, NoEcho: true}
  Exit: {Type: Number}
Resources:
  Child:
    Type: AWS::CloudFormation::Stack
    Properties: {TemplateURL: child.yaml, Parameters: {Login: !Sub "admin:${Password}", Exit: !Ref Exit}}
Outputs:
  Echo: {Value: !GetAtt Child.Outputs.Echo, Export: {Name: echo}}
`, "child.yaml", `
Parameters: {Login: {Type: String}, Exit: {Type: Number}}
Resources:
  Echo:
    Type: Belay::Local::Command
    Properties:
      Create: !Sub "echo ${Login} | cut -d: -f2 | tee seen; cat seen >&2; exit ${Exit}"
Outputs:
  Echo: {Value: !GetAtt Echo.Stdout}
`)
	shown := s.exits(1, "stack", "up", "s", "-f", entry, "-p", "Password="+canary, "-p", "Exit=3", "--yes").String()
	wantText(t, read(t, s.local("seen")), canary)
	wantText(t, s.stack("s").GetStatusReason(), "Child/Echo", "****")
	shown += s.exits(0, "stack", "up", "s", "-p", "Exit=0", "--yes").String()
	for _, args := range []string{"show s", "outputs s", "resources s", "events s", "revisions s", "exports", "plan s -p Password=other-secret"} {
		shown += s.ok(strings.Fields("stack "+args)...) + s.ok(strings.Fields("stack -o json "+args)...)
	}
	shown += s.ok("operation", "list", "-o", "json") + s.log.String()
	databases, err := filepath.Glob(filepath.Join(s.data, "belay.db*"))
	must(t, err)
	for _, file := range databases {
		shown += read(t, file)
	}
	if at := strings.Index(shown, canary); at >= 0 || len(databases) == 0 || s.outputs("s")["Echo"] != "****" {
		t.Errorf("the secret shows: %q", shown[max(at-200, 0):at+100])
	}
}

// Not parallel, since it measures time.
func TestAWideStackIsCreatedWithinTenSeconds(t *testing.T) {
	resources := map[string]any{}
	for i := range 10_000 {
		resources[fmt.Sprint("R", i)] = map[string]any{"Type": "OS::Heat::TestResource", "Properties": map[string]any{"value": fmt.Sprint(i)}}
	}
	text, err := json.Marshal(map[string]any{"Resources": resources})
	must(t, err)
	s := startPlain(t, t.TempDir(), nil)
	file := write(t, "wide.json", string(text))
	began := time.Now()
	s.ok("stack", "up", "wide", "-f", file, "--yes")
	took := time.Since(began)
	if t.Log("took", took); took > 10*time.Second || len(s.resources("wide")) != 10_000 {
		t.Errorf("%d resources took %s", len(s.resources("wide")), took)
	}
}

func TestTheFirstStartMakesAPrivateTokenThatTheCLIFinds(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, name := range []string{"admin.token", "secret.key"} {
		if info, err := os.Stat(filepath.Join(s.data, name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	if r := execute(t, []string{"BELAY_DATA=" + s.data}, "stack", "list"); r.code != 0 {
		t.Errorf("with only the data folder, the CLI gave %s", r)
	}
	if r := execute(t, []string{"BELAY_SERVER=" + s.url, "BELAY_TOKEN=wrong"}, "stack", "list"); r.code != 2 {
		t.Errorf("with a wrong token, the CLI gave %s", r)
	}
}
