package cli

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// decodeText reads UTF-8, or the UTF-16 that PowerShell's redirection writes,
// and drops a byte order mark.
func decodeText(content []byte) (string, error) {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(content, []byte{0xFF, 0xFE}), len(content) > 1 && content[0] != 0 && content[1] == 0:
		order = binary.LittleEndian
	case bytes.HasPrefix(content, []byte{0xFE, 0xFF}), len(content) > 1 && content[0] == 0 && content[1] != 0:
		order = binary.BigEndian
	}
	text := string(content)
	if order != nil && len(content)%2 == 0 {
		units := make([]uint16, len(content)/2)
		for i := range units {
			units[i] = order.Uint16(content[2*i:])
		}
		// Decoding puts a stand-in for half a pair, which would pass for text.
		if runes := utf16.Decode(units); slices.Equal(utf16.Encode(runes), units) {
			text = string(runes)
		}
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", errors.New("the file is neither UTF-8 nor UTF-16 text; save it as UTF-8")
	}
	return strings.TrimPrefix(text, "\uFEFF"), nil
}

// parseDocument parses JSON or YAML into nodes, which keep what decoding would
// lose: duplicate keys, line numbers and the characters of each scalar. An
// empty document is an empty map.
func parseDocument(text string) (*yaml.Node, error) {
	// YAML is not quite a superset: it lacks JSON's surrogate pairs, for one.
	if json.Valid([]byte(text)) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		return (&jsonReader{decoder: decoder, text: text, line: 1}).node()
	}
	decoder := yaml.NewDecoder(strings.NewReader(version12.ReplaceAllString(text, "${1}1")))
	var content *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return cmp.Or(content, &yaml.Node{Kind: yaml.MappingNode}), nil
		case err != nil:
			return nil, err
		case len(document.Content) == 0 || isNull(document.Content[0]): // a stray marker
		case content != nil:
			return nil, fmt.Errorf("line %d starts a second document; keep one, or pass each as its own file", document.Line)
		default:
			content = document.Content[0]
		}
	}
}

// The library refuses this directive, though scalars are read by 1.2's rules.
var version12 = regexp.MustCompile(`\A((?:[ \t\r]*(?:#.*)?\n)*%YAML[ \t]+1\.)2`)

// slips are what copying and pasting leave in a file, and a parser explains badly.
var slips = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence"},
	{regexp.MustCompile(`(?m)(^ *|:)\x{A0}`), "has a no-break space where a plain one belongs"},
	{regexp.MustCompile(`(?m)^[ \t]*/[/*]`), "is a comment, which JSON does not have"},
	{regexp.MustCompile(`(?m)^ *\t+[\w-]+:`), "is indented with a tab, where YAML needs spaces"},
}

// likelyCause returns a remark to add to an error about the text, or nothing.
func likelyCause(text string) string {
	for _, slip := range slips {
		if at := slip.pattern.FindStringIndex(text); at != nil {
			return fmt.Sprintf(" (line %d %s)", 1+strings.Count(text[:at[0]], "\n"), slip.cause)
		}
	}
	return ""
}

type jsonReader struct {
	decoder *json.Decoder
	text    string
	// line is that of offset in text.
	line   int
	offset int64
}

func (r *jsonReader) node() (*yaml.Node, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	r.line += strings.Count(r.text[r.offset:r.decoder.InputOffset()], "\n")
	r.offset = r.decoder.InputOffset()

	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case nil:
		node.Value = "null"
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			child, err := r.node()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = r.decoder.Token()
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, err
}
