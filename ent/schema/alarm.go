package schema

import (
	"entgo.io/ent"
	"entgo.io/ent/schema/field"
	"entgo.io/ent/schema/index"
)

// Alarm is the rule and the state of an alarm resource, whose ID it has.
type Alarm struct{ ent.Schema }

// Fields declares the columns.
func (Alarm) Fields() []ent.Field {
	return []ent.Field{
		field.String("id"),
		field.String("stack_id"),
		field.String("path"),
		field.Int64("due_at").Comment("Unix milliseconds."),
		field.Bytes("sealed"),
	}
}

// Indexes declares the indexes.
func (Alarm) Indexes() []ent.Index {
	return []ent.Index{index.Fields("stack_id", "path", "id"), index.Fields("due_at")}
}

// Sample is a measurement that an alarm has yet to judge.
type Sample struct{ ent.Schema }

// Fields declares the columns.
func (Sample) Fields() []ent.Field {
	return []ent.Field{
		field.String("alarm_id"),
		field.Int64("taken_at").Comment("Unix milliseconds."),
		field.Float("value"),
	}
}

// Indexes declares the indexes.
func (Sample) Indexes() []ent.Index {
	return []ent.Index{index.Fields("alarm_id", "taken_at")}
}
