package cli

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/belay-run/belay/internal/document"
)

// parameterFile is a --params file: a map, the AWS CLI's list, or a Heat environment.
type parameterFile struct {
	path string
	// blanksAllowed skips a parameter that has no value, which is otherwise an error.
	blanksAllowed bool
	// withTemplate says that a bundle is sent, which the file can join.
	withTemplate bool
	// isEnvironment is set by read if the file must join that bundle.
	isEnvironment bool
}

// fileParameter is one parameter as a file gives it.
type fileParameter struct {
	name  string
	place document.Place
	value *document.Node // nil means "as before"
}

// read returns the file's parameters. Whatever it would have to ignore is an error.
func (f *parameterFile) read() (map[string]*structpb.Value, error) {
	content, err := os.ReadFile(f.path)
	if err != nil {
		return nil, fmt.Errorf("read the parameters: %w", err)
	}
	text, err := document.DecodeText(f.path, content)
	if err != nil {
		return nil, err
	}
	// A failed export leaves such a file, and the defaults would be deployed.
	if trimmed := strings.TrimSpace(text); trimmed == "" || trimmed == "null" {
		return nil, fmt.Errorf("%s is empty; write {} in it if you mean no parameters", f.path)
	}
	root, problems := document.ParseByContent(f.path, content)
	if problems.Failed() {
		return nil, problems
	}
	values, err := f.values(root)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, noBreakSpaceRemark(text))
	}
	return values, nil
}

var misplacedNoBreakSpace = regexp.MustCompile(`(?m)(^ *|:)\x{A0}`)

// noBreakSpaceRemark returns a remark to add to an error about the text, or nothing.
// Such a space comes with text copied from a web page. It cannot be seen, and it changes the meaning of valid YAML.
func noBreakSpaceRemark(text string) string {
	at := misplacedNoBreakSpace.FindStringIndex(text)
	if at == nil {
		return ""
	}
	return fmt.Sprintf(" (line %d has a no-break space where a plain one belongs)", 1+strings.Count(text[:at[0]], "\n"))
}

// errorAt leaves out the path inside the file, since each message names its own subject.
func errorAt(place document.Place, format string, args ...any) error {
	place.Path = ""
	return place.Errorf(format, args...)
}

func (f *parameterFile) values(root *document.Node) (map[string]*structpb.Value, error) {
	parameters, err := f.parameters(root)
	if err != nil {
		return nil, err
	}
	values := map[string]*structpb.Value{}
	lines := map[string]int{}
	for _, p := range parameters {
		firstLine, repeated := lines[p.name]
		lines[p.name] = p.place.Line
		switch {
		case p.name == "":
			err = errorAt(p.place, "a key must be a name")
		case repeated:
			err = errorAt(p.place, "%s is already set on line %d; keep one", p.name, firstLine)
		case p.value == nil, p.value.Kind == document.Null && f.blanksAllowed:
		case p.value.Kind == document.Null:
			err = errorAt(p.place, `%s has no value; write "" for an empty one, or leave it out`, p.name)
		default:
			values[p.name], err = parameterValue(p.value)
		}
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (f *parameterFile) parameters(root *document.Node) ([]fileParameter, error) {
	switch root.Kind {
	case document.Null: // nothing but comments
		return nil, nil
	case document.Map:
		return f.mapOrEnvironment(root)
	case document.List:
		return listedParameters(root)
	}
	return nil, errorAt(root.Place(), "expected a map of parameters, or a list of ParameterKey and ParameterValue")
}

// serverSections are those of a Heat environment that only the server can act on.
var serverSections = []string{"parameter_defaults", "resource_registry", "encrypted_param_names", "event_sinks"}

func isServerSection(n *document.Node) bool { return slices.Contains(serverSections, n.Key) }

func isParametersSection(n *document.Node) bool {
	return strings.EqualFold(n.Key, "parameters") && (n.Kind == document.Map || n.Kind == document.Null)
}

func (f *parameterFile) mapOrEnvironment(root *document.Node) ([]fileParameter, error) {
	if !slices.ContainsFunc(root.Children, isParametersSection) && !slices.ContainsFunc(root.Children, isServerSection) {
		return mappedParameters(root), nil
	}
	var parameters *document.Node
	for _, section := range root.Children {
		switch {
		case isParametersSection(section) && parameters == nil:
			parameters = section
		case isServerSection(section) && f.withTemplate:
			f.isEnvironment = true
		case isServerSection(section), section.Key == "parameter_merge_strategies":
			return nil, errorAt(section.KeyPlace(), "%q would be ignored here; pass this file with -e, and its template with -f",
				section.Key)
		default:
			return nil, errorAt(section.KeyPlace(),
				`%q is no section of this kind of file, so it would be ignored; move it under "parameters", or remove it`, section.Key)
		}
	}
	if parameters == nil {
		return nil, nil
	}
	return mappedParameters(parameters), nil
}

func mappedParameters(n *document.Node) (parameters []fileParameter) {
	for _, field := range n.Children {
		parameters = append(parameters, fileParameter{name: field.Key, place: field.KeyPlace(), value: field})
	}
	return parameters
}

// listedParameters reads the AWS CLI's forms: objects, or the KEY=VALUE texts of `deploy`.
func listedParameters(list *document.Node) (parameters []fileParameter, err error) {
	for _, item := range list.Children {
		parameter, err := listedParameter(item)
		if err != nil {
			return nil, err
		}
		parameters = append(parameters, parameter)
	}
	return parameters, nil
}

func listedParameter(item *document.Node) (fileParameter, error) {
	if name, text, ok := strings.Cut(item.Text, "="); ok {
		return fileParameter{name: name, place: item.Place(), value: &document.Node{Kind: document.String, Text: text}}, nil
	}
	if item.Kind != document.Map {
		return fileParameter{}, errorAt(item.Place(), "expected ParameterKey and ParameterValue, or KEY=VALUE")
	}
	usePrevious := false
	for _, field := range item.Children {
		switch field.Key {
		case "ParameterKey", "ParameterValue":
		case "UsePreviousValue":
			var err error
			usePrevious, err = strconv.ParseBool(field.Text)
			if err != nil {
				return fileParameter{}, errorAt(field.KeyPlace(), "UsePreviousValue must be true or false")
			}
		default:
			return fileParameter{}, errorAt(field.KeyPlace(),
				"%q would be ignored; an item has ParameterKey, and ParameterValue or UsePreviousValue", field.Key)
		}
	}
	key, value := item.Get("ParameterKey"), item.Get("ParameterValue")
	switch {
	case key == nil:
		return fileParameter{}, errorAt(item.Place(), "the item has no ParameterKey")
	case usePrevious == (value != nil):
		return fileParameter{}, errorAt(item.Place(), "%s needs either a ParameterValue or UsePreviousValue: true", key.Text)
	}
	return fileParameter{name: key.Text, place: key.Place(), value: value}, nil
}
