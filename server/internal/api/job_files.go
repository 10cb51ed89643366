package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"unicode/utf8"

	"connectrpc.com/connect"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/service/job"
)

const fileChunk = 1 << 20

func workspaceFromProto(ref *belayv1.WorkspaceRef) job.WorkspaceRef {
	return job.WorkspaceRef{Job: ref.GetJob(), Deployment: ref.GetDeployment(), LogicalID: ref.GetLogicalId()}
}

// upload reads the data of a stream whose first message has been received.
type upload struct {
	stream *connect.ClientStream[belayv1.UploadFileRequest]
	unread []byte
	size   int64
}

func (u *upload) Read(p []byte) (int, error) {
	for len(u.unread) == 0 {
		if !u.stream.Receive() {
			return 0, cmp.Or(u.stream.Err(), io.EOF)
		}
		u.unread = u.stream.Msg().GetData()
	}
	n := copy(p, u.unread)
	u.unread = u.unread[n:]
	u.size += int64(n)
	return n, nil
}

func (h jobHandler) UploadFile(
	ctx context.Context, stream *connect.ClientStream[belayv1.UploadFileRequest],
) (*belayv1.UploadFileResponse, error) {
	if !stream.Receive() && stream.Err() != nil {
		return nil, stream.Err()
	}
	first := stream.Msg()
	if first.GetWorkspace() == nil || first.GetPath() == "" {
		return nil, refusal.Invalid.Errorf("field", "path", "the first message must name a workspace and a path.")
	}
	workspace, err := h.jobs.Workspace(ctx, first.GetProject(), workspaceFromProto(first.GetWorkspace()))
	if err != nil {
		return nil, err
	}
	file := scheduler.File{Path: path.Clean(first.GetPath()), Mode: 0o644}
	content := &upload{stream: stream, unread: first.GetData()}
	if first.GetExecutable() {
		file.Mode = 0o755
	}
	err = workspace.Upload(ctx, workspace.Path, file, content)
	return &belayv1.UploadFileResponse{Size: content.size}, cmp.Or(stream.Err(), workspace.Explain(err))
}

func (h jobHandler) DownloadFiles(
	ctx context.Context, r *belayv1.DownloadFilesRequest, stream *connect.ServerStream[belayv1.DownloadFilesResponse],
) error {
	workspace, err := h.jobs.Workspace(ctx, r.GetProject(), workspaceFromProto(r.GetWorkspace()))
	if err != nil {
		return err
	}
	paths := each(r.GetPaths(), path.Clean)
	if len(paths) == 0 {
		paths = []string{"."}
	}
	skip := func(name string) error {
		return stream.Send(&belayv1.DownloadFilesResponse{Path: text(name), Skipped: true})
	}
	buffer := make([]byte, fileChunk)
	return workspace.Explain(workspace.Download(ctx, workspace.Path, paths, func(file scheduler.File, content io.Reader) error {
		if !utf8.ValidString(file.Path) {
			return skip(file.Path)
		}
		for message := (&belayv1.DownloadFilesResponse{Path: file.Path, Executable: file.Mode&0o100 != 0}); ; message.Reset() {
			// Not io.ReadFull, which could not tell a file's end from a broken connection.
			n, err := content.Read(buffer)
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			message.Data = buffer[:n]
			if n > 0 || message.GetPath() != "" {
				if err := stream.Send(message); err != nil {
					return err
				}
			}
			if err != nil {
				return nil
			}
		}
	}, skip))
}
