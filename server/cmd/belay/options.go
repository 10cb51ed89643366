package main

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/pflag"

	"github.com/belay-run/belay/internal/flagvalue"
	belay "github.com/belay-run/belay/sdk/go"
	"github.com/belay-run/belay/server/internal/daemon"
	"github.com/belay-run/belay/server/internal/daemon/settings"
	"github.com/belay-run/belay/server/internal/operation"
)

// options are a server's settings, and the flags that set them.
type options struct {
	daemon.Config
	flags               *pflag.FlagSet
	allowExec           bool
	logLevel, logFormat flagvalue.Choice
}

func newOptions() *options {
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	o := &options{Config: daemon.Config{MaxOperations: 2000}, flags: flags}
	o.logLevel = flagvalue.Choice{Value: "info", Words: []string{"debug", "info", "warn", "error"}, AnyCase: true}
	o.logFormat = flagvalue.Choice{Value: "text", Words: []string{"text", "json"}, AnyCase: true}
	flags.String(settings.FileFlag, "", "read settings from the YAML `FILE`, whose keys are the names of serve's flags")
	flags.StringVar(&o.Data, "data", "", "keep state in `DIR` (default ~/.local/share/belay)")
	flags.StringVar(&o.Listen, "listen", belay.DefaultAddress, "listen on `ADDRESS`")
	flags.StringVar(&o.DatabaseURL, "database-url", "", "use the Postgres database at `URL` (default SQLite in the data folder)")
	flags.StringVar(&o.PublicURL, "public-url", "", "start signed URLs with `URL`, at which instances reach any replica "+
		"(default the listening address, or loopback if that is 0.0.0.0)")
	flags.StringVar(&o.TLSCert, "tls-cert", "", "serve TLS with the certificate chain in the PEM `FILE`")
	flags.StringVar(&o.TLSKey, "tls-key", "", "the certificate's private key, in the PEM `FILE`")
	flags.BoolVar(&o.Plaintext, "allow-plaintext", false, "listen beyond loopback without TLS")
	flags.BoolVar(&o.allowExec, "allow-local-exec", false, "let templates run commands on this machine, as this user")
	flags.StringSliceVar(&o.CORSOrigins, "cors-origin", nil, "let pages at `ORIGIN` call the API; may be repeated")
	flags.Var(&o.logLevel, "log-level", "the least that is logged; debug adds each request")
	flags.Var(&o.logFormat, "log-format", "how the log is written")
	flags.StringVar(&o.MetricsListen, "metrics-listen", "", "serve Prometheus metrics on `ADDRESS`, with no token")
	flags.StringVar(&o.OTLPEndpoint, "otlp-endpoint", "", "send traces to the OTLP/HTTP collector at `URL`")
	flags.Var(settings.Lifetime(&o.Retention.History), "keep-history",
		"how long finished operations and their events are kept, such as 90d")
	flags.Var(settings.Lifetime(&o.Retention.Audit), "keep-audit", "how long audit entries are kept")
	flags.Var(settings.Count(&o.MaxOperations, operation.MaxPerProject), "max-operations",
		"how many operations of one project this server runs at once")
	return o
}

// complete fills in what the flags left unsaid.
func (o *options) complete(log io.Writer) error {
	if err := settings.Fill(o.flags, os.Getenv); err != nil {
		return err
	}
	o.Data = cmp.Or(o.Data, belay.DefaultDataDir())
	if o.Data == "" {
		return errors.New("there is no home folder to keep data in. Choose a folder with --data")
	}
	o.Key = os.Getenv("BELAY_SECRET_KEY")
	o.PreviousKey = os.Getenv("BELAY_PREVIOUS_SECRET_KEY")
	var level slog.Level
	if err := level.UnmarshalText([]byte(o.logLevel.Value)); err != nil {
		return err
	}
	if style := (&slog.HandlerOptions{Level: level}); o.logFormat.Value == "json" {
		o.Log = slog.New(slog.NewJSONHandler(log, style))
	} else {
		o.Log = slog.New(slog.NewTextHandler(log, style))
	}
	return nil
}
