package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Receipt remembers what a request with a request ID did.
type Receipt struct{ ent.Schema }

// Fields declares the columns.
func (Receipt) Fields() []ent.Field {
	return []ent.Field{
		field.String("project"),
		field.String("request_id"),
		field.String("digest"),
		field.String("result"),
		field.Time("created_at"),
	}
}

// Indexes declares the indexes.
func (Receipt) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("project", "request_id").Unique(),
	}
}
