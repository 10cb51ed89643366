package upgrade

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
)

var makeFixtures = flag.Bool("make-fixtures", false, "write the fixtures of the current schema")

const (
	fixtureStack = `
Description: Something of everything that is stored
Parameters:
  Password: {Type: String, NoEcho: true}
  Title: {Type: String, Default: naïve}
  Fail: {Type: String, Default: "false"}
Resources:
  Salt: {Type: OS::Heat::RandomString}
  Thing: {Type: OS::Heat::TestResource, Properties: {value: !Ref Title}}
  Check: {Type: OS::Heat::TestResource, DependsOn: Thing, Properties: {fail: !Ref Fail}}
  Kept: {Type: OS::Heat::TestResource, DeletionPolicy: Retain}
  Handle: {Type: AWS::CloudFormation::WaitConditionHandle}
  Child: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: child.yaml, Parameters: {Login: !Sub "admin:${Password}"}}}
  High:
    Type: Belay::Alarm
    Properties: {MetricName: Load, Statistic: Average, Period: 3600, EvaluationPeriods: 2, Threshold: 0.8, ComparisonOperator: GreaterThanThreshold}
Outputs:
  Login: {Value: !GetAtt Child.Outputs.Login}
  Salt: {Value: !GetAtt Salt.value}
  Url: {Value: !Ref Handle}
  Title: {Value: !GetAtt Thing.output}
  Name: {Value: !Ref AWS::StackName, Export: {Name: !Ref AWS::StackName}}
`
	fixtureChild = `
Parameters: {Login: {Type: String}}
Resources: {Inner: {Type: OS::Heat::Value, Properties: {value: !Ref Login}}}
Outputs: {Login: {Value: !GetAtt Inner.value}}
`
)

// TestMakeFixtures is no test, but what `make fixtures` runs.
func TestMakeFixtures(t *testing.T) {
	if !*makeFixtures {
		return
	}
	harness.OnBothDatabases(t, func(t *testing.T, flags ...string) {
		dialect := filepath.Base(t.Name())
		if harness.Exists(currentFixture(t, dialect)) {
			t.Skip("this schema has its fixture, which is the evidence of what its release stored")
		}
		s := harness.StartIn(t, t.TempDir(), fixtureEnv, append(flags, "--allow-local-exec")...)
		files := map[string][]byte{}
		for name, token := range populate(s) {
			files[name+".token"] = []byte(token)
		}
		var err error
		files["replies.json"], err = json.MarshalIndent(crawl(s), "", " ")
		harness.Must(t, err)
		s.OK("admin", "backup", filepath.Join(s.Data, "backup.zip"))
		s.Terminate()
		names := []string{"backup.zip", "folder.id", "admin.token"}
		if dialect == "sqlite" {
			names = append(names, "belay.db")
		} else {
			dump, err := exec.CommandContext(t.Context(), services.PostgresProgram(t, "pg_dump"), "--column-inserts", "--no-owner",
				"--no-privileges", flags[1]).Output()
			harness.Must(t, err)
			// Those lines are for psql, which is not what reads this.
			files["postgres.sql"] = regexp.MustCompile(`(?m)^\\(un)?restrict .*$`).ReplaceAll(dump, nil)
		}
		for _, name := range names {
			files[name] = []byte(harness.Read(t, filepath.Join(s.Data, name)))
		}
		wantEveryTableFilled(t, files["backup.zip"])

		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		for name, content := range files {
			file, err := archive.Create(name)
			harness.Must(t, err)
			_, err = file.Write(content)
			harness.Must(t, err)
		}
		harness.Must(t, archive.Close())
		harness.Must(t, os.MkdirAll(fixtures, 0o755))
		harness.Must(t, os.WriteFile(currentFixture(t, dialect), packed.Bytes(), 0o644))
	})
}

func wantEveryTableFilled(t *testing.T, backup []byte) {
	archive, err := zip.NewReader(bytes.NewReader(backup), int64(len(backup)))
	harness.Must(t, err)
	for _, file := range archive.File {
		if file.UncompressedSize64 == 0 {
			t.Fatalf("%s would be empty. Have populate put something in that table", file.Name)
		}
	}
}

// populate puts something in every table, and returns the tokens that it made.
func populate(s *harness.Server) (tokens map[string]string) {
	t := s.T
	ada, gone := s.As("ada", "--role", "admin", "--expires-in", "30000d"), s.As("gone", "--role", "viewer")
	ada.OK("token", "revoke", "gone", "--yes")
	ada.AddTarget("cluster", "slurm", harness.UnreachableCluster)
	ada.OK("target", "login", "cluster", "--set", "user=ada", "--set", "password=made-up")

	entry := harness.Write(t, "root.yaml", fixtureStack, "child.yaml", fixtureChild)
	up := func(code int, name string, flags ...string) {
		ada.Exits(code, append([]string{"stack", "up", name, "-f", entry, "-p", "Password=" + fixturePassword, "--tag", "team=physics",
			"--yes"}, flags...)...)
	}
	for _, name := range []string{"web", "protected", "held", "restored", "destroyed"} {
		up(0, name)
	}
	up(0, "web", "-p", "Title=second")
	up(1, "held", "-p", "Title=second", "-p", "Fail=true", "--on-failure", "hold")
	up(1, "restored", "-p", "Title=second", "-p", "Fail=true")
	up(1, "failed", "-p", "Fail=true")
	ada.OK("stack", "protect", "protected")
	ada.OK("stack", "destroy", "destroyed", "--yes")
	ada.OK("stack", "up", "importer", "--yes", "-f", harness.Template(t, "Resources: {}\nOutputs: {O: {Value: !ImportValue web}}"))
	ada.OK("stack", "up", "stuck", "--yes", "-f", harness.Template(t, harness.Site))
	harness.Must(t, os.WriteFile(s.Local("site/notes.txt"), nil, 0o644))
	ada.Exits(1, "stack", "destroy", "stuck", "--yes")
	ada.OK("alarm", "push", "web", "Load", "0.5")
	harness.Send(t, http.MethodPut, signedURL(s, "web"), harness.SignalBody("SUCCESS", "first", "data"), http.StatusOK)

	ada.OK("app", "add", "pi", "-f", harness.Template(t, strings.Replace(harness.Read(t, "../../examples/jobs/pi.yaml"), "100000", "1000",
		1)))
	ada.OK("app", "add", "pi", "-f", "../../examples/jobs/pi.yaml")
	ada.OK("deployment", "create", "pi", "--app", "pi", "--simulate", "--yes")
	ada.OK("deployment", "run", "pi", "--yes")

	// Their clouds will be gone, so a later version can only read these.
	harness.StartMockCloud(ada)
	ada.OK(append([]string{"stack", "up", "openstack", "--yes"}, harness.MockSiteFlags(t)...)...)
	ada.AddTarget("aws", "aws", services.MotoAccount(t).Settings())
	ada.OK("stack", "up", "aws", "-f", "../bench/testdata/network.yaml", "--target", "aws", "--yes")
	ada.AddTarget("here", "shell", map[string]string{"base-dir": t.TempDir()})
	ada.OK("deployment", "create", "shell", "--app", "pi", "--target", "here", "--yes")
	ada.OK("deployment", "run", "shell", "--yes")

	// This changes as soon as a server opens it, so it is in a project that is not crawled.
	busy := s.As("busy", "--role", "operator", "--project", "busy")
	busy.Begin("stack", "up", "unfinished", "-f", harness.Template(t, harness.Forever))
	busy.AwaitResource("unfinished", "Slow", belayv1.Resource_CREATE_IN_PROGRESS)
	return map[string]string{"ada": ada.Token, "gone": gone.Token, "busy": busy.Token}
}

// crawl reads all that the API shows of the default project.
func crawl(s *harness.Server) (exchanges []exchange) {
	ask := func(method, format string, args ...any) map[string]any {
		e := exchange{Method: method, Request: fmt.Sprintf(format, args...)}
		e.Reply = s.Ask(e.Method, e.Request)
		if e.Reply["code"] != nil || e.Reply["nextPageToken"] != nil {
			s.T.Fatalf("%s %s gave %v", method, e.Request, e.Reply)
		}
		exchanges = append(exchanges, e)
		return e.Reply
	}
	each := func(reply map[string]any, list, field string) (values []any) {
		for _, item := range reply[list].([]any) {
			values = append(values, item.(map[string]any)[field])
		}
		return values
	}
	ask("ListAuditEntries", `{"caller": "ada"}`)
	for _, method := range []string{"ListTokens", "ListTargets", "ListExports", "ListLeftovers", "ListApps", "ListDeployments"} {
		ask(method, "{}")
	}
	ask("ListAppVersions", `{"name": "pi"}`)
	ask("GetApp", `{"name": "pi", "version": 1}`)
	ask("GetDeployment", `{"deployment": "pi"}`)
	ask("GetDeployment", `{"deployment": "shell"}`)
	ask("ListOperations", "{}")
	for _, id := range each(ask("ListJobs", "{}"), "jobs", "id") {
		ask("GetJob", `{"id": %q}`, id)
	}
	stacks := each(ask("ListStacks", "{}"), "stacks", "id")
	for _, id := range append(stacks, each(ask("ListStacks", `{"statuses": ["DELETE_COMPLETE"]}`), "stacks", "id")...) {
		for _, method := range []string{"GetStack", "ListResources", "ListStackEvents"} {
			ask(method, `{"stack": %q}`, id)
		}
		for _, number := range each(ask("ListRevisions", `{"stack": %q}`, id), "revisions", "number") {
			ask("GetRevision", `{"stack": %q, "number": %v}`, id, number)
		}
	}
	ask("RevealSecrets", `{"stack": "web"}`)
	// An alarm's state moves on with the time.
	for _, alarm := range ask("ListAlarms", `{"stack": "web"}`)["alarms"].([]any) {
		for _, field := range []string{"state", "stateReason", "stateTime"} {
			delete(alarm.(map[string]any), field)
		}
	}
	return exchanges
}
