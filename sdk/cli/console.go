package cli

import (
	"context"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/structpb"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func (a *app) consoleCommand() *cobra.Command {
	return a.command("console", "Print a link that signs you in to the web console, once and within 15 minutes", "belay console",
		nil, func(ctx context.Context, _ []string) error {
			made, err := a.client.SignIn.CreateSignInCode(ctx, &belayv1.CreateSignInCodeRequest{})
			if err != nil {
				return err
			}
			// Browsers send no fragment, so the code reaches no proxy's log.
			fragment := url.Values{"sign-in": {made.GetCode()}}
			if a.config.Project != "" {
				fragment.Set("project", a.config.Project)
			}
			link := strings.TrimRight(a.config.Server, "/") + "/#" + fragment.Encode()
			if !strings.Contains(link, "://") {
				link = "http://" + link
			}
			if a.wantsJSON() {
				return a.printJSON(&structpb.Struct{Fields: map[string]*structpb.Value{"link": structpb.NewStringValue(link)}})
			}
			a.stdout.printf("%s\n", link)
			return nil
		})
}
