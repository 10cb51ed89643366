package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Target is a place with credentials.
type Target struct{ ent.Schema }

// Fields declares the columns.
func (Target) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		field.String("project"),
		field.String("name"),
		field.String("kind"),
		field.Bytes("sealed"),
		field.Time("created_at"),
		field.Time("updated_at"),
	}
}

// Indexes declares the indexes.
func (Target) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("project", "name").Unique(),
	}
}
