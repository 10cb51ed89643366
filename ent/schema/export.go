package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Export is an output that other stacks can import.
type Export struct{ ent.Schema }

// Fields declares the columns.
func (Export) Fields() []ent.Field {
	return []ent.Field{
		field.String("project"),
		field.String("name"),
		// The AWS account and region that it is exported in, or empty.
		field.String("scope").Default(""),
		field.String("stack_id"),
		field.Bytes("sealed"),
	}
}

// Indexes declares the indexes.
func (Export) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("project", "name", "scope").Unique(),
		index.Fields("stack_id"),
	}
}
