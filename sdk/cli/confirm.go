package cli

import (
	"bufio"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

var (
	errCannotAsk = errors.New("there is no terminal to confirm on, so nothing was done. Pass --yes to go ahead without asking")
	errDeclined  = errors.New("not confirmed, so nothing was done")
)

// withYesFlag adds --yes, which skips the command's confirmation.
func (a *app) withYesFlag(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVarP(&a.yes, "yes", "y", false, "go ahead without asking")
	return command
}

// confirm asks a question, after the command has shown what it will do.
func (a *app) confirm(ctx context.Context, question string) error {
	if a.yes {
		return a.stderr.flush()
	}
	if !a.interactive {
		return errCannotAsk
	}
	a.stderr.printf("%s [y/N] ", bold.of(question))
	if err := a.stderr.flush(); err != nil {
		return err
	}
	// A read of the terminal cannot be interrupted, so it runs in a goroutine that Ctrl-C abandons.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- line
	}()
	select {
	case <-ctx.Done():
		a.stderr.printf("\nNothing was done.\n")
		return exitInterrupted
	case line := <-answers:
		a.stderr.printf("\n")
		if answer := strings.ToLower(strings.TrimSpace(line)); answer == "y" || answer == "yes" {
			return nil
		}
		return errDeclined
	}
}
