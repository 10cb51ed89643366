package cli

import "github.com/spf13/cobra"

func (a *app) stackCommand() *cobra.Command {
	stack := group("stack", "Deploy, inspect and destroy stacks", `
belay stack up site -f site.yaml -p Title=Hello
belay stack outputs site
belay stack destroy site`)
	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Deploy:", []*cobra.Command{a.stackValidate(), a.stackPlan(), a.stackUp(), a.stackDestroy()}},
		{"Inspect:", []*cobra.Command{
			a.stackList(), a.stackShow(), a.stackResources(), a.stackEvents(),
			a.stackOutputs(), a.stackExports(), a.stackTemplate(), a.stackRevisions(),
		}},
		{"Mend:", []*cobra.Command{a.stackDrift(), a.stackImport(), a.stackRecover(), a.stackResume()}},
		{"Steer:", []*cobra.Command{
			a.stackCancel(), a.stackRollback(), a.stackSignal(), a.stackMove(), a.stackProtect(), a.stackUnprotect(),
		}},
	} {
		stack.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, command := range section.commands {
			command.GroupID = section.title
			stack.AddCommand(command)
		}
	}
	return stack
}
