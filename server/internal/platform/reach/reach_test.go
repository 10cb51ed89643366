package reach_test

import (
	"slices"
	"testing"

	"github.com/belay-run/belay/server/internal/platform/reach"
)

func TestEachNodeComesOnceAndTheNearestFirst(t *testing.T) {
	edges := map[string][]string{"a": {"b", "c"}, "b": {"d", "a"}, "c": {"d"}, "e": {"a"}}
	got := reach.From([]string{"a", "a"}, func(node string) []string { return edges[node] })
	if want := []string{"a", "b", "c", "d"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
