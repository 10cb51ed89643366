package api

import (
	"bufio"
	"context"
	"slices"

	"connectrpc.com/connect"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func (h adminHandler) Backup(ctx context.Context, _ *belayv1.BackupRequest, stream *connect.ServerStream[belayv1.BackupResponse]) error {
	buffer := bufio.NewWriterSize(backupStream{stream}, fileChunk)
	if err := h.Store.Backup(ctx, buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

type backupStream struct {
	stream *connect.ServerStream[belayv1.BackupResponse]
}

func (s backupStream) Write(p []byte) (sent int, err error) {
	for chunk := range slices.Chunk(p, fileChunk) {
		if err := s.stream.Send(&belayv1.BackupResponse{Data: chunk}); err != nil {
			return sent, err
		}
		sent += len(chunk)
	}
	return sent, nil
}
