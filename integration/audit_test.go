package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func TestRevealingASecretIsExplicitAndAudited(t *testing.T) {
	t.Parallel()
	s := start(t)
	ada, reader := s.as("ada", "--role", "operator"), s.as("reader", "--role", "viewer")
	id := ada.begin("stack", "up", "db", "-p", "P=canary", "-f", template(t, "Parameters: {P: {Type: String, NoEcho: true}}\nResources: {}\nOutputs: {O: {Value: !Ref P}}"))
	ada.await(id, belayv1.Operation_SUCCEEDED)
	reader.exits(2, "stack", "outputs", "db", "--reveal")
	if masked, revealed := ada.ok("stack", "outputs", "db", "O"), ada.ok("stack", "outputs", "db", "O", "--reveal"); masked != "****\n" || revealed != "canary\n" {
		t.Errorf("the output is %q, and revealed %q", masked, revealed)
	}
	var trail []string
	for _, entry := range get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--last", "3").GetEntries() {
		trail = append(trail, strings.TrimSpace(strings.Join([]string{entry.GetCaller(), entry.GetMethod(), entry.GetSubject(), entry.GetOutcome(), entry.GetOperationId()}, " ")))
	}
	want := []string{"ada StackService/RevealSecrets db ok", "reader StackService/RevealSecrets db permission_denied", "ada StackService/ApplyStack db ok " + id}
	if !slices.Equal(trail, want) {
		t.Errorf("the trail is %q", trail)
	}
}

func TestRevealingAnEnvironmentFileIsForOperatorsAndAudited(t *testing.T) {
	t.Parallel()
	s := start(t)
	ada, reader := s.as("ada", "--role", "operator"), s.as("reader", "--role", "viewer")
	const environment = "parameters: {password: canary}\n"
	path := write(t, "db.yaml", "heat_template_version: 2016-10-14\nparameters: {password: {type: string, hidden: true}}\noutputs: {o: {value: {get_param: password}}}",
		"env.yaml", environment)
	files := []string{"-f", path, "-e", filepath.Join(filepath.Dir(path), "env.yaml")}
	ada.ok(append([]string{"stack", "up", "db", "--yes"}, files...)...)
	ada.ok(append([]string{"app", "add", "db"}, files...)...)
	ada.ok("stack", "up", "plain", "--yes", "-f", template(t, "Resources: {}"))

	for _, method := range everyMethod() {
		reply := reader.call(method, `{"stack": "db", "name": "db", "includeBundle": true}`)
		if strings.Contains(reply, "canary") {
			t.Errorf("%s shows a viewer the secret: %s", method.Name(), reply)
		}
		if method.Name() == "GetRevision" || method.Name() == "GetApp" {
			wantText(t, reply, "heat_template_version", `"withheld"`)
		}
	}
	wantText(t, reader.ok("stack", "template", "db"), "heat_template_version")
	wantText(t, reader.exits(2, "stack", "template", "db", "env.yaml").stderr, "env.yaml", "role operator")
	_, err := ada.client.Apps.AddApp(t.Context(), &belayv1.AddAppRequest{Name: "copy", Bundle: get(reader, &belayv1.Revision{}, "stack", "template", "db").GetBundle()})
	wantText(t, fmt.Sprint(err), "invalid_argument", "env.yaml was withheld")

	wantText(t, ada.ok("stack", "template", "db", "env.yaml"), environment)
	app, err := ada.client.Apps.GetApp(t.Context(), &belayv1.GetAppRequest{Name: "db", IncludeBundle: true})
	must(t, err)
	wantText(t, app.String(), "canary")
	// None of these reveals anything.
	ada.ok("stack", "template", "plain")
	ada.ok("app", "show", "db")
	reader.ok("stack", "template", "db")
	var trail []string
	for _, entry := range get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--last", "2").GetEntries() {
		trail = append(trail, strings.Join([]string{entry.GetCaller(), entry.GetMethod(), entry.GetSubject(), entry.GetOutcome()}, " "))
	}
	if !slices.Equal(trail, []string{"ada AppService/GetApp db ok", "ada StackService/GetRevision db ok"}) {
		t.Errorf("the trail is %q", trail)
	}
}

func TestTheAuditTrailTellsApartTokensOfOneName(t *testing.T) {
	t.Parallel()
	s := start(t)
	var want, got []string
	for range 2 {
		ada := s.as("ada", "--role", "operator")
		caller, err := ada.client.Tokens.GetCaller(t.Context(), &belayv1.GetCallerRequest{})
		must(t, err)
		want = slices.Insert(want, 0, caller.GetToken().GetId())
		ada.ok("app", "add", "pi", "-f", "../examples/jobs/pi.yaml")
		s.ok("token", "revoke", "ada", "--yes")
	}
	for _, entry := range get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--caller", "ada").GetEntries() {
		got = append(got, entry.GetCallerId())
	}
	if want[0] == want[1] || !slices.Equal(got, want) {
		t.Errorf("the tokens were %q, and the trail has %q", want, got)
	}
}

func TestFilesAndLogsAreAudited(t *testing.T) {
	t.Parallel()
	s := start(t, "--allow-local-exec")
	s.addTarget("here", "shell", map[string]string{"base-dir": t.TempDir()})
	s.ok("app", "add", "pi", "-f", "../examples/jobs/pi.yaml")
	s.ok("deployment", "create", "pi", "--app", "pi", "--target", "here", "--yes")
	s.ok("deployment", "upload", "pi", write(t, "mesh.dat", "data"))
	wantText(t, s.ok("admin", "audit", "--last", "1"), "JobService/UploadFile", "mesh.dat", " ok")
	s.ok("deployment", "download", "pi", "mesh.dat", "--to", t.TempDir())
	wantText(t, s.ok("admin", "audit", "--last", "1"), "JobService/DownloadFiles", "paths=mesh.dat", "workspace.deployment=")
	job := strings.TrimSpace(s.ok("job", "submit", write(t, "job.sh", "echo hello"), "--target", "here", "--yes"))
	s.ok("job", "logs", job)
	wantText(t, s.ok("admin", "audit", "--last", "1"), "JobService/ReadJobLog", job)
}

func TestTheAuditTrailSaysWhatWasDone(t *testing.T) {
	t.Parallel()
	s := start(t)
	wantLatest := func(method string, details map[string]string) {
		t.Helper()
		entry := get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--last", "1").GetEntries()[0]
		if diff := cmp.Diff(details, entry.GetDetails()); diff != "" || entry.GetMethod() != method || entry.GetId() == "" {
			t.Errorf("the entry of %s is %v\n%s", method, entry, diff)
		}
	}
	s.ok("token", "create", "ops", "--role", "admin", "--all-projects", "--project", "nonesuch")
	wantLatest("TokenService/CreateToken", map[string]string{"role": "ADMIN", "all_projects": "true"})

	s.ok("stack", "up", "s", "--yes", "-f", template(t, retained), "--on-failure", "hold")
	wantLatest("StackService/ApplyStack", map[string]string{"options.on_failure": "HOLD"})
	s.ok("stack", "unprotect", "s", "--resource", "Kept")
	wantLatest("StackService/SetProtection", map[string]string{"logical_id": "Kept", "protected": "false"})
	s.ok("stack", "destroy", "s", "--force", "--yes")
	wantLatest("StackService/DestroyStack", map[string]string{"force": "true"})
	leftover := get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers()[0].GetResource().GetId()
	s.ok("leftover", "dismiss", leftover, "--yes")
	wantLatest("StackService/DismissLeftovers", map[string]string{"ids": leftover})

	s.exits(1, "stack", "up", "failed", "--yes", "-f", template(t, failing))
	swept := s.stack("failed").GetId()
	s.ok("admin", "sweep", "--failed", "--yes")
	wantText(t, s.ok("admin", "audit", "--last", "1"), "AdminService/Sweep", "criteria.failed=true", swept)
}
