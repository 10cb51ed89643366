package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
)

// Installation is the one row that identifies this database.
type Installation struct{ ent.Schema }

// Fields declares the columns.
func (Installation) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		// The key that encrypts the rows, itself encrypted with the server's.
		field.Bytes("data_key"),
	}
}
