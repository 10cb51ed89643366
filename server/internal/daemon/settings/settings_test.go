package settings_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/belay-run/belay/internal/flagvalue"
	"github.com/belay-run/belay/server/internal/daemon/settings"
)

type values struct {
	Listen, Data, Format string
	Exec                 bool
	Origins              []string
	Keep                 time.Duration
	Most                 int
}

// fill also returns the folder of the config file, which errors are stripped of.
func fill(t *testing.T, text string, env map[string]string, args ...string) (got values, folder, problem string) {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String(settings.FileFlag, "", "")
	flags.StringVar(&got.Listen, "listen", "", "")
	flags.StringVar(&got.Data, "data", "", "a `DIR`")
	flags.BoolVar(&got.Exec, "allow-exec", false, "")
	flags.StringSliceVar(&got.Origins, "origin", nil, "")
	format := flagvalue.Choice{Words: []string{"text", "json"}, AnyCase: true}
	flags.Var(&format, "format", "")
	flags.Var(settings.Lifetime(&got.Keep), "keep", "")
	flags.Var(settings.Count(&got.Most, 10), "most", "")
	folder = t.TempDir()
	file := filepath.Join(folder, "b.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := flags.Parse(append(args, "--config", file)); err != nil {
		t.Fatal(err)
	}
	if err := settings.Fill(flags, func(name string) string { return env[name] }); err != nil {
		problem = strings.ReplaceAll(err.Error(), folder+"/", "")
	}
	got.Format = format.Value
	return got, folder, problem
}

func TestAFlagOutranksAVariableAndThatTheFile(t *testing.T) {
	const file = "listen: file\nformat: text\nallow-exec: true\norigin: [a, b]\ndata: state\nkeep: 90d\nmost: 3\n"
	got, folder, problem := fill(t, file, map[string]string{"BELAY_LISTEN": "variable", "BELAY_FORMAT": "JSON", "BELAY_ORIGIN": "c,d"}, "--listen=flag", "--allow-exec=false")
	want := values{Listen: "flag", Format: "json", Origins: []string{"c", "d"}, Data: filepath.Join(folder, "state"), Keep: 90 * 24 * time.Hour, Most: 3}
	if diff := cmp.Diff(want, got); diff != "" || problem != "" {
		t.Error(problem, diff)
	}
}

func TestAFileIsReadAsPeopleSaveIt(t *testing.T) {
	want := values{Listen: "é:1", Origins: []string{"é:1", "b"}}
	const plain = "listen: é:1\norigin:\n  - é:1\n  - b\n"
	wide := "\xff\xfe"
	for _, letter := range plain {
		wide += string([]byte{byte(letter), 0})
	}
	for name, text := range map[string]string{
		"plain": plain, "with a mark and CRLF": "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"), "UTF-16": wide,
		"with markers": "# mine\n---\n" + plain + "---\n", "with an anchor": "listen: &at é:1\norigin: [*at, b]",
		"JSON": "{\n\t\"listen\": \"é:1\",\n\t\"origin\": [\"é:1\", \"b\"]\n}",
	} {
		if got, _, problem := fill(t, text, nil); !cmp.Equal(got, want) || problem != "" {
			t.Errorf("%s gave %+v %s", name, got, problem)
		}
	}
	if _, _, problem := fill(t, "# nothing yet\n", nil); problem != "" {
		t.Errorf("a file of comments gave %s", problem)
	}
}

func TestAMistakeIsRefusedWithItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		"listen: a\nlisen: b":        "b.yaml:2:1: lisen: there is no such setting",
		"allow_exec: true":           "Did you mean allow-exec?",
		"config: other.yaml":         "b.yaml:1:1: config: there is no such setting",
		"listen: a\n\nlisten: b":     "b.yaml:3:1: listen: it is already set on line 1",
		"listen: [a]":                "b.yaml:1:1: listen: it takes a plain value",
		"listen:":                    "b.yaml:1:1: listen: it has no value",
		"data: ~/state":              "b.yaml:1:1: data: a ~ is not expanded",
		"allow-exec: hunter2":        "b.yaml:1:1: allow-exec: write true or false",
		"keep: 0s\nmost: 11":         "or forever\nb.yaml:2:1: most: write a whole number from 1 to 10",
		"keep: 30":                   "b.yaml:1:1: keep: write a time",
		"format: xml":                "b.yaml:1:1: format: choose text or json",
		"- listen":                   "b.yaml:1:1: a config file is one map",
		"listen: a\n---\nmost: 1":    "b.yaml:3:1: a config file is one map",
		"listen: a\n  most: hunter2": "b.yaml: ",
	} {
		if _, _, problem := fill(t, text, nil); !strings.Contains(problem, want) || strings.Contains(problem, "hunter2") {
			t.Errorf("%q gave %q, and should give %q", text, problem, want)
		}
	}
	if _, _, problem := fill(t, "", map[string]string{"BELAY_MOST": "many"}); !strings.HasPrefix(problem, "BELAY_MOST: write") {
		t.Errorf("a bad variable gave %q", problem)
	}
}
