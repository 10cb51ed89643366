package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
)

// Output names one of a job's logs.
type Output struct {
	// Task is the index in an array, and nil for any other job.
	Task *int
	// Stderr asks for standard error, which is a log of its own only if the
	// script made it one.
	Stderr bool
}

// LogPath returns where a job's log is, and whether that is settled. Until the
// job has started, it is only where a log goes by default.
func (c *Cluster) LogPath(ctx context.Context, job Job, output Output) (file string, settled bool, err error) {
	index := noTask
	location := job.logStem() + ".log"
	if output.Task != nil {
		index = *output.Task
		location = job.logStem() + "." + strconv.Itoa(*output.Task) + ".log"
	}
	printed, err := c.Exec(ctx, readRecords+"records "+shell.Quote(job.folder())+" job; true")
	if err != nil {
		return "", false, err
	}
	task := cmp.Or(parseRecords(printed)["job"], &records{}).tasks[index]
	file = task.stdout
	if output.Stderr {
		file = task.stderr
	}
	return cmp.Or(file, location), !task.startedAt.IsZero(), nil
}

// ReadLog returns up to limit bytes of a file from an offset, or its last ones if
// the offset is negative. A file that does not exist yet is empty. It holds no
// session between calls, so any number of logs can be followed at once.
func (c *Cluster) ReadLog(ctx context.Context, file string, offset int64, limit int) ([]byte, error) {
	from := "+" + strconv.FormatInt(offset+1, 10)
	if offset < 0 {
		from = strconv.Itoa(limit)
	}
	printed, err := c.Exec(ctx, fmt.Sprintf(`[ -f %s ] || exit 0
exec <%[1]s
tail -c %s | head -c %d`, shell.Quote(file), from, limit))
	return []byte(printed), err
}

// File is a regular file of a workspace.
type File struct {
	// Path is relative to the workspace.
	Path string
	Size int64
	Mode fs.FileMode
}

// CheckPath refuses a path that leads out of a workspace or into its records.
func CheckPath(name string) error {
	if first, _, _ := strings.Cut(name, "/"); !fs.ValidPath(name) || first == Bookkeeping || strings.ContainsRune(name, 0) {
		return fmt.Errorf("%q is not a plain relative path inside the workspace", name)
	}
	return nil
}

// within returns the absolute path of a file in a workspace. It refuses a path through
// a link, which could lead to anything that the login can read.
func within(files host.Files, workspace, name string) (string, error) {
	if err := CheckPath(name); err != nil {
		return "", &CommandError{err.Error()}
	}
	for step := name; step != "."; step = path.Dir(step) {
		info, err := files.Lstat(path.Join(workspace, step))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", err
		case !info.IsDir() && !info.Mode().IsRegular():
			return "", &CommandError{fmt.Sprintf("%s is a link or a device, and only plain files are copied", step)}
		}
	}
	return path.Join(workspace, name), nil
}

// Upload writes a file of a workspace.
func (c *Cluster) Upload(ctx context.Context, workspace string, file File, content io.Reader) error {
	return c.Host.Files(ctx, func(files host.Files) error {
		location, err := within(files, workspace, file.Path)
		if err != nil {
			return err
		}
		destination, err := files.Create(location, file.Mode.Perm())
		if err != nil {
			return fmt.Errorf("write %s: %w", file.Path, err)
		}
		_, err = io.Copy(destination, content)
		return errors.Join(err, destination.Close())
	})
}

// Download gives receive each regular file at or under the paths, in order. The
// path "." is the whole workspace, less Belay's records. skip is told of links.
func (c *Cluster) Download(
	ctx context.Context, workspace string, paths []string, receive func(File, io.Reader) error, skip func(path string) error,
) error {
	return c.Host.Files(ctx, func(files host.Files) error {
		var visit func(name string, info fs.FileInfo) error
		visit = func(name string, info fs.FileInfo) error {
			location := path.Join(workspace, name)
			if info.Mode().IsRegular() {
				content, err := files.Open(location)
				if err != nil {
					return fmt.Errorf("read %s: %w", name, err)
				}
				defer content.Close()
				return receive(File{Path: name, Size: info.Size(), Mode: info.Mode().Perm()}, content)
			}
			if !info.IsDir() {
				return skip(name)
			}
			entries, err := files.ReadDir(location)
			slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
			for _, entry := range entries {
				child := path.Join(name, entry.Name())
				if err == nil && child != Bookkeeping && !strings.HasPrefix(child, scriptCopyPrefix) {
					err = visit(child, entry)
				}
			}
			return err
		}
		for _, name := range paths {
			location, err := within(files, workspace, name)
			if err != nil {
				return err
			}
			info, err := files.Lstat(location)
			if err != nil {
				return fmt.Errorf("read %s: %w", name, err)
			}
			if err := visit(name, info); err != nil {
				return err
			}
		}
		return nil
	})
}
