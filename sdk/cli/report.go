package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

// exitError ends the program with its code. Whoever returns one has already
// told the user why.
type exitError int

const (
	exitFailed      exitError = 1
	exitRefused     exitError = 2
	exitInterrupted exitError = 130
)

func (e exitError) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// usageError is a mistake on the command line.
type usageError struct{ error }

// report explains a command's error, and returns the exit code.
func (a *app) report(command *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return int(exit)
	}
	if errors.Is(err, context.Canceled) {
		a.stderr.printf("\nInterrupted.\n")
		return int(exitInterrupted)
	}
	if diagnostics := belay.DiagnosticsOf(err); len(diagnostics) > 0 {
		a.printDiagnostics(diagnostics)
		a.stderr.printf("%s. Nothing was changed.\n", tally(diagnostics))
		return int(exitRefused)
	}
	cause, wayOut := a.explain(command, err)
	a.stderr.printf("%s %s\n", red.of("error:"), cause)
	if wayOut != "" {
		a.stderr.printf("%s\n", wayOut)
	}
	return int(exitRefused)
}

// explain words an error. The server's messages come with their own remedies, so a way
// out is added only where it depends on how this program was run.
func (a *app) explain(command *cobra.Command, err error) (cause, wayOut string) {
	if _, ok := errors.AsType[usageError](err); ok {
		return err.Error(), fmt.Sprintf("See `%s --help`.", command.CommandPath())
	}
	coded, ok := errors.AsType[*connect.Error](err)
	if !ok || a.client == nil {
		return err.Error(), ""
	}
	switch {
	case coded.Code() == connect.CodeUnauthenticated && a.config.Token == "":
		return fmt.Sprintf("the server at %s needs a token", a.config.Server),
			"Set BELAY_TOKEN, or for a server on this machine set BELAY_DATA to its data folder."
	case coded.Code() == connect.CodeUnauthenticated:
		return fmt.Sprintf("the server at %s does not accept the token", a.config.Server),
			fmt.Sprintf("Check BELAY_TOKEN. Without it, the token is read from %s.", filepath.Join(belay.DefaultDataDir(), "admin.token"))
	case !connect.IsWireError(err) && coded.Code() == connect.CodeUnavailable:
		return fmt.Sprintf("cannot reach the server at %s: %s", a.config.Server, coded.Message()),
			"Start one with `belay serve`, or set BELAY_SERVER to where yours is."
	case !connect.IsWireError(err):
		return fmt.Sprintf("no usable answer from %s: %s", a.config.Server, coded.Message()),
			"Check that BELAY_SERVER names a Belay server, and that it is not older than this program."
	}
	if refusal := belay.RefusalOf(err); refusal.GetReason() == belayv1.Refusal_BUSY && len(refusal.GetBlockers()) > 0 {
		wayOut = fmt.Sprintf("Follow it with %s.", a.suggest("operation watch "+refusal.GetBlockers()[0]))
	}
	return a.advise(coded.Message(), belay.RemediesOf(err)), wayOut
}
