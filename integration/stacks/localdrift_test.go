package stacks

import (
	"os"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestAnEditedLocalFileHasDrifted(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.OK("stack", "up", "s", "--yes", "-p", "Token=open-sesame", "-f", harness.Template(t, `
Parameters: {Token: {Type: String, NoEcho: true}}
Resources:
  Plain: {Type: Belay::Local::File, Properties: {Path: plain, Content: hello}}
  Secret: {Type: Belay::Local::File, Properties: {Path: secret, Content: !Ref Token, Mode: "600"}}
  Empty: {Type: Belay::Local::File, Properties: {Path: empty}}`))
	harness.WantText(t, s.OK("stack", "drift", "s"), "3 of 3 objects in sync")

	harness.Must(t, os.WriteFile(s.Local("plain"), []byte("edited \xff"), 0))
	harness.Must(t, os.WriteFile(s.Local("secret"), []byte("open-barley"), 0))
	harness.Must(t, os.Chmod(s.Local("empty"), 0o666))
	drifted := s.OK("stack", "drift", "s")
	harness.WantText(t, drifted, "0 of 3 objects in sync", `"hello" → "edited`, `"0644" → "0666"`)
	if strings.Contains(drifted, "open-") {
		t.Errorf("a secret is shown: %s", drifted)
	}

	s.OK("stack", "drift", "s", "--repair", "--yes")
	harness.WantText(t, s.OK("stack", "drift", "s"), "3 of 3 objects in sync")
	if content, _ := os.ReadFile(s.Local("secret")); string(content) != "open-sesame" {
		t.Errorf("after the repair the file holds %q", content)
	}
}
