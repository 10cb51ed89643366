package local

import (
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var pathProperty = provider.Property{Kind: provider.String, Required: true, Replaces: true}

// pathOf returns the Path property in its shortest spelling.
func pathOf(properties value.Value) value.Value {
	given := properties.Get("Path")
	if !given.IsScalar() {
		return given
	}
	return value.String(path.Clean(given.Text())).SensitiveIf(given.IsSensitive())
}

func checkPath(properties value.Value) []provider.Problem {
	given := properties.Get("Path")
	if given.IsUnknown() {
		return nil
	}
	var fault string
	switch top, _, _ := strings.Cut(path.Clean(given.Text()), "/"); {
	case path.IsAbs(given.Text()):
		fault = "is absolute. Give a path relative to the local target's root"
	case slices.Contains(strings.Split(given.Text(), "/"), ".."):
		fault = `contains "..". Give a path inside the local target's root`
	case top == ".":
		fault = "is the local target's root itself. Give a path inside it"
	case strings.EqualFold(top, bookkeeping): // some file systems ignore case
		fault = "is in the folder where Belay keeps its marks. Choose another path"
	case strings.ContainsRune(given.Text(), 0):
		fault = "contains a NUL character. Choose another path"
	default:
		return nil
	}
	return []provider.Problem{provider.Problemf("Path", "%s %s.", given, fault)}
}

func uniquePath(properties value.Value) value.Value {
	at := pathOf(properties)
	if at.IsUnknown() {
		return at
	}
	return value.String("path " + at.Text()).SensitiveIf(at.IsSensitive())
}

func pathOutputs(properties value.Value) provider.Outputs {
	return provider.Outputs{Ref: pathOf(properties)}
}

// ancestors returns the directories above a clean path, outermost first.
func ancestors(name string) []string {
	var above []string
	for i := range len(name) {
		if name[i] == '/' {
			above = append(above, name[:i])
		}
	}
	return above
}
