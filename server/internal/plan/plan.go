// Package plan compares what is on record with what a revision wants. It does
// no I/O. The engine decides each step with the same functions that make the
// plan, so the two cannot disagree about a value that both know.
package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Action is what a change does, named as in the API.
type Action string

// The actions.
const (
	Add     Action = "ADD"
	Modify  Action = "UPDATE"
	Replace Action = "REPLACE"
	Remove  Action = "REMOVE"
	Import  Action = "IMPORT"
)

// Change is what will happen to one resource.
type Change struct {
	Path, PhysicalID string
	// Type is the one that serves it, and ShownType the one that its template spells.
	Type, ShownType string
	Action          Action
	// Conditional changes depend on values that are known only after apply.
	Conditional bool
	// Differences are left out of an addition, where they would repeat Properties. See Shown.
	Differences []Difference
	DeleteFirst bool
	Retained    bool
	Note        string
	Place       template.Place
	// Properties are what an object would have.
	Properties value.Value
	// Binding is where that object would be.
	Binding record.Binding `json:"-"`
	// Existing is the row that is updated, replaced or removed, unless it is a nest's.
	Existing *record.Resource `json:"-"`
}

// Shown returns the differences for a person to read.
func (c Change) Shown() []Difference {
	if c.Action == Add && !c.Properties.IsNull() {
		return Compare(value.Map(nil), c.Properties)
	}
	return c.Differences
}

// Plan is what applying a revision would do.
type Plan struct {
	Changes   []Change // by path
	Unchanged int
	// Parameters and Outputs are the root template's. Outputs may be unknown.
	Parameters map[string]value.Value
	Outputs    []record.Output
	Exports    []record.Export
	// ExportsKnown is false if there may be more exports than are listed.
	ExportsKnown bool
	// Replace is what the user agrees to by confirming the plan.
	Replace []string
	// Protected names the protected objects that it would remove or replace.
	Protected []string
	// Undecided names the nests whose members are known only after apply.
	Undecided []string
	// Imports are the objects to adopt, for a check against their targets.
	Imports []Adoption
	// Home is the data folder that resources live in, if any do.
	Home string
	// Bindings say where each object of an app would be, by path. A nest whose
	// members are known only after apply has the zero binding.
	Bindings map[string]record.Binding
}

// planner walks a revision in order, standing forecasts in for what it would do.
type planner struct {
	Plan
	source    *Source
	rows      *Rows
	ask       Asker
	consent   record.Consent
	problems  template.Diagnostics
	selection Selection
	exported  []record.Output
	// accounted holds the IDs of the rows that some change covers.
	accounted map[string]bool
	// doomed holds the rows whose objects the clean-up would delete.
	doomed []*record.Resource
	names  map[rowKey]string
	// altered holds the paths whose attributes the change of another resource would affect.
	altered map[string]bool
	weight  int
	// excess is the limit that the stack has gone over, which ends the planning.
	excess template.Diagnostics
}

// Make plans a revision. The plan is nil if there is an error.
func Make(source *Source, rows *Rows, ask Asker) (*Plan, template.Diagnostics) {
	// What reads an altered attribute may be planned before what alters it, so the
	// walk is repeated until it finds no more.
	altered := map[string]bool{}
	for {
		known := len(altered)
		planned, problems := walk(source, rows, ask, altered)
		if planned == nil || len(altered) == known {
			return planned, problems
		}
	}
}

func walk(source *Source, rows *Rows, ask Asker, altered map[string]bool) (*Plan, template.Diagnostics) {
	root, problems := source.Root()
	if root == nil {
		return nil, problems.Sorted()
	}
	p := &planner{
		source: source, rows: rows, ask: ask, consent: source.Revision.Consent, problems: problems,
		selection: Selection{}, accounted: map[string]bool{}, names: map[rowKey]string{}, altered: altered,
	}
	p.Parameters, p.ExportsKnown, p.Bindings = root.Parameters, true, map[string]record.Binding{}
	if root.Undecided {
		p.undecided("")
		p.problems = append(p.problems, template.Place{}.Warningf("which resources there are depends on the stack's ID, so it is known only after apply."))
	}
	if p.Outputs = p.scope(root); p.excess != nil {
		return nil, p.excess
	}
	p.removals()
	p.leftoversInTheWay()
	p.noteAlteredByDeletes()
	var err error
	if p.Exports, err = Exports(p.exported); err != nil {
		p.problems = append(p.problems, Explain(err, template.Place{})...)
	}
	for _, path := range p.consent.DeleteFirst {
		if _, declared := p.selection[path]; !declared && len(rows.At(path)) == 0 && !p.problems.Failed() {
			p.problems = append(p.problems, template.Place{}.Errorf("--delete-first names %q, which is no resource of this stack.%s",
				path, template.DidYouMean(path, slices.Collect(maps.Keys(p.selection)))))
		}
	}
	p.checkGiven()
	if p.problems.Failed() {
		return nil, p.problems.Sorted()
	}
	slices.SortStableFunc(p.Changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	slices.Sort(p.Replace)
	slices.Sort(p.Protected)
	return &p.Plan, p.problems.Sorted()
}

func (p *planner) scope(scope *Scope) []record.Output {
	for _, resource := range scope.Resources {
		d, problems := scope.Resolve(resource)
		p.problems = append(p.problems, problems...)
		if d == nil {
			scope.forecast(resource.ID, provider.Outputs{})
			continue
		}
		if _, taken := p.selection[d.Path]; taken {
			p.problems = append(p.problems, resource.Place.Errorf("another resource has been moved to %s. Apply a template that uses its new name.", d.Path))
		}
		p.weigh(d.Spec.Properties, resource.Place)
		if IsNest(resource.Type) {
			p.nest(scope, d)
		} else {
			p.object(scope, d)
		}
		if p.excess != nil {
			return nil
		}
	}
	outputs, problems := scope.Publish()
	for _, output := range outputs {
		p.weigh(output.Value, template.Place{})
	}
	p.problems = append(p.problems, problems...)
	p.exported = append(p.exported, outputs...)
	if slices.ContainsFunc(scope.Outputs, func(output *template.Output) bool { return output.Export.IsUnknown() }) {
		p.ExportsKnown = false
	}
	return outputs
}

func (p *planner) nest(scope *Scope, d *Desired) {
	p.selection[d.Path] = Selected{}
	change := Change{Path: d.Path, Type: d.Type.Name, ShownType: d.ShownType(), Action: Add, Place: d.Resource.Place}
	live := p.rows.LiveAt(d.Path)
	if live != nil && live.Type == d.Type.Name {
		change.Action, change.Differences = Modify, differences(live, d, nil)
	}
	d.ChooseMembers(p.rows, nil, false)
	members, problems := d.Open()
	p.heed(problems)
	p.problems = append(p.problems, problems...)
	switch {
	case members == nil:
		scope.forecast(d.Resource.ID, provider.Outputs{})
	case members.Undecided:
		scope.forecast(d.Resource.ID, provider.Outputs{})
		change.Conditional = change.Action == Modify
		change.Note = "What is in it is known only after apply."
		if p.undecided(d.Path) > 0 {
			change.Note += " Any of it may be changed, replaced or removed."
		}
	default:
		published := p.scope(members)
		if p.excess != nil {
			return
		}
		outputs := d.Close(members, published, p.rows)
		if outputs.Attributes["Registered"].Len() > len(members.Resources) {
			// Which of the removed cells will drop out is for clean-up to tell.
			outputs.Attributes["Registered"] = value.Unknown()
		}
		scope.Set(d, outputs)
	}
	if change.Action == Add || len(change.Differences) > 0 || change.Conditional {
		p.Changes = append(p.Changes, change)
	} else {
		p.Unchanged++
	}
}

// undecided leaves all inside a nest to the engine, and returns how much that is.
func (p *planner) undecided(path string) (objects int) {
	p.ExportsKnown, p.Home = false, p.source.Revision.Targets[provider.Local].Home
	p.Replace = append(p.Replace, path)
	p.Undecided = append(p.Undecided, path)
	p.place(path, record.Binding{})
	for _, row := range p.rows.Within(path) {
		p.accounted[row.ID] = true
		if row.Nest == nil {
			objects++
		}
	}
	return objects
}

func (p *planner) place(path string, binding record.Binding) {
	if p.source.Revision.App != (record.AppVersion{}) {
		p.Bindings[path] = binding
	}
}

func (p *planner) object(scope *Scope, d *Desired) {
	p.Home = cmp.Or(p.Home, d.Binding.Home)
	p.place(d.Path, d.Binding)
	p.claimName(d)
	p.checkExternal(d)
	p.selection[d.Path] = Selected{}
	decision, diff, err := p.decide(d)
	if err != nil {
		p.problems = append(p.problems, Explain(err, d.Resource.Place)...)
		scope.forecast(d.Resource.ID, provider.Outputs{})
		return
	}
	p.checkReplacement(d, decision)
	p.relay(d, diff)
	p.forecast(scope, d, decision, diff)
	change := Change{
		Path: d.Path, Type: d.Type.Name, ShownType: d.ShownType(), Place: d.Resource.Place,
		Properties: d.Spec.Properties, Binding: d.Binding, Existing: cmp.Or(decision.Replaced, decision.Row),
	}
	if id, given := p.consent.Given[d.Path]; given && p.importing(d, decision, id) {
		return
	}
	if decision.Row != nil {
		p.accounted[decision.Row.ID] = true
	}
	if decision.Step != Keep {
		p.noteAltered(scope, d)
	}
	switch row := decision.Row; {
	case decision.Replaced != nil:
		p.replacement(&change, d, decision)
	case row == nil || row.Standing != record.Live:
		change.Action = Add
	default:
		change.Action, change.PhysicalID, change.Differences = Modify, row.Object.ID, differences(row, d, nil)
		change.Conditional = row.Stage == record.Ready && allUnknown(change.Differences, false)
		switch {
		case row.Stage != record.Ready:
			change.Note = "Its last change did not complete."
		case len(change.Differences) > 0:
		case decision.Step == Keep:
			p.Unchanged++
			return
		default:
			change.Note = "Only its mark changes."
		}
	}
	if decision.Step == Create {
		p.makeWay(&change, d, decision)
		p.warnOfSignals(d)
	} else if decision.Row.Standing != record.Live {
		change.Note = "An object from an earlier attempt will be used."
	}
	if decision.Replaced != nil && !change.Retained && !change.DeleteFirst {
		p.doomed = append(p.doomed, decision.Replaced)
	}
	p.Changes = append(p.Changes, change)
}

// decide returns the step for an object, and what its provider says of that step.
func (p *planner) decide(d *Desired) (decision Decision, diff provider.Diff, err error) {
	candidates, err := d.Candidates(p.rows, p.ask)
	if err != nil {
		return decision, diff, err
	}
	decision = Decide(d, candidates, 0)
	switch decision.Step {
	case Keep:
	case Update:
		diff = decision.DiffOf(decision.Row)
	case Create, Resume:
		diff, err = d.diff(nil, p.rows, p.ask)
	}
	return decision, diff, err
}

// relay passes on a provider's warnings and refusals.
func (p *planner) relay(d *Desired, diff provider.Diff) {
	for _, warning := range diff.Warnings {
		p.problems = append(p.problems, d.placeOf(warning.Property).Warningf("%s", d.mask(warning.Message)))
	}
	for _, refusal := range diff.Refusals {
		p.problems = append(p.problems, d.placeOf(refusal.Property).Errorf("%s", d.mask(refusal.Message)))
	}
}

func (d *Desired) mask(message string) string {
	return value.Redact(message, d.Spec.Properties.Secrets())
}

func (p *planner) replacement(change *Change, d *Desired, decision Decision) {
	old := decision.Replaced
	p.accounted[old.ID] = true
	p.Replace = append(p.Replace, d.Path)
	change.Action, change.PhysicalID, change.Differences = Replace, old.Object.ID, differences(old, d, decision.Forcing)
	change.Conditional = allUnknown(change.Differences, true)
	change.Retained = old.Stage != record.Rejected && retainedOnReplace(old, d)
	if old.Stage == record.Rejected {
		change.Note = old.Note
	} else if len(decision.Forcing) == 0 {
		change.Note = "Its deletion had begun, so it cannot be used again."
	} else if attachments := decision.DiffOf(old).Transfer; len(attachments) > 0 {
		change.Note = "The new one takes the " + strings.Join(attachments, ", ") + " from the old. A rollback undoes that."
	}
	if old.Guarded() {
		p.Protected = append(p.Protected, old.Path)
	}
}

// makeWay plans the deletion of whatever has the name that a new object needs.
func (p *planner) makeWay(change *Change, d *Desired, decision Decision) {
	conflicts, err := Conflicts(d, decision, p.rows, p.consent, false)
	switch {
	case err != nil && change.Conditional:
		// If the replacement does turn out to be needed, the engine refuses it.
		p.problems = append(p.problems, d.Resource.Place.Warningf("the update may fail if a value that is not known yet changes: %s.", err))
	case err != nil:
		p.problems = append(p.problems, Explain(err, d.Resource.Place)...)
	case len(conflicts) > 0:
		change.DeleteFirst, change.Retained = true, false
	}
}

// claimName refuses a second resource with the same unique name.
func (p *planner) claimName(d *Desired) {
	name := uniqueName(d.Type, d.Spec.Properties)
	if !name.IsScalar() {
		return
	}
	key := nameKey(d.Binding, name)
	if first, taken := p.names[key]; taken {
		p.problems = append(p.problems, d.Resource.Place.Errorf("%s and %s both need the %s.", first, d.Path, name.Text()))
	}
	p.names[key] = d.Path
}

func (p *planner) removals() {
	for _, row := range p.rows.Within("") {
		_, declared := p.selection[row.Path]
		if p.accounted[row.ID] || row.Stage == record.Rejected || row.Nest != nil && declared {
			continue
		}
		change := Removal(row)
		change.Retained = Retained(row)
		if row.Standing != record.Live {
			change.Note = "Left from an earlier operation."
		}
		if row.Guarded() && row.Standing != record.Obsolete {
			p.Protected = append(p.Protected, row.Path)
		}
		if !change.Retained {
			p.doomed = append(p.doomed, row)
		}
		p.Changes = append(p.Changes, change)
	}
}

// Removal returns the change that deletes a row's object.
func Removal(row *record.Resource) Change {
	change := Change{Path: row.Path, Type: row.Type, ShownType: row.ShownType(), PhysicalID: row.Object.ID, Action: Remove}
	if row.Nest == nil {
		change.Existing = row
	}
	return change
}

// leftoversInTheWay plans another try at those that use what the clean-up would delete.
func (p *planner) leftoversInTheWay() {
	imported := slices.Collect(maps.Values(p.consent.Given))
	stillLeft := func(row *record.Resource) bool { return !slices.Contains(imported, row.Object.ID) }
	for _, row := range p.rows.ForcedUsers(p.doomed, stillLeft) {
		change := Removal(row)
		change.Note = "A leftover that uses something that is to be deleted, so its delete is tried again."
		p.Changes = append(p.Changes, change)
	}
}

// allUnknown reports whether there are differences, and all of them, or all
// that force a replacement, might turn out to be none.
func allUnknown(differences []Difference, forcingOnly bool) bool {
	some := false
	for _, difference := range differences {
		if difference.Forces || !forcingOnly {
			if !difference.After.IsUnknown() {
				return false
			}
			some = true
		}
	}
	return some
}
