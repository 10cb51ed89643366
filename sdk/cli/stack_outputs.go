package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/structpb"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

func (a *app) stackOutputs() *cobra.Command {
	var reveal bool
	command := a.command("outputs NAME [OUTPUT]", "Print a stack's outputs, or the bare value of one", `
belay stack outputs net
belay stack outputs net -o json
vpc=$(belay stack outputs net VpcId)`,
		a.stackNames, func(ctx context.Context, args []string) error {
			stack, err := a.getStack(ctx, args[0])
			if err != nil {
				return err
			}
			if reveal {
				revealed, err := a.client.Stacks.RevealSecrets(ctx, &belayv1.RevealSecretsRequest{Stack: args[0]})
				if err != nil {
					return err
				}
				stack = revealed.GetStack()
			}
			values := map[string]*structpb.Value{}
			t := newTable("NAME", "VALUE", "DESCRIPTION")
			for _, output := range stack.GetOutputs() {
				values[output.GetName()] = orNull(output.GetValue())
				t.add(output.GetName(), bare(output.GetValue()), faint.of(output.GetDescription()))
			}
			switch {
			case len(args) == 2:
				return a.printOutput(stack, values, args[1])
			case a.wantsJSON():
				return a.printJSON(&structpb.Struct{Fields: values})
			}
			a.printList(t, "outputs")
			return nil
		})
	command.Flags().BoolVar(&reveal, "reveal", false, "show secrets, which goes in the audit trail")
	return command
}

func (a *app) printOutput(stack *belayv1.Stack, values map[string]*structpb.Value, name string) error {
	value, ok := values[name]
	switch {
	case len(values) == 0:
		return fmt.Errorf("stack %s is %s, and has no outputs", stack.GetName(), stack.GetStatus())
	case !ok:
		names := strings.Join(slices.Sorted(maps.Keys(values)), ", ")
		return fmt.Errorf("stack %s has no output %q. It has %s", stack.GetName(), name, names)
	case a.wantsJSON():
		return a.printJSON(value)
	}
	a.stdout.verbatim(bare(value) + "\n")
	return nil
}

// orNull makes an absent value one that JSON can spell.
func orNull(value *structpb.Value) *structpb.Value {
	if value.GetKind() == nil {
		return structpb.NewNullValue()
	}
	return value
}

func outputTexts(stack *belayv1.Stack) map[string]string {
	texts := map[string]string{}
	for _, output := range stack.GetOutputs() {
		texts[output.GetName()] = bare(output.GetValue())
	}
	return texts
}

func (a *app) stackExports() *cobra.Command {
	request := &belayv1.ListExportsRequest{PageSize: pageSize}
	command := a.command("exports", "List the values that stacks export, and who imports them", `
belay stack exports
belay stack exports --prefix net-`,
		nil, func(ctx context.Context, _ []string) error {
			exports, err := collect(belay.All(ctx, a.client.Stacks.ListExports, request, (*belayv1.ListExportsResponse).GetExports), 0)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListExportsResponse{Exports: exports})
			}
			t := newTable("NAME", "VALUE", "STACK", "IMPORTED BY", "SCOPE")
			for _, export := range exports {
				importers := strings.Join(export.GetImportedBy(), ", ")
				t.add(export.GetName(), bare(export.GetValue()), export.GetStack(), importers, export.GetScope())
			}
			a.printList(t, "exports")
			return nil
		})
	command.Flags().StringVar(&request.NamePrefix, "prefix", "", "only those whose name starts with `TEXT`")
	return command
}
