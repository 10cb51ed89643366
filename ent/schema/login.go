package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Login is a user's own credentials for a target.
type Login struct{ ent.Schema }

// Fields declares the columns.
func (Login) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		field.String("target_id"),
		// The name of the user's token.
		field.String("holder"),
		field.Bytes("sealed"),
	}
}

// Indexes declares the indexes.
func (Login) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("target_id", "holder").Unique(),
	}
}
