package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

func (a *app) wantsJSON() bool { return a.output.Value == "json" }

// printJSON prints a message with its empty fields, so that a script can rely
// on `statusReason` or `resources` being there.
func (a *app) printJSON(message proto.Message) error {
	encoded, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}
	// protojson varies its spacing on purpose, which would spoil diffs.
	var indented bytes.Buffer
	if err := json.Indent(&indented, encoded, "", "  "); err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}
	// JSON lets some control characters through, but can escape any.
	var safe strings.Builder
	for _, r := range indented.String() {
		if controlsTerminal(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	a.stdout.verbatim(safe.String() + "\n")
	return nil
}

func compactJSON(value *structpb.Value) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value.AsInterface()); err != nil {
		return value.String()
	}
	return strings.TrimSuffix(text.String(), "\n")
}
