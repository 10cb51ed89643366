package cli

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// count words a number of things whose plural takes an s.
func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// words turns an enum's name, such as ROLLING_BACK, into "rolling back".
func words(name fmt.Stringer) string {
	return strings.ToLower(strings.ReplaceAll(name.String(), "_", " "))
}

// oneLine joins the lines of a text, for a table's cell or a log's line.
func oneLine(text string) string {
	if !strings.ContainsAny(text, "\n\t") {
		return text
	}
	return strings.Join(strings.Fields(text), " ")
}

// hanging indents all lines of a text but the first.
func hanging(text, indent string) string {
	return strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+indent)
}

func localTime(at *timestamppb.Timestamp) string {
	if at == nil {
		return ""
	}
	return at.AsTime().Local().Format(time.DateTime)
}

// brief rounds a duration to what a person would say.
func brief(d time.Duration) string {
	switch {
	case d < time.Second:
		return max(d, 0).Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// bare spells a string as it is, and any other value as JSON.
func bare(value *structpb.Value) string {
	if text, ok := value.GetKind().(*structpb.Value_StringValue); ok {
		return text.StringValue
	}
	return compactJSON(value)
}

// status colours a stack's, resource's or operation's status by its meaning.
func status(value fmt.Stringer) styled {
	name := value.String()
	switch {
	case strings.HasSuffix(name, "UNSPECIFIED"):
		return plain.of("")
	case strings.HasSuffix(name, "FAILED"):
		return red.of(name)
	case strings.Contains(name, "ROLLBACK"), name == "CANCELLED", name == "DELETE_SKIPPED":
		return yellow.of(name)
	case strings.HasSuffix(name, "COMPLETE"), name == "SUCCEEDED":
		return green.of(name)
	}
	return cyan.of(name)
}
