package dialect_test

import (
	"fmt"
	"path"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/builtin"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/dialect"
)

func TestThePlannerTakesWhatHeatCompilesTo(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"site.env": "resource_registry: {My::Node: lib/node.yaml}\nparameter_defaults: {domain: test}",
		"lib/motd": "hello",
		"lib/node.yaml": `
heat_template_version: rocky
parameters: {name: {type: string}, domain: {type: string}}
resources:
  v: {type: OS::Heat::Value, properties: {value: {list_join: [".", [{get_file: motd}, {get_param: name}, {get_param: domain}]]}}}
outputs:
  host: {value: [{get_attr: [v, value]}, {resource_facade: metadata}]}`,
		"main.yaml": `
heat_template_version: rocky
resources:
  nodes:
    type: OS::Heat::ResourceGroup
    properties: {count: 2, resource_def: {type: My::Node, properties: {name: n%index%}, metadata: {rack: 1}}}
outputs:
  hosts: {value: {get_attr: [nodes, host]}}`,
	}
	read := func(name string, from template.Place) ([]byte, template.Diagnostics) {
		content, ok := files[path.Join(path.Dir(from.File), name)]
		if !ok {
			return nil, template.Diagnostics{from.Errorf("there is no file %s.", name)}
		}
		return []byte(content), nil
	}
	types := provider.NewRegistry(builtin.New())
	planned, problems := plan.Make(&plan.Source{
		Types: types, Revision: &record.Revision{},
		Template: func(name string, from template.Place) (*template.Template, template.Diagnostics) {
			file := "main.yaml"
			if name != "" {
				file = path.Join(path.Dir(from.File), name)
			}
			return dialect.Compile(file, []byte(files[file]), dialect.Options{
				Catalog: plan.Catalog(types), Nested: name != "", Read: read, Environments: []string{"site.env"},
			})
		},
	}, plan.NewRows(types, nil), nil)
	if planned == nil {
		t.Fatal(problems)
	}
	var got []string
	for _, change := range planned.Changes {
		got = append(got, change.Path)
	}
	if diff := cmp.Diff([]string{
		"nodes", "nodes.0", "nodes.0/v", "nodes.1", "nodes.1/v", `[["hello.n0.test",{"rack":1}],["hello.n1.test",{"rack":1}]]`,
	}, append(got, fmt.Sprint(planned.Outputs[0].Value))); diff != "" {
		t.Error(diff)
	}
}
