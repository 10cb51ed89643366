package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
)

// Bundle is a set of template files, shared by the revisions that use it.
type Bundle struct{ ent.Schema }

// Fields declares the columns.
func (Bundle) Fields() []ent.Field {
	return []ent.Field{
		// A keyed digest of the content.
		field.String("id"),
		field.Bytes("sealed"),
	}
}
