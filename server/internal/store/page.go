package store

import (
	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"
)

// chunkSize keeps a statement well under both databases' limits on parameters.
const chunkSize = 500

// Page selects the rows that follow a position in a list's order.
type Page struct {
	Limit int
	After Position
}

// Position is the sort key of a row. Each list says which parts it uses. The
// zero Position is the start.
type Position struct {
	Name   string `json:"name,omitempty"`
	ID     string `json:"id,omitempty"`
	Number int64  `json:"number,omitempty"`
}

// after selects the rows past a position in the order (column, id).
func after(column string, position Position) func(*entsql.Selector) {
	return func(s *entsql.Selector) {
		s.Where(entsql.CompositeGT([]string{s.C(column), s.C("id")}, position.Name, position.ID))
	}
}

// inProject selects a project's rows, and tells SQLite that they are most of the table. SQLite would
// otherwise assume ten rows, and read them all rather than use the index of another filter.
func inProject(name string) func(*entsql.Selector) {
	return func(s *entsql.Selector) {
		if s.Dialect() != dialect.SQLite {
			s.Where(entsql.EQ(s.C("project"), name))
			return
		}
		s.Where(entsql.ExprP("likely("+s.C("project")+" = ?)", name))
	}
}

// hasPrefix selects by a range and not by LIKE, which ignores case on SQLite and skips the index.
func hasPrefix(column, prefix string) func(*entsql.Selector) {
	return func(s *entsql.Selector) {
		if prefix != "" {
			s.Where(entsql.And(entsql.GTE(s.C(column), prefix), entsql.LT(s.C(column), prefix+"\U0010FFFF")))
		}
	}
}

// oneOf selects the rows whose column has any of the values, or all if none is given.
func oneOf[T ~string](column string, values ...T) func(*entsql.Selector) {
	return func(s *entsql.Selector) {
		var given []any
		for _, v := range values {
			if v != "" {
				given = append(given, string(v))
			}
		}
		if len(given) > 0 {
			s.Where(entsql.In(s.C(column), given...))
		}
	}
}

// oneOfRare is oneOf for values that few rows have. It makes SQLite seek each value in an
// index, and not scan another index in the hope of meeting enough of them.
func oneOfRare[T ~string](column string, values []T) func(*entsql.Selector) {
	return func(s *entsql.Selector) {
		if s.Dialect() != dialect.SQLite {
			oneOf(column, values...)(s)
			return
		}
		given := make([]any, len(values))
		for i, v := range values {
			given[i] = string(v)
		}
		s.Where(entsql.P(func(b *entsql.Builder) {
			b.WriteString("likelihood(").Join(entsql.In(s.C(column), given...)).WriteString(", 0.001)")
		}))
	}
}
