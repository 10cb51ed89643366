package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Token is a bearer token, stored as a hash.
type Token struct{ ent.Schema }

// Fields declares the columns.
func (Token) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		field.String("name"),
		field.String("hash"),
		field.String("role"),
		// Empty for every project.
		field.String("project"),
		field.Time("created_at"),
		// Unix milliseconds, or 0 for never.
		field.Int64("expires_at"),
		field.Bool("revoked"),
		// Tells apart the people who have had a token of this name. A renewal keeps it.
		field.String("person").Default(""),
	}
}

// Indexes declares the indexes.
func (Token) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("hash").Unique(),
	}
}
