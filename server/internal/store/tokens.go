package store

import (
	"context"
	"strings"
	"time"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/token"
	"github.com/belay-run/belay/server/internal/record"
)

// suspendedMark is the prefix on the role of a suspended token. It is not a column of its own, since a restore
// writes the backup's schema. An earlier Belay reads the prefixed role as one that may do nothing.
const suspendedMark = "SUSPENDED_"

// Token returns the token with this hash, or nil if there is none or it is revoked.
func (q Queries) Token(ctx context.Context, hash string) (*record.Token, error) {
	row, err := q.client.Token.Query().Where(token.Hash(hash), token.Revoked(false)).Only(ctx)
	if ent.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, failed(err)
	}
	return decodeToken(row)
}

// LatestToken returns the token that has a name in just that project, or else the last one that had it.
func (q Queries) LatestToken(ctx context.Context, projectName, name string) (*record.Token, error) {
	row, err := q.client.Token.Query().Where(token.Project(projectName), token.Name(name)).
		Order(token.ByRevoked(), ent.Desc(token.FieldID)).First(ctx)
	if err != nil {
		return nil, missing(err, "token", name)
	}
	return decodeToken(row)
}

// TokenFilter narrows a list of tokens. With no projects, it matches any.
type TokenFilter struct {
	Projects []string
	Name     string
}

// ListTokens lists the tokens that are not revoked, by name and ID.
func (q Queries) ListTokens(ctx context.Context, filter TokenFilter, page Page) ([]*record.Token, error) {
	query := q.client.Token.Query().Where(token.Revoked(false), oneOf(token.FieldName, filter.Name), after(token.FieldName, page.After))
	if len(filter.Projects) > 0 {
		query.Where(token.ProjectIn(filter.Projects...))
	}
	rows, err := query.Order(token.ByName(), token.ByID()).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, decodeToken)
}

// AddToken records a token, unless its hash is on record, even as revoked.
func (tx *Tx) AddToken(ctx context.Context, t *record.Token, hash string) error {
	var expires int64
	if !t.ExpiresAt.IsZero() {
		expires = t.ExpiresAt.UnixMilli()
	}
	return failed(tx.client.Token.Create().SetID(t.ID).SetName(t.Name).SetHash(hash).SetRole(string(t.Role)).SetProject(t.Project).
		SetCreatedAt(t.CreatedAt.UTC()).SetExpiresAt(expires).SetRevoked(false).SetPerson(t.Person).
		OnConflictColumns(token.FieldHash).Ignore().Exec(ctx))
}

// RevokeToken marks a token as revoked. It keeps the row, or the next start of the server would register admin.token again.
func (tx *Tx) RevokeToken(ctx context.Context, id string) error {
	return failed(tx.client.Token.Update().Where(token.ID(id)).SetRevoked(true).Exec(ctx))
}

// suspendTokens suspends every token as part of a restore, since the backup
// cannot tell which were revoked after it was made.
func (tx *Tx) suspendTokens(ctx context.Context) error {
	const statement = "UPDATE tokens SET role = '" + suspendedMark + "' || role " +
		"WHERE NOT revoked AND role NOT LIKE '" + suspendedMark + "%'"
	_, err := tx.SQL.ExecContext(ctx, statement)
	return failed(err)
}

// ReinstateToken ends a token's suspension.
func (tx *Tx) ReinstateToken(ctx context.Context, t *record.Token) error {
	t.Suspended = false
	return failed(tx.client.Token.Update().Where(token.ID(t.ID)).SetRole(string(t.Role)).Exec(ctx))
}

func decodeToken(row *ent.Token) (*record.Token, error) {
	role, suspended := strings.CutPrefix(row.Role, suspendedMark)
	t := &record.Token{
		ID: row.ID, Name: row.Name, Person: row.Person, Role: record.Access(role), Project: row.Project, CreatedAt: row.CreatedAt,
		Suspended: suspended,
	}
	if row.ExpiresAt > 0 {
		t.ExpiresAt = time.UnixMilli(row.ExpiresAt)
	}
	return t, nil
}
