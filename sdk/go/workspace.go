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
	if local, err = filepath.EvalSymlinks(local); err != nil {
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
	// Ending the context keeps the server from taking a part for the whole.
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

// Downloaded lists what a download came across, by path in the workspace.
type Downloaded struct {
	// Skipped are links and devices.
	Files, Skipped []string
}

// Download copies files of a workspace into a local folder, replacing any of the
// same name. Whatever the server sends, nothing is written outside the folder.
func (c *Client) Download(ctx context.Context, request *belayv1.DownloadFilesRequest, folder string) (got Downloaded, err error) {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return got, err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return got, err
	}
	defer root.Close()
	ctx, abandon := context.WithCancel(ctx)
	stream, err := c.Jobs.DownloadFiles(ctx, request)
	if err != nil {
		abandon()
		return got, err
	}
	defer func() { abandon(); _ = stream.Close() }()

	var file *os.File
	closeFile := func() (err error) {
		if file != nil {
			err, file = file.Close(), nil
		}
		return err
	}
	for err == nil && stream.Receive() {
		message := stream.Msg()
		if message.GetSkipped() {
			got.Skipped = append(got.Skipped, message.GetPath())
			continue
		}
		if message.GetPath() != "" {
			if err = closeFile(); err == nil {
				file, err = createIn(root, message)
			}
			got.Files = append(got.Files, message.GetPath())
		}
		if err == nil {
			_, err = file.Write(message.GetData())
		}
	}
	return got, errors.Join(err, stream.Err(), closeFile())
}

func createIn(root *os.Root, first *belayv1.DownloadFilesResponse) (*os.File, error) {
	name, mode := filepath.FromSlash(first.GetPath()), fs.FileMode(0o666)
	if first.GetExecutable() {
		mode = 0o777
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return nil, err
	}
	return root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
}
