package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/server/internal/daemon"
	"github.com/belay-run/belay/server/internal/daemon/settings"
)

const afterRestore = `Restored the record as of %s. Its unfinished work is held, and its tokens are suspended.
Start the server, and then with the admin.token in its data folder run:
  belay admin held         for what waits for you
  belay admin orphans      for what was made after the backup
  belay token list         and revoke again those that were revoked after it
  belay token reinstate --all --all-projects
`

func restoreCommand() *cobra.Command {
	o := newOptions()
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a new database from a backup",
		Long: `Fill a new database from what ` + "`belay admin backup`" + ` wrote.

Run it where the server will run, with its settings and its key, before you start
it. The backup may be of either kind of database. One that is not empty is refused.`,
		Example: `  belay restore belay.zip
  belay restore belay.zip --database-url postgres://belay@db/belay`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := o.complete(command.ErrOrStderr()); err != nil {
				return err
			}
			taken, err := daemon.Restore(command.Context(), o.Config, args[0])
			if err == nil {
				command.PrintErrf(afterRestore, taken.Format(time.RFC3339))
			}
			return err
		},
	}
	for _, name := range []string{settings.FileFlag, "data", "database-url"} {
		command.Flags().AddFlag(o.flags.Lookup(name))
	}
	return command
}
