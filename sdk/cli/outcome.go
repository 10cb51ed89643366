package cli

import (
	"fmt"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// printOutcome ends the following of an operation: what became of it, why, and
// what the user can do next.
func (a *app) printOutcome(operation *belayv1.Operation, leftovers int) {
	verdict := red.of("failed")
	switch operation.GetState() {
	case belayv1.Operation_SUCCEEDED:
		verdict = green.of("succeeded")
	case belayv1.Operation_CANCELLED:
		verdict = yellow.of("was cancelled")
	}
	took := operation.GetEndTime().AsTime().Sub(operation.GetCreateTime().AsTime())
	a.stderr.printf("\nThe %s %s after %s.", describe(operation), verdict, brief(took))
	if operation.GetStackStatus() != belayv1.Stack_STATUS_UNSPECIFIED && operation.GetKind() != belayv1.Operation_RUN {
		a.stderr.printf(" The stack is %s.", status(operation.GetStackStatus()))
	}
	a.stderr.printf("\n")

	// With failures, the reason says the same in less detail.
	if failures := operation.GetFailures(); len(failures) > 0 {
		a.printFailures(a.stderr, operation, failures[:min(len(failures), abridgeAfter)])
		if rest := len(failures) - abridgeAfter; rest > 0 {
			a.stderr.printf("  and %d more, which %s lists\n", rest, a.suggest("operation show "+operation.GetId()))
		}
	} else if reason := operation.GetReason(); reason != "" {
		a.stderr.printf("%s\n", reason)
	}
	a.printWarnings(a.stderr, operation)
	if leftovers > 0 {
		a.stderr.printf("%s left in place. See %s.\n",
			count(leftovers, "object"), a.suggest("leftover list --stack "+operation.GetStackName()))
	}
	if wayOut := a.wayOut(operation); wayOut != "" {
		a.stderr.printf("\n%s\n", wayOut)
	}
}

// printWarnings never abridges, since any one of them may be about lost data.
func (a *app) printWarnings(out *printer, operation *belayv1.Operation) {
	for _, warning := range operation.GetWarnings() {
		subject := ""
		if warning.GetLogicalId() != "" {
			subject = warning.GetLogicalId() + ": "
		}
		message := a.adviser(operation.GetStackName()).advise(warning.GetMessage(), warning.GetRemedies())
		out.printf("%s %s%s\n", yellow.of("warning:"), subject, hanging(message, "  "))
	}
}

func (a *app) printFailures(out *printer, operation *belayv1.Operation, failures []*belayv1.Failure) {
	out.printf("\n")
	for _, failure := range failures {
		subject := failure.GetLogicalId()
		if subject == "" {
			subject = "The stack"
		}
		out.printf("  %s", red.of(subject))
		if phase := failure.GetPhase(); phase > belayv1.Operation_APPLYING && phase != belayv1.Operation_RUNNING_JOBS {
			out.printf(", while %s", words(phase))
		}
		if position := a.position(failure.GetPlace()); position != "" {
			out.printf(" (%s)", position)
		}
		message := a.adviser(operation.GetStackName()).advise(failure.GetMessage(), failure.GetRemedies())
		out.printf(": %s\n", hanging(message, "    "))
	}
}

// wayOut says what can be done about the state that an operation left.
func (a *app) wayOut(operation *belayv1.Operation) string {
	if operation.GetState() == belayv1.Operation_SUCCEEDED {
		return ""
	}
	if operation.GetKind() == belayv1.Operation_RUN {
		return a.runWayOut(operation)
	}
	if a.deployment {
		return a.deploymentWayOut(operation)
	}
	on := func(verb string) string { return a.suggest("stack " + verb + " " + operation.GetStackName()) }
	// A plain `up` would apply the committed revision, so the advice for a failed update names the new one.
	again := on("up")
	if operation.GetKind() == belayv1.Operation_UPDATE {
		again = a.suggest(fmt.Sprintf("stack up %s --revision %d", operation.GetStackName(), operation.GetRevision()))
	}
	if operation.GetKind() == belayv1.Operation_RETRY_LEFTOVERS {
		return fmt.Sprintf("What was not deleted is still listed. Retry when the cause is gone, or forget it with %s.",
			a.suggest("leftover dismiss ID"))
	}
	switch operation.GetStackStatus() {
	case belayv1.Stack_ROLLBACK_COMPLETE:
		return fmt.Sprintf("The create was undone. Try again with %s, or remove the record with %s.", on("up"), on("destroy"))
	case belayv1.Stack_UPDATE_ROLLBACK_COMPLETE:
		return fmt.Sprintf("The stack is back at its committed revision. Try again with %s.", again)
	case belayv1.Stack_CREATE_FAILED, belayv1.Stack_UPDATE_FAILED:
		return fmt.Sprintf("The stack is held as it stands. Go on with %s, or undo the change with %s.", again, on("rollback"))
	case belayv1.Stack_ROLLBACK_FAILED, belayv1.Stack_UPDATE_ROLLBACK_FAILED:
		return fmt.Sprintf("The rollback is not complete. When the cause is gone, finish it with %s; %s and %s work too.",
			on("rollback"), on("up"), on("destroy"))
	case belayv1.Stack_UPDATE_CLEANUP_FAILED:
		return fmt.Sprintf("The new revision is live, and something old is still there. "+
			"Belay retries in the background, and %s retries now.", on("up"))
	case belayv1.Stack_DELETE_FAILED:
		return fmt.Sprintf("What is left is still on record. "+
			"When the cause is gone, run %s again, or give up on it with --retain ID or --force.", on("destroy"))
	}
	return ""
}
