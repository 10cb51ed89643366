package plan

import (
	"maps"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// A nest is a resource that is made of other resources. It has no handler: its
// members join the root stack's graph under its path, so one plan, one journal
// and one rollback cover them all.
const (
	stackType = "AWS::CloudFormation::Stack"
	cellsType = "Belay::Cells"
	cellType  = "Belay::Cell" // a member of Belay::Cells; no template declares one

	// MaxDepth is how deep templates may nest.
	MaxDepth = 10
)

var nestTypes = map[string]*provider.Type{
	stackType: {
		Name: stackType,
		Properties: map[string]provider.Property{
			"TemplateURL":      {Kind: provider.String, Required: true},
			"Parameters":       {Kind: provider.Map},
			"Tags":             {Kind: provider.List},
			"TimeoutInMinutes": {Kind: provider.Integer},
		},
		Attributes: map[string]provider.Attribute{"Outputs": {}},
		Check:      checkNestedStack,
	},
	cellsType: {
		Name: cellsType,
		Properties: map[string]provider.Property{
			"Template": {Kind: provider.String, Required: true},
			"Cells":    {Kind: provider.Map, Required: true},
		},
		Attributes: map[string]provider.Attribute{"Registered": {}, "Outputs": {}},
		Check:      checkCells,
	},
	heatGroupType: groupType(heatGroupType), awsGroupType: groupType(awsGroupType), instanceGroupType: groupType(instanceGroupType),
	template.ExpandedType: {Name: template.ExpandedType, Open: true, Freeform: true},
	cellType: {
		Name:       cellType,
		Properties: map[string]provider.Property{"Template": {Kind: provider.String}, "Parameters": {Kind: provider.Map}},
	},
}

// NestTypes returns the nests that a template can declare.
func NestTypes() []*provider.Type {
	return []*provider.Type{nestTypes[stackType], nestTypes[cellsType], nestTypes[heatGroupType], nestTypes[awsGroupType], nestTypes[instanceGroupType]}
}

// Catalog describes the types that a compiler does not know by itself.
func Catalog(types *provider.Registry) template.Catalog {
	catalog := template.Catalog{}
	for _, name := range types.TypeNames() {
		// The AWS types are checked against all that AWS allows, and not just what
		// their handlers implement.
		if !strings.HasPrefix(name, "AWS::") {
			served, _ := types.Type(name)
			catalog[name] = served.Shape()
		}
	}
	for _, nest := range NestTypes() {
		shape := nest.Shape()
		if nest.Name == heatGroupType {
			// Heat's dialect computes these from "members".
			shape.Attributes, shape.AttributePrefixes = append(shape.Attributes, "outputs", "outputs_list", "refs_map"), []string{"resource."}
		} else if _, isGroup := groupForms[nest.Name]; !isGroup {
			shape.AttributePrefixes, shape.TemplateProperty = []string{"Outputs."}, templateProperty(nest.Name)
		}
		if nest.Name == stackType {
			shape.Properties = append(shape.Properties, "NotificationARNs")
		}
		catalog[nest.Name] = shape
	}
	return catalog
}

// IsNest reports whether resources of a type are made of other resources.
func IsNest(typeName string) bool { return nestTypes[typeName] != nil }

// IsNestedStack reports whether a row is that of a nested stack.
func IsNestedStack(row *record.Resource) bool { return row.Type == stackType }

func templateProperty(typeName string) string {
	if typeName == stackType {
		return "TemplateURL"
	}
	return "Template"
}

func checkNestedStack(properties value.Value) (problems []provider.Problem) {
	for _, tag := range properties.Get("Tags").Items() {
		key, text := tag.Get("Key"), tag.Get("Value")
		switch {
		case !tag.Known():
		case !key.IsScalar() || !text.IsScalar() || tag.Len() != 2:
			problems = append(problems, provider.Problemf("Tags", "a tag is a map of Key and Value, but one is %s.", tag))
		case tag.HasSensitive():
			problems = append(problems, provider.Problemf("Tags", "a tag is visible to all, so it cannot hold a sensitive value."))
		case strings.HasPrefix(key.Text(), provider.TagPrefix):
			problems = append(problems, provider.Problemf("Tags", "the tag %s is Belay's own. Choose another key.", key))
		}
	}
	if minutes, ok := properties.Get("TimeoutInMinutes").AsInt(); ok && (minutes < 1 || minutes > 1e6) {
		problems = append(problems, provider.Problemf("TimeoutInMinutes", "must be from 1 to 1000000."))
	}
	return problems
}

// Timeout returns how long a nest may take to apply, or 0 for any time.
func (d *Desired) Timeout() time.Duration {
	minutes, _ := d.Spec.Properties.Get("TimeoutInMinutes").AsInt()
	return time.Duration(minutes) * time.Minute
}

// Open binds the members of a nest. With unknown inputs, the scope may be Undecided.
func (d *Desired) Open() (*Scope, template.Diagnostics) {
	scope, problems := d.bindMembers()
	if scope != nil && (d.group != nil || d.Type.Name == cellsType) { // no template has charged for these members
		if err := d.source.Reserve.Add(resourceWeight * len(scope.Resources)); err != nil {
			return nil, append(problems, overLimit(d.Resource.Place, err))
		}
	}
	return d.source.census.admit(scope, problems, d.Resource.Place)
}

func (d *Desired) bindMembers() (*Scope, template.Diagnostics) {
	properties := d.Spec.Properties
	inherited := inherited{
		declaredPath: d.declaredPath, nesting: d.nesting, cell: d.Cell, tags: d.Spec.Tags, alias: d.alias,
		protected: d.Protected, deletionPolicy: d.DeletionPolicy, updateReplacePolicy: d.UpdateReplacePolicy,
	}
	if d.group != nil {
		return newScope(d.source, d.groupGraph(), inherited), nil
	}
	if d.Type.Name == cellsType {
		return newScope(d.source, d.cellGraph(), inherited), nil
	}
	if d.Resource.Expand != nil {
		graph, err := d.Resource.Expand(properties)
		if err != nil {
			return nil, Explain(err, d.Resource.Place)
		}
		return newScope(d.source, graph, inherited), nil
	}
	property := templateProperty(d.Type.Name)
	file, arguments, tags := properties.Get(property), properties.Get("Parameters"), properties.Get("Tags")
	switch {
	case file.IsSensitive():
		return nil, template.Diagnostics{d.placeOf(property).Errorf("the name of a template is shown, so it cannot be sensitive.")}
	case file.IsUnknown() || arguments.IsUnknown() || !tags.Known():
		return newScope(d.source, &template.Graph{Undecided: true}, inherited), nil
	case d.nesting >= MaxDepth:
		problem := d.Resource.Place.Errorf("%s at %s. Does one include itself?", errTooDeep, d.Path)
		problem.Cause = errTooDeep
		return nil, template.Diagnostics{problem}
	}
	inherited.nesting++
	if tags.Len() > 0 {
		inherited.tags = map[string]string{}
		maps.Copy(inherited.tags, d.Spec.Tags)
		for _, tag := range tags.Items() {
			inherited.tags[tag.Get("Key").Text()] = tag.Get("Value").Text()
		}
	}
	compiled, problems := d.source.Template(file.Text(), d.placeOf(property))
	if compiled == nil {
		return nil, problems
	}
	scope, more := d.source.bind(compiled, arguments.Fields(), inherited)
	for _, problem := range more {
		// One file may be bound many times, so say which time this is.
		problem.Message += " (In " + d.Path + ".)"
		problems = append(problems, problem)
	}
	return scope, problems
}

// Close returns what a nest is to its users, given the outputs of its members.
func (d *Desired) Close(members *Scope, outputs []record.Output, rows *Rows) provider.Outputs {
	if d.group != nil {
		return d.groupOutputs(members)
	}
	closed := provider.Outputs{Ref: d.source.stackID(d.declaredPath)}
	if d.Type.Name == cellsType {
		closed.Attributes = d.cellsAttributes(members, rows)
		return closed
	}
	if d.Resource.Expand != nil {
		entries := make([]value.Value, len(members.Resources))
		for i, member := range members.Resources {
			entries[i] = members.entry(member.ID, member.Type)
		}
		closed.Attributes = map[string]value.Value{"members": value.List(entries...)}
		return closed
	}
	fields := make(map[string]value.Value, len(outputs))
	for _, output := range outputs {
		fields[output.Name] = output.Value
	}
	closed.Attributes = map[string]value.Value{"Outputs": value.Map(fields)}
	return closed
}

// Nest returns what the row of a nest must remember.
func (d *Desired) Nest() *record.Nest {
	return &record.Nest{
		Revision: d.source.Revision.Number, DeclaredPath: d.declaredPath, DeclaredIn: d.Resource.Place.File,
		Depth: d.nesting, Alias: d.alias, UpdateReplacePolicy: d.UpdateReplacePolicy,
	}
}

// stackName is AWS::StackName inside the nest at a declared path.
func (s *Source) stackName(declaredPath string) string {
	if declaredPath == "" {
		return s.Mark.StackName
	}
	return s.Mark.StackName + "-" + strings.ReplaceAll(declaredPath, "/", "-")
}

// stackID is AWS::StackId inside the nest at a declared path, and that nest's Ref.
func (s *Source) stackID(declaredPath string) value.Value {
	if s.Mark.StackID == "" {
		return value.Unknown()
	}
	id := s.Mark.StackID
	if declaredPath != "" {
		id = uuid.NewSHA1(uuid.Nil, []byte(id+"/"+declaredPath)).String()
	}
	// Templates split it as they would CloudFormation's ARN, to get the last part.
	return value.String("arn:belay:cloudformation:::stack/" + s.stackName(declaredPath) + "/" + id)
}
