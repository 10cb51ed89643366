package blueprint

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// defaultOf returns an input's default, or nil. A default that only describes a form of the MSO4SC portal counts as none.
func defaultOf(declared *document.Node) *document.Node {
	n := declared.Get("default")
	if n == nil || n.Kind == document.Null || n.Get("INPUT") != nil || n.Get("REPLACE") != nil {
		return nil
	}
	return n
}

// parameters describes the inputs. One that nothing reads is not required: the
// target stands in for credentials, and shared files declare many more.
func (p *pass) parameters() (parameters []template.Parameter) {
	for _, declared := range p.inputs.entries {
		parameter := template.Parameter{
			Name: declared.Key, Type: text(declared.Get("type")), Description: strings.TrimSpace(text(declared.Get("description"))),
			Required: p.needed[declared.Key], Sensitive: p.secrets[declared.Key] != nil, Place: declared.KeyPlace(),
		}
		if n := defaultOf(declared); n != nil {
			parameter.Default = template.ValueOf(n).SensitiveIf(parameter.Sensitive)
			parameter.Required = false
		}
		parameters = append(parameters, parameter)
	}
	for _, name := range slices.Sorted(maps.Keys(p.secrets)) {
		if p.inputs.byName[name] == nil {
			parameters = append(parameters, template.Parameter{
				Name:        name,
				Type:        "string",
				Description: "A secret.",
				Required:    p.needed[name],
				Sensitive:   true,
				Place:       p.secrets[name].Place(),
			})
		}
	}
	return parameters
}

// typedArguments checks each argument against its input's type, and fills in defaults.
func (p *pass) typedArguments() map[string]value.Value {
	typed := map[string]value.Value{}
	for name, argument := range p.arguments {
		if !argument.IsNull() {
			typed[name] = argument.SensitiveIf(p.secrets[name] != nil || p.inputs.byName[name] == nil)
		}
	}
	for _, declared := range p.inputs.entries {
		argument, given := typed[declared.Key]
		if n := defaultOf(declared); !given && n != nil {
			argument = template.ValueOf(n).SensitiveIf(p.secrets[declared.Key] != nil)
			given = true
		}
		if given {
			typed[declared.Key] = p.convert(argument, text(declared.Get("type")), declared, 0).SensitiveIf(argument.IsSensitive())
		}
	}
	p.arguments = typed
	return typed
}

var plainTypes = map[string]value.Kind{
	"string": value.KindString, "textarea": value.KindString, "regex": value.KindString, "boolean": value.KindBool,
	"integer": value.KindNumber, "float": value.KindNumber, "list": value.KindList, "dict": value.KindMap,
}

func (p *pass) convert(v value.Value, typeName string, declared *document.Node, depth int) value.Value {
	kind, plain := plainTypes[typeName]
	if start := strings.TrimSpace(v.Text()); kind != value.KindString && (strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")) {
		if parsed, problems := document.Parse("", []byte(start)); !problems.Failed() {
			v = template.ValueOf(parsed).SensitiveIf(v.IsSensitive())
		}
	}
	if _, isCall := callIn(v); isCall || v.IsUnknown() || depth > document.MaxDepth {
		return v
	}
	converted := v
	ok := v.Kind() == kind || !plain
	switch dataType := p.dataTypes.byName[typeName]; {
	case kind == value.KindString:
		ok = v.IsScalar()
	case kind == value.KindBool:
		var b bool
		b, ok = v.AsBool()
		converted = value.Bool(b)
	case typeName == "integer":
		var n int64
		n, ok = v.AsInt()
		converted = value.Int(n)
	case typeName == "float":
		var f float64
		f, ok = v.AsFloat()
		converted = value.Float(f)
		if spelled, isJSON := value.Number(v.Text()); isJSON {
			converted = spelled
		}
	case dataType != nil:
		ok = v.Kind() == value.KindMap
		if ok {
			converted = p.complete(v, dataType, declared, depth)
		}
	}
	if !ok {
		p.errorf(declared, "the input must be of the type %s, but is %s.", typeName, v)
	}
	return converted
}

// complete gives a map the defaults of one of the blueprint's own data types.
func (p *pass) complete(v value.Value, dataType, declared *document.Node, depth int) value.Value {
	fields := v.Fields()
	own, _ := ancestry(p.dataTypes, dataType.Key)
	for _, ancestor := range own {
		for _, property := range p.fields(ancestor.Get("properties")) {
			if n := property.Get("default"); n != nil && fields[property.Key].IsNull() {
				fields[property.Key] = template.ValueOf(n)
			}
			// A default may be of a type with defaults of its own, which multiply.
			if !p.spend(declared, entryWeight+compiler.Weigh(fields[property.Key])) {
				return value.Unknown()
			}
			if field := fields[property.Key]; !field.IsNull() {
				fields[property.Key] = p.convert(field, text(property.Get("type")), declared, depth+1).SensitiveIf(field.IsSensitive())
			} else if !strings.EqualFold(text(property.Get("required")), "false") {
				p.errorf(declared, "the input lacks %s, which its type %s requires.", property.Key, dataType.Key)
			}
		}
	}
	return value.Map(fields)
}

// refuseUnknownArguments reports the arguments that nothing asks for. It runs
// last, since an argument may itself ask for a secret.
func (p *pass) refuseUnknownArguments() {
	asked := map[string]bool{}
	for _, argument := range p.arguments {
		secretsIn(argument, asked)
	}
	for name := range p.arguments {
		if p.inputs.byName[name] == nil && p.secrets[name] == nil && !asked[name] {
			p.problems = append(p.problems, template.Place{File: p.root.Place().File}.Errorf(
				"the blueprint has no input %q.%s", name, template.DidYouMean(name, p.inputs.names())))
		}
	}
}

func secretsIn(v value.Value, names map[string]bool) {
	if name, _ := callIn(v); name == "get_secret" {
		names[v.Get(name).Text()] = true
	}
	for _, inner := range slices.AppendSeq(slices.Clone(v.Items()), maps.Values(v.Fields())) {
		secretsIn(inner, names)
	}
}
