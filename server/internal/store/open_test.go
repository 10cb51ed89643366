package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay-run/belay/server/internal/store/secret"
)

func TestSQLiteOnANetworkFileSystemSharesNoMemoryThroughIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "belay.db")
	openOn := func(file string, network bool) *Store {
		db, err := connectSQLiteOn(file, network)
		must(t, err)
		s, err := open(t.Context(), db, []*secret.Key{firstKey})
		must(t, err)
		return s
	}
	local := openOn(file, false)
	if _, err := os.Stat(file + "-shm"); err != nil {
		t.Fatalf("even on a local disk there is no shared index: %v", err)
	}
	must(t, local.Close())

	s := openOn(file, true)
	defer s.Close()
	// A reader still holds up no writer.
	snapshot, err := s.database.snapshot(t.Context())
	must(t, err)
	var projects int
	must(t, snapshot.QueryRowContext(t.Context(), "SELECT count(*) FROM projects").Scan(&projects))
	must(t, s.Write(t.Context(), func(tx *Tx) error { return tx.AddProject(t.Context(), "physics") }))
	must(t, snapshot.Rollback())
	must(t, s.CheckProject(t.Context(), "physics"))
	must(t, s.Backup(t.Context(), io.Discard))
	if _, err := os.Stat(file + "-shm"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the index is in a file: %v", err)
	}

	// What a crash would leave is enough to recover from.
	crashed := t.TempDir()
	must(t, os.CopyFS(crashed, os.DirFS(filepath.Dir(file))))
	recovered := openOn(filepath.Join(crashed, "belay.db"), true)
	defer recovered.Close()
	must(t, recovered.CheckProject(t.Context(), "physics"))
}
