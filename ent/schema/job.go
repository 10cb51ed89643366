package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Job is one submission to a scheduler.
type Job struct{ ent.Schema }

// Fields declares the columns.
func (Job) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		field.String("project"),
		field.String("stack_id"),
		field.Int("run"),
		field.String("state"),
		field.Bool("done"),
		// A stored request, which the worker never overwrites.
		field.Bool("cancel"),
		// detail holds how the job is doing, and sealed what it runs.
		field.Bytes("detail"),
		field.Bytes("sealed"),
	}
}

// Indexes declares the indexes.
func (Job) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("project", "id"),
		index.Fields("stack_id", "run", "id"),
	}
}
