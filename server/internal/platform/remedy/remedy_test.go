package remedy_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/template"
)

func TestOf(t *testing.T) {
	apply := remedy.Apply.OnStack("web")
	destroy := remedy.Destroy.OnStack("web")
	plain := errors.New("it failed")
	remedied := remedy.Attach(plain, apply)
	if !errors.Is(remedied, plain) || remedied.Error() != plain.Error() {
		t.Errorf("Attach turned %q into %q", plain, remedied)
	}
	for _, c := range []struct {
		rule string
		err  error
		want []remedy.Remedy
	}{
		{"no error has none", remedy.Attach(nil, apply), nil},
		{"wrapping keeps them, innermost first", remedy.Attach(fmt.Errorf("Db: %w", remedied), destroy), []remedy.Remedy{apply, destroy}},
		{"joined errors give each once", errors.Join(remedied, plain, remedied), []remedy.Remedy{apply}},
		{"a refusal carries them", refusal.Missing("stack", "web").With(apply), []remedy.Remedy{apply}},
		{"diagnostics give those of their errors", template.Diagnostics{
			template.Remedied(template.Place{}.Warningf("odd"), destroy),
			template.Remedied(template.Place{}.Errorf("wrong"), apply),
		}, []remedy.Remedy{apply}},
	} {
		if diff := cmp.Diff(c.want, remedy.Of(c.err)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.rule, diff)
		}
	}
}
