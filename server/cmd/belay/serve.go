package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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

Each flag can also be set by a variable: --database-url by BELAY_DATABASE_URL.

On SIGTERM the server records the calls it has sent and hands its work over.`,
		Example: `  belay serve
  belay serve --data /var/lib/belay --database-url postgres://belay@db/belay`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := fillFromEnvironment(command.Flags()); err != nil {
				return err
			}
			if config.Data = cmp.Or(config.Data, belay.DefaultDataDir()); config.Data == "" {
				return errors.New("there is no home folder to keep data in. Choose a folder with --data")
			}
			config.Key, config.PreviousKey = os.Getenv("BELAY_SECRET_KEY"), os.Getenv("BELAY_PREVIOUS_SECRET_KEY")
			config.Log = slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
			return daemon.Serve(command.Context(), config)
		},
	}
	flags := command.Flags()
	flags.StringVar(&config.Data, "data", "", "keep state in `DIR` (default ~/.local/share/belay)")
	flags.StringVar(&config.Listen, "listen", belay.DefaultAddress, "listen on `ADDRESS`")
	flags.StringVar(&config.DatabaseURL, "database-url", "", "use the Postgres database at `URL` (default SQLite in the data folder)")
	flags.StringVar(&config.PublicURL, "public-url", "", "start signed URLs with `URL`, at which instances reach any replica (default the listening address)")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "serve TLS with the certificate chain in the PEM `FILE`")
	flags.StringVar(&config.TLSKey, "tls-key", "", "the certificate's private key, in the PEM `FILE`")
	flags.BoolVar(&config.Plaintext, "allow-plaintext", false, "listen beyond loopback without TLS")
	flags.BoolVar(&allowExec, "allow-local-exec", false, "let templates run commands on this machine, as this user")
	cobra.CheckErr(command.MarkFlagDirname("data"))
	return command
}

// fillFromEnvironment sets each flag that was not given from its BELAY_ variable.
func fillFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "BELAY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if text := os.Getenv(variable); text != "" && !flag.Changed {
			if invalid := flag.Value.Set(text); invalid != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", variable, invalid))
			}
		}
	})
	return err
}
