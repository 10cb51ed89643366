package cloudformation

import (
	"slices"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// answer is the truth of a condition, which an unknown argument may leave open.
type answer uint8

const (
	unasked answer = iota
	no
	yes
	maybe
)

func answerOf(truth value.Value) answer {
	switch holds, known := truth.AsBool(); {
	case !known:
		return maybe
	case holds:
		return yes
	}
	return no
}

type conditionState struct {
	truth    value.Value // null until decided
	deciding bool
}

// truth binds an expression to a boolean or an unknown.
func (b *binder) truth(e *expr, s *scope) value.Value {
	v := b.settle(e, s, "a condition")
	holds, ok := v.AsBool()
	switch {
	case ok:
		return value.Bool(holds).SensitiveIf(v.IsSensitive())
	case !v.IsUnknown():
		b.valueErrorf(e.node, "%v. Compare it with Fn::Equals.", mustBe("a condition", "true or false", v))
	}
	return value.Unknown().SensitiveIf(v.IsSensitive())
}

// condition returns the truth of the condition that e names.
func (b *binder) condition(e *expr, s *scope) value.Value {
	name, known := b.settleName(e, s, "the name of a condition")
	condition := b.conditions.byName[name]
	switch {
	case !known:
	case condition != nil:
		return b.decide(e.node, condition)
	case !b.conditions.mayHave(b, e.node, name):
		b.errorf(e.node, "there is no condition %q.%s", name, b.suggest(name, keysOf(b.conditions.byName)))
	}
	return value.Unknown()
}

// holds is condition for the optional Condition of a resource or an output.
func (b *binder) holds(e *expr, s *scope) answer {
	if e == nil {
		return yes
	}
	result := answerOf(b.condition(e, s))
	b.undecided = b.undecided || result == maybe
	return result
}

// decide evaluates a condition on its first use, here at n, so that one which
// is never used looks nothing up.
func (b *binder) decide(n *document.Node, condition *declaration[*expr, conditionState]) value.Value {
	state := &condition.state
	switch {
	case state.deciding:
		cycle := template.Cycle(b.deciding[slices.Index(b.deciding, condition.name):])
		b.errorf(n, "conditions depend on each other: %s. Remove one of these references.", cycle)
		return value.Unknown()
	case len(b.deciding) == maxConditionDepth:
		b.abandon(n, "conditions refer to conditions more than %d deep. Shorten the chain.", maxConditionDepth)
		return value.Unknown()
	case state.truth.IsNull():
		outer := b.position
		b.position, b.deciding, state.deciding = position{}, append(b.deciding, condition.name), true
		state.truth = b.truth(condition.body, condition.scope)
		b.position, b.deciding, state.deciding = outer, b.deciding[:len(b.deciding)-1], false
	}
	return state.truth
}

func (p *parser) conditionRef(n *document.Node) binding {
	name := p.operand(n)
	return func(b *binder, s *scope) term { return &constant{b.condition(name, s)} }
}

// junction is Fn::Or if one true operand decides it, and Fn::And if a false one
// does. It stops there, unless it is checking them all.
func junction(operands []*expr, decisive bool) binding {
	return func(b *binder, s *scope) term {
		result, decided, secret := value.Bool(!decisive), false, false
		for _, operand := range operands {
			truth := b.truth(operand, s)
			secret = secret || truth.IsSensitive()
			if holds, known := truth.AsBool(); !decided && (!known || holds == decisive) {
				result, decided = truth, known
			}
			if decided && !b.checking {
				break
			}
		}
		return &constant{result.SensitiveIf(secret)}
	}
}

// ifElse does not pass on the condition's sensitive bit. The usual question put
// to a secret is whether it was given, and the answer should not mask a whole
// block of properties.
func (p *parser) ifElse(n *document.Node) binding {
	if !p.takes(n, 3, 3, "[condition name, value if true, value if false]") {
		return invalid
	}
	condition, ifTrue, ifFalse := p.operand(n.Children[0]), p.expr(n.Children[1]), p.expr(n.Children[2])
	return func(b *binder, s *scope) term {
		taken, other := ifTrue, ifFalse
		switch answerOf(b.condition(condition, s)) {
		case maybe:
			return either(b.bindTentatively(ifTrue, s), b.bindTentatively(ifFalse, s))
		case no:
			taken, other = ifFalse, ifTrue
		default:
		}
		if b.checking {
			b.bindTentatively(other, s)
		}
		return b.bind(taken, s)
	}
}

// either stands for one of two terms.
func either(a, b term) term {
	if a == noValue || b == noValue || a == maybeNoValue || b == maybeNoValue {
		return maybeNoValue
	}
	return unknown
}
