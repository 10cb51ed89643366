package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

// progress shows an operation while it runs.
type progress interface {
	update(message *belayv1.WatchOperationResponse)
	// disconnect is called once when the connection is lost. The next update
	// means that it is back.
	disconnect()
	close()
}

// withStartFlags adds --no-wait and --yes to a command that starts an operation.
func (a *app) withStartFlags(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.noWait, "no-wait", false, "print the operation's ID and return at once")
	return a.withYesFlag(command)
}

// followStarted takes the result of a call that starts an operation, and follows the
// operation to its end. With --no-wait it only prints the operation's ID.
func (a *app) followStarted(ctx context.Context, started interface{ GetOperation() *belayv1.Operation }, err error) error {
	if err != nil {
		if !connect.IsWireError(err) {
			a.stderr.printf("The server did not answer, and may have started the operation. See %s.\n", a.suggest("operation list"))
		}
		return err
	}
	if a.noWait {
		return a.detach(started.GetOperation())
	}
	return a.watch(ctx, started.GetOperation())
}

func (a *app) detach(operation *belayv1.Operation) error {
	if !operation.GetDone() {
		a.stderr.printf("The %s is under way. Follow it with %s.\n", describe(operation), a.suggest("operation watch "+operation.GetId()))
	}
	if a.wantsJSON() {
		return a.printJSON(operation)
	}
	a.stdout.printf("%s\n", operation.GetId())
	return nil
}

// watch follows an operation, and fails unless it succeeds.
func (a *app) watch(ctx context.Context, operation *belayv1.Operation) error {
	operation, err := a.follow(ctx, operation)
	if err == nil && operation.GetState() != belayv1.Operation_SUCCEEDED {
		return exitFailed
	}
	return err
}

// follow shows an operation until it is done, and then its outcome.
func (a *app) follow(ctx context.Context, operation *belayv1.Operation) (*belayv1.Operation, error) {
	adviser := a.adviser(operation.GetStackName())
	var display progress = &logProgress{out: a.stderr, adviser: adviser, stack: operation.GetStackName()}
	if a.stderr.size != nil && os.Getenv("TERM") != "dumb" {
		display = startLiveProgress(a.stderr, adviser, operation)
	}
	connected, leftovers := true, 0
	options := belay.WatchOptions{OnDisconnect: func(error) {
		if connected {
			connected = false
			display.disconnect()
		}
	}}
	for message, err := range a.client.Watch(ctx, operation.GetId(), options) {
		if err != nil {
			display.close()
			return nil, a.stopFollowing(operation, err)
		}
		connected = true
		display.update(message)
		for _, event := range message.GetEvents() {
			if event.GetResource().GetStatus() == belayv1.Resource_DELETE_SKIPPED {
				leftovers++
			}
		}
		if message.GetOperation() != nil {
			operation = message.GetOperation()
		}
	}
	display.close()

	a.printOutcome(operation, leftovers)
	if err := a.stderr.flush(); err != nil || !a.wantsJSON() {
		return operation, err
	}
	return operation, a.printJSON(operation)
}

// stopFollowing tells the user that the operation goes on, although this program no longer follows it.
func (a *app) stopFollowing(operation *belayv1.Operation, err error) error {
	a.stderr.printf("\nStopped following. The %s goes on.\n  To watch it:  %s\n  To cancel it: %s\n", describe(operation),
		a.suggest("operation watch "+operation.GetId()), a.suggest("operation cancel "+operation.GetId()))
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	// Exit as failed and not as refused, since the operation did start.
	a.stderr.printf("%s %s\n", red.of("error:"), a.advise(err.Error(), belay.RemediesOf(err)))
	return exitFailed
}

// describe names an operation, such as "update of stack net".
func describe(operation *belayv1.Operation) string {
	kind := words(operation.GetKind())
	switch operation.GetKind() {
	case belayv1.Operation_CLEANUP:
		kind = "clean-up"
	case belayv1.Operation_RETRY_LEFTOVERS:
		kind = "retry of the leftovers"
	case belayv1.Operation_RUN:
		if id, single := singleJobOf(operation); single {
			return "job " + id
		}
		return "run of deployment " + operation.GetStackName()
	case belayv1.Operation_MOVE:
		return "move in stack " + operation.GetStackName()
	}
	return fmt.Sprintf("%s of stack %s", kind, operation.GetStackName())
}

// subjectOf says what an event is about, and what became of it.
func subjectOf(event *belayv1.Event, stack string) (string, styled) {
	switch subject := event.GetSubject().(type) {
	case *belayv1.Event_Stack:
		return "stack " + stack, status(subject.Stack.GetStatus())
	case *belayv1.Event_Job:
		return subject.Job.GetName(), status(subject.Job.GetState())
	case *belayv1.Event_Resource:
		return subject.Resource.GetLogicalId(), status(subject.Resource.GetStatus())
	}
	kind := yellow.of("NOTICE")
	if event.GetNotice().GetWarning() {
		kind = yellow.of("WARNING")
	}
	return cmp.Or(event.GetNotice().GetLogicalId(), "stack "+stack), kind
}
