package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belay-run/belay/server/internal/record"
)

const maxExportName = 255

// Exports returns the exports among the outputs of a stack and of the stacks
// nested in it, in order of name.
func Exports(outputs []record.Output) ([]record.Export, error) {
	var exports []record.Export
	for _, output := range outputs {
		if output.Export != "" {
			exports = append(exports, record.Export{Name: output.Export, Scope: output.ExportScope, Value: output.Value})
		}
	}
	slices.SortFunc(exports, func(a, b record.Export) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Scope, b.Scope))
	})
	for i := 1; i < len(exports); i++ {
		// An export with no scope sorts first, and is seen in every scope of the stack.
		if first := exports[i-1]; exports[i].Name == first.Name && (exports[i].Scope == first.Scope || first.Scope == "") {
			return nil, fmt.Errorf("two outputs are exported as %q. Give each export a name of its own", exports[i].Name)
		}
	}
	return exports, nil
}
