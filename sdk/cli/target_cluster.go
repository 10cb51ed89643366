package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func (a *app) targetLogin() *cobra.Command {
	var set []string
	command := a.command("login NAME", "Attach your own login to a cluster, in place of the target's", `
belay target login cluster --set user=ada --set private-key=@$HOME/.ssh/id_ed25519`,
		a.targetNames, func(ctx context.Context, args []string) error {
			settings, err := parseSettings(set)
			if err != nil {
				return err
			}
			if len(settings) == 0 {
				return usageError{errors.New("give the user and its credentials with --set")}
			}
			if _, err := a.client.Targets.AttachLogin(ctx, &belayv1.AttachLoginRequest{Target: args[0], Settings: settings}); err != nil {
				return err
			}
			a.stderr.printf("What you deploy to %s from now on uses this login. Try it with %s.\n",
				bold.of(args[0]), a.suggest("target check "+args[0]))
			return nil
		})
	command.Flags().StringArrayVar(&set, "set", nil, setUsage)
	return command
}

func (a *app) targetLogout() *cobra.Command {
	var holder string
	command := a.command("logout NAME", "Have the server forget a personal login to a cluster", `
belay target logout cluster --yes
belay target logout cluster --holder ada`,
		a.targetNames, func(ctx context.Context, args []string) error {
			a.stderr.printf("Whatever was made on %s with the login will be out of reach until it is attached again.\n", bold.of(args[0]))
			if err := a.confirm(ctx, "Forget the login?"); err != nil {
				return err
			}
			_, err := a.client.Targets.DetachLogin(ctx, &belayv1.DetachLoginRequest{Target: args[0], Holder: holder})
			return err
		})
	command.Flags().StringVar(&holder, "holder", "", "as an admin, the login of the token `NAME` (default your own)")
	return a.withYesFlag(command)
}

// printCluster prints what a check found out, if the target is a cluster.
func (a *app) printCluster(result *belayv1.CheckTargetResponse) {
	a.stdout.section("Cluster", result.GetFacts())
	if len(result.GetPartitions()) == 0 {
		return
	}
	t := newTable("PARTITION", "STATE", "TIME LIMIT", "NODES")
	for _, partition := range result.GetPartitions() {
		name := partition.GetName()
		if partition.GetIsDefault() {
			name += " (default)"
		}
		t.add(name, partition.GetState(), partition.GetTimeLimit(), partition.GetNodes())
	}
	a.stdout.printf("\n")
	a.stdout.table(t)
}
