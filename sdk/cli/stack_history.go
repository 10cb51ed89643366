package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

func (a *app) stackRevisions() *cobra.Command {
	return a.command("revisions NAME", "List a stack's revisions, newest first", `
belay stack revisions net
belay stack up net --revision 2`,
		a.stackNames, func(ctx context.Context, args []string) error {
			request := &belayv1.ListRevisionsRequest{Stack: args[0], PageSize: pageSize}
			all := belay.All(ctx, a.client.Stacks.ListRevisions, request, (*belayv1.ListRevisionsResponse).GetRevisions)
			revisions, err := collect(all, 0)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListRevisionsResponse{Revisions: revisions})
			}
			t := newTable("REVISION", "STATE", "CREATED", "OPERATION", "DESCRIPTION")
			for _, revision := range revisions {
				t.add(revision.GetNumber(), revision.GetState(), localTime(revision.GetCreateTime()),
					revision.GetOperationId(), revision.GetDescription())
			}
			a.printList(t, "revisions")
			return nil
		})
}

func (a *app) stackTemplate() *cobra.Command {
	var number int32
	command := a.command("template NAME [PATH]", "Print a stack's template, or another file of its bundle, as it was sent", `
belay stack template net > network.yaml
belay stack template net --revision 2
belay stack template net parts/subnet.yaml`,
		a.stackNames, func(ctx context.Context, args []string) error {
			response, err := a.client.Stacks.GetRevision(ctx, &belayv1.GetRevisionRequest{Stack: args[0], Number: number})
			if err != nil {
				return err
			}
			bundle := response.GetRevision().GetBundle()
			path := bundle.GetEntry()
			if len(args) == 2 {
				path = args[1]
			} else if a.wantsJSON() {
				return a.printJSON(response.GetRevision())
			}
			file, err := fileOf(bundle, path)
			if err != nil {
				return err
			}
			if file.GetWithheld() {
				return fmt.Errorf("%s can hold the value of a secret parameter. Reading it needs the role operator", path)
			}
			if a.wantsJSON() {
				return a.printJSON(file)
			}
			a.stdout.verbatim(cmp.Or(file.GetText(), string(file.GetData())))
			return nil
		})
	command.Flags().Int32Var(&number, "revision", 0, "that of revision `N` (default the committed one)")
	return command
}

// fileOf finds a file by its path. A bundle of one file need not name its entry.
func fileOf(bundle *belayv1.Bundle, path string) (*belayv1.File, error) {
	var paths []string
	for _, file := range bundle.GetFiles() {
		if path == "" || file.GetPath() == path {
			return file, nil
		}
		paths = append(paths, file.GetPath())
	}
	return nil, fmt.Errorf("the bundle has no file %q. It has %s", path, strings.Join(paths, ", "))
}
