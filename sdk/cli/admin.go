package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func (a *app) adminCommand() *cobra.Command {
	return group("admin", "Clear up after others, and back up", `
belay admin sweep --failed --unused-apps`,
		a.adminSweep(), a.adminOrphans(), a.adminReap(), a.adminAudit(), a.adminBackup(), a.adminHeld())
}

func (a *app) adminSweep() *cobra.Command {
	var (
		request   = belayv1.SweepRequest{Criteria: &belayv1.SweepCriteria{}}
		criteria  = request.GetCriteria()
		olderThan age
		dryRun    bool
	)
	command := a.command("sweep", "Remove failed, stuck or old stacks, deployments and jobs, and unused apps", `
belay admin sweep --failed
belay admin sweep --older-than 30d --unused-apps --dry-run`,
		nil, func(ctx context.Context, _ []string) error {
			criteria.OlderThan = olderThan.Duration
			planned, err := a.client.Admin.PlanSweep(ctx, &belayv1.PlanSweepRequest{Criteria: criteria})
			if err != nil {
				return err
			}
			request.CandidateIds = a.previewSweep(planned.GetCandidates())
			if dryRun || len(request.GetCandidateIds()) == 0 {
				if a.wantsJSON() {
					return a.printJSON(planned)
				}
				return nil
			}
			if err := a.confirm(ctx, fmt.Sprintf("Remove %d of them?", len(request.GetCandidateIds()))); err != nil {
				return err
			}
			swept, err := a.client.Admin.Sweep(ctx, &request)
			if err != nil {
				return err
			}
			return a.followSweep(ctx, swept)
		})
	command.Long = command.Short + `.

It shows what it found, and asks. It goes on past failures, and skips whatever is
protected or has live jobs. With no criteria it is --failed.`
	flags := command.Flags()
	flags.BoolVar(&criteria.Failed, "failed", false, "those whose create or destroy failed, or has been stuck for an hour")
	flags.Var(&olderThan, "older-than", "those not changed or run for this long, such as 30d; it narrows the other two")
	flags.BoolVar(&criteria.UnusedApps, "unused-apps", false, "apps with no deployment")
	flags.BoolVar(&criteria.DeleteResults, "delete-results", false, "also remove workspaces in which a job has run")
	flags.BoolVar(&request.Force, "force", false, "give up on what cannot be deleted, and list it as leftovers")
	flags.BoolVar(&dryRun, "dry-run", false, "only show what it found")
	flags.BoolVar(&a.noWait, "no-wait", false, "return once the destroys have started")
	return a.withYesFlag(command)
}

// previewSweep shows the candidates, and returns the IDs of those that would be removed.
func (a *app) previewSweep(candidates []*belayv1.SweepCandidate) (ids []string) {
	t := &table{indent: "  "}
	for _, c := range candidates {
		fate := red.of("- remove")
		why := c.GetReason()
		if c.GetSkipReason() != "" {
			fate = yellow.of("= skip")
			why += ", but " + a.advise(c.GetSkipReason(), c.GetRemedies())
		} else {
			ids = append(ids, c.GetId())
		}
		if kept := c.GetKeptWorkspaces(); len(kept) > 0 {
			why += "; its results stay in " + strings.Join(kept, ", ")
		}
		t.add(fate, words(c.GetKind()), c.GetName(), why)
	}
	a.stderr.table(t)
	if len(ids) == 0 {
		a.stderr.printf("There is nothing to remove.\n")
	}
	return ids
}

// followSweep reports each outcome, and fails unless all were removed.
func (a *app) followSweep(ctx context.Context, swept *belayv1.SweepResponse) (err error) {
	failed := false
	for _, c := range swept.GetCandidates() {
		if c.GetOperation() != nil && !a.noWait {
			c.Operation, err = a.client.Wait(ctx, c.GetOperation().GetId())
			if err != nil {
				return err
			}
		}
		outcome := green.of("removed")
		why := a.advise(c.GetSkipReason(), c.GetRemedies())
		switch operation := c.GetOperation(); {
		case why != "":
			outcome = yellow.of("skipped")
			failed = true
		case operation != nil && !operation.GetDone():
			outcome = cyan.of("started")
			why = "operation " + operation.GetId()
		case operation != nil && operation.GetState() != belayv1.Operation_SUCCEEDED:
			outcome = red.of("failed ")
			why = a.reasonOf(operation)
			failed = true
		default:
			why = a.reasonOf(operation)
		}
		a.stderr.printf("%s %s %s  %s\n", outcome, words(c.GetKind()), bold.of(c.GetName()), oneLine(why))
		_ = a.stderr.flush() // the error is kept, and reported at the end
	}
	if a.wantsJSON() {
		err = a.printJSON(swept)
	}
	if err == nil && failed {
		return exitFailed
	}
	return err
}
