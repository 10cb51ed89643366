package store

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store/secret"
)

// meddler runs a function before the first of a backup is written.
type meddler struct {
	bytes.Buffer
	meddle func()
}

func (m *meddler) Write(p []byte) (int, error) {
	if m.Len() == 0 {
		m.meddle()
	}
	return m.Buffer.Write(p)
}

func restoreTo(t *testing.T, backup []byte, database string, key *secret.Key) error {
	file := filepath.Join(t.TempDir(), "backup.zip")
	must(t, os.WriteFile(file, backup, 0o600))
	archive, err := OpenArchive(file)
	if err != nil {
		return err
	}
	defer archive.Close()
	return archive.RestoreSQLite(t.Context(), database, key)
}

// addBundles stores enough that cannot be compressed for a backup to write before its last table.
func addBundles(t *testing.T, s *Store) {
	must(t, s.Write(t.Context(), func(tx *Tx) (err error) {
		for range chunkSize + 1 {
			err = errors.Join(err, tx.PutBundle(t.Context(), record.NewID(), &record.Bundle{Entry: strings.Repeat("x", 500)}))
		}
		return err
	}))
}

func TestABackupIsOfOneMomentAndHoldsUpNoWriter(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Store, _ opener) {
		addBundles(t, s)
		backup := &meddler{meddle: func() {
			must(t, s.Write(t.Context(), func(tx *Tx) error { return tx.AddProject(t.Context(), "later") }))
			if s.Shared() {
				time.Sleep(4500 * time.Millisecond) // longer than other transactions may idle
			}
		}}
		must(t, s.Backup(t.Context(), backup))
		must(t, s.CheckProject(t.Context(), "later"))

		file := filepath.Join(t.TempDir(), "restored.db")
		must(t, restoreTo(t, backup.Bytes(), file, firstKey))
		restored, err := OpenSQLite(t.Context(), file, firstKey)
		must(t, err)
		defer restored.Close()
		projects, err := restored.Projects(t.Context())
		if bundles := restored.client.Bundle.Query().CountX(t.Context()); err != nil || len(projects) != 1 || bundles != chunkSize+1 || restored.Installation() != s.Installation() {
			t.Errorf("the restored database has %d bundles and the projects %v, %v", bundles, projects, err)
		}
	})
}

// rewritten returns a backup with some text in one of its files replaced.
func rewritten(t *testing.T, backup []byte, name, old, replacement string) []byte {
	archive, err := zip.NewReader(bytes.NewReader(backup), int64(len(backup)))
	must(t, err)
	var out bytes.Buffer
	writer := zip.NewWriter(&out)
	for _, file := range archive.File {
		text, err := fs.ReadFile(archive, file.Name)
		if must(t, err); file.Name == name {
			text = bytes.Replace(text, []byte(old), []byte(replacement), 1)
		}
		to, err := writer.CreateHeader(&zip.FileHeader{Name: file.Name})
		must(t, err)
		_, err = io.Copy(to, bytes.NewReader(text))
		must(t, err)
	}
	must(t, writer.Close())
	return out.Bytes()
}

func TestABadRestoreLeavesNothingInTheWayOfAGoodOne(t *testing.T) {
	s, err := OpenMemory(t.Context(), firstKey)
	must(t, err)
	defer s.Close()
	var buffer bytes.Buffer
	must(t, s.Backup(t.Context(), &buffer))
	backup, file := buffer.Bytes(), filepath.Join(t.TempDir(), "restored.db")
	for want, bad := range map[string][]byte{
		"not a whole backup": backup[:len(backup)-30],
		"checksum":           bytes.Replace(rewritten(t, backup, "", "", ""), []byte(`"default"`), []byte(`"defaulT"`), 1),
		"1 values for 2":     rewritten(t, backup, "projects.jsonl", ",0]", "]"),
		"newer Belay":        rewritten(t, backup, manifestFile, `"schema":`, `"schema":99`),
		"has format 91":      rewritten(t, backup, manifestFile, `"format":`, `"format":9`),
		"impossible name":    rewritten(t, backup, manifestFile, `"changes"`, `"a b"`),
	} {
		if err := restoreTo(t, bad, file, firstKey); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error should say %q, and is %v", want, err)
		}
	}
	if err := restoreTo(t, backup, file, newKey(t)); !errors.Is(err, secret.ErrWrongKey) {
		t.Errorf("another key gave %v", err)
	}
	must(t, restoreTo(t, backup, file, firstKey))
	if err := restoreTo(t, backup, file, firstKey); !errors.Is(err, ErrNotEmpty) {
		t.Errorf("a second restore gave %v", err)
	}
}
