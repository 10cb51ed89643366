package dialect_test

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/template/dialect"
)

func TestTheDialectIsChosen(t *testing.T) {
	t.Parallel()
	const hot, either = "heat_template_version: rocky", "AWSTemplateFormatVersion: 2010-09-09\nResources: {}"
	for _, c := range []struct {
		source  string
		options dialect.Options
		want    string
	}{
		{either, dialect.Options{}, "cloudformation"},
		{either, dialect.Options{OpenStack: true}, "heat"},
		{either, dialect.Options{OpenStack: true, Dialect: "cloudformation"}, "cloudformation"},
		{either, dialect.Options{Dialect: "heat"}, "heat"},
		{hot, dialect.Options{}, "heat"},
		{"HeatTemplateFormatVersion: 2012-12-12", dialect.Options{}, "heat"},
		{hot, dialect.Options{Dialect: "cloudformation", Nested: true}, "heat"},
		{hot, dialect.Options{Dialect: "cloudformation"}, "t:1:1: this is a Heat template"},
		{either, dialect.Options{Environments: []string{"env"}}, "t:1:1: environment files are Heat's"},
		{either, dialect.Options{Dialect: "terraform"}, `there is no dialect "terraform"`},
		{"[]", dialect.Options{}, "t:1:1: this file must be a map"},
	} {
		compiled, problems := dialect.Compile("t", []byte(c.source), c.options)
		got := problems.Error()
		if compiled != nil {
			got = compiled.Dialect
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%q with %+v: got %q, want %q", c.source, c.options, got, c.want)
		}
	}
}
