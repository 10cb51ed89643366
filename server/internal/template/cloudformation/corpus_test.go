package cloudformation_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/template/cloudformation"
	"github.com/belay-run/belay/server/internal/template/templatetest"
)

func TestCorpus(t *testing.T) {
	t.Parallel()
	named := regexp.MustCompile(`(Rain::\w+) needs Rain|(AWS::Serverless\S+) needs AWS SAM|needs the macro "?([\w:]+)`)
	for _, public := range templatetest.Corpus(t, "cloudformation") {
		compiled, problems := cloudformation.Compile(public.Name, public.Source, catalog)
		switch match := named.FindStringSubmatch(problems.Error()); {
		case public.Expect == "refuse":
			if compiled != nil || match == nil || !bytes.Contains(public.Source, []byte(strings.Join(match[1:], ""))) {
				t.Errorf("%s: the refusal names no preprocessor that the template uses: %v", public.Name, problems)
			}
		case compiled == nil && public.Expect == "accept":
			t.Error(problems)
		case compiled == nil:
			t.Logf("unchecked, and refused: %v", problems)
		default:
			if problems := templatetest.BindBlind(compiled); problems.Failed() {
				t.Logf("its defaults cannot be used: %v", problems)
			}
			for _, include := range compiled.Includes {
				if _, err := os.Stat(filepath.Join(filepath.Dir(public.Path), include.Name)); err != nil {
					t.Logf("%s, with a nested template that is not there: %s: %s", public.Expect, public.Name, include.Name)
				}
			}
		}
	}
}
