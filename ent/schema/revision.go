package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Revision is one attempt to set a stack's template and inputs.
type Revision struct{ ent.Schema }

// Fields declares the columns.
func (Revision) Fields() []ent.Field {
	return []ent.Field{
		field.String("stack_id"),
		field.Int("number"),
		field.Bytes("sealed"),
	}
}

// Indexes declares the indexes.
func (Revision) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("stack_id", "number").Unique(),
	}
}
