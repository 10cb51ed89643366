package harness

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Local returns a path under the root of the target "local".
func (s *Server) Local(path string) string { return filepath.Join(s.Data, "local", path) }

// Files lists what is under that root, less Belay's bookkeeping.
func (s *Server) Files() (paths []string) {
	s.T.Helper()
	err := fs.WalkDir(os.DirFS(s.Local("")), ".", func(path string, _ fs.DirEntry, err error) error {
		switch {
		case path == ".belay":
			return fs.SkipDir
		case path != ".":
			paths = append(paths, path)
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		Must(s.T, err)
	}
	return paths
}

// WantFiles ends the test unless [Server.Files] gives exactly these paths.
func (s *Server) WantFiles(want ...string) {
	s.T.Helper()
	if got := s.Files(); !slices.Equal(got, want) {
		s.T.Fatalf("the local target holds %q, and should hold %q", got, want)
	}
}

// Write puts files in a new folder, given as name, content, name, content, and
// returns the path of the first.
func Write(t *testing.T, namesAndContents ...string) string {
	t.Helper()
	dir := t.TempDir()
	for pair := range slices.Chunk(namesAndContents, 2) {
		path := filepath.Join(dir, pair[0])
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(t, os.WriteFile(path, []byte(pair[1]), 0o644))
	}
	return filepath.Join(dir, namesAndContents[0])
}

// Template writes one template, and returns its path.
func Template(t *testing.T, text string) string {
	t.Helper()
	return Write(t, "stack.yaml", text)
}

// Read returns a file's content.
func Read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	Must(t, err)
	return string(content)
}

// Exists reports whether anything is at a path, even a broken link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
