package cloudformation_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/template/cloudformation"
)

// corpus holds public templates, beside the repository.
const corpus = "../../../../../shared/corpus"

// forCorpus runs test on each CloudFormation template that the index marks so.
func forCorpus(t *testing.T, mark string, test func(t *testing.T, file string, source []byte)) {
	t.Helper()
	index, err := os.ReadFile(filepath.Join(corpus, "INDEX.tsv"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("there is no corpus of public templates at %s", corpus)
	} else if err != nil {
		t.Fatal(err)
	}
	found := false
	for row := range strings.Lines(string(index)) {
		columns := strings.Split(strings.TrimSuffix(row, "\n"), "\t")
		if !strings.HasPrefix(row, "cloudformation/") || columns[1] != mark {
			continue
		}
		found = true
		t.Run(columns[0], func(t *testing.T) {
			t.Parallel()
			source, err := os.ReadFile(filepath.Join(corpus, columns[0]))
			if err != nil {
				t.Fatal(err)
			}
			test(t, filepath.Base(columns[0]), source)
		})
	}
	if !found {
		t.Fatalf("the index marks no template %q", mark)
	}
}

func TestCorpusIsAccepted(t *testing.T) {
	t.Parallel()
	forCorpus(t, "accept", func(t *testing.T, file string, source []byte) {
		if compiled, problems := cloudformation.Compile(file, source, nil); compiled == nil {
			t.Fatal(problems)
		}
	})
}

func TestCorpusIsRefusedByName(t *testing.T) {
	t.Parallel()
	named := regexp.MustCompile(`(Rain::\w+) needs Rain|(AWS::Serverless\S+) needs AWS SAM|needs the macro "(\w+)"`)
	forCorpus(t, "refuse", func(t *testing.T, file string, source []byte) {
		compiled, problems := cloudformation.Compile(file, source, nil)
		match := named.FindStringSubmatch(problems.Error())
		if compiled != nil || match == nil || !strings.Contains(string(source), strings.Join(match[1:], "")) {
			t.Fatalf("the refusal names no preprocessor that the template uses: %v", problems)
		}
	})
}
