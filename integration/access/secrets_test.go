package access

import (
	"archive/zip"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/openstackmock"
)

func TestNoKindOfSecretIsInAnyReadAnyTagOrAnyFile(t *testing.T) {
	t.Parallel()
	const hidden = "canary-d41e07"
	s := harness.Start(t, "--log-level", "debug")
	cloud := harness.StartMockCloud(s)
	s.OK("stack", "up", "s", "--target", "cloud", "-p", "password="+hidden, "--yes", "-f", harness.Template(t, `
heat_template_version: wallaby
parameters: {password: {type: string, hidden: true}}
resources:
  salt: {type: OS::Heat::RandomString, properties: {length: 40, sequence: lettersdigits}}
  both: {type: OS::Heat::Value, properties: {value: {list_join: [":", [get_param: password, get_attr: [salt, value]]]}}}
  net: {type: OS::Neutron::Net}
outputs: {salt: {value: {get_attr: [salt, value]}}, both: {value: {get_attr: [both, value]}}}`))
	generated := strings.TrimSpace(s.OK("stack", "outputs", "s", "salt", "--reveal"))
	harness.WantText(t, s.OK("stack", "outputs", "s", "both", "--reveal"), hidden+":"+generated)

	seen := map[string]string{"the cloud": fmt.Sprint(cloud.Contents())}
	operation := harness.Get(s, &belayv1.ListOperationsResponse{}, "operation", "list").GetOperations()[0].GetId()
	for _, method := range harness.EveryMethod() {
		if strings.Contains(fmt.Sprint(method.Options()), "NO_SIDE_EFFECTS") {
			// Each takes the fields that it knows.
			seen[string(method.Name())] = s.Call(method, `{"stack": "s", "spec": {}, "name": "cloud", "target": "cloud", "id": "`+operation+
				`"}`)
		}
	}
	for _, name := range []string{"GetStack", "ListResources", "GetRevision", "GetTarget"} {
		harness.WantText(t, seen[name], "****")
	}

	backup := filepath.Join(t.TempDir(), "backup.zip")
	s.OK("admin", "backup", backup)
	archive, err := zip.OpenReader(backup)
	harness.Must(t, err)
	defer archive.Close()
	for _, file := range archive.File {
		text, err := fs.ReadFile(archive, file.Name)
		harness.Must(t, err)
		for _, encoded := range regexp.MustCompile(`[A-Za-z0-9+/=]{16,}`).FindAllString(string(text), -1) {
			decoded, _ := base64.StdEncoding.DecodeString(encoded)
			seen[file.Name] += string(decoded)
		}
		seen[file.Name] += string(text)
	}
	harness.WantText(t, seen["events.jsonl"], "CREATE_COMPLETE")
	seen["the database"], seen["the log"] = harness.Read(t, filepath.Join(s.Data, "belay.db"))+harness.Read(t,
		filepath.Join(s.Data, "belay.db-wal")), s.Log.String()
	for place, text := range seen {
		for _, secret := range []string{hidden, generated, openstackmock.Password, openstackmock.CredentialKey, s.Token} {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds %q", place, secret)
			}
		}
	}
}

func TestASuppliedKeyIsRotatedAndReachesNoCommand(t *testing.T) {
	t.Parallel()
	first, second := strings.Repeat("a1", 32), strings.Repeat("b2", 32)
	s := harness.StartIn(t, t.TempDir(), []string{"BELAY_SECRET_KEY=" + first, "AWS_SECRET_ACCESS_KEY=" + first}, "--allow-local-exec")
	s.OK("stack", "up", "s", "--yes", "-f", harness.Template(t,
		"Resources: {C: {Type: Belay::Local::Command, Properties: {Create: env >seen; echo kept}}}\nOutputs: {O: {Value: !GetAtt C.Stdout}}"))
	s.AddTarget("here", "shell", map[string]string{"base-dir": t.TempDir(), "poll-interval": "100ms"})
	job := strings.TrimSpace(s.OK("job", "submit", harness.Write(t, "job.sh", "env"), "--target", "here", "--yes"))
	for _, seen := range []string{harness.Read(t, s.Local("seen")), s.OK("job", "logs", job)} {
		if !strings.Contains(seen, "PATH=") || strings.Contains(seen, first) {
			t.Errorf("a command's environment is:\n%s", seen)
		}
	}
	for _, env := range [][]string{{"BELAY_SECRET_KEY=" + second, "BELAY_PREVIOUS_SECRET_KEY=" + first}, {"BELAY_SECRET_KEY=" + second}} {
		s.Kill()
		s.Env = env
		s.Restart()
		harness.WantText(t, s.OK("stack", "outputs", "s", "O"), "kept")
	}
	s.Kill()
	if r := harness.Execute(t, []string{"BELAY_SECRET_KEY=" + first}, "serve", "--data", s.Data, "--listen", "127.0.0.1:0"); r.Code != 2 ||
		harness.Exists(filepath.Join(s.Data, "secret.key")) {
		t.Errorf("the old key gave %s, or a key was written to disk", r)
	}
}

func TestTheDataFoldersKeyIsRotatedOnlyOnceItHoldsTheNewOne(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.OK("stack", "up", "s", "--yes", "-f", harness.Template(t, "Resources: {}\nOutputs: {O: {Value: kept}}"))
	s.Kill()
	file, next := filepath.Join(s.Data, "secret.key"), strings.Repeat("b2", 32)
	previous := "BELAY_PREVIOUS_SECRET_KEY=" + harness.Read(t, file)
	refused := harness.Execute(t, []string{"BELAY_SECRET_KEY=" + next, previous}, "serve", "--data", s.Data, "--listen", "127.0.0.1:0")
	harness.WantText(t, refused.String(), "exit 2", "secret.key does not hold the new key")

	harness.Must(t, os.WriteFile(file, []byte(next), 0o600))
	for _, s.Env = range [][]string{{previous}, nil} {
		s.Restart()
		harness.WantText(t, s.OK("stack", "outputs", "s", "O"), "kept")
		s.Kill()
	}
}
