package integration

import (
	"os"
	"strings"
	"testing"
)

func TestAnEditedLocalFileHasDrifted(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.ok("stack", "up", "s", "--yes", "-p", "Token=open-sesame", "-f", template(t, `
Parameters: {Token: {Type: String, NoEcho: true}}
Resources:
  Plain: {Type: Belay::Local::File, Properties: {Path: plain, Content: hello}}
  Secret: {Type: Belay::Local::File, Properties: {Path: secret, Content: !Ref Token, Mode: "600"}}
  Empty: {Type: Belay::Local::File, Properties: {Path: empty}}`))
	wantText(t, s.ok("stack", "drift", "s"), "3 of 3 objects in sync")

	must(t, os.WriteFile(s.local("plain"), []byte("edited \xff"), 0))
	must(t, os.WriteFile(s.local("secret"), []byte("open-barley"), 0))
	must(t, os.Chmod(s.local("empty"), 0o666))
	drifted := s.ok("stack", "drift", "s")
	wantText(t, drifted, "0 of 3 objects in sync", `"hello" → "edited`, `"0644" → "0666"`)
	if strings.Contains(drifted, "open-") {
		t.Errorf("a secret is shown: %s", drifted)
	}

	s.ok("stack", "drift", "s", "--repair", "--yes")
	wantText(t, s.ok("stack", "drift", "s"), "3 of 3 objects in sync")
	if content, _ := os.ReadFile(s.local("secret")); string(content) != "open-sesame" {
		t.Errorf("after the repair the file holds %q", content)
	}
}
