package store

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/belay-run/belay/integration/services"
	"github.com/belay-run/belay/server/internal/store/secret"
)

// The first schema's logins and bindings hold a bare name, so a token whose holder is that has them.
func TestTheMigrationLeavesEachNameWithItsLastHolder(t *testing.T) {
	tokens := []struct {
		id, name, project string
		revoked           bool
		holder            string
	}{
		{"1", "ada", "physics", true, "ada#1"},
		{"2", "ada", "", false, "ada"},
		{"3", "bob", "", true, "bob#3"},
		{"4", "bob", "physics", true, "bob"},
		{"5", "eve", "physics", true, "eve"},
		{"6", "eve", "biology", false, "eve"},
	}
	for name, connect := range map[string]func(*testing.T) (*database, error){
		"sqlite":   func(t *testing.T) (*database, error) { return connectSQLite(filepath.Join(t.TempDir(), "belay.db")) },
		"postgres": func(t *testing.T) (*database, error) { return connectPostgres(t.Context(), services.Postgres(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			db, err := connect(t)
			must(t, err)
			migrator, _, _, err := db.migrator(t.Context())
			must(t, err)
			_, err = migrator.UpTo(t.Context(), 1)
			must(t, err)
			for _, token := range tokens {
				_, err := db.writer.ExecContext(t.Context(), `INSERT INTO tokens (id, name, hash, role, project, created_at, expires_at, revoked)
					VALUES ($1, $2, $3, 'ADMIN', $4, $5, 0, $6)`, token.id, token.name, token.id, token.project, time.Now().UTC(), token.revoked)
				must(t, err)
			}

			s, err := open(t.Context(), db, []*secret.Key{firstKey})
			must(t, err)
			defer s.Close()
			for _, token := range tokens {
				migrated, err := s.LatestToken(t.Context(), token.project, token.name)
				must(t, err)
				if migrated.Holder() != token.holder {
					t.Errorf("token %s has the holder %q, and should have %q", token.id, migrated.Holder(), token.holder)
				}
			}
		})
	}
}
