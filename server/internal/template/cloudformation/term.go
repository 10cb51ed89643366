package cloudformation

import (
	"slices"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// term is what is left of an expression once it is bound. It is immutable.
type term interface {
	eval(*evaluation) (value.Value, error)
}

// evaluation is the state of one call of Eval.
type evaluation struct {
	resolver template.Resolver
	budget   budget
}

// finish charges for the result of the term at n, and gives an error its place.
func (e *evaluation) finish(n *document.Node, result value.Value, err error) (value.Value, error) {
	if err == nil {
		err = e.budget.spend(weigh(result))
	}
	if err != nil {
		return value.Null(), failure(n, err)
	}
	return result, nil
}

// deferred is a term that refers to resources, as a template.Expr.
type deferred struct{ term term }

func (d deferred) Eval(resolver template.Resolver) (value.Value, error) {
	return d.term.eval(&evaluation{resolver: resolver})
}

func publish(t term) template.Expr {
	if v, ok := settled(t); ok {
		return template.Constant{Value: v}
	}
	return deferred{t}
}

type constant struct{ value value.Value }

func (c *constant) eval(*evaluation) (value.Value, error) { return c.value, nil }

// These constants are told apart by identity.
var (
	unknown = &constant{value.Unknown()}
	// noValue is AWS::NoValue. Unlike a written null, lists and maps drop it.
	noValue = &constant{value.Null()}
	// maybeNoValue is an unknown that may turn out to be noValue.
	maybeNoValue = &constant{value.Unknown()}
)

// settled returns the value of a term that waits for no resource.
func settled(t term) (value.Value, bool) {
	if c, ok := t.(*constant); ok {
		return c.value, true
	}
	return value.Null(), false
}

func settledAll(terms []term) ([]value.Value, bool) {
	values := make([]value.Value, len(terms))
	for i, t := range terms {
		var ok bool
		if values[i], ok = settled(t); !ok {
			return nil, false
		}
	}
	return values, true
}

func evalAll(e *evaluation, terms []term) (values []value.Value, err error) {
	values = make([]value.Value, len(terms))
	for i, t := range terms {
		if values[i], err = t.eval(e); err != nil {
			return nil, err
		}
	}
	return values, nil
}

type listTerm []term

func newList(items []term) term {
	items = slices.DeleteFunc(items, func(item term) bool { return item == noValue })
	if slices.Contains(items, term(maybeNoValue)) {
		return unknown // even its length is
	}
	if values, ok := settledAll(items); ok {
		return &constant{value.List(values...)}
	}
	return listTerm(items)
}

func (l listTerm) eval(e *evaluation) (value.Value, error) {
	items, err := evalAll(e, l)
	return value.List(items...), err
}

type mapTerm []field

type field struct {
	key  string
	term term
}

func newMap(fields []field) term {
	m := mapTerm(slices.DeleteFunc(fields, func(f field) bool { return f.term == noValue }))
	for _, f := range m {
		if _, ok := settled(f.term); !ok {
			return m
		}
	}
	v, _ := m.eval(nil) // constants neither fail nor use the evaluation
	return &constant{v}
}

func (m mapTerm) eval(e *evaluation) (_ value.Value, err error) {
	fields := make(map[string]value.Value, len(m))
	for _, f := range m {
		if fields[f.key], err = f.term.eval(e); err != nil {
			return value.Null(), err
		}
	}
	return value.Map(fields), nil
}

type callTerm struct {
	node      *document.Node
	apply     operation
	arguments []term
}

func (c *callTerm) eval(e *evaluation) (value.Value, error) {
	arguments, err := evalAll(e, c.arguments)
	if err != nil {
		return value.Null(), err
	}
	result, err := c.apply(arguments)
	return e.finish(c.node, result, err)
}

// resourceTerm is a resource's attribute or, with none named, its Ref.
type resourceTerm struct {
	node          *document.Node
	id, attribute string
}

func (r *resourceTerm) eval(e *evaluation) (result value.Value, err error) {
	if r.attribute == "" {
		result, err = e.resolver.Ref(r.id)
	} else {
		result, err = e.resolver.Attribute(r.id, r.attribute)
	}
	return e.finish(r.node, result, err)
}
