package compiler

import (
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Term is what is left of an expression once it is bound. It is immutable.
type Term interface {
	eval(*evaluation) (value.Value, error)
}

// evaluation is the state of one call of Eval.
type evaluation struct {
	resolver template.Resolver
	budget   Budget
}

// finish charges for the result of the term at n, and gives an error its place.
func (e *evaluation) finish(n *document.Node, result value.Value, err error) (value.Value, error) {
	if err == nil {
		err = e.budget.Spend(Weigh(result))
	}
	if err != nil {
		return value.Null(), failure(n, err)
	}
	return result, nil
}

// deferred is a term that refers to resources, as a template.Expr.
type deferred struct{ term Term }

func (d deferred) Eval(resolver template.Resolver) (value.Value, error) {
	return d.term.eval(&evaluation{resolver: resolver})
}

// Publish returns a term in the form that the model holds.
func Publish(t Term) template.Expr {
	if v, ok := Settled(t); ok {
		return template.Constant{Value: v}
	}
	return deferred{t}
}

type constant struct{ value value.Value }

func (c *constant) eval(*evaluation) (value.Value, error) { return c.value, nil }

// These constants are told apart by identity.
var (
	Unknown = &constant{value.Unknown()}
	// NoValue is an entry that is left out. Unlike a written null, lists and maps drop it.
	NoValue = &constant{value.Null()}
	// maybeNoValue is an unknown that may turn out to be NoValue.
	maybeNoValue = &constant{value.Unknown()}
)

// Settled returns the value of a term that waits for no resource.
func Settled(t Term) (value.Value, bool) {
	if c, ok := t.(*constant); ok {
		return c.value, true
	}
	return value.Null(), false
}

func settledAll(terms []Term) ([]value.Value, bool) {
	values := make([]value.Value, len(terms))
	for i, t := range terms {
		var ok bool
		values[i], ok = Settled(t)
		if !ok {
			return nil, false
		}
	}
	return values, true
}

func evalAll(e *evaluation, terms []Term) (values []value.Value, err error) {
	values = make([]value.Value, len(terms))
	for i, t := range terms {
		values[i], err = t.eval(e)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

type listTerm []Term

func newList(items []Term) Term {
	items = slices.DeleteFunc(items, func(item Term) bool { return item == NoValue })
	if slices.Contains(items, Term(maybeNoValue)) {
		return Unknown // even the list's length is unknown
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
	term Term
}

func newMap(fields []field) Term {
	m := mapTerm(slices.DeleteFunc(fields, func(f field) bool { return f.term == NoValue }))
	for _, f := range m {
		if _, ok := Settled(f.term); !ok {
			return m
		}
	}
	v, _ := m.eval(nil) // constants neither fail nor use the evaluation
	return &constant{v}
}

func (m mapTerm) eval(e *evaluation) (_ value.Value, err error) {
	fields := make(map[string]value.Value, len(m))
	for _, f := range m {
		fields[f.key], err = f.term.eval(e)
		if err != nil {
			return value.Null(), err
		}
	}
	return value.Map(fields), nil
}

type callTerm struct {
	node      *document.Node
	apply     Operation
	arguments []Term
	// reserve is charged for each result, which Bind could not weigh.
	reserve template.Reserve
}

func (c *callTerm) eval(e *evaluation) (value.Value, error) {
	arguments, err := evalAll(e, c.arguments)
	if err != nil {
		return value.Null(), err
	}
	result, err := c.apply(arguments)
	if err == nil && c.reserve != nil {
		err = c.reserve(Weigh(result))
	}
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

// Constant returns a term that is settled.
func Constant(v value.Value) Term { return &constant{v} }

// Map returns a term for a map of terms.
func Map(fields map[string]Term) Term {
	list := make([]field, 0, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		list = append(list, field{key, fields[key]})
	}
	return newMap(list)
}

// Fields returns the fields of a term that is a map, though it may not be settled.
func Fields(t Term) (fields map[string]Term, isMap bool) {
	fields = map[string]Term{}
	if m, ok := t.(mapTerm); ok {
		for _, f := range m {
			fields[f.key] = f.term
		}
		return fields, true
	}
	v, _ := Settled(t)
	for key, item := range v.Fields() {
		fields[key] = &constant{item}
	}
	return fields, v.Kind() == value.KindMap
}
