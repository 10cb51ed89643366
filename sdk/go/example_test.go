package belay_test

import (
	"context"
	"fmt"
	"log"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

// connect finds the server as the command line does.
func connect() *belay.Client {
	config, err := belay.ConfigFromEnv()
	if err != nil {
		log.Fatal(err)
	}
	client, err := belay.New(config)
	if err != nil {
		log.Fatal(err)
	}
	return client
}

// Plan a stack, apply exactly that plan, and wait for the result.
func Example() {
	ctx, client := context.Background(), connect()

	files, err := belay.NewBundler("../../examples/site/site.yaml", belay.BundleOptions{})
	if err != nil {
		log.Fatal(err)
	}
	plan, spec, err := client.Plan(ctx, &belayv1.PlanStackRequest{Stack: "site"}, files)
	if err != nil {
		for _, problem := range belay.DiagnosticsOf(err) {
			fmt.Printf("line %d: %s\n", problem.GetPlace().GetLine(), problem.GetMessage())
		}
		log.Fatal(err)
	}
	for _, change := range plan.GetChanges() {
		fmt.Println(change.GetAction(), change.GetLogicalId())
	}

	started, err := client.Stacks.ApplyStack(ctx, &belayv1.ApplyStackRequest{
		Stack:   "site",
		Spec:    spec,
		Options: &belayv1.ApplyOptions{PlanFingerprint: plan.GetFingerprint()},
	})
	if err != nil {
		log.Fatal(err)
	}
	operation, err := client.Wait(ctx, started.GetOperation().GetId())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(operation.GetStackStatus())
}

func ExampleClient_Watch() {
	ctx, client := context.Background(), connect()

	started, err := client.Stacks.DestroyStack(ctx, &belayv1.DestroyStackRequest{Stack: "site"})
	if err != nil {
		log.Fatal(err)
	}
	for message, err := range client.Watch(ctx, started.GetOperation().GetId(), belay.WatchOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		for _, event := range message.GetEvents() {
			if resource := event.GetResource(); resource != nil {
				fmt.Println(resource.GetLogicalId(), resource.GetStatus())
			}
		}
	}
}

func ExampleAll() {
	ctx, client := context.Background(), connect()

	for stack, err := range belay.All(ctx, client.Stacks.ListStacks, &belayv1.ListStacksRequest{}, (*belayv1.ListStacksResponse).GetStacks) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(stack.GetName(), stack.GetStatus())
	}
}

func ExampleRefusalOf() {
	ctx, client := context.Background(), connect()

	_, err := client.Targets.DeleteTarget(ctx, &belayv1.DeleteTargetRequest{Name: "lab"})
	if refusal := belay.RefusalOf(err); refusal.GetReason() == belayv1.Refusal_IN_USE {
		fmt.Println("destroy these first:", refusal.GetBlockers())
	} else if err != nil {
		log.Fatal(err)
	}
}

func ExampleBundler_AddAll() {
	files, err := belay.NewBundler("../../examples/cells/fleet.yaml", belay.BundleOptions{})
	if err != nil {
		log.Fatal(err)
	}
	if err := files.AddAll(); err != nil {
		log.Fatal(err)
	}
	for _, file := range files.Bundle().GetFiles() {
		fmt.Println(file.GetPath())
	}
	// Output:
	// cell.yaml
	// fleet.yaml
}
