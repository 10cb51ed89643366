package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

func (a *app) adminAudit() *cobra.Command {
	request := belayv1.ListAuditEntriesRequest{PageSize: pageSize}
	last := 0
	command := a.command("audit", "List who did what in a project, newest first", `
belay admin audit --caller ada --last 20`,
		nil, func(ctx context.Context, _ []string) error {
			all := belay.All(ctx, a.client.Admin.ListAuditEntries, &request, (*belayv1.ListAuditEntriesResponse).GetEntries)
			entries, err := collect(all, last)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListAuditEntriesResponse{Entries: entries})
			}
			t := newTable("TIME", "CALLER", "METHOD", "SUBJECT", "OUTCOME", "OPERATION", "DETAILS")
			for _, entry := range entries {
				t.add(localTime(entry.GetTime()), entry.GetCaller(), entry.GetMethod(), entry.GetSubject(), entry.GetOutcome(),
					faint.of(entry.GetOperationId()), auditDetails(entry))
			}
			a.printList(t, "entries")
			return nil
		})
	command.Flags().StringVar(&request.Caller, "caller", "", "only those of the token `NAME`")
	command.Flags().IntVar(&last, "last", 0, "only the newest `N`")
	return command
}

func auditDetails(entry *belayv1.AuditEntry) string {
	details := slices.Sorted(maps.Keys(entry.GetDetails()))
	for i, name := range details {
		details[i] += "=" + entry.GetDetails()[name]
	}
	return strings.Join(details, "; ")
}
