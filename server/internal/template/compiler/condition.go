package compiler

import (
	"slices"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Answer is the truth of a condition, which an unknown argument may leave open.
type Answer uint8

// The answers.
const (
	unasked Answer = iota
	No
	Yes
	maybe
)

// AnswerOf reads a boolean or an unknown.
func AnswerOf(truth value.Value) Answer {
	switch holds, known := truth.AsBool(); {
	case !known:
		return maybe
	case holds:
		return Yes
	}
	return No
}

type conditionState struct {
	truth    value.Value // null until decided
	deciding bool
}

// Truth binds an expression to a boolean or an unknown.
func (b *Binder) Truth(e *Expr, s *Scope) value.Value {
	v := b.Settle(e, s, "a condition")
	holds, ok := v.AsBool()
	switch {
	case ok:
		return value.Bool(holds).SensitiveIf(v.IsSensitive())
	case !v.IsUnknown():
		b.ValueErrorf(e.Node, "%v. Make it a comparison.", MustBe("a condition", "true or false", v))
	}
	return value.Unknown().SensitiveIf(v.IsSensitive())
}

// condition returns the truth of the condition that e names.
func (b *Binder) condition(e *Expr, s *Scope) value.Value {
	name, known := b.SettleName(e, s, "the name of a condition")
	condition := b.conditions.byName[name]
	switch {
	case !known:
	case condition != nil:
		return b.decide(e.Node, condition)
	case !b.conditions.mayHave(b, e.Node, name):
		b.Errorf(e.Node, "there is no condition %q.%s", name, b.Suggest(name, KeysOf(b.conditions.byName)))
	}
	return value.Unknown()
}

// holds decides the optional condition of a resource or an output.
func (b *Binder) holds(e *Expr, s *Scope) Answer {
	if e == nil {
		return Yes
	}
	result := AnswerOf(b.Truth(e, s))
	b.undecided = b.undecided || result == maybe
	return result
}

// decide evaluates a condition on its first use, here at n, so that one which
// is never used looks nothing up.
func (b *Binder) decide(n *document.Node, condition *declaration[*Expr, conditionState]) value.Value {
	state := &condition.state
	switch {
	case state.deciding:
		cycle := template.Cycle(b.deciding[slices.Index(b.deciding, condition.name):])
		b.Errorf(n, "conditions depend on each other: %s. Remove one of these references.", cycle)
		return value.Unknown()
	case len(b.deciding) == maxConditionDepth:
		b.abandon(n, "conditions refer to conditions more than %d deep. Shorten the chain.", maxConditionDepth)
		return value.Unknown()
	case state.truth.IsNull():
		outer := b.position
		b.position = position{}
		b.deciding = append(b.deciding, condition.name)
		state.deciding = true
		state.truth = b.Truth(condition.Body, condition.scope)
		state.deciding = false
		b.deciding = b.deciding[:len(b.deciding)-1]
		b.position = outer
	}
	return state.truth
}

// NamedCondition parses the name of a condition, to an expression for its truth.
func (p *Parser) NamedCondition(n *document.Node) *Expr {
	if n == nil {
		return nil
	}
	name := p.Operand(n)
	return NewExpr(n, func(b *Binder, s *Scope) Term { return &constant{b.condition(name, s)} })
}

// Junction is "or" if decisive is true, and "and" if it is false. It stops at the first operand
// that equals decisive, except in the checking pass, which visits them all.
func Junction(operands []*Expr, decisive bool) Binding {
	return func(b *Binder, s *Scope) Term {
		result := value.Bool(!decisive)
		decided := false
		secret := false
		for _, operand := range operands {
			truth := b.Truth(operand, s)
			secret = secret || truth.IsSensitive()
			if holds, known := truth.AsBool(); !decided && (!known || holds == decisive) {
				result, decided = truth, known
			}
			if decided && !b.Checking {
				break
			}
		}
		return &constant{result.SensitiveIf(secret)}
	}
}

// If binds the branch that the condition chooses. The result does not inherit the condition's sensitive bit: a
// condition usually asks only whether a secret was given, and that should not mask a whole block of properties.
func If(condition, ifTrue, ifFalse *Expr) Binding {
	return func(b *Binder, s *Scope) Term {
		taken, other := ifTrue, ifFalse
		switch AnswerOf(b.Truth(condition, s)) {
		case maybe:
			return either(b.bindTentatively(ifTrue, s), b.bindTentatively(ifFalse, s))
		case No:
			taken, other = ifFalse, ifTrue
		default:
		}
		if b.Checking {
			b.bindTentatively(other, s)
		}
		return b.Bind(taken, s)
	}
}

// either returns the unknown that stands for a choice, not yet made, between two terms.
func either(a, b Term) Term {
	if a == NoValue || b == NoValue || a == maybeNoValue || b == maybeNoValue {
		return maybeNoValue
	}
	return Unknown
}
