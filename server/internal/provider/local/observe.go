package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// maxGrowth is how far a file is read beyond the length of its recorded content.
const maxGrowth = 1 << 20

// fileHandler is the handler of files, which can be read back.
type fileHandler struct{ handler }

// Observe implements provider.Observer.
func (h fileHandler) Observe(_ context.Context, object provider.Object) (provider.Observation, error) {
	return call(h.root, object, func(dir stateDir, object provider.Object) (provider.Observation, error) {
		if _, err := h.lifecycle.read(dir, object); err != nil {
			return provider.Observation{}, err
		}
		return observeFile(dir, object.Properties)
	})
}

func observeFile(dir stateDir, recorded value.Value) (seen provider.Observation, err error) {
	name := pathOf(recorded).Text()
	live := recorded.Fields()
	info, err := dir.root.Lstat(name)
	if err != nil {
		return seen, err
	}
	if mode, _ := parseMode(recorded.Get("Mode")); mode != info.Mode().Perm() {
		live["Mode"] = value.String(fmt.Sprintf("%04o", info.Mode().Perm()))
	}

	written := recorded.Get("Content")
	switch content, err := readStart(dir, name, len(written.Text())+maxGrowth); {
	case errors.Is(err, fs.ErrPermission): // a Mode may keep even the owner from reading
		seen.Unread = []string{"Content"}
	case err != nil:
		return seen, err
	case content != written.Text():
		live["Content"] = value.String(strings.ToValidUTF8(content, "\uFFFD")).SensitiveIf(written.IsSensitive())
	}
	seen.Properties = value.Map(live)
	return seen, nil
}

func readStart(dir stateDir, name string, limit int) (string, error) {
	opened, err := dir.root.Open(name)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(io.LimitReader(opened, int64(limit)))
	return string(content), errors.Join(err, opened.Close())
}
