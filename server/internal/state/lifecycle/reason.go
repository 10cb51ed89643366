package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
)

// maxListed bounds the lines of a reason. The operation's failures have the rest.
const maxListed = 20

func reasonOf(op *record.Operation) string {
	remarks := slices.Compact(slices.Sorted(slices.Values(op.Remarks)))
	return strings.TrimSpace(describeFailures(op.Failures) + "\n" + listed(remarks))
}

// remediesIn returns the remedies of those of an operation's messages that a reason quotes.
// A reason is cut off after maxListed lines, and advice on what it does not show would puzzle.
func remediesIn(reason string, op *record.Operation) (remedies []remedy.Remedy) {
	add := func(message string, ways []remedy.Remedy) {
		if len(ways) > 0 && strings.Contains(reason, message) {
			remedies = append(remedies, ways...)
		}
	}
	add(op.Change().Cause, op.Change().CauseRemedies)
	for _, failure := range record.SortedFailures(op.Failures) {
		add(failure.String(), failure.Remedies)
	}
	for _, warning := range record.SortedWarnings(op.Warnings) {
		add(warning.String(), warning.Remedies)
	}
	return remedy.Merge(remedies)
}

func describeWarnings(warnings []record.Warning) string {
	var lines []string
	for _, warning := range record.SortedWarnings(warnings) {
		lines = append(lines, warning.String())
	}
	return listed(lines)
}

// describeFailures joins failures. The same ones give the same words, in whatever order they came.
func describeFailures(failures []record.Failure) string {
	var cells, lines []string
	for _, failure := range record.SortedFailures(failures) {
		line := failure.String()
		if failure.Phase == record.RollingBack {
			line = "Rolling back: " + line
		}
		lines = append(lines, line)
		if failure.Cell != "" {
			cells = append(cells, failure.Cell)
		}
	}
	if len(cells) == 0 {
		return listed(lines)
	}
	slices.Sort(cells)
	return "Failed cells: " + strings.Join(slices.Compact(cells), ", ") + ".\n" + listed(lines)
}

func listed(lines []string) string {
	if more := len(lines) - maxListed; more > 0 {
		lines = append(lines[:maxListed:maxListed], fmt.Sprintf("And %d more.", more))
	}
	return strings.Join(lines, "\n")
}
