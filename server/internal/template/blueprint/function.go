package blueprint

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// The bounds on one pass, since properties can refer to each other.
const (
	maxSteps = 2_000_000
	maxText  = 4 << 20
)

var (
	functions         = []string{"get_input", "get_secret", "get_property", "get_attribute", "concat"}
	unservedFunctions = []string{"get_capability", "get_environment_capability", "get_label", "get_sys", "get_attributes_list",
		"get_attributes_dict", "get_group_capability", "merge",
		"string_find", "string_replace", "string_split", "string_lower", "string_upper"}
)

// callIn returns the name of the function that v calls, if it is a call.
func callIn(v value.Value) (name string, isCall bool) {
	if v.Kind() != value.KindMap || v.Len() != 1 {
		return "", false
	}
	name = v.Keys()[0]
	return name, slices.Contains(functions, name) || slices.Contains(unservedFunctions, name)
}

// site is where an expression is evaluated.
type site struct {
	// at is the nearest node at which to report a problem.
	at   *document.Node
	self *node
	// optional makes an input that was not given null, and no error.
	optional bool
	depth    int
}

func (s site) into(n *document.Node) site {
	s.at = at(n, s.at)
	s.depth++
	return s
}

// eval replaces the calls in v. After an error, the result is unknown.
func (p *pass) eval(v value.Value, s site) value.Value {
	p.steps += 1 + len(v.Text())>>6
	if s.depth > 2*document.MaxDepth || p.steps > maxSteps {
		if !p.exhausted {
			p.errorf(s.at, "this refers to itself, or expands to too much.")
		}
		p.exhausted = true
		p.steps = maxSteps
		return value.Unknown()
	}
	if !p.spend(s.at, compiler.ValueWeight+len(v.Text())) {
		return value.Unknown()
	}
	if name, isCall := callIn(v); isCall {
		return p.call(name, p.eval(v.Get(name), s.into(s.at.Get(name))), s.into(nil)).SensitiveIf(v.IsSensitive())
	}
	switch v.Kind() {
	case value.KindList:
		items := slices.Clone(v.Items())
		for i, item := range items {
			var written *document.Node
			if s.at.Kind == document.List && i < len(s.at.Children) {
				written = s.at.Children[i]
			}
			items[i] = p.eval(item, s.into(written))
		}
		return value.List(items...)
	case value.KindMap:
		fields := v.Fields()
		for key, field := range fields {
			fields[key] = p.eval(field, s.into(s.at.Get(key)))
		}
		return value.Map(fields)
	}
	return v
}

func (p *pass) call(name string, argument value.Value, s site) value.Value {
	parts := argument.Items()
	if argument.IsScalar() {
		parts = []value.Value{argument}
	}
	switch {
	case slices.Contains(unservedFunctions, name):
		p.unsupported(s.at, "the function %s", name)
	case !argument.Known():
	case name == "concat" && argument.Kind() == value.KindList:
		return p.concat(parts, s)
	case name == "get_input" && len(parts) >= 1:
		return p.descend(p.input(parts[0].Text(), s), parts[1:], s)
	case name == "get_secret" && len(parts) == 1:
		return p.argument(parts[0].Text(), "secret", s).Sensitive()
	case name == "get_property" && len(parts) >= 2:
		if owner := p.nodeNamed(parts[0].Text(), s); owner != nil {
			found := p.property(owner, parts[1].Text(), s)
			if found.IsNull() && !s.optional {
				p.errorf(s.at, "%s has no property %s.", owner.Key, parts[1])
				break
			}
			return p.descend(found, parts[2:], s)
		}
	case name == "get_attribute" && len(parts) >= 2:
		if owner := p.nodeNamed(parts[0].Text(), s); owner != nil {
			if owner.isJob() && parts[1].Text() == "job_name" && len(parts) == 2 {
				return p.jobName(owner, s)
			}
			if owner.role != unserved { // an unserved node has been reported already
				p.unsupported(s.at, "the attribute %s of %s", parts[1], owner.Key)
			}
		}
	default:
		p.errorf(s.at, "%s takes %s.", name, map[string]string{
			"concat": "a list", "get_input": "a name, or a list of a name and keys", "get_secret": "a name",
			"get_property": "a list of a node, a property and any keys", "get_attribute": "a list of a node and an attribute",
		}[name])
	}
	return value.Unknown()
}

func (p *pass) concat(parts []value.Value, s site) value.Value {
	var joined strings.Builder
	for _, part := range parts {
		joined.WriteString(spell(part))
		if joined.Len() > maxText {
			p.errorf(s.at, "the result is longer than %d MiB.", maxText>>20)
			return value.Unknown()
		}
	}
	if !p.spend(s.at, joined.Len()) {
		return value.Unknown()
	}
	if all := value.List(parts...); all.HasSensitive() {
		return value.String(joined.String()).SensitiveBeyond(join(all.Censored().Items(), "", asIs).Text())
	}
	return value.String(joined.String())
}

// spell turns a value into text as the plugins do, which are written in Python.
func spell(v value.Value) string {
	switch {
	case v.Kind() == value.KindBool:
		return strings.ToUpper(v.Text()[:1]) + v.Text()[1:]
	case v.Kind() == value.KindList || v.Kind() == value.KindMap:
		return v.JSON()
	}
	return v.Text()
}

func (p *pass) input(name string, s site) value.Value {
	if p.inputs.byName[name] == nil {
		p.errorf(s.at, "the blueprint declares no input %q.%s", name, template.DidYouMean(name, p.inputs.names()))
		return value.Unknown()
	}
	return p.argument(name, "input", s)
}

func (p *pass) argument(name, kind string, s site) value.Value {
	argument, given := p.arguments[name]
	switch {
	case p.checking:
		p.needed[name] = p.needed[name] || !s.optional
		return value.Unknown()
	case given:
		return p.eval(argument, s.into(nil))
	case s.optional:
		return value.Null()
	}
	problem := at(p.inputs.byName[name], s.at).Place().Errorf("the %s %s has no value. Give it one.", kind, name)
	p.problems = append(p.problems, template.Remedied(problem, remedy.SetParameter.OnName(name)))
	return value.Unknown()
}

func (p *pass) descend(v value.Value, keys []value.Value, s site) value.Value {
	for _, key := range keys {
		inner, found := v.Lookup(key.Text())
		if index, ok := key.AsInt(); ok && index >= 0 && index < int64(len(v.Items())) {
			inner, found = v.Items()[index], true
		}
		switch {
		case v.IsUnknown():
			return v
		case !found && !s.optional:
			p.errorf(s.at, "there is no %s in what this refers to.", key)
			return value.Unknown()
		}
		v = inner
	}
	return v
}

func (p *pass) nodeNamed(name string, s site) *node {
	if name == "SELF" && s.self != nil {
		return s.self
	}
	found := p.byName[name]
	if found == nil {
		p.errorf(s.at, "the blueprint has no node %q.%s", name, template.DidYouMean(name, p.nodes.names()))
	}
	return found
}

// scanInputs checks the inputs that are named anywhere, even in what is not used, and finds the secrets.
func (p *pass) scanInputs() {
	var visit func(n *document.Node, secret bool)
	visit = func(n *document.Node, secret bool) {
		secretKeys := []string{"credentials", "ssh_config", "keycloak_credentials", "token", "jwt", "password", "private_key"}
		secret = secret || slices.Contains(secretKeys, n.Key)
		if n.Kind == document.Map && len(n.Children) == 1 {
			call := n.Children[0]
			name := call
			if call.Kind == document.List && len(call.Children) > 0 {
				name = call.Children[0]
			}
			if call.Key == "get_input" && name.IsScalar() {
				p.input(name.Text, site{at: n, optional: true})
			}
			// A host, user or port is not taken for a secret, since that input is often used elsewhere too.
			public := slices.Contains([]string{"host", "user", "port"}, n.Key)
			if name.IsScalar() && (call.Key == "get_secret" || call.Key == "get_input" && secret && !public) {
				p.secrets[name.Text] = n
			}
		}
		for _, child := range n.Children {
			visit(child, secret)
		}
	}
	for _, entry := range slices.Concat(p.inputs.entries, p.nodes.entries, p.outputs.entries) {
		visit(entry, false)
	}
	for _, declared := range p.inputs.entries {
		if strings.EqualFold(text(declared.Get("hidden")), "true") || strings.HasSuffix(declared.Key, "credentials") {
			p.secrets[declared.Key] = declared
		}
	}
}
