package cli

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/types/known/structpb"
)

// Aliases can contain themselves, or double at each level.
const (
	maxParameterDepth = 64
	maxParameterNodes = 4_000_000
	maxParameterBytes = 64 << 20
)

// read reads a --params file: a map, the AWS CLI's list, or a Heat
// environment. Whatever it would have to ignore is an error.
func (f *parameterFile) read() (map[string]*structpb.Value, error) {
	path := f.path
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the parameters: %w", err)
	}
	text, err := decodeText(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// A failed export leaves such a file, and the defaults would be deployed.
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("%s is empty; write {} in it if you mean no parameters", path)
	}
	root, err := parseDocument(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w%s", path, err, likelyCause(text))
	}
	values, err := f.parameters(root)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, likelyCause(text))
	}
	return values, nil
}

type parameterFile struct {
	path          string
	blanksAllowed bool
	// withTemplate says that a bundle is sent, which the file can join. Reading
	// sets isEnvironment if it must.
	withTemplate, isEnvironment bool
	nodes, bytes                int
}

// entry is a key and its value. A nil value means "as before".
type entry struct {
	key, value *yaml.Node
}

func (f *parameterFile) errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", f.path, node.Line, fmt.Sprintf(format, args...))
}

func (f *parameterFile) parameters(root *yaml.Node) (map[string]*structpb.Value, error) {
	var entries []entry
	var err error
	switch root.Kind {
	case yaml.MappingNode:
		entries, err = f.mapOrEnvironment(root)
	case yaml.SequenceNode:
		entries, err = f.list(root)
	default:
		err = f.errorAt(root, "expected a map of parameters, or a list of ParameterKey and ParameterValue")
	}
	if err != nil {
		return nil, err
	}
	values := map[string]*structpb.Value{}
	for _, entry := range entries {
		if entry.value == nil || f.blanksAllowed && isNull(entry.value) {
			continue
		}
		if isNull(entry.value) {
			return nil, f.errorAt(entry.key, `%s has no value; write "" for an empty one, or leave it out`, entry.key.Value)
		}
		if values[entry.key.Value], err = f.value(entry.value, 0, false); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// serverSections are those of a Heat environment that only the server can act on.
var serverSections = []string{"parameter_defaults", "resource_registry", "encrypted_param_names", "event_sinks"}

func (f *parameterFile) mapOrEnvironment(root *yaml.Node) ([]entry, error) {
	entries, err := f.mapping(root, 0)
	if err != nil {
		return nil, err
	}
	isParameters := func(e entry) bool {
		return strings.EqualFold(e.key.Value, "parameters") && (e.value.Kind == yaml.MappingNode || isNull(e.value))
	}
	isForServer := func(e entry) bool { return slices.Contains(serverSections, e.key.Value) }
	if !slices.ContainsFunc(entries, isParameters) && !slices.ContainsFunc(entries, isForServer) {
		return entries, nil
	}
	var section *yaml.Node
	for _, e := range entries {
		switch {
		case isParameters(e) && section == nil:
			section = e.value
		case isForServer(e) && f.withTemplate:
			f.isEnvironment = true
		case isForServer(e), e.key.Value == "parameter_merge_strategies":
			return nil, f.errorAt(e.key, "%q would be ignored here; pass this file with -e, and its template with -f", e.key.Value)
		default:
			return nil, f.errorAt(e.key, `%q is no section of this kind of file, so it would be ignored; move it under "parameters", or remove it`, e.key.Value)
		}
	}
	if section == nil {
		return nil, nil
	}
	return f.mapping(section, 0)
}

// list reads the AWS CLI's forms: objects, or the KEY=VALUE texts of `deploy`.
func (f *parameterFile) list(root *yaml.Node) ([]entry, error) {
	var entries []entry
	for _, item := range root.Content {
		item = resolved(item)
		if key, value, ok := strings.Cut(item.Value, "="); ok {
			entries = append(entries, entry{
				key:   &yaml.Node{Kind: yaml.ScalarNode, Value: key, Line: item.Line},
				value: &yaml.Node{Kind: yaml.ScalarNode, Value: value, Style: yaml.DoubleQuotedStyle},
			})
			continue
		}
		parameter, err := f.listItem(item)
		if err != nil {
			return nil, err
		}
		entries = append(entries, parameter)
	}
	return entries, f.checkKeys(entries)
}

func (f *parameterFile) listItem(item *yaml.Node) (entry, error) {
	if item.Kind != yaml.MappingNode {
		return entry{}, f.errorAt(item, "expected ParameterKey and ParameterValue, or KEY=VALUE")
	}
	fields, err := f.mapping(item, 0)
	if err != nil {
		return entry{}, err
	}
	var parameter entry
	usePrevious := false
	for _, field := range fields {
		switch field.key.Value {
		case "ParameterKey":
			parameter.key = field.value
		case "ParameterValue":
			parameter.value = field.value
		case "UsePreviousValue":
			if usePrevious, err = strconv.ParseBool(field.value.Value); err != nil {
				return entry{}, f.errorAt(field.key, "UsePreviousValue must be true or false")
			}
		default:
			return entry{}, f.errorAt(field.key, "%q would be ignored; an item has ParameterKey, and ParameterValue or UsePreviousValue", field.key.Value)
		}
	}
	switch {
	case parameter.key == nil:
		return entry{}, f.errorAt(item, "the item has no ParameterKey")
	case usePrevious == (parameter.value != nil):
		return entry{}, f.errorAt(item, "%s needs either a ParameterValue or UsePreviousValue: true", parameter.key.Value)
	}
	return parameter, nil
}

// mapping returns a map's entries, with those that "<<" merges into it.
func (f *parameterFile) mapping(node *yaml.Node, depth int) ([]entry, error) {
	if err := f.visit(node, depth); err != nil {
		return nil, err
	}
	var entries []entry
	for pair := range slices.Chunk(node.Content, 2) {
		entries = append(entries, entry{key: resolved(pair[0]), value: resolved(pair[1])})
	}
	if err := f.checkKeys(entries); err != nil {
		return nil, err
	}
	at := slices.IndexFunc(entries, func(e entry) bool { return e.key.Value == "<<" && e.key.Style == 0 })
	if at < 0 {
		return entries, nil
	}
	merged := entries[at].value
	return f.merge(slices.Delete(entries, at, at+1), merged, depth+1)
}

// merge adds the entries of a map, or of a list of maps. Of two with one key, the first wins.
func (f *parameterFile) merge(entries []entry, merged *yaml.Node, depth int) ([]entry, error) {
	sources := []*yaml.Node{merged}
	if merged.Kind == yaml.SequenceNode {
		sources = merged.Content
	}
	present := map[string]bool{}
	for _, e := range entries {
		present[e.key.Value] = true
	}
	for _, source := range sources {
		if resolved(source).Kind != yaml.MappingNode {
			return nil, f.errorAt(source, "<< merges a map or a list of maps; point it at one, or quote the key")
		}
		more, err := f.mapping(resolved(source), depth)
		if err != nil {
			return nil, err
		}
		for _, e := range more {
			if !present[e.key.Value] {
				entries, present[e.key.Value] = append(entries, e), true
			}
		}
	}
	return entries, nil
}

// visit counts a node and its children against the limits.
func (f *parameterFile) visit(node *yaml.Node, depth int) error {
	f.nodes, f.bytes = f.nodes+1+len(node.Content), f.bytes+len(node.Value)
	if f.nodes > maxParameterNodes || f.bytes > maxParameterBytes || depth > maxParameterDepth {
		return f.errorAt(node, "the value is too deep or too large; check for an alias that contains itself")
	}
	return nil
}

func (f *parameterFile) checkKeys(entries []entry) error {
	lines := map[string]int{}
	for _, entry := range entries {
		key := entry.key
		if key.Kind != yaml.ScalarNode || key.Value == "" {
			return f.errorAt(key, "a key must be a name")
		}
		if first, repeated := lines[key.Value]; repeated {
			return f.errorAt(key, "%s is already set on line %d; keep one", key.Value, first)
		}
		lines[key.Value] = key.Line
	}
	return nil
}

func (f *parameterFile) value(node *yaml.Node, depth int, inMap bool) (*structpb.Value, error) {
	if err := f.visit(node, depth); err != nil {
		return nil, err
	}
	if node.Style&yaml.TaggedStyle != 0 && node.ShortTag() != "!!str" {
		return nil, f.errorAt(node, "the tag %s would be ignored; a parameter file holds only plain values", node.ShortTag())
	}
	switch node.Kind {
	case yaml.SequenceNode:
		list := &structpb.ListValue{}
		for _, item := range node.Content {
			value, err := f.value(resolved(item), depth+1, inMap)
			if err != nil {
				return nil, err
			}
			list.Values = append(list.Values, value)
		}
		return structpb.NewListValue(list), nil
	case yaml.MappingNode:
		entries, err := f.mapping(node, depth)
		if err != nil {
			return nil, err
		}
		fields := map[string]*structpb.Value{}
		for _, entry := range entries {
			if fields[entry.key.Value], err = f.value(entry.value, depth+1, true); err != nil {
				return nil, err
			}
		}
		return structpb.NewStructValue(&structpb.Struct{Fields: fields}), nil
	}
	// The server parses a parameter's text by its declared type. Nothing declares
	// the types inside a list or map, so there the file's own count.
	if depth == 0 || node.Style != 0 {
		return structpb.NewStringValue(node.Value), nil
	}
	return typedScalar(node, inMap), nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
