package main

import (
	"cmp"
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	belay "github.com/belay-run/belay/sdk/go"
	"github.com/belay-run/belay/server/internal/daemon"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/aws"
	"github.com/belay-run/belay/server/internal/provider/builtin"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/provider/local"
	"github.com/belay-run/belay/server/internal/provider/openstack"
)

func serveCommand() *cobra.Command {
	var config daemon.Config
	var allowExec bool
	config.Providers = func(localRoot string) []provider.Provider {
		return append(hpc.Providers(allowExec), builtin.New(), local.New(localRoot, allowExec), aws.New(), openstack.New())
	}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server.

The first start writes admin.token and secret.key to the data folder. The key
encrypts the database, so back it up. Servers that share a Postgres database
need the same key: copy the file, or set BELAY_SECRET_KEY to its text.

On SIGTERM the server records the calls it has sent and hands its work over.`,
		Example: `  belay serve
  belay serve --data /var/lib/belay --database-url postgres://belay@db/belay`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if config.Data = cmp.Or(config.Data, belay.DefaultDataDir()); config.Data == "" {
				return errors.New("there is no home folder to keep data in. Choose a folder with --data")
			}
			config.DatabaseURL = cmp.Or(config.DatabaseURL, os.Getenv("BELAY_DATABASE_URL"))
			config.Key = os.Getenv("BELAY_SECRET_KEY")
			config.Log = slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
			return daemon.Serve(command.Context(), config)
		},
	}
	flags := command.Flags()
	flags.StringVar(&config.Data, "data", "", "keep state in `DIR` (default $BELAY_DATA, or ~/.local/share/belay)")
	flags.StringVar(&config.Listen, "listen", belay.DefaultAddress, "listen on `ADDRESS`")
	flags.StringVar(&config.DatabaseURL, "database-url", "", "use the Postgres database at `URL` (default $BELAY_DATABASE_URL, or SQLite in the data folder)")
	flags.StringVar(&config.PublicURL, "public-url", "", "start signed URLs with `URL`, at which instances reach any replica (default the listening address)")
	flags.BoolVar(&allowExec, "allow-local-exec", false, "let templates run commands on this machine, as this user")
	cobra.CheckErr(command.MarkFlagDirname("data"))
	return command
}
