package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Audit is one call that could change something, or that revealed a secret.
type Audit struct{ ent.Schema }

// Fields declares the columns.
func (Audit) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		field.String("project"),
		field.String("caller"),
		field.Bytes("detail"),
	}
}

// Indexes declares the indexes.
func (Audit) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("project", "id"),
	}
}
