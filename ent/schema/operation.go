package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Operation is a mutation that takes time.
type Operation struct{ ent.Schema }

// Fields declares the columns.
func (Operation) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		field.String("project"),
		field.String("stack_id"),
		field.String("state"),
		// The replica that runs it, or empty.
		field.String("replica"),
		// Raised at each takeover. A worker with an older epoch can write nothing.
		field.Int("epoch"),
		// Counts the worker's commits, so one whose reply was lost is not repeated.
		field.Int64("writes"),
		field.Int64("job_id"),
		// Takeovers since a step last completed.
		field.Int("crashes"),
		field.String("stop"),
		field.Bytes("detail"),
	}
}

// Indexes declares the indexes.
func (Operation) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("project", "id"),
		index.Fields("project", "state", "id"),
		index.Fields("stack_id", "id"),
		index.Fields("state", "replica"),
	}
}
