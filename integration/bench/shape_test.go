//go:build bench

package bench

import (
	"fmt"
	"strings"
)

// shape is a graph of resources that do nothing. Each passes on the value of
// its first parent, or has one of its own.
type shape struct {
	name    string
	size    int
	parents func(i int) []int
	// seconds is how long each takes to create. It may be nil.
	seconds []float64
}

func wide(size int) shape {
	return shape{name: fmt.Sprint("wide ", size), size: size, parents: func(int) []int { return nil }}
}

func chain(size int) shape {
	return shape{name: fmt.Sprint("chain ", size), size: size, parents: func(i int) []int { return []int{i - 1}[:min(i, 1)] }}
}

// layered has each resource read two of the layer above.
func layered(size, width int) shape {
	return shape{name: fmt.Sprint("layered ", size), size: size, parents: func(i int) []int {
		if i < width {
			return nil
		}
		above := i - i%width - width
		return []int{above + i%width, above + (i+1)%width}
	}}
}

// inputs gives the last resource, which nothing reads, a new value if it is to change.
func (s shape) inputs(i int, changed bool) (own string, parents []int) {
	if changed && i == s.size-1 {
		return "changed", nil
	}
	return fmt.Sprint("value-", i), s.parents(i)
}

func (s shape) yaml(changed bool) string {
	var text strings.Builder
	text.WriteString("Resources:\n")
	for i := range s.size {
		value, parents := s.inputs(i, changed)
		switch len(parents) {
		case 1:
			value = fmt.Sprintf("!GetAtt R%d.output", parents[0])
		case 2:
			value = fmt.Sprintf("!Select [0, [!GetAtt R%d.output, !GetAtt R%d.output]]", parents[0], parents[1])
		}
		fmt.Fprintf(&text, "  R%d:\n    Type: OS::Heat::TestResource\n    Properties:\n      value: %s\n", i, value)
		if s.seconds != nil {
			fmt.Fprintf(&text, "      wait_secs: %g\n", s.seconds[i])
		}
	}
	return text.String()
}

func (s shape) hcl(changed bool) string {
	var text strings.Builder
	for i := range s.size {
		own, parents := s.inputs(i, changed)
		value := `"` + own + `"`
		switch len(parents) {
		case 1:
			value = fmt.Sprintf("terraform_data.r%d.output", parents[0])
		case 2:
			value = fmt.Sprintf("element([terraform_data.r%d.output, terraform_data.r%d.output], 0)", parents[0], parents[1])
		}
		fmt.Fprintf(&text, "resource \"terraform_data\" \"r%d\" {\n  input = %s\n}\n", i, value)
	}
	return text.String()
}

// criticalPath is the least time that a create could take.
func (s shape) criticalPath() (longest float64) {
	done := make([]float64, s.size)
	for i := range s.size {
		for _, parent := range s.parents(i) {
			done[i] = max(done[i], done[parent])
		}
		done[i] += s.seconds[i]
		longest = max(longest, done[i])
	}
	return longest
}
