package integration

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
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

func TestEveryMethodHasARuleAndKeepsToItsProject(t *testing.T) {
	t.Parallel()
	root := start(t)
	theirs := root.as("them", "--role", "admin", "--project", "theirs")
	theirs.addTarget("hidden", "aws", map[string]string{"region": "us-east-1", "endpoint": "http://127.0.0.1:1", "access-key-id": "a", "secret-access-key": "b"})
	theirs.ok("stack", "up", "hidden", "--yes", "-f", template(t, "Resources: {}\nOutputs: {O: {Value: hidden, Export: {Name: hidden}}}"))
	theirs.ok("app", "add", "hidden", "-f", "../examples/jobs/pi.yaml")
	theirs.ok("deployment", "create", "hidden-jobs", "--app", "hidden", "--simulate", "--yes")
	theirs.ok("deployment", "run", "hidden-jobs", "--yes")
	jobID := get(theirs, &belayv1.ListJobsResponse{}, "job", "list").GetJobs()[0].GetId()
	deploymentID := get(theirs, &belayv1.Deployment{}, "deployment", "show", "hidden-jobs").GetId()
	stackID := theirs.stack("hidden").GetId()
	operationID := get(theirs, &belayv1.ListOperationsResponse{}, "operation", "list").GetOperations()[0].GetId()
	admin, viewer := root.as("us", "--role", "admin", "--project", "ours"), root.as("reader", "--role", "viewer", "--project", "ours")
	stranger := &server{t: t, url: root.url, token: "belay_unknown"}

	// These three tell nothing of any project.
	global := []protoreflect.Name{"ListResourceTypes", "GetCaller", "CreateSignInCode"}
	for _, method := range everyMethod() {
		name, fields := method.Name(), method.Input().Fields()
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
		for id, field := range map[string]protoreflect.Name{stackID: "stack", operationID: "id", jobID: "id", deploymentID: "deployment"} {
			if fields.ByName(field) == nil {
				continue
			}
			if reply := admin.call(method, fmt.Sprintf(`{%q: %q}`, field, id)); strings.Contains(reply, "hidden") || !strings.Contains(reply, `"code"`) {
				t.Errorf("%s reached another project by an ID: %s", name, reply)
			}
		}
		reads := strings.Contains(fmt.Sprint(method.Options()), "NO_SIDE_EFFECTS")
		if reply := viewer.call(method, "{}"); !reads && !strings.Contains(reply, `"code":"permission_denied"`) {
			t.Errorf("a viewer may call %s: %s", name, reply)
		}
	}
	wantText(t, admin.exits(2, "stack", "up", "s", "--yes", "-f", template(t, "Resources: {}\nOutputs: {O: {Value: !ImportValue hidden}}")).stderr, `exports "hidden"`)
	admin.exits(2, "token", "create", "more", "--role", "admin", "--all-projects")
	admin.exits(2, "token", "revoke", "admin.token", "--yes")
	root.as("deployer", "--role", "operator").exits(2, "target", "add", "t", "--kind", "shell")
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

func TestAnUploadIsAudited(t *testing.T) {
	t.Parallel()
	s := start(t, "--allow-local-exec")
	s.addTarget("here", "shell", map[string]string{"base-dir": t.TempDir()})
	s.ok("app", "add", "pi", "-f", "../examples/jobs/pi.yaml")
	s.ok("deployment", "create", "pi", "--app", "pi", "--target", "here", "--yes")
	s.ok("deployment", "upload", "pi", write(t, "mesh.dat", "data"))
	wantText(t, s.ok("admin", "audit", "--last", "1"), "JobService/UploadFile", "mesh.dat", " ok")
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
