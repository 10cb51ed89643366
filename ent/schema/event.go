package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Event is one thing that happened in an operation.
type Event struct{ ent.Schema }

// Fields declares the columns.
func (Event) Fields() []ent.Field {
	return []ent.Field{
		field.Int64("id"),
		field.String("stack_id"),
		field.String("operation_id"),
		field.Int64("sequence"),
		field.String("path"),
		field.Bytes("detail"),
	}
}

// Indexes declares the indexes.
func (Event) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("operation_id", "sequence").Unique(),
		index.Fields("stack_id", "id"),
	}
}
