package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/record"
)

const maxExportName = 255

// Exports returns the exports among the outputs of a stack and of the stacks
// nested in it, in order of name.
func Exports(outputs []record.Output) ([]record.Export, error) {
	var exports []record.Export
	for _, output := range outputs {
		if output.Export != "" {
			exports = append(exports, record.Export{Name: output.Export, Value: output.Value})
		}
	}
	slices.SortFunc(exports, func(a, b record.Export) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(exports); i++ {
		if exports[i].Name == exports[i-1].Name {
			return nil, fmt.Errorf("two outputs are exported as %q. Give each export a name of its own", exports[i].Name)
		}
	}
	return exports, nil
}
