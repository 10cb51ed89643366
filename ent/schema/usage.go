package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Usage records that a revision relies on an export or a target.
type Usage struct{ ent.Schema }

// Fields declares the columns.
func (Usage) Fields() []ent.Field {
	return []ent.Field{
		field.String("project"),
		field.String("kind"),
		field.String("name"),
		field.String("stack_id"),
		field.Int("revision"),
	}
}

// Indexes declares the indexes.
func (Usage) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("project", "kind", "name", "stack_id", "revision").Unique(),
		index.Fields("stack_id"),
	}
}
