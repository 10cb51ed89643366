package template

import (
	"fmt"
	"strings"
)

// DidYouMean returns a sentence to append to a message about a name that is
// not among the candidates, or "" when none of them is close.
func DidYouMean(name string, candidates []string) string {
	best := ""
	bestDistance := min(len(name)/3+1, 3) + 1
	lower := strings.ToLower(name)
	for _, candidate := range candidates {
		if max(len(candidate)-len(name), len(name)-len(candidate)) > bestDistance {
			continue
		}
		distance := editDistance(lower, strings.ToLower(candidate))
		if distance < len(name) && (distance < bestDistance || distance == bestDistance && candidate < best) {
			best, bestDistance = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %q?", best)
}

// editDistance counts insertions, deletions, substitutions and swaps.
func editDistance(a, b string) int {
	twoBack := make([]int, len(b)+1)
	previous := make([]int, len(b)+1)
	current := make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		current[0] = i
		for j := 1; j <= len(b); j++ {
			substitution := previous[j-1]
			if a[i-1] != b[j-1] {
				substitution++
			}
			current[j] = min(previous[j]+1, current[j-1]+1, substitution)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				current[j] = min(current[j], twoBack[j-2]+1)
			}
		}
		oldest := twoBack
		twoBack = previous
		previous = current
		current = oldest // reuse its memory for the next row
	}
	return previous[len(b)]
}
