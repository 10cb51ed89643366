package plan

import (
	"maps"
	"regexp"
	"slices"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

var cellName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$`)

func checkCells(properties value.Value) (problems []provider.Problem) {
	cells := properties.Get("Cells")
	if cells.IsSensitive() {
		return []provider.Problem{provider.Problemf("Cells", "the names of cells are shown, so only their parameters can be sensitive.")}
	}
	for _, name := range cells.Keys() {
		if !cellName.MatchString(name) {
			problems = append(problems, provider.Problemf("Cells", "%q cannot name a cell. Use letters, digits, hyphens and underscores.", name))
		}
		if _, ok := provider.Map.Convert(cells.Get(name)); !ok && !cells.Get(name).IsNull() {
			problems = append(problems, provider.Problemf("Cells", "the cell %q needs a map of parameters, not %s.", name, cells.Get(name).Kind()))
		}
	}
	return problems
}

// IsCell reports whether the resource is a failure domain of its own.
func (d *Desired) IsCell() bool { return d.Type.Name == cellType }

// IsCell reports whether a row is that of a cell.
func IsCell(row *record.Resource) bool { return row.Type == cellType }

// cellGraph declares one member for each cell.
func (d *Desired) cellGraph() *template.Graph {
	cells := d.Spec.Properties.Get("Cells")
	graph := &template.Graph{Undecided: cells.IsUnknown()}
	for _, name := range cells.Keys() {
		properties := value.Map(map[string]value.Value{"Template": d.Spec.Properties.Get("Template"), "Parameters": cells.Get(name)})
		graph.Resources = append(graph.Resources, &template.Resource{
			ID: name, Type: cellType, Place: d.Resource.Place, Properties: template.Constant{Value: properties},
			PropertyPlaces: template.Places{}.With("Template", d.placeOf("Template")),
		})
	}
	return graph
}

// cellsAttributes gives Outputs for the wanted cells alone, so users let go of a
// cell before it is deleted. Registered also has the removed cells that are
// still on record.
func (d *Desired) cellsAttributes(members *Scope, rows *Rows) map[string]value.Value {
	outputs := map[string]value.Value{}
	registered := stillRegistered(rows.LiveAt(d.Path), rows)
	for _, cell := range members.Resources {
		outputs[cell.ID], _ = members.Attribute(cell.ID, "Outputs") // every cell has been Set
		registered = append(registered, cell.ID)
	}
	slices.Sort(registered)
	return map[string]value.Value{"Outputs": value.Map(outputs), "Registered": value.Strings(slices.Compact(registered)...)}
}

// stillRegistered returns the names in a row's Registered that are on record.
func stillRegistered(cells *record.Resource, rows *Rows) (names []string) {
	if cells == nil || cells.Type != cellsType {
		return nil
	}
	for _, name := range cells.Outputs.Attributes["Registered"].Items() {
		if len(rows.At(record.Join(cells.Path, name.Text()))) > 0 {
			names = append(names, name.Text())
		}
	}
	return names
}

// RegistersDeletedCell reports whether a cell has been deleted since row's
// Registered was computed.
func RegistersDeletedCell(row *record.Resource, rows *Rows) bool {
	return row.Type == cellsType && len(stillRegistered(row, rows)) < row.Outputs.Attributes["Registered"].Len()
}

// WithoutDeletedCells returns a copy of row whose Registered is up to date.
func WithoutDeletedCells(row *record.Resource, rows *Rows) *record.Resource {
	return row.With(func(changed *record.Resource) {
		changed.Outputs.Attributes = maps.Clone(row.Outputs.Attributes)
		changed.Outputs.Attributes["Registered"] = value.Strings(stillRegistered(row, rows)...)
	})
}

// SameRegister reports whether a nest's row lists the same cells as outputs do.
func SameRegister(row *record.Resource, outputs provider.Outputs) bool {
	return row.Outputs.Attributes["Registered"].Equal(outputs.Attributes["Registered"])
}

// CommittedCell returns a cell as it last committed. The source is that of the
// revision which its live row names.
func CommittedCell(source *Source, row *record.Resource) *Desired {
	return &Desired{
		Resource: &template.Resource{Type: cellType, Place: template.Place{File: row.Nest.DeclaredIn}},
		Path:     row.Path, Cell: row.Path, Type: nestTypes[cellType], Spec: row.Object.Spec,
		Protected: row.Protected, DeletionPolicy: row.DeletionPolicy, UpdateReplacePolicy: row.Nest.UpdateReplacePolicy,
		source: source, declaredPath: row.Nest.DeclaredPath, nesting: row.Nest.Depth, alias: row.Nest.Alias,
	}
}
