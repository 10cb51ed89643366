package main

import (
	"github.com/spf13/cobra"

	"github.com/belay-run/belay/server/internal/daemon"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/aws"
	"github.com/belay-run/belay/server/internal/provider/builtin"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/provider/local"
	"github.com/belay-run/belay/server/internal/provider/openstack"
)

func serveCommand() *cobra.Command {
	o := newOptions()
	o.Providers = func(localRoot string) []provider.Provider {
		return append(hpc.Providers(o.allowExec), builtin.New(), local.New(localRoot, o.allowExec), aws.New(), openstack.New())
	}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server.

The first start writes admin.token and secret.key to the data folder. The key
encrypts the database, so back it up. Servers that share a Postgres database
need the same key: copy the file, or set BELAY_SECRET_KEY to its text.

A flag that is not given is read from its variable, such as BELAY_DATABASE_URL,
and failing that from the --config file.

On SIGTERM the server records the calls it has sent and hands its work over.`,
		Example: `  belay serve
  belay serve --data /var/lib/belay --database-url postgres://belay@db/belay`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.complete(command.ErrOrStderr()); err != nil {
				return err
			}
			return daemon.Serve(command.Context(), o.Config)
		},
	}
	command.Flags().AddFlagSet(o.flags)
	cobra.CheckErr(command.MarkFlagDirname("data"))
	return command
}
