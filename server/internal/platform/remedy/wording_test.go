package remedy_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// cliWords matches a long flag, one of the CLI's short flags with its value, or a command of the CLI.
var cliWords = regexp.MustCompile(`(?:^|[^-\w])(--[a-z][-a-z]*|-[fpeo] [A-Z%]\S*[=E]|belay [a-z]+)`)

// serverWords can be acted on only by whoever runs the server, and so in no client.
var serverWords = []string{"--allow-local-exec", "--public-url"}

// otherPrograms gives the flags of other programs that a file or a folder may hold. Nil allows any flag, but no command.
var otherPrograms = map[string][]string{
	"provider/hpc/scheduler/slurm":       nil,
	"provider/hpc/scheduler/validate.go": nil,
	"template/blueprint/job.go":          nil,
	"provider/hpc/scheduler/process.go":  {"--default-signal"},
	"provider/openstack/errors.go":       {"--cascade", "--hard"},
}

func allowed(file, word string) bool {
	for prefix, flags := range otherPrograms {
		if strings.HasPrefix(file, prefix) && (slices.Contains(flags, word) || flags == nil && word[0] == '-') {
			return true
		}
	}
	return slices.Contains(serverWords, word)
}

// A flag or a command is a dead end in any client but the CLI. A message gives its advice in words, with a remedy.
func TestNoMessageNamesTheCLI(t *testing.T) {
	const root = "../.."
	checked := 0
	err := fs.WalkDir(os.DirFS(root), ".", func(file string, _ fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case file == "daemon": // the server's own commands
			return fs.SkipDir
		case !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go"):
			return nil
		}
		for _, text := range literalsOf(t, filepath.Join(root, file)) {
			checked++
			for _, match := range cliWords.FindAllStringSubmatch(text, -1) {
				if !allowed(file, match[1]) {
					t.Errorf("%s names %q in %q", file, match[1], text)
				}
			}
		}
		return nil
	})
	if err != nil || checked < 1000 {
		t.Fatalf("checked %d literals: %v", checked, err)
	}
}

func TestActionsAreThoseOfTheAPI(t *testing.T) {
	actions := append(literalsOf(t, "action.go"), "ACTION_UNSPECIFIED")
	slices.Sort(actions)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(belayv1.Remedy_Action_value)), actions); diff != "" {
		t.Errorf("-API +server:\n%s", diff)
	}
}

func literalsOf(t *testing.T, file string) (texts []string) {
	t.Helper()
	parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(parsed) {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value) // the parser has accepted it
			texts = append(texts, text)
		}
	}
	return texts
}
