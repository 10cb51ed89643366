package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Signal is a message that was sent to a resource.
type Signal struct{ ent.Schema }

// Fields declares the columns.
func (Signal) Fields() []ent.Field {
	return []ent.Field{
		field.String("resource_id"),
		field.String("sender").Comment("A digest of the signal's ID."),
		field.Bytes("sealed"),
	}
}

// Indexes declares the indexes.
func (Signal) Indexes() []ent.Index {
	return []ent.Index{index.Fields("resource_id", "sender").Unique()}
}
