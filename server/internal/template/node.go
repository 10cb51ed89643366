package template

import (
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/value"
)

// ValueOf returns a node's data, without tags.
func ValueOf(n *document.Node) value.Value {
	switch n.Kind {
	case document.Bool:
		return value.Bool(strings.EqualFold(n.Text, "true"))
	case document.Number:
		number, _ := value.Number(n.Text)
		return number
	case document.String:
		return value.String(n.Text)
	case document.List:
		items := make([]value.Value, len(n.Children))
		for i, child := range n.Children {
			items[i] = ValueOf(child)
		}
		return value.List(items...)
	case document.Map:
		fields := make(map[string]value.Value, len(n.Children))
		for _, child := range n.Children {
			fields[child.Key] = ValueOf(child)
		}
		return value.Map(fields)
	default:
		return value.Null()
	}
}
