package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/internal/document"
	belay "github.com/belay-run/belay/sdk/go"
)

const setUsage = "a setting, as `KEY=VALUE`; KEY=@FILE reads a file"

func (a *app) targetCommand() *cobra.Command {
	return group("target", "Register the places that stacks deploy to", `
belay target add prod --kind aws --set region=eu-west-1 --set ambient=true
belay target check prod`,
		a.targetAdd(), a.targetList(), a.targetShow(), a.targetCheck(), a.targetUpdate(),
		a.targetLogin(), a.targetLogout(), a.targetRemove())
}

func (a *app) targetAdd() *cobra.Command {
	var (
		kind string
		set  []string
	)
	command := a.command("add NAME", "Register a target, without connecting to it", `
belay target add prod --kind aws --set region=eu-west-1 --set ambient=true
belay target add lab --kind aws --set region=us-east-1 \
  --set access-key-id=@key-id.txt --set secret-access-key=@secret.txt
belay target add cluster --kind slurm --set host=login.example.org --set user=ada \
  --set private-key=@id_ed25519 --set known-hosts=@known_hosts`,
		nil, func(ctx context.Context, args []string) error {
			if kind == "" {
				return usageError{errors.New("say what the target is with --kind, such as --kind aws")}
			}
			settings, err := parseSettings(set)
			if err != nil {
				return err
			}
			result, err := a.client.Targets.CreateTarget(ctx, &belayv1.CreateTargetRequest{Name: args[0], Kind: kind, Settings: settings})
			if err != nil {
				return err
			}
			return a.targetSaved("Added", result.GetTarget())
		})
	command.Flags().StringVar(&kind, "kind", "", "the target's `KIND`: aws, slurm or shell")
	command.Flags().StringArrayVar(&set, "set", nil, setUsage)
	return command
}

func (a *app) targetUpdate() *cobra.Command {
	var set, unset []string
	command := a.command("update NAME", "Change some of a target's settings, and keep the rest", `
belay target update lab --set secret-access-key=@secret.txt
belay target update lab --unset endpoint`,
		a.targetNames, func(ctx context.Context, args []string) error {
			if len(set)+len(unset) == 0 {
				return usageError{errors.New("say what to change with --set or --unset")}
			}
			settings, err := parseSettings(set)
			if err != nil {
				return err
			}
			result, err := a.client.Targets.UpdateTarget(ctx, &belayv1.UpdateTargetRequest{
				Name:           args[0],
				Settings:       settings,
				RemoveSettings: unset,
			})
			if err != nil {
				return err
			}
			return a.targetSaved("Updated", result.GetTarget())
		})
	command.Flags().StringArrayVar(&set, "set", nil, setUsage)
	command.Flags().StringArrayVar(&unset, "unset", nil, "remove the setting `KEY`")
	return command
}

func (a *app) targetSaved(verb string, target *belayv1.Target) error {
	if a.wantsJSON() {
		return a.printJSON(target)
	}
	a.stderr.printf("%s target %s. Try it with %s.\n", verb, bold.of(target.GetName()), a.suggest("target check "+target.GetName()))
	return nil
}

func parseSettings(arguments []string) (map[string]string, error) {
	settings, err := parsePairs("--set", arguments)
	if err != nil {
		return nil, err
	}
	for key, value := range settings {
		path, fromFile := strings.CutPrefix(value, "@")
		if !fromFile {
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("--set %s: %w", key, err)
		}
		text, err := document.DecodeText(path, content)
		if err != nil {
			return nil, fmt.Errorf("--set %s: %w", key, err)
		}
		// Drop the final line break that an editor adds to a one-line value, such as a password. A PEM key keeps its own.
		if line := strings.TrimRight(text, "\r\n"); !strings.Contains(line, "\n") {
			text = line
		}
		settings[key] = text
	}
	return settings, nil
}

func (a *app) targetList() *cobra.Command {
	request := &belayv1.ListTargetsRequest{PageSize: pageSize}
	command := a.command("list", "List targets", `
belay target list --kind aws`,
		nil, func(ctx context.Context, _ []string) error {
			targets, err := collect(belay.All(ctx, a.client.Targets.ListTargets, request, (*belayv1.ListTargetsResponse).GetTargets), 0)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListTargetsResponse{Targets: targets})
			}
			t := newTable("NAME", "KIND", "UPDATED")
			for _, target := range targets {
				t.add(target.GetName(), target.GetKind(), localTime(target.GetUpdateTime()))
			}
			a.printList(t, "targets")
			return nil
		})
	command.Flags().StringVar(&request.Kind, "kind", "", "only those of this `KIND`")
	return command
}

func (a *app) targetShow() *cobra.Command {
	return a.command("show NAME", "Show a target's settings, with secrets masked", `
belay target show prod`,
		a.targetNames, func(ctx context.Context, args []string) error {
			response, err := a.client.Targets.GetTarget(ctx, &belayv1.GetTargetRequest{Name: args[0]})
			if err != nil {
				return err
			}
			target := response.GetTarget()
			if a.wantsJSON() {
				return a.printJSON(target)
			}
			t := &table{}
			t.addField("Name", target.GetName())
			t.addField("Kind", target.GetKind())
			t.addField("Created", localTime(target.GetCreateTime()))
			t.addField("Updated", localTime(target.GetUpdateTime()))
			a.stdout.table(t)
			a.stdout.section("Settings", target.GetSettings())
			return nil
		})
}

func (a *app) targetCheck() *cobra.Command {
	return a.command("check NAME", "Connect to a target, and exit 1 if it does not work", `
belay target check prod`,
		a.targetNames, func(ctx context.Context, args []string) error {
			result, err := a.client.Targets.CheckTarget(ctx, &belayv1.CheckTargetRequest{Name: args[0]})
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				if err := a.printJSON(result); err != nil {
					return err
				}
			} else if result.GetOk() {
				a.stdout.printf("Target %s works, and reaches account %s.\n", args[0], result.GetAccount())
				a.printCluster(result)
			}
			if !result.GetOk() {
				a.stderr.printf("Target %s %s: %s\nChange its settings with %s.\n",
					args[0], red.of("does not work"), a.advise(result.GetProblem(), result.GetRemedies()),
					a.suggest("target update "+args[0]))
				return exitFailed
			}
			return nil
		})
}

func (a *app) targetRemove() *cobra.Command {
	return a.withYesFlag(a.command("remove NAME", "Forget a target that no stack uses", `
belay target remove lab --yes`,
		a.targetNames, func(ctx context.Context, args []string) error {
			response, err := a.client.Targets.GetTarget(ctx, &belayv1.GetTargetRequest{Name: args[0]})
			if err != nil {
				return err
			}
			a.stderr.printf("Belay will forget the %s target %s and its credentials.\n", response.GetTarget().GetKind(), bold.of(args[0]))
			if err := a.confirm(ctx, fmt.Sprintf("Remove %s?", args[0])); err != nil {
				return err
			}
			result, err := a.client.Targets.DeleteTarget(ctx, &belayv1.DeleteTargetRequest{Name: args[0]})
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(result)
			}
			a.stderr.printf("Removed target %s.\n", args[0])
			return nil
		}))
}
