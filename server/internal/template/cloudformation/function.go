package cloudformation

import (
	"math"
	"strings"

	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

var functionNames = []string{
	"Ref", "Condition", "Fn::And", "Fn::Base64", "Fn::Cidr", "Fn::Equals", "Fn::FindInMap", "Fn::GetAZs",
	"Fn::GetAtt", "Fn::If", "Fn::ImportValue", "Fn::Join", "Fn::Length", "Fn::Not", "Fn::Or", "Fn::Select",
	"Fn::Split", "Fn::Sub", "Fn::ToJsonString",
	"Fn::Contains", "Fn::EachMemberEquals", "Fn::EachMemberIn", "Fn::RefAll", "Fn::ValueOf", "Fn::ValueOfAll",
}

// function parses a call. The key of n names the function.
func (p *parser) function(n *document.Node) binding {
	switch n.Key {
	case "Ref":
		return p.ref(n)
	case "Fn::GetAtt":
		return p.getAtt(n)
	case "Fn::Sub":
		return p.sub(n)
	case "Fn::FindInMap":
		return p.findInMap(n)
	case "Fn::GetAZs":
		return p.getAZs(n)
	case "Fn::ImportValue":
		return p.importValue(n)
	case "Fn::Join":
		return p.join(n)
	case "Fn::Select":
		return p.callWithList(n, selectItem, 2, "[index, list]")
	case "Fn::Cidr":
		return p.callWithList(n, whole(cidr), 3, "[block, count, host bits]")
	case "Fn::Split":
		if !p.takes(n, 2, 2, "[delimiter, text]") {
			return invalid
		}
		return call(n, whole(split), p.operand(n.Children[0]), p.opaqueOperand(n.Children[1]))
	case "Fn::Base64":
		return call(n, whole(encodeBase64), p.opaqueOperand(n))
	case "Fn::ToJsonString":
		return call(n, whole(toJSON), p.opaqueOperand(n))
	case "Fn::Length":
		return call(n, length, p.operand(n))
	case "Fn::If":
		return p.ifElse(n)
	case "Condition":
		return p.conditionRef(n)
	case "Fn::Equals":
		return p.callWithList(n, whole(equals), 2, "[value, value]")
	case "Fn::Not":
		return p.callWithList(n, whole(not), 1, "[condition]")
	case "Fn::And", "Fn::Or":
		if !p.takes(n, 1, math.MaxInt, "[condition, condition, ...]") {
			return invalid
		}
		return junction(p.operands(n), n.Key == "Fn::Or")
	case "Fn::Contains", "Fn::EachMemberEquals", "Fn::EachMemberIn", "Fn::RefAll", "Fn::ValueOf", "Fn::ValueOfAll":
		return p.ruleFunction(n)
	case "Fn::GetStackOutput":
		p.keyErrorf(n, "Belay does not support Fn::GetStackOutput. Export the output, and read it with Fn::ImportValue.")
	default:
		p.unknownFunction(n)
	}
	return invalid
}

// unknownFunction compares names less their prefix, which all of them share.
func (p *parser) unknownFunction(n *document.Node) {
	bare := make([]string, len(functionNames))
	for i, name := range functionNames {
		bare[i] = strings.TrimPrefix(name, "Fn::")
	}
	hint := p.suggest(strings.TrimLeft(n.Key[len("Fn"):], ":"), among(bare...))
	for i, name := range functionNames {
		hint = strings.Replace(hint, `"`+bare[i]+`"`, `"`+name+`"`, 1)
	}
	p.keyErrorf(n, "there is no function %q.%s", n.Key, hint)
}

// takes checks that a function's argument is a list of the right length.
func (p *parser) takes(n *document.Node, least, most int, usage string) bool {
	ok := n.Kind == value.KindList && least <= len(n.Children) && len(n.Children) <= most
	if !ok {
		p.errorf(n, "%s takes %s.", n.Key, usage)
	}
	return ok
}

func (p *parser) operands(n *document.Node) []*expr {
	operands := make([]*expr, len(n.Children))
	for i, child := range n.Children {
		operands[i] = p.operand(child)
	}
	return operands
}

func (p *parser) callWithList(n *document.Node, apply operation, count int, usage string) binding {
	if !p.takes(n, count, count, usage) {
		return invalid
	}
	return call(n, apply, p.operands(n)...)
}

func call(n *document.Node, apply operation, operands ...*expr) binding {
	return func(b *binder, s *scope) term { return b.call(n, apply, b.bindAll(operands, s)) }
}

// call applies an operation now if no argument waits for a resource.
func (b *binder) call(n *document.Node, apply operation, arguments []term) term {
	values, ok := settledAll(arguments)
	if !ok {
		return &callTerm{n, apply, arguments}
	}
	result, err := apply(values)
	if err != nil {
		b.valueErrorf(n, "%v.", err)
		return unknown
	}
	if b.resolving && result.IsUnknown() && hasDynamic(value.List(values...)) {
		b.cannotLookUp()
	}
	return b.produce(n, result)
}

func (p *parser) join(n *document.Node) binding {
	if !p.takes(n, 2, 2, "[delimiter, list]") {
		return invalid
	}
	operands := p.operands(n)
	return func(b *binder, s *scope) term {
		arguments := b.bindAll(operands, s)
		delimiter, _ := settled(arguments[0])
		items, written := arguments[1].(listTerm)
		if !written || !delimiter.IsScalar() {
			return b.call(n, whole(join), arguments)
		}
		// As a concatenation, the text between two resources comes together
		// now, and a dynamic reference in it can be looked up.
		parts := make([]term, 0, 2*len(items))
		for _, item := range items {
			parts = append(parts, arguments[0], item)
		}
		return b.concatenate(n, parts[1:])
	}
}

// concatenate joins each run of settled parts, and leaves the rest for later.
func (b *binder) concatenate(n *document.Node, parts []term) term {
	var merged, run []term
	endRun := func() {
		if len(run) > 0 {
			merged, run = append(merged, b.call(n, whole(concatenate), run)), nil
		}
	}
	for _, part := range parts {
		if _, ok := settled(part); ok {
			run = append(run, part)
		} else {
			endRun()
			merged = append(merged, part)
		}
	}
	if len(merged) == 0 {
		return b.call(n, whole(concatenate), run)
	}
	endRun()
	return b.call(n, whole(concatenate), merged)
}
