package cloudformation

import (
	"github.com/belay-run/belay/server/internal/fact"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// binder is one pass over a program. After a problem it goes on with an unknown,
// which no later step complains of.
type binder struct {
	*reporter
	program *program
	env     template.Environment
	// checking marks Compile's pass, which has no arguments and no environment.
	checking bool

	parameters map[string]value.Value // what Ref gives
	conditions declarations[*expr, conditionState]
	resources  declarations[*resource, resourceState]
	deciding   []string // the conditions being evaluated, outermost first
	answers    map[fact.Query]value.Value
	matcher    matcher
	budget     budget
	undecided  bool

	position
}

// position is what the binder knows about the surroundings of an expression.
type position struct {
	// owner is the resource that depends on what the expression refers to.
	owner *resourceState
	// tentative is set if the expression may turn out not to be needed.
	tentative bool
	// inBranch is set if that is so because of Fn::If or a default.
	inBranch bool
	// valueless is set if only the expression's references matter.
	valueless bool
	// resolving is set if dynamic references in the result will be resolved.
	resolving bool
}

func (p *program) newBinder(report *reporter) *binder {
	return &binder{
		reporter:   report,
		program:    p,
		parameters: make(map[string]value.Value, len(p.parameters)),
		answers:    map[fact.Query]value.Value{},
	}
}

// Bind implements template.Binder.
func (p *program) Bind(arguments map[string]value.Value, env template.Environment) (*template.Graph, template.Diagnostics) {
	b := p.newBinder(&reporter{})
	b.env = env
	parameters := b.bindArguments(arguments)
	graph := b.graph()
	if b.failed() {
		return nil, b.sorted()
	}
	if b.undecided {
		graph = &template.Graph{Undecided: true}
	}
	graph.Parameters = parameters
	return graph, b.sorted()
}

// check reports what would be wrong whatever the arguments, and returns the
// type of each resource.
func (p *program) check(report *reporter) []template.Mention {
	b := p.newBinder(report)
	b.checking, b.env.StackID = true, value.Unknown()
	for _, declared := range p.parameters {
		b.parameters[declared.Name] = value.Unknown().SensitiveIf(declared.Sensitive)
	}
	b.graph()
	for _, condition := range b.conditions.all {
		b.decide(condition.node, condition)
	}
	types := make([]template.Mention, len(b.resources.all))
	for i, resource := range b.resources.all {
		types[i] = resource.body.typeName
	}
	return types
}

func (b *binder) graph() *template.Graph {
	b.conditions.declare(b, b.program.conditions)
	b.resources.declare(b, b.program.resources)
	for _, rule := range b.program.rules {
		b.enforce(rule)
	}
	return &template.Graph{Resources: b.bindResources(), Outputs: b.bindOutputs()}
}

func (b *binder) bind(e *expr, s *scope) term {
	switch {
	case !b.spend(e.node, e.weight):
		return unknown
	case e.literal != nil:
		return e.literal
	}
	return e.binding(b, s)
}

func (b *binder) bindAll(exprs []*expr, s *scope) []term {
	terms := make([]term, len(exprs))
	for i, e := range exprs {
		terms[i] = b.bind(e, s)
	}
	return terms
}

// bindTentatively binds a branch that may not be taken.
func (b *binder) bindTentatively(e *expr, s *scope) term {
	outer := b.position
	b.tentative, b.inBranch = true, true
	t := b.bind(e, s)
	b.position = outer
	return t
}

// settle binds an expression whose value is needed before any resource exists.
func (b *binder) settle(e *expr, s *scope, what string) value.Value {
	outer := b.position
	b.owner = nil
	v, ok := settled(b.bind(e, s))
	b.position = outer
	if !ok {
		b.errorf(e.node, "%s cannot depend on a resource, as it is needed before any exists. Use a parameter.", what)
		return value.Unknown()
	}
	return v
}

// settleText is settle for a scalar.
func (b *binder) settleText(e *expr, s *scope, what string) value.Value {
	return b.scalar(e.node, b.settle(e, s, what), what)
}

// settleName is settle for a name.
func (b *binder) settleName(e *expr, s *scope, what string) (name string, known bool) {
	return b.name(e.node, b.settle(e, s, what), what)
}

func (b *binder) scalar(n *document.Node, v value.Value, what string) value.Value {
	if !v.IsScalar() && !v.IsUnknown() {
		b.valueErrorf(n, "%v.", mustBe(what, "text", v))
		return value.Unknown()
	}
	return v
}

// name reads text that shapes the graph, and so is shown to all.
func (b *binder) name(n *document.Node, v value.Value, what string) (name string, known bool) {
	switch v = b.scalar(n, v, what); {
	case v.IsSensitive():
		b.errorf(n, "%s cannot come from a secret, as it is shown in plans. Use a parameter without NoEcho.", what)
	case v.IsUnknown():
		b.undecided = true
	default:
		return v.Text(), true
	}
	return "", false
}

// produce charges for a value that an expression computed or copied.
func (b *binder) produce(n *document.Node, v value.Value) term {
	if !b.spend(n, weigh(v)) {
		return unknown
	}
	return &constant{v}
}

// spend reports whether to go on. Once it has said no, the pass only unwinds.
func (b *binder) spend(n *document.Node, weight int) bool {
	if err := b.budget.spend(weight); err != nil {
		b.abandon(n, "%v.", err)
	}
	return !b.stopped
}

func (b *binder) abandon(n *document.Node, format string, args ...any) {
	b.errorf(n, format, args...)
	b.stopped = true
}

// valueErrorf reports a problem that matters only if the expression is needed.
func (b *binder) valueErrorf(n *document.Node, format string, args ...any) {
	switch {
	case !b.tentative:
		b.errorf(n, format, args...)
	case b.checking:
		b.warningf(n, format, args...)
	}
}
