package belay

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// Downloaded lists what a download came across, by path in the workspace.
type Downloaded struct {
	// Files are now in the folder as they are in the workspace.
	Files []string
	// Skipped are links and devices.
	Skipped []string
}

// ConflictError names every file that a download left out, because something
// else has its name in the local folder. The other files were downloaded.
type ConflictError struct {
	Folder string
	// Paths are relative to the folder.
	Paths []string
}

func (e *ConflictError) Error() string {
	list := strings.Join(e.Paths, "\n  ")
	return fmt.Sprintf("these differ between %s and the workspace, and were left as they are:\n  %s", e.Folder, list)
}

// DownloadOption changes what [Client.Download] does.
type DownloadOption func(*download)

// Overwrite says whether to replace local files that differ. Even so, a folder
// and a file never replace each other.
func Overwrite(allowed bool) DownloadOption { return func(d *download) { d.overwrite = allowed } }

// Download copies files of a workspace into a local folder. A local file that
// differs is left as it is, and named in a [*ConflictError], unless [Overwrite]
// allows replacing it. A file takes its name only once all of it has arrived.
// Whatever the server sends, nothing is written outside the folder.
func (c *Client) Download(
	ctx context.Context, request *belayv1.DownloadFilesRequest, folder string, options ...DownloadOption,
) (Downloaded, error) {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return Downloaded{}, err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return Downloaded{}, err
	}
	defer root.Close()
	ctx, abandon := context.WithCancel(ctx)
	stream, err := c.Jobs.DownloadFiles(ctx, request)
	if err != nil {
		abandon()
		return Downloaded{}, err
	}
	defer func() { abandon(); _ = stream.Close() }()

	d := &download{root: root}
	for _, option := range options {
		option(d)
	}
	defer d.discard()
	for stream.Receive() {
		if err := d.receive(stream.Msg()); err != nil {
			return d.got, err
		}
	}
	if err := stream.Err(); err != nil {
		return d.got, err
	}
	if err := d.finish(); err != nil {
		return d.got, err
	}
	if len(d.conflicts) > 0 {
		return d.got, &ConflictError{Folder: folder, Paths: d.conflicts}
	}
	return d.got, nil
}

// download is one call of [Client.Download].
type download struct {
	root      *os.Root
	overwrite bool
	got       Downloaded
	conflicts []string
	// draft is nil between files, and during one that cannot be written.
	draft *draft
}

// draft is a file that is arriving. It has a temporary name, in the folder where it belongs.
type draft struct {
	*os.File
	// path is as the server gave it. name and temporary are local.
	path, name, temporary string
}

func (d *download) receive(message *belayv1.DownloadFilesResponse) error {
	if message.GetSkipped() {
		d.got.Skipped = append(d.got.Skipped, message.GetPath())
		return nil
	}
	if message.GetPath() != "" {
		if err := d.finish(); err != nil {
			return err
		}
		if err := d.begin(message); err != nil {
			return err
		}
	}
	if d.draft == nil {
		return nil
	}
	_, err := d.draft.Write(message.GetData())
	return err
}

func (d *download) begin(first *belayv1.DownloadFilesResponse) error {
	name := filepath.FromSlash(first.GetPath())
	if d.blocked(name) {
		d.conflicts = append(d.conflicts, first.GetPath())
		return nil
	}
	if err := d.root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	if first.GetExecutable() {
		mode = 0o777
	}
	temporary := filepath.Join(filepath.Dir(name), ".belay-download-"+rand.Text())
	file, err := d.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	d.draft = &draft{File: file, path: first.GetPath(), name: name, temporary: temporary}
	return nil
}

// blocked reports whether a folder has the file's name, or a file has that of one of its folders.
func (d *download) blocked(name string) bool {
	for step := name; step != filepath.Dir(step); step = filepath.Dir(step) {
		if info, err := d.root.Stat(step); err == nil {
			needsFolder := step != name
			return info.IsDir() != needsFolder
		}
	}
	return false
}

// finish renames the draft into place, unless a local file that must stay has its name.
func (d *download) finish() error {
	arrived := d.draft
	if arrived == nil {
		return nil
	}
	defer d.discard()
	if err := arrived.Close(); err != nil {
		return err
	}
	existing, err := d.root.Lstat(arrived.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = d.root.Rename(arrived.temporary, arrived.name)
	case err != nil:
	case d.sameContent(arrived.temporary, arrived.name):
	case !d.overwrite:
		d.conflicts = append(d.conflicts, arrived.path)
		return nil
	default:
		err = d.replace(arrived, existing)
	}
	if err == nil {
		d.got.Files = append(d.got.Files, arrived.path)
	}
	return err
}

// replace keeps a file's permissions, so that a private one stays private.
func (d *download) replace(arrived *draft, existing fs.FileInfo) error {
	if existing.Mode().IsRegular() {
		if err := d.root.Chmod(arrived.temporary, existing.Mode().Perm()); err != nil {
			return err
		}
	}
	return d.root.Rename(arrived.temporary, arrived.name)
}

// sameContent reports whether two files are equal. One that cannot be read counts as different.
func (d *download) sameContent(a, b string) bool {
	first := d.digest(a)
	return first != nil && bytes.Equal(first, d.digest(b))
}

// digest hashes a file. It returns nil for anything but a regular file that can be read.
func (d *download) digest(name string) []byte {
	// Opening a pipe would block, so look first.
	if info, err := d.root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := d.root.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return nil
	}
	return hash.Sum(nil)
}

// discard removes the draft, if it has not been renamed.
func (d *download) discard() {
	if d.draft != nil {
		_ = d.draft.Close()
		_ = d.root.Remove(d.draft.temporary)
		d.draft = nil
	}
}
