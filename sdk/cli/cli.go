// Package cli holds the client commands of the belay binary.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command that the process's arguments name, and returns its
// exit code: 0 if it is done, 1 if its operation failed, 2 if it was refused or
// returned an error, and 130 if it was interrupted.
//
// Extra commands are added beside the built-in ones. Their context ends at the
// first SIGINT or SIGTERM, and a second signal ends the process.
func Main(extra ...*cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	a := &app{
		stdin:       os.Stdin,
		interactive: isTerminal(os.Stdin),
		stdout:      newPrinter(os.Stdout),
		stderr:      newPrinter(os.Stderr),
	}
	return a.execute(ctx, os.Args[1:], extra...)
}

func (a *app) execute(ctx context.Context, args []string, extra ...*cobra.Command) int {
	root := a.rootCommand(extra...)
	root.SetArgs(args)
	root.SetOut(a.stdout.destination)
	root.SetErr(a.stderr.destination)

	command, err := root.ExecuteContextC(ctx)
	if flushErr := a.stdout.flush(); err == nil && flushErr != nil {
		err = fmt.Errorf("write the output: %w", flushErr)
	}
	code := a.report(command, err)
	_ = a.stderr.flush() // there is nowhere left to report this
	return code
}

func (a *app) rootCommand(extra ...*cobra.Command) *cobra.Command {
	root := group("belay", "Deploy infrastructure stacks, and get failure right", `
belay serve
belay stack up site -f site.yaml
belay stack destroy site`, extra...)
	root.Long = `Belay deploys infrastructure stacks, and gets failure right.

Commands talk to the server in BELAY_SERVER with the token in BELAY_TOKEN. With
neither, they find the local server through its data folder (BELAY_DATA).

Exit codes: 0 done; 1 the operation failed, was rolled back or left a failed
clean-up; 2 refused; 130 interrupted.`
	root.Version = version()
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.AddCommand(a.versionCommand())
	for _, command := range []*cobra.Command{
		a.stackCommand(), a.targetCommand(), a.operationCommand(), a.leftoverCommand(), a.alarmCommand(), a.typesCommand(),
		a.appCommand(), a.deploymentCommand(), a.jobCommand(), a.adminCommand(), a.tokenCommand(), a.consoleCommand(),
	} {
		a.addClientFlags(command)
		root.AddCommand(command)
	}
	return root
}

// group returns a command that only holds others. Cobra would answer a
// mistyped subcommand with help and exit code 0, which a script cannot notice.
func group(name, summary, example string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use:                        name,
		Short:                      summary,
		Example:                    examples(example),
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		DisableFlagsInUseLine:      true,
		// The flags after a mistyped subcommand are not the user's mistake.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return command.Help()
			}
			message := fmt.Sprintf("%q is not a command of `%s`", args[0], command.CommandPath())
			if near := command.SuggestionsFor(args[0]); len(near) > 0 {
				message += fmt.Sprintf(". Did you mean %q?", near[0])
			}
			return usageError{errors.New(message)}
		},
	}
	command.AddCommand(children...)
	return command
}

// examples indents the lines of a command's examples as cobra lays out the rest.
func examples(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ")
}

// argumentsInUse checks a command's arguments against its own usage line, in
// which NAME is required, [NAME] optional, and NAME... repeats.
func argumentsInUse(command *cobra.Command, args []string) error {
	wanted := strings.Fields(command.Use)[1:]
	for i, name := range wanted {
		if i >= len(args) && !strings.HasPrefix(name, "[") || i < len(args) && args[i] == "" {
			return usageError{fmt.Errorf("%s is missing", strings.Trim(name, ".[]"))}
		}
	}
	if len(args) > len(wanted) && !strings.HasSuffix(command.Use, "...") {
		return usageError{fmt.Errorf("unexpected argument %q", args[len(wanted)])}
	}
	return nil
}
