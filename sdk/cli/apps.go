package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

func (a *app) appCommand() *cobra.Command {
	return group("app", "Store templates and blueprints for others to deploy", `
belay app add solver -f blueprint.yaml
belay app show solver`,
		a.appAdd(), a.appList(), a.appShow(), a.appRemove())
}

// parseApp reads NAME or NAME@VERSION.
func parseApp(text string) (name string, version int32, err error) {
	name, digits, versioned := strings.Cut(text, "@")
	number, err := strconv.ParseInt(digits, 10, 32)
	if versioned && (err != nil || number < 1) {
		return "", 0, usageError{fmt.Errorf("%q is not NAME or NAME@VERSION", text)}
	}
	return name, int32(number), nil
}

func (a *app) listApps(ctx context.Context) ([]*belayv1.App, error) {
	request := &belayv1.ListAppsRequest{PageSize: pageSize}
	return collect(belay.All(ctx, a.client.Apps.ListApps, request, (*belayv1.ListAppsResponse).GetApps), 0)
}

func (a *app) appNames(ctx context.Context, _ string) (names []cobra.Completion, err error) {
	apps, err := a.listApps(ctx)
	for _, listed := range apps {
		names = append(names, listed.GetName())
	}
	return names, err
}

func (a *app) appAdd() *cobra.Command {
	var (
		template templateFlags
		allFiles bool
		command  *cobra.Command
	)
	command = a.command("add NAME", "Store a template or blueprint as an app's next version", `
belay app add solver -f solver.yaml
belay app add solver -f blueprint.yaml --all-files`,
		a.appNames, func(ctx context.Context, args []string) (err error) {
			a.files, err = template.bundler(command)
			if err != nil {
				return err
			}
			if a.files == nil {
				return usageError{errors.New("name the template or blueprint with -f FILE")}
			}
			if allFiles {
				if err := a.files.AddAll(); err != nil {
					return err
				}
			}
			result, err := a.client.AddApp(ctx, &belayv1.AddAppRequest{Name: args[0], Dialect: template.dialect}, a.files)
			if err != nil {
				return err
			}
			a.printDiagnostics(result.GetWarnings())
			if a.wantsJSON() {
				return a.printJSON(result.GetApp())
			}
			a.stderr.printf("App %s is at version %d. Deploy it with %s.\n", bold.of(args[0]), result.GetApp().GetVersion(),
				a.suggest("deployment create NAME --app "+args[0]+" --target TARGET"))
			return nil
		})
	template.addFlags(command)
	command.Flags().BoolVar(&allFiles, "all-files", false, "include every file of the folder, for when an input chooses among them")
	return command
}

func (a *app) appList() *cobra.Command {
	return a.command("list [NAME]", "List apps, or the versions of one", `
belay app list
belay app list solver`,
		a.appNames, func(ctx context.Context, args []string) (err error) {
			var apps []*belayv1.App
			if len(args) == 0 {
				apps, err = a.listApps(ctx)
			} else {
				request := &belayv1.ListAppVersionsRequest{Name: args[0], PageSize: pageSize}
				all := belay.All(ctx, a.client.Apps.ListAppVersions, request, (*belayv1.ListAppVersionsResponse).GetVersions)
				apps, err = collect(all, 0)
			}
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListAppsResponse{Apps: apps})
			}
			t := newTable("NAME", "VERSION", "ADDED", "DESCRIPTION")
			for _, listed := range apps {
				t.add(listed.GetName(), listed.GetVersion(), localTime(listed.GetCreateTime()), listed.GetDescription())
			}
			a.printList(t, "apps")
			return nil
		})
}

func (a *app) appShow() *cobra.Command {
	return a.command("show NAME", "Show an app's inputs and deployments", `
belay app show solver
belay app show solver@2`,
		a.appNames, func(ctx context.Context, args []string) error {
			name, version, err := parseApp(args[0])
			if err != nil {
				return err
			}
			response, err := a.client.Apps.GetApp(ctx, &belayv1.GetAppRequest{Name: name, Version: version})
			if err != nil {
				return err
			}
			found := response.GetApp()
			if a.wantsJSON() {
				return a.printJSON(found)
			}
			t := &table{}
			t.addField("Name", found.GetName())
			t.addField("Version", found.GetVersion())
			t.addField("Description", found.GetDescription())
			t.addField("Added", localTime(found.GetCreateTime()))
			t.addField("Deployments", strings.Join(found.GetDeployments(), ", "))
			a.stdout.table(t)
			inputs := map[string]string{}
			for _, input := range found.GetParameters() {
				need := "(required)"
				if fallback := input.GetDefaultValue(); fallback.AsInterface() != nil {
					need = "(default " + compactJSON(fallback) + ")"
				} else if !input.GetRequired() {
					need = "(optional)"
				}
				inputs[input.GetName()] = strings.TrimSpace(need + " " + input.GetDescription())
			}
			a.stdout.section("Inputs", inputs)
			return nil
		})
}

func (a *app) appRemove() *cobra.Command {
	return a.withYesFlag(a.command("remove NAME", "Remove every version of an app that has no deployment", `
belay app remove solver --yes`,
		a.appNames, func(ctx context.Context, args []string) error {
			response, err := a.client.Apps.GetApp(ctx, &belayv1.GetAppRequest{Name: args[0]})
			if err != nil {
				return err
			}
			versions := count(int(response.GetApp().GetVersion()), "version")
			a.stderr.printf("Belay will forget the app %s, with its %s.\n", bold.of(args[0]), versions)
			if err := a.confirm(ctx, fmt.Sprintf("Remove %s?", args[0])); err != nil {
				return err
			}
			result, err := a.client.Apps.DeleteApp(ctx, &belayv1.DeleteAppRequest{Name: args[0]})
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(result)
			}
			a.stderr.printf("Removed app %s.\n", args[0])
			return nil
		}))
}
