package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
)

// Project owns everything else. Its ID is its name, and its row is the
// lock that orders changes to its stacks, targets and exports.
type Project struct{ ent.Schema }

// Fields declares the columns.
func (Project) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		field.Int64("changes"),
	}
}
