package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/internal/flagvalue"
	belay "github.com/belay-run/belay/sdk/go"
)

func (a *app) tokenCommand() *cobra.Command {
	return group("token", "Say who may do what", `
belay token create ada --role operator --project physics
belay token revoke ada --project physics`,
		a.tokenCreate(), a.tokenList(), a.tokenRevoke(), a.tokenReinstate())
}

func (a *app) tokenCreate() *cobra.Command {
	var (
		request  belayv1.CreateTokenRequest
		role     = flagvalue.Choice{Words: []string{"viewer", "operator", "admin"}}
		lifetime age
	)
	command := a.command("create NAME", "Make a token, and its project if that is new", `
belay token create ada --role operator --project physics --expires-in 90d
belay token create ada --role operator --project physics --expires-in 90d --renew
belay token create ops --role admin --all-projects`,
		nil, func(ctx context.Context, args []string) error {
			request.Name = args[0]
			request.Lifetime = lifetime.Duration
			request.Role = belayv1.Token_Role(belayv1.Token_Role_value[strings.ToUpper(role.Value)])
			created, err := a.client.Tokens.CreateToken(ctx, &request)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(created)
			}
			for _, target := range created.GetLoggedOutTargets() {
				a.stderr.printf("The login of %s was removed. They can attach it again with `belay target login %s`.\n", args[0], target)
			}
			a.stderr.printf("This is the only time that the token is shown. Put it in BELAY_TOKEN.\n")
			a.stdout.printf("%s\n", created.GetSecret())
			return nil
		})
	command.Flags().Var(&role, "role", "a viewer reads, an operator deploys, an admin manages targets and tokens")
	command.Flags().Var(&lifetime, "expires-in", "how long it works, such as 90d (default for ever)")
	command.Flags().BoolVar(&request.AllProjects, "all-projects", false, "make an admin of every project")
	command.Flags().BoolVar(&request.Renew, "renew", false,
		"replace the token of the same person, who keeps their stacks and logs in to targets again")
	completeChoice(command, "role", role)
	cobra.CheckErr(command.MarkFlagRequired("role"))
	return command
}

func (a *app) tokenList() *cobra.Command {
	return a.command("list", "List a project's tokens", `
belay token list --project physics`,
		nil, func(ctx context.Context, _ []string) error {
			request := &belayv1.ListTokensRequest{PageSize: pageSize}
			tokens, err := collect(belay.All(ctx, a.client.Tokens.ListTokens, request, (*belayv1.ListTokensResponse).GetTokens), 0)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListTokensResponse{Tokens: tokens})
			}
			a.printList(tokenTable(tokens), "tokens")
			return nil
		})
}

func tokenTable(tokens []*belayv1.Token) *table {
	t := newTable("NAME", "ROLE", "PROJECT", "CREATED", "EXPIRES", "STATE")
	for _, token := range tokens {
		t.add(token.GetName(), words(token.GetRole()), cmp.Or(token.GetProject(), "(all)"), localTime(token.GetCreateTime()),
			expiry(token.GetExpireTime()), tokenState(token))
	}
	return t
}

func tokenState(token *belayv1.Token) string {
	switch {
	case token.GetExpireTime() != nil && token.GetExpireTime().AsTime().Before(time.Now()):
		return "expired"
	case token.GetSuspended():
		return "suspended"
	}
	return "active"
}

func expiry(at *timestamppb.Timestamp) string {
	if at == nil {
		return "never"
	}
	return localTime(at)
}

func (a *app) tokenRevoke() *cobra.Command {
	return a.withYesFlag(a.command("revoke NAME", "End a token, and its streams", `
belay token revoke ada --project physics`,
		nil, func(ctx context.Context, args []string) error {
			if err := a.confirm(ctx, fmt.Sprintf("Revoke the token %s?", args[0])); err != nil {
				return err
			}
			revoked, err := a.client.Tokens.RevokeToken(ctx, &belayv1.RevokeTokenRequest{Name: args[0]})
			if err == nil && a.wantsJSON() {
				return a.printJSON(revoked)
			}
			return err
		}))
}

func (a *app) tokenReinstate() *cobra.Command {
	var request belayv1.ReinstateTokensRequest
	command := a.command("reinstate [NAME]...", "Let tokens work again after a restore", `
belay token reinstate ada --project physics
belay token reinstate --all --all-projects`,
		nil, func(ctx context.Context, names []string) error {
			request.Names = names
			if request.GetAll() {
				if err := a.confirm(ctx, "Reinstate them all, with any that was revoked after the backup?"); err != nil {
					return err
				}
			}
			reinstated, err := a.client.Tokens.ReinstateTokens(ctx, &request)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(reinstated)
			}
			a.printList(tokenTable(reinstated.GetTokens()), "suspended tokens")
			return nil
		})
	command.Flags().BoolVar(&request.All, "all", false, "reinstate every suspended token of the project")
	command.Flags().BoolVar(&request.AllProjects, "all-projects", false, "look in every project")
	return a.withYesFlag(command)
}
