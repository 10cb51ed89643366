package heat

import (
	"math"
	"slices"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/value"
)

// availability says in which languages and versions a function exists.
type availability struct {
	// since is the first version of HOT to have it, and removed the first not to.
	since, removed string
	cloudFormation bool
	// conditional marks a function that needs a language with conditions, and
	// test one that can be used only inside a condition.
	conditional, test bool
}

var functions = map[string]availability{
	"get_param": {since: icehouse}, "get_resource": {since: icehouse}, "get_attr": {since: icehouse},
	"get_file": {since: icehouse}, "resource_facade": {since: icehouse},
	"list_join": {since: icehouse}, "str_replace": {since: icehouse},
	"repeat": {since: kilo}, "digest": {since: kilo},
	"str_split":   {since: liberty},
	"map_merge":   {since: mitaka},
	"map_replace": {since: newton}, "yaql": {since: newton}, "if": {since: newton},
	"equals": {since: newton, test: true}, "not": {since: newton, test: true},
	"and": {since: newton, test: true}, "or": {since: newton, test: true},
	"filter": {since: ocata}, "str_replace_strict": {since: ocata},
	"make_url": {since: pike}, "list_concat": {since: pike}, "list_concat_unique": {since: pike},
	"contains": {since: pike}, "str_replace_vstrict": {since: pike},

	"Ref": inherited, "Fn::Base64": inherited, "Fn::GetAZs": inherited, "Fn::Join": inherited, "Fn::Split": inherited,
	"Fn::MemberListToMap": inherited, "Fn::Replace": inherited, "Fn::ResourceFacade": inherited,
	"Fn::Select": {since: icehouse, removed: liberty, cloudFormation: true},
	"Fn::GetAtt": {cloudFormation: true}, "Fn::FindInMap": {cloudFormation: true},
	"Fn::If":     {cloudFormation: true, conditional: true},
	"Fn::Equals": awsTest, "Fn::Not": awsTest, "Fn::And": awsTest, "Fn::Or": awsTest,
}

var (
	inherited = availability{since: icehouse, removed: juno, cloudFormation: true}
	awsTest   = availability{cloudFormation: true, conditional: true, test: true}
)

// callee returns the field of n that calls a function, or nil. As in Heat, a
// function of a later version of HOT is plain data.
func (p *parser) callee(n *document.Node) *document.Node {
	if !p.hot() {
		return compiler.FunctionField(n)
	}
	if n.Kind != document.Map || len(n.Children) != 1 {
		return nil
	}
	if f := functions[n.Children[0].Key]; f.since == "" || f.since > p.version || f.test && !p.inCondition {
		return nil
	}
	return n.Children[0]
}

// available reports whether the function that n calls can be used, and adds an error if not.
func (p *parser) available(n *document.Node) bool {
	switch f := functions[n.Key]; {
	case n.Key == "yaql":
		p.KeyErrorf(n, "Belay does not support yaql. Compute the value with HOT's other functions, or pass it as a parameter.")
	case p.hot() && f.removed != "" && f.removed <= p.version:
		p.KeyErrorf(n, "%s was removed from HOT in version %s. Use HOT's own functions.", n.Key, f.removed)
	case p.hot():
		return true
	case !f.cloudFormation:
		p.KeyErrorf(n, "Heat's dialect of CloudFormation has no function %q.%s", n.Key, p.Suggest(n.Key, compiler.KeysOf(functions)))
	case f.conditional && !p.conditions:
		p.KeyErrorf(n, "%s needs %s in place of %s.", n.Key, awsKey, heatKey)
	default:
		return true
	}
	return false
}

// function parses a call. The key of n names the function.
func (p *parser) function(n *document.Node) compiler.Binding {
	if !p.available(n) {
		return compiler.Invalid
	}
	switch n.Key {
	case "get_param":
		return p.getParam(n)
	case "get_resource":
		return p.getResource(n)
	case "Ref":
		return p.ref(n)
	case "get_attr", "Fn::GetAtt":
		return p.getAttr(n)
	case "get_file":
		return p.getFile(n)
	case "resource_facade", "Fn::ResourceFacade":
		return p.resourceFacade(n)
	case "Fn::FindInMap":
		return p.FindInMap(n)
	case "Fn::GetAZs":
		return func(b *compiler.Binder, _ *compiler.Scope) compiler.Term {
			return b.Produce(n, b.LookUp(n, fact.Query{Kind: ZonesFact}, false))
		}
	case "if", "Fn::If":
		return p.ifElse(n)
	case "not", "Fn::Not", "and", "Fn::And", "or", "Fn::Or":
		return p.logic(n)
	case "repeat":
		return p.repeat(n)
	case "make_url":
		return p.makeURL(n)
	case "str_replace", "str_replace_strict", "str_replace_vstrict":
		return p.strReplace(n)
	}
	return p.pure(n)
}

// pure parses a function that needs only the values of its arguments.
func (p *parser) pure(n *document.Node) compiler.Binding {
	whole := compiler.Whole
	switch n.Key {
	case "list_join", "Fn::Join":
		if p.version < liberty {
			return p.CallWithList(n, whole(joiner{}.join), 2, "[delimiter, list]")
		}
		return p.callWithSome(n, whole(joiner{collections: true}.join), 2, math.MaxInt, "[delimiter, list, ...]")
	case "Fn::Replace":
		return p.CallWithList(n, whole(replacer{}.replace), 2, "[{placeholder: value}, text]")
	case "str_split":
		return p.callWithSome(n, whole(splitText), 2, 3, "[delimiter, text], and optionally an index")
	case "Fn::Split":
		return p.CallWithList(n, whole(compiler.Split), 2, "[delimiter, text]")
	case "digest":
		return p.CallWithList(n, whole(digest), 2, "[algorithm, text]")
	case "Fn::Base64":
		return compiler.Call(n, whole(unencoded), p.Expr(n))
	case "Fn::Select":
		return p.CallWithList(n, selectItem, 2, "[index or key, list or map]")
	case "Fn::MemberListToMap":
		return p.CallWithList(n, whole(memberListToMap), 3, "[key field, value field, list]")
	case "map_merge":
		return compiler.Call(n, mergeMaps, p.Expr(n))
	case "map_replace":
		return p.CallWithList(n, whole(replaceInMap), 2, "[map, {keys: map, values: map}]")
	case "list_concat":
		return compiler.Call(n, concatenateLists, p.Expr(n))
	case "list_concat_unique":
		return compiler.Call(n, whole(concatenateUnique), p.Expr(n))
	case "filter":
		return p.CallWithList(n, whole(filter), 2, "[values to remove, list]")
	case "contains":
		return p.CallWithList(n, whole(contains), 2, "[value, list]")
	default:
		return p.CallWithList(n, whole(equals), 2, "[value, value]")
	}
}

func (p *parser) callWithSome(n *document.Node, apply compiler.Operation, least, most int, usage string) compiler.Binding {
	if !p.Takes(n, least, most, usage) {
		return compiler.Invalid
	}
	return compiler.Call(n, apply, p.Operands(n)...)
}

// named parses the arguments of a function that takes them as a map.
func (p *parser) named(n *document.Node, required []string, optional ...string) (operands []*compiler.Expr, ok bool) {
	if !p.Record(n, "the argument of "+n.Key, "key", slices.Concat(required, optional)...) {
		return nil, false
	}
	for _, key := range required {
		operands = append(operands, p.Expr(p.Require(n, key)))
	}
	return operands, !slices.Contains(operands, nil)
}

// keysAsWritten returns the keys of the map v in the order that n has them. A
// value forgets that order, and Heat's results depend on it.
func keysAsWritten(n *document.Node, v value.Value) []string {
	if n == nil || len(n.Children) != v.Len() {
		return v.Keys()
	}
	var keys []string
	for _, field := range n.Children {
		if _, present := v.Lookup(field.Key); !present {
			return v.Keys()
		}
		keys = append(keys, field.Key)
	}
	return keys
}
