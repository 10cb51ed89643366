package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Resource is one physical object.
type Resource struct{ ent.Schema }

// Fields declares the columns.
func (Resource) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		field.String("stack_id"),
		field.String("project"),
		field.String("path"),
		field.String("type"),
		field.String("target"),
		field.String("standing"),
		field.String("status"),
		field.Bytes("sealed"),
	}
}

// Indexes declares the indexes.
func (Resource) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("stack_id", "path", "id"),
		index.Fields("project", "standing", "id"),
	}
}
