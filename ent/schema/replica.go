package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
)

// Replica is a running server process.
type Replica struct{ ent.Schema }

// Fields declares the columns.
func (Replica) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		// The data folder it works in.
		field.String("home"),
		// Unix milliseconds of its last heartbeat, by the database's clock.
		field.Int64("seen_at"),
	}
}
