package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Stack is a deployed template. Its row outlives it, for its history and leftovers.
type Stack struct{ ent.Schema }

// Fields declares the columns.
func (Stack) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		field.String("project"),
		field.String("name"),
		// The name until the stack is destroyed, then null, which frees it.
		field.String("live_name").Optional().Nillable(),
		field.String("status"),
		// Unix milliseconds of the next background retry, or 0.
		field.Int64("retry_at"),
		// Unix milliseconds at which its time to live ends, or 0.
		field.Int64("expires_at"),
		// STACK, or DEPLOYMENT or JOB for a stack that belongs to one of those.
		field.String("role"),
		field.String("app"),
		field.Bytes("detail"),
		field.Bytes("sealed"),
	}
}

// Indexes declares the indexes.
func (Stack) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("project", "live_name").Unique(),
		index.Fields("project", "name", "id"),
		index.Fields("project", "status", "name", "id"),
		index.Fields("project", "role", "live_name"),
		index.Fields("retry_at"),
		index.Fields("expires_at"),
	}
}
