package access

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

func TestRevealingASecretIsExplicitAndAudited(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	ada, reader := s.As("ada", "--role", "operator"), s.As("reader", "--role", "viewer")
	id := ada.Begin("stack", "up", "db", "-p", "P=canary", "-f", harness.Template(t,
		"Parameters: {P: {Type: String, NoEcho: true}}\nResources: {}\nOutputs: {O: {Value: !Ref P}}"))
	ada.Await(id, belayv1.Operation_SUCCEEDED)
	reader.Exits(2, "stack", "outputs", "db", "--reveal")
	if masked, revealed := ada.OK("stack", "outputs", "db", "O"), ada.OK("stack", "outputs", "db", "O", "--reveal"); masked != "****\n" ||
		revealed != "canary\n" {
		t.Errorf("the output is %q, and revealed %q", masked, revealed)
	}
	var trail []string
	for _, entry := range harness.Get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--last", "3").GetEntries() {
		trail = append(trail, strings.TrimSpace(strings.Join([]string{entry.GetCaller(), entry.GetMethod(), entry.GetSubject(),
			entry.GetOutcome(), entry.GetOperationId()}, " ")))
	}
	want := []string{"ada StackService/RevealSecrets db ok", "reader StackService/RevealSecrets db permission_denied",
		"ada StackService/ApplyStack db ok " + id}
	if !slices.Equal(trail, want) {
		t.Errorf("the trail is %q", trail)
	}
}

func TestRevealingAnEnvironmentFileIsForOperatorsAndAudited(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	ada, reader := s.As("ada", "--role", "operator"), s.As("reader", "--role", "viewer")
	const environment = "parameters: {password: canary}\n"
	path := harness.Write(t, "db.yaml", "heat_template_version: 2016-10-14\nparameters: {password: {type: string, hidden: true}}\noutputs: {o: {value: {get_param: password}}}",
		"env.yaml", environment)
	files := []string{"-f", path, "-e", filepath.Join(filepath.Dir(path), "env.yaml")}
	ada.OK(append([]string{"stack", "up", "db", "--yes"}, files...)...)
	ada.OK(append([]string{"app", "add", "db"}, files...)...)
	ada.OK("stack", "up", "plain", "--yes", "-f", harness.Template(t, "Resources: {}"))

	for _, method := range harness.EveryMethod() {
		reply := reader.Call(method, `{"stack": "db", "name": "db", "includeBundle": true}`)
		if strings.Contains(reply, "canary") {
			t.Errorf("%s shows a viewer the secret: %s", method.Name(), reply)
		}
		if method.Name() == "GetRevision" || method.Name() == "GetApp" {
			harness.WantText(t, reply, "heat_template_version", `"withheld"`)
		}
	}
	harness.WantText(t, reader.OK("stack", "template", "db"), "heat_template_version")
	harness.WantText(t, reader.Exits(2, "stack", "template", "db", "env.yaml").Stderr, "env.yaml", "role operator")
	_, err := ada.Client.Apps.AddApp(t.Context(),
		&belayv1.AddAppRequest{Name: "copy", Bundle: harness.Get(reader, &belayv1.Revision{}, "stack", "template", "db").GetBundle()})
	harness.WantText(t, fmt.Sprint(err), "invalid_argument", "env.yaml was withheld")

	harness.WantText(t, ada.OK("stack", "template", "db", "env.yaml"), environment)
	app, err := ada.Client.Apps.GetApp(t.Context(), &belayv1.GetAppRequest{Name: "db", IncludeBundle: true})
	harness.Must(t, err)
	harness.WantText(t, app.String(), "canary")
	// None of these reveals anything.
	ada.OK("stack", "template", "plain")
	ada.OK("app", "show", "db")
	reader.OK("stack", "template", "db")
	var trail []string
	for _, entry := range harness.Get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--last", "2").GetEntries() {
		trail = append(trail, strings.Join([]string{entry.GetCaller(), entry.GetMethod(), entry.GetSubject(), entry.GetOutcome()}, " "))
	}
	if !slices.Equal(trail, []string{"ada AppService/GetApp db ok", "ada StackService/GetRevision db ok"}) {
		t.Errorf("the trail is %q", trail)
	}
}

func TestTheAuditTrailTellsApartTokensOfOneName(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	var want, got []string
	for range 2 {
		ada := s.As("ada", "--role", "operator")
		caller, err := ada.Client.Tokens.GetCaller(t.Context(), &belayv1.GetCallerRequest{})
		harness.Must(t, err)
		want = slices.Insert(want, 0, caller.GetToken().GetId())
		ada.OK("app", "add", "pi", "-f", "../../examples/jobs/pi.yaml")
		s.OK("token", "revoke", "ada", "--yes")
	}
	for _, entry := range harness.Get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--caller", "ada").GetEntries() {
		got = append(got, entry.GetCallerId())
	}
	if want[0] == want[1] || !slices.Equal(got, want) {
		t.Errorf("the tokens were %q, and the trail has %q", want, got)
	}
}

func TestFilesAndLogsAreAudited(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--allow-local-exec")
	s.AddTarget("here", "shell", map[string]string{"base-dir": t.TempDir()})
	s.OK("app", "add", "pi", "-f", "../../examples/jobs/pi.yaml")
	s.OK("deployment", "create", "pi", "--app", "pi", "--target", "here", "--yes")
	s.OK("deployment", "upload", "pi", harness.Write(t, "mesh.dat", "data"))
	harness.WantText(t, s.OK("admin", "audit", "--last", "1"), "JobService/UploadFile", "mesh.dat", " ok")
	s.OK("deployment", "download", "pi", "mesh.dat", "--to", t.TempDir())
	harness.WantText(t, s.OK("admin", "audit", "--last", "1"), "JobService/DownloadFiles", "paths=mesh.dat", "workspace.deployment=")
	job := strings.TrimSpace(s.OK("job", "submit", harness.Write(t, "job.sh", "echo hello"), "--target", "here", "--yes"))
	s.OK("job", "logs", job)
	harness.WantText(t, s.OK("admin", "audit", "--last", "1"), "JobService/ReadJobLog", job)
}

func TestTheAuditTrailSaysWhatWasDone(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	wantLatest := func(method string, details map[string]string) {
		t.Helper()
		entry := harness.Get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--last", "1").GetEntries()[0]
		if diff := cmp.Diff(details, entry.GetDetails()); diff != "" || entry.GetMethod() != method || entry.GetId() == "" {
			t.Errorf("the entry of %s is %v\n%s", method, entry, diff)
		}
	}
	s.OK("token", "create", "ops", "--role", "admin", "--all-projects", "--project", "nonesuch")
	wantLatest("TokenService/CreateToken", map[string]string{"role": "ADMIN", "all_projects": "true"})

	s.OK("stack", "up", "s", "--yes", "-f", harness.Template(t, retained), "--on-failure", "hold")
	wantLatest("StackService/ApplyStack", map[string]string{"options.on_failure": "HOLD"})
	s.OK("stack", "unprotect", "s", "--resource", "Kept")
	wantLatest("StackService/SetProtection", map[string]string{"logical_id": "Kept", "protected": "false"})
	s.OK("stack", "destroy", "s", "--force", "--yes")
	wantLatest("StackService/DestroyStack", map[string]string{"force": "true"})
	leftover := harness.Get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers()[0].GetResource().GetId()
	s.OK("leftover", "dismiss", leftover, "--yes")
	wantLatest("StackService/DismissLeftovers", map[string]string{"ids": leftover})

	s.Exits(1, "stack", "up", "failed", "--yes", "-f", harness.Template(t, failing))
	swept := s.Stack("failed").GetId()
	s.OK("admin", "sweep", "--failed", "--yes")
	harness.WantText(t, s.OK("admin", "audit", "--last", "1"), "AdminService/Sweep", "criteria.failed=true", swept)
}
