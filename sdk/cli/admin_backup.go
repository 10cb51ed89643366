package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func (a *app) adminBackup() *cobra.Command {
	command := a.command("backup FILE", "Save the database of a running server to a new file", `
belay admin backup belay-$(date +%F).zip`,
		nil, func(ctx context.Context, args []string) error {
			if err := a.saveBackup(ctx, args[0]); err != nil {
				return err
			}
			a.stderr.printf("Saved %s. Restoring it needs the server's key, which it does not hold.\n", args[0])
			return nil
		})
	command.Long = command.Short +
		".\n\nIt holds every project as of one moment, with its secrets still encrypted.\n`belay restore` reads it."
	command.ValidArgsFunction = nil // so that the shell offers files
	return command
}

// saveBackup makes the file appear only once it is whole and durable.
func (a *app) saveBackup(ctx context.Context, file string) error {
	if _, err := os.Lstat(file); err == nil {
		return fmt.Errorf("%s exists, and a backup replaces nothing. Choose another name", file)
	}
	draft, err := os.CreateTemp(filepath.Dir(file), "."+filepath.Base(file)+".*")
	if err != nil {
		return fmt.Errorf("write %s: %w", file, errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	if err := a.receiveBackup(ctx, draft); err != nil {
		_ = draft.Close()
		return err
	}
	if err := errors.Join(draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), file)
}

func (a *app) receiveBackup(ctx context.Context, to io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := a.client.Admin.Backup(ctx, &belayv1.BackupRequest{})
	if err != nil {
		return err
	}
	for stream.Receive() {
		if _, err := to.Write(stream.Msg().GetData()); err != nil {
			return err
		}
	}
	return errors.Join(stream.Err(), stream.Close())
}
