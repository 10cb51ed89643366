package integration

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

// as returns the server as a new token sees it.
func (s *server) as(name string, flags ...string) *server {
	s.t.Helper()
	token := get(s, &belayv1.CreateTokenResponse{}, append([]string{"token", "create", name}, flags...)...).GetSecret()
	client, err := belay.New(belay.Config{Server: s.url, Token: token})
	must(s.t, err)
	return &server{t: s.t, data: s.data, url: s.url, token: token, client: client}
}

// call sends JSON to any method, and returns the reply whatever its status.
func (s *server) call(method protoreflect.MethodDescriptor, message string) string {
	s.t.Helper()
	body, contentType := []byte(message), "application/json"
	if method.IsStreamingServer() || method.IsStreamingClient() {
		body, contentType = append([]byte{0, 0, 0, 0, byte(len(body))}, body...), "application/connect+json"
	}
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, fmt.Sprint(s.url, "/", method.Parent().FullName(), "/", method.Name()), bytes.NewReader(body))
	must(s.t, err)
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	must(s.t, err)
	return string(reply)
}

func everyMethod() (methods []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFilesByPackage("belay.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for j := range file.Services().Get(i).Methods().Len() {
				methods = append(methods, file.Services().Get(i).Methods().Get(j))
			}
		}
		return true
	})
	return methods
}

func TestEveryMethodNeedsItsRole(t *testing.T) {
	t.Parallel()
	root := start(t)
	// From least to most, each with the methods that the one before it may not call.
	ladder := []struct {
		role    string
		caller  *server
		methods string
	}{
		{"a stranger", &server{t: t, url: root.url, token: "belay_unknown"}, ""},
		{"a viewer", root.as("viewer", "--role", "viewer"), `
			GetCaller CreateSignInCode ValidateTemplate ListResourceTypes GetTarget ListTargets
			GetStack ListStacks ListHeldStacks ListResources ListStackEvents GetRevision ListRevisions ListExports ListLeftovers DetectDrift ListAlarms
			GetOperation ListOperations WaitOperation WatchOperation
			GetApp ListApps ListAppVersions GetDeployment ListDeployments GetJob ListJobs`},
		{"an operator", root.as("operator", "--role", "operator"), `
			CheckTarget AttachLogin DetachLogin CancelOperation
			PlanStack ApplyStack CreateStack UpdateStack RollbackStack DestroyStack MoveResource SetProtection RevealSecrets
			ResumeStack RetryLeftovers DismissLeftovers SignalResource PushSamples SetAlarmState
			AddApp DeleteApp PlanDeployment CreateDeployment UpdateDeployment RunDeployment DestroyDeployment
			SubmitJob ReleaseJob CancelJob DeleteJob ReadJobLog UploadFile DownloadFiles`},
		{"an admin", root.as("admin", "--role", "admin"), `
			CreateTarget UpdateTarget DeleteTarget CreateToken ListTokens RevokeToken ReinstateTokens ListAuditEntries
			PlanSweep Sweep ListOrphans ReapStack RecoverStack`},
		{"an admin of every project", root, "Backup"},
	}
	least := map[string]int{}
	for i, rung := range ladder {
		for name := range strings.FieldsSeq(rung.methods) {
			least[name] = i
		}
	}
	refused := regexp.MustCompile(`"code": ?"(permission_denied|unauthenticated)"`)
	for _, method := range everyMethod() {
		name := string(method.Name())
		if name == "RedeemSignInCode" {
			continue // it takes a code, and no token
		}
		needed, listed := least[name]
		if delete(least, name); !listed {
			t.Errorf("%s is not listed under a role", name)
			continue
		}
		for i, rung := range ladder {
			if reply := rung.caller.call(method, "{}"); refused.MatchString(reply) != (i < needed) {
				t.Errorf("%s is for %s, and gave %s %.300q", name, ladder[needed].role, rung.role, reply)
			}
		}
	}
	if len(least) > 0 {
		t.Errorf("these are listed, and are no methods: %v", least)
	}
}

// foreignIDs name things of another project.
type foreignIDs struct{ stack, deployment, job, operation string }

// wantIDsUnknown gives a method each ID that it takes, in a request that is otherwise valid.
func wantIDsUnknown(s *server, method protoreflect.MethodDescriptor, ids foreignIDs) {
	s.t.Helper()
	// Each method takes the fields that it knows.
	const rest = `"spec": {}, "path": "p", "logicalId": "A", "fromLogicalId": "A", "toLogicalId": "B", "alarm": "A", "state": "OK", "samples": [{"metric": "m"}]`
	// These can create what they name, so to them an unknown ID is at most a new name.
	if slices.Contains([]protoreflect.Name{"PlanStack", "ApplyStack", "CreateStack", "RecoverStack", "PlanDeployment", "CreateDeployment"}, method.Name()) {
		return
	}
	own := ids.job
	if method.Parent().Name() == "OperationService" {
		own = ids.operation
	}
	for _, place := range []struct {
		field     protoreflect.Name
		shape, id string
	}{
		{"stack", "%q", ids.stack}, {"deployment", "%q", ids.deployment}, {"id", "%q", own},
		{"workspace", `{"job": %q}`, ids.job}, {"workspace", `{"deployment": %q}`, ids.deployment},
	} {
		if method.Input().Fields().ByName(place.field) == nil {
			continue
		}
		request := fmt.Sprintf(`{%q: %s, %s}`, place.field, fmt.Sprintf(place.shape, place.id), rest)
		reply := s.call(method, request)
		// What is not found must be the ID, and not some part of what it names.
		if !strings.Contains(reply, `"code":"not_found"`) || !strings.Contains(reply, place.id) || strings.Contains(reply, "hidden") {
			s.t.Errorf("%s of %s, in another project, gave %s", method.Name(), fmt.Sprintf(place.shape, place.id), reply)
		}
	}
}

const (
	retained = "Resources: {Kept: {Type: OS::Heat::TestResource, DeletionPolicy: Retain}}"
	failing  = "Resources: {Bad: {Type: OS::Heat::TestResource, Properties: {fail: true}}}"
)

// wantRemainsOutOfReach tries the IDs of another project's leftover and failed stack.
func wantRemainsOutOfReach(s, theirs *server) {
	s.t.Helper()
	remains := func() (leftover, candidate string) {
		sweep, err := theirs.client.Admin.PlanSweep(s.t.Context(), &belayv1.PlanSweepRequest{})
		leftovers := get(theirs, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers()
		if must(s.t, err); len(leftovers) != 1 || len(sweep.GetCandidates()) != 1 {
			s.t.Fatalf("the other project has the leftovers %v and the candidates %v", leftovers, sweep)
		}
		return leftovers[0].GetResource().GetId(), sweep.GetCandidates()[0].GetId()
	}
	leftover, candidate := remains()
	for _, method := range []string{"RetryLeftovers", "DismissLeftovers"} {
		if reply := s.ask(method, fmt.Sprintf(`{"ids": [%q]}`, leftover)); reply["code"] != "not_found" || !strings.Contains(fmt.Sprint(reply), leftover) {
			s.t.Errorf("%s of another project's gave %v", method, reply)
		}
	}
	if reply := fmt.Sprint(s.ask("Sweep", fmt.Sprintf(`{"candidateIds": [%q]}`, candidate))); !strings.Contains(reply, "is gone") || strings.Contains(reply, "hidden") {
		s.t.Errorf("Sweep of another project's gave %s", reply)
	}
	remains()
}

func TestEveryMethodKeepsToItsProject(t *testing.T) {
	t.Parallel()
	root := start(t)
	theirs := root.as("them", "--role", "admin", "--project", "theirs")
	theirs.addTarget("hidden", "aws", map[string]string{"region": "us-east-1", "endpoint": "http://127.0.0.1:1", "access-key-id": "a", "secret-access-key": "b"})
	theirs.ok("stack", "up", "hidden", "--yes", "-f", template(t, "Resources: {}\nOutputs: {O: {Value: hidden, Export: {Name: hidden}}}"))
	theirs.ok("stack", "up", "hidden-gone", "--yes", "-f", template(t, retained))
	theirs.ok("stack", "destroy", "hidden-gone", "--yes")
	theirs.exits(1, "stack", "up", "hidden-failed", "--yes", "-f", template(t, failing))
	theirs.ok("app", "add", "hidden", "-f", "../examples/jobs/pi.yaml")
	theirs.ok("deployment", "create", "hidden-jobs", "--app", "hidden", "--simulate", "--yes")
	theirs.ok("deployment", "run", "hidden-jobs", "--yes")
	ids := foreignIDs{
		stack:      theirs.stack("hidden").GetId(),
		deployment: get(theirs, &belayv1.Deployment{}, "deployment", "show", "hidden-jobs").GetId(),
		job:        get(theirs, &belayv1.ListJobsResponse{}, "job", "list").GetJobs()[0].GetId(),
		operation:  get(theirs, &belayv1.ListOperationsResponse{}, "operation", "list").GetOperations()[0].GetId(),
	}
	admin := root.as("us", "--role", "admin", "--project", "ours")
	stranger := &server{t: t, url: root.url, token: "belay_unknown"}

	// These three tell nothing of any project.
	global := []protoreflect.Name{"ListResourceTypes", "GetCaller", "CreateSignInCode"}
	for _, method := range everyMethod() {
		name := method.Name()
		if reply := stranger.call(method, "{}"); !strings.Contains(reply, "unauthenticated") {
			t.Errorf("%s with no valid token gave %s", name, reply)
		}
		if name == "RedeemSignInCode" {
			continue
		}
		if name == "Backup" {
			// It holds every project.
			wantText(t, admin.call(method, "{}"), `"code":"permission_denied"`)
			continue
		}
		if reply := admin.call(method, "{}"); strings.Contains(reply, `"code":"permission_denied"`) || strings.Contains(reply, "hidden") {
			t.Errorf("%s lacks a rule, or shows another project: %s", name, reply)
		}
		if slices.Contains(global, name) {
			continue
		}
		if reply := admin.call(method, `{"project": "theirs"}`); !strings.Contains(reply, `"code":"permission_denied"`) {
			t.Errorf("%s in another project gave %s", name, reply)
		}
		wantIDsUnknown(admin, method, ids)
	}
	wantRemainsOutOfReach(admin, theirs)
	wantText(t, admin.exits(2, "stack", "up", "s", "--yes", "-f", template(t, "Resources: {}\nOutputs: {O: {Value: !ImportValue hidden}}")).stderr, `exports "hidden"`)
	admin.exits(2, "token", "create", "more", "--role", "admin", "--all-projects")
	admin.exits(2, "token", "revoke", "admin.token", "--yes")
	if len(everyMethod()) < 60 || theirs.stack("hidden").GetStatus() != belayv1.Stack_CREATE_COMPLETE {
		t.Error("the methods were not found, or one changed the other project's stack")
	}
}

func TestARevokedOrExpiredTokenLosesItsStreams(t *testing.T) {
	t.Parallel()
	s := start(t)
	id := s.begin("stack", "up", "s", "-f", template(t, forever))
	for name, flags := range map[string][]string{"revoked": nil, "expired": {"--expires-in", "5s"}} {
		watcher := s.as(name, append(flags, "--role", "viewer")...)
		stream, err := watcher.client.Operations.WatchOperation(t.Context(), &belayv1.WatchOperationRequest{Id: id})
		if must(t, err); !stream.Receive() {
			t.Fatal(stream.Err())
		}
		if name == "revoked" {
			s.ok("token", "revoke", name, "--yes")
		}
		timer := time.AfterFunc(patience, func() { _ = stream.Close() })
		for stream.Receive() {
		}
		if timer.Stop(); connect.CodeOf(stream.Err()) != connect.CodeUnauthenticated {
			t.Errorf("the stream of the %s token ended with %v", name, stream.Err())
		}
		watcher.exits(2, "stack", "list")
	}
	ops := s.as("ops", "--role", "admin", "--all-projects")
	ops.ok("token", "revoke", "admin.token", "--yes")
	s.kill()
	s.restart()
	s.exits(2, "stack", "list")
}

func TestAnAdminRemovesTheLoginOfSomebodyWhoHasLeft(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.addTarget("cluster", "slurm", unreachableCluster)
	s.as("ada", "--role", "operator").ok("target", "login", "cluster", "--set", "user=ada", "--set", "password=made-up")
	s.ok("token", "revoke", "ada", "--yes")
	logout := []string{"target", "logout", "cluster", "--holder", "ada", "--yes"}
	wantText(t, s.as("bob", "--role", "operator").exits(2, logout...).stderr, "only an admin")
	s.ok(logout...)
	wantText(t, s.exits(2, logout...).stderr, `login "ada"`)
	wantText(t, s.as("ada", "--role", "operator").exits(1, "target", "check", "cluster").stderr, "belay target login")
}

func TestTheNetworkIsNotServedInTheClearByAccident(t *testing.T) {
	t.Parallel()
	if r := execute(t, []string{"BELAY_LISTEN=0.0.0.0:0"}, "serve", "--data", t.TempDir()); r.code != 2 || !strings.Contains(r.stderr, "--allow-plaintext") {
		t.Errorf("listening beyond loopback gave %s", r)
	}
	// The test server has a certificate for 127.0.0.1.
	source := httptest.NewTLSServer(nil)
	source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	must(t, err)
	certificate := write(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw})))
	s := start(t, "--tls-cert", certificate, "--tls-key", write(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	if r := execute(t, []string{"BELAY_DATA=" + s.data, "SSL_CERT_FILE=" + certificate}, "stack", "list"); r.code != 0 || !strings.HasPrefix(s.url, "https://") {
		t.Errorf("at %s, a client that trusts the certificate gave %s", s.url, r)
	}
	wantText(t, s.exits(2, "stack", "list").stderr, "certificate")
}
