package access

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/reflect/protoreflect"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

func TestEveryMethodNeedsItsRole(t *testing.T) {
	t.Parallel()
	root := harness.Start(t)
	// From least to most, each with the methods that the one before it may not call.
	ladder := []struct {
		role    string
		caller  *harness.Server
		methods string
	}{
		{"a stranger", &harness.Server{T: t, URL: root.URL, Token: "belay_unknown"}, ""},
		{"a viewer", root.As("viewer", "--role", "viewer"), `
			GetCaller CreateSignInCode ValidateTemplate ListResourceTypes GetTarget ListTargets
			GetStack ListStacks ListHeldStacks ListResources ListStackEvents GetRevision ListRevisions ListExports ListLeftovers DetectDrift ListAlarms
			GetOperation ListOperations WaitOperation WatchOperation
			GetApp ListApps ListAppVersions GetDeployment ListDeployments GetJob ListJobs`},
		{"an operator", root.As("operator", "--role", "operator"), `
			CheckTarget AttachLogin DetachLogin CancelOperation
			PlanStack ApplyStack CreateStack UpdateStack RollbackStack DestroyStack MoveResource SetProtection RevealSecrets
			ResumeStack RetryLeftovers DismissLeftovers SignalResource PushSamples SetAlarmState
			AddApp DeleteApp PlanDeployment CreateDeployment UpdateDeployment RunDeployment DestroyDeployment
			SubmitJob ReleaseJob CancelJob DeleteJob ReadJobLog UploadFile DownloadFiles`},
		{"an admin", root.As("admin", "--role", "admin"), `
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
	for _, method := range harness.EveryMethod() {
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
			if reply := rung.caller.Call(method, "{}"); refused.MatchString(reply) != (i < needed) {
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
func wantIDsUnknown(s *harness.Server, method protoreflect.MethodDescriptor, ids foreignIDs) {
	s.T.Helper()
	// Each method takes the fields that it knows.
	const rest = `"spec": {}, "path": "p", "logicalId": "A", "fromLogicalId": "A", "toLogicalId": "B", "alarm": "A", "state": "OK", "samples": [{"metric": "m"}]`
	// These can create what they name, so to them an unknown ID is at most a new name.
	if slices.Contains([]protoreflect.Name{"PlanStack", "ApplyStack", "CreateStack", "RecoverStack", "PlanDeployment", "CreateDeployment"},
		method.Name()) {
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
		reply := s.Call(method, request)
		// What is not found must be the ID, and not some part of what it names.
		if !strings.Contains(reply, `"code":"not_found"`) || !strings.Contains(reply, place.id) || strings.Contains(reply, "hidden") {
			s.T.Errorf("%s of %s, in another project, gave %s", method.Name(), fmt.Sprintf(place.shape, place.id), reply)
		}
	}
}

const (
	retained = "Resources: {Kept: {Type: OS::Heat::TestResource, DeletionPolicy: Retain}}"
	failing  = "Resources: {Bad: {Type: OS::Heat::TestResource, Properties: {fail: true}}}"
)

// wantRemainsOutOfReach tries the IDs of another project's leftover and failed stack.
func wantRemainsOutOfReach(s, theirs *harness.Server) {
	s.T.Helper()
	remains := func() (leftover, candidate string) {
		sweep, err := theirs.Client.Admin.PlanSweep(s.T.Context(), &belayv1.PlanSweepRequest{})
		leftovers := harness.Get(theirs, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers()
		if harness.Must(s.T, err); len(leftovers) != 1 || len(sweep.GetCandidates()) != 1 {
			s.T.Fatalf("the other project has the leftovers %v and the candidates %v", leftovers, sweep)
		}
		return leftovers[0].GetResource().GetId(), sweep.GetCandidates()[0].GetId()
	}
	leftover, candidate := remains()
	for _, method := range []string{"RetryLeftovers", "DismissLeftovers"} {
		if reply := s.Ask(method, fmt.Sprintf(`{"ids": [%q]}`, leftover)); reply["code"] != "not_found" ||
			!strings.Contains(fmt.Sprint(reply), leftover) {
			s.T.Errorf("%s of another project's gave %v", method, reply)
		}
	}
	if reply := fmt.Sprint(s.Ask("Sweep", fmt.Sprintf(`{"candidateIds": [%q]}`, candidate))); !strings.Contains(reply, "is gone") ||
		strings.Contains(reply, "hidden") {
		s.T.Errorf("Sweep of another project's gave %s", reply)
	}
	remains()
}

func TestEveryMethodKeepsToItsProject(t *testing.T) {
	t.Parallel()
	root := harness.Start(t)
	theirs := root.As("them", "--role", "admin", "--project", "theirs")
	theirs.AddTarget("hidden", "aws", map[string]string{"region": "us-east-1", "endpoint": "http://127.0.0.1:1", "access-key-id": "a",
		"secret-access-key": "b"})
	theirs.OK("stack", "up", "hidden", "--yes", "-f", harness.Template(t,
		"Resources: {}\nOutputs: {O: {Value: hidden, Export: {Name: hidden}}}"))
	theirs.OK("stack", "up", "hidden-gone", "--yes", "-f", harness.Template(t, retained))
	theirs.OK("stack", "destroy", "hidden-gone", "--yes")
	theirs.Exits(1, "stack", "up", "hidden-failed", "--yes", "-f", harness.Template(t, failing))
	theirs.OK("app", "add", "hidden", "-f", "../../examples/jobs/pi.yaml")
	theirs.OK("deployment", "create", "hidden-jobs", "--app", "hidden", "--simulate", "--yes")
	theirs.OK("deployment", "run", "hidden-jobs", "--yes")
	ids := foreignIDs{
		stack:      theirs.Stack("hidden").GetId(),
		deployment: harness.Get(theirs, &belayv1.Deployment{}, "deployment", "show", "hidden-jobs").GetId(),
		job:        harness.Get(theirs, &belayv1.ListJobsResponse{}, "job", "list").GetJobs()[0].GetId(),
		operation:  harness.Get(theirs, &belayv1.ListOperationsResponse{}, "operation", "list").GetOperations()[0].GetId(),
	}
	admin := root.As("us", "--role", "admin", "--project", "ours")
	stranger := &harness.Server{T: t, URL: root.URL, Token: "belay_unknown"}

	// These three tell nothing of any project.
	global := []protoreflect.Name{"ListResourceTypes", "GetCaller", "CreateSignInCode"}
	for _, method := range harness.EveryMethod() {
		name := method.Name()
		if reply := stranger.Call(method, "{}"); !strings.Contains(reply, "unauthenticated") {
			t.Errorf("%s with no valid token gave %s", name, reply)
		}
		if name == "RedeemSignInCode" {
			continue
		}
		if name == "Backup" {
			// It holds every project.
			harness.WantText(t, admin.Call(method, "{}"), `"code":"permission_denied"`)
			continue
		}
		if reply := admin.Call(method, "{}"); strings.Contains(reply, `"code":"permission_denied"`) || strings.Contains(reply, "hidden") {
			t.Errorf("%s lacks a rule, or shows another project: %s", name, reply)
		}
		if slices.Contains(global, name) {
			continue
		}
		if reply := admin.Call(method, `{"project": "theirs"}`); !strings.Contains(reply, `"code":"permission_denied"`) {
			t.Errorf("%s in another project gave %s", name, reply)
		}
		wantIDsUnknown(admin, method, ids)
	}
	wantRemainsOutOfReach(admin, theirs)
	harness.WantText(t, admin.Exits(2, "stack", "up", "s", "--yes", "-f", harness.Template(t,
		"Resources: {}\nOutputs: {O: {Value: !ImportValue hidden}}")).Stderr, `exports "hidden"`)
	admin.Exits(2, "token", "create", "more", "--role", "admin", "--all-projects")
	admin.Exits(2, "token", "revoke", "admin.token", "--yes")
	if len(harness.EveryMethod()) < 60 || theirs.Stack("hidden").GetStatus() != belayv1.Stack_CREATE_COMPLETE {
		t.Error("the methods were not found, or one changed the other project's stack")
	}
}

func TestARevokedOrExpiredTokenLosesItsStreams(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	id := s.Begin("stack", "up", "s", "-f", harness.Template(t, harness.Forever))
	for name, flags := range map[string][]string{"revoked": nil, "expired": {"--expires-in", "5s"}} {
		watcher := s.As(name, append(flags, "--role", "viewer")...)
		stream, err := watcher.Client.Operations.WatchOperation(t.Context(), &belayv1.WatchOperationRequest{Id: id})
		if harness.Must(t, err); !stream.Receive() {
			t.Fatal(stream.Err())
		}
		if name == "revoked" {
			s.OK("token", "revoke", name, "--yes")
		}
		timer := time.AfterFunc(harness.Patience, func() { _ = stream.Close() })
		for stream.Receive() {
		}
		if timer.Stop(); connect.CodeOf(stream.Err()) != connect.CodeUnauthenticated {
			t.Errorf("the stream of the %s token ended with %v", name, stream.Err())
		}
		watcher.Exits(2, "stack", "list")
	}
	ops := s.As("ops", "--role", "admin", "--all-projects")
	ops.OK("token", "revoke", "admin.token", "--yes")
	s.Kill()
	s.Restart()
	s.Exits(2, "stack", "list")
}

func TestAnAdminRemovesTheLoginOfSomebodyWhoHasLeft(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.AddTarget("cluster", "slurm", harness.UnreachableCluster)
	s.As("ada", "--role", "operator").OK("target", "login", "cluster", "--set", "user=ada", "--set", "password=made-up")
	s.OK("token", "revoke", "ada", "--yes")
	logout := []string{"target", "logout", "cluster", "--holder", "ada", "--yes"}
	harness.WantText(t, s.As("bob", "--role", "operator").Exits(2, logout...).Stderr, "only an admin")
	s.OK(logout...)
	harness.WantText(t, s.Exits(2, logout...).Stderr, `login "ada"`)
	harness.WantText(t, s.As("ada", "--role", "operator").Exits(1, "target", "check", "cluster").Stderr, "belay target login")
}

func TestTheNetworkIsNotServedInTheClearByAccident(t *testing.T) {
	t.Parallel()
	if r := harness.Execute(t, []string{"BELAY_LISTEN=0.0.0.0:0"}, "serve", "--data", t.TempDir()); r.Code != 2 ||
		!strings.Contains(r.Stderr, "--allow-plaintext") {
		t.Errorf("listening beyond loopback gave %s", r)
	}
	// The test server has a certificate for 127.0.0.1.
	source := httptest.NewTLSServer(nil)
	source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	harness.Must(t, err)
	certificate := harness.Write(t, "cert.pem",
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw})))
	s := harness.Start(t, "--tls-cert", certificate, "--tls-key", harness.Write(t, "key.pem",
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	if r := harness.Execute(t, []string{"BELAY_DATA=" + s.Data, "SSL_CERT_FILE=" + certificate}, "stack", "list"); r.Code != 0 ||
		!strings.HasPrefix(s.URL, "https://") {
		t.Errorf("at %s, a client that trusts the certificate gave %s", s.URL, r)
	}
	harness.WantText(t, s.Exits(2, "stack", "list").Stderr, "certificate")
}
