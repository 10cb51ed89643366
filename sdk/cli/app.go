package cli

import (
	"context"
	"io"
	"iter"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/flagvalue"
	belay "github.com/belay-run/belay/sdk/go"
)

// pageSize is the largest that the API allows.
const pageSize = 1000

// app is the state of one run of the program.
type app struct {
	stdin io.Reader
	// interactive is whether a person can answer on stdin.
	interactive    bool
	stdout, stderr *printer

	project string
	output  flagvalue.Choice
	yes     bool
	noWait  bool

	config belay.Config
	client *belay.Client
	// files is the template that the command was given, if any.
	files *belay.Bundler
	// deployment is set if the command's stack is known to belong to a deployment, which changes the advice after a failure.
	deployment bool
}

// action is the body of a command that talks to the server.
type action func(ctx context.Context, args []string) error

// command returns a command that connects and then acts. The usage line says
// which arguments it takes, and the first is completed by the given function.
func (a *app) command(usage, summary, example string, complete completer, act action) *cobra.Command {
	return &cobra.Command{
		Use:               usage,
		Short:             summary,
		Example:           examples(example),
		Args:              argumentsInUse,
		ValidArgsFunction: a.completeArgument(complete),
		RunE: func(command *cobra.Command, args []string) error {
			if err := a.connect(); err != nil {
				return err
			}
			return act(command.Context(), args)
		},
	}
}

func (a *app) addClientFlags(command *cobra.Command) {
	command.PersistentFlags().StringVar(&a.project, "project", "", "work in this `project` (default $BELAY_PROJECT, or the token's)")
	a.addOutputFlag(command)
}

func (a *app) addOutputFlag(command *cobra.Command) {
	a.output = flagvalue.Choice{Value: "text", Words: []string{"text", "json"}}
	command.PersistentFlags().VarP(&a.output, "output", "o", "how to print results")
	completeChoice(command, "output", a.output)
}

func (a *app) connect() error {
	var err error
	a.config, err = belay.ConfigFromEnv()
	if err != nil {
		return err
	}
	if a.project != "" {
		a.config.Project = a.project
	}
	a.client, err = belay.New(a.config)
	return err
}

// suggest spells a command for the user to run next, in the same project.
func (a *app) suggest(arguments string) string {
	if a.project != "" {
		arguments += " --project " + a.project
	}
	return "`belay " + arguments + "`"
}

// collect reads a list to its end, or to a limit above zero.
func collect[Item any](items iter.Seq2[Item, error], limit int) ([]Item, error) {
	var all []Item
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
		if len(all) == limit {
			break
		}
	}
	return all, nil
}
