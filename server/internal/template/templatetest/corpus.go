package templatetest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Public is a template of the corpus.
type Public struct {
	Name   string // its path in the corpus
	Path   string // and on this machine
	Expect string // "accept", "refuse" or "unchecked"
	Source []byte
}

// Corpus returns the public templates under any of these folders, as listed in
// the INDEX.tsv of the folder that BELAY_CORPUS names. Without one it skips.
func Corpus(t *testing.T, folders ...string) (all []Public) {
	t.Helper()
	root := os.Getenv("BELAY_CORPUS")
	if root == "" {
		t.Skip("set BELAY_CORPUS to a folder of public templates with an INDEX.tsv")
	}
	index, err := os.ReadFile(filepath.Join(root, "INDEX.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	for row := range strings.Lines(string(index)) {
		columns := strings.Split(strings.TrimSpace(row), "\t")
		if folder, _, _ := strings.Cut(columns[0], "/"); slices.Contains(folders, folder) {
			public := Public{Name: columns[0], Path: filepath.Join(root, columns[0]), Expect: columns[1]}
			public.Source, err = os.ReadFile(public.Path)
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, public)
		}
	}
	if len(all) == 0 {
		t.Fatalf("the index lists nothing under %v", folders)
	}
	return all
}

// BindBlind binds a template to its defaults. A parameter without a default, and every fact, is unknown.
func BindBlind(compiled *template.Template) template.Diagnostics {
	arguments := map[string]value.Value{}
	for _, parameter := range compiled.Parameters {
		if parameter.Required {
			arguments[parameter.Name] = value.Unknown()
		}
	}
	_, problems := compiled.Bind(arguments, template.Environment{
		StackName: "demo", StackID: value.Unknown(), Lookup: func(fact.Query) (value.Value, error) { return value.Unknown(), nil },
	})
	return problems
}
