package belay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

const uploadChunk = 1 << 20

// Upload copies a local file, or a folder with all in it, to a path in a
// workspace. It returns how many files it sent. A link to a file is followed.
func (c *Client) Upload(ctx context.Context, workspace *belayv1.WorkspaceRef, local, remote string) (files int, err error) {
	local, err = filepath.EvalSymlinks(local)
	if err != nil {
		return 0, err
	}
	err = filepath.WalkDir(local, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		relative, err := filepath.Rel(local, name)
		if err != nil {
			return err
		}
		files++
		return c.uploadFile(ctx, workspace, name, path.Join(remote, filepath.ToSlash(relative)))
	})
	return files, err
}

func (c *Client) uploadFile(ctx context.Context, workspace *belayv1.WorkspaceRef, local, remote string) error {
	// Opening a pipe would block, so look first.
	info, err := os.Stat(local)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", local)
	}
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	// On an error, cancel the stream and do not close it, or the server would take the part for the whole file.
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	stream, err := c.Jobs.UploadFile(ctx)
	if err != nil {
		return err
	}
	message := &belayv1.UploadFileRequest{Workspace: workspace, Path: remote, Executable: info.Mode()&0o100 != 0}
	for buffer := make([]byte, uploadChunk); ; message.Reset() {
		n, err := file.Read(buffer)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		message.Data = buffer[:n]
		// If the server has hung up, its answer says why.
		if stream.Send(message) != nil || err != nil {
			_, err := stream.CloseAndReceive()
			return err
		}
	}
}
