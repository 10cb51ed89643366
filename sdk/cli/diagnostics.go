package cli

import (
	"fmt"
	"strings"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// printDiagnostics prints problems as compilers do, so that an editor or a
// terminal can jump to them.
func (a *app) printDiagnostics(diagnostics []*belayv1.Diagnostic) {
	for _, diagnostic := range diagnostics {
		if position := a.position(diagnostic.GetPlace()); position != "" {
			a.stderr.printf("%s ", bold.of(position+":"))
		}
		severity := red.of("error:")
		if diagnostic.GetSeverity() == belayv1.Diagnostic_WARNING {
			severity = yellow.of("warning:")
		}
		message := a.advise(diagnostic.GetMessage(), diagnostic.GetRemedies())
		if path := diagnostic.GetPlace().GetPath(); path != "" {
			message = path + ": " + message
		}
		a.stderr.printf("%s %s\n", severity, hanging(message, "  "))
		if a.files == nil {
			continue
		}
		if err := a.files.WhyMissing(diagnostic.GetMissingFile()); err != nil {
			a.stderr.printf("  It could not be added: %s. See --root and --map-url.\n", err)
		}
	}
}

// position spells a place as FILE:LINE:COLUMN, as far as it is known. If the
// template came from this machine, FILE is a path from the working directory.
func (a *app) position(place *belayv1.Place) string {
	position := place.GetFile()
	if position == "" {
		return ""
	}
	if a.files != nil {
		position = a.files.LocalPath(position)
	}
	if place.GetLine() > 0 {
		position += fmt.Sprintf(":%d", place.GetLine())
	}
	if place.GetLine() > 0 && place.GetColumn() > 0 {
		position += fmt.Sprintf(":%d", place.GetColumn())
	}
	return position
}

// tally words how many problems there are, such as "2 errors and 1 warning".
func tally(diagnostics []*belayv1.Diagnostic) string {
	warnings := 0
	for _, diagnostic := range diagnostics {
		if diagnostic.GetSeverity() == belayv1.Diagnostic_WARNING {
			warnings++
		}
	}
	var parts []string
	if failures := len(diagnostics) - warnings; failures > 0 {
		parts = append(parts, count(failures, "error"))
	}
	if warnings > 0 {
		parts = append(parts, count(warnings, "warning"))
	}
	return strings.Join(parts, " and ")
}
