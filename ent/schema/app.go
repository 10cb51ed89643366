package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// App is one version of a stored bundle.
type App struct{ ent.Schema }

// Fields declares the columns.
func (App) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		field.String("project"),
		field.String("name"),
		field.Int("version"),
		field.Bool("latest"),
		field.Bytes("detail"),
	}
}

// Indexes declares the indexes.
func (App) Indexes() []ent.Index {
	return []ent.Index{
		index.Fields("project", "name", "version").Unique(),
		index.Fields("project", "latest", "name"),
	}
}
