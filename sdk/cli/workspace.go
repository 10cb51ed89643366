package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

// checkUploads refuses missing files and clashing names, before anything is made on the server.
func checkUploads(files []string) error {
	seen := map[string]string{}
	for _, file := range files {
		if _, err := os.Stat(file); err != nil {
			return fmt.Errorf("upload: %w", err)
		}
		if first, twice := seen[filepath.Base(file)]; twice {
			return usageError{fmt.Errorf("%s and %s would have the same name in the workspace", first, file)}
		}
		seen[filepath.Base(file)] = file
	}
	return nil
}

func (a *app) upload(ctx context.Context, workspace *belayv1.WorkspaceRef, files []string, folder string) error {
	total := 0
	for _, file := range files {
		sent, err := a.client.Upload(ctx, workspace, file, path.Join(folder, filepath.Base(file)))
		total += sent
		if err != nil {
			return err
		}
	}
	a.stderr.printf("Uploaded %s.\n", count(total, "file"))
	return nil
}

func (a *app) uploadCommand(owner, argument string, complete completer, workspaceOf func(string) *belayv1.WorkspaceRef) *cobra.Command {
	var logicalID, folder string
	command := a.command("upload "+argument+" FILE...", "Copy files and folders into its workspace", fmt.Sprintf(`
belay %s upload %s mesh.dat cases --to input`, owner, argument),
		complete, func(ctx context.Context, args []string) error {
			workspace := workspaceOf(args[0])
			workspace.LogicalId = logicalID
			if err := checkUploads(args[1:]); err != nil {
				return err
			}
			return a.upload(ctx, workspace, args[1:], folder)
		})
	command.Flags().StringVar(&folder, "to", "", "put them in this `FOLDER` of the workspace")
	command.Flags().StringVar(&logicalID, "workspace", "", "the workspace's logical `ID`, if there are several")
	return command
}

func (a *app) downloadCommand(owner, argument string, complete completer, workspaceOf func(string) *belayv1.WorkspaceRef) *cobra.Command {
	var logicalID, folder string
	var overwrite bool
	command := a.command("download "+argument+" [PATH]...", "Copy its workspace, or some of it, to this machine", fmt.Sprintf(`
belay %[1]s download %[2]s --to results
belay %[1]s download %[2]s out/summary.csv`, owner, argument),
		complete, func(ctx context.Context, args []string) error {
			name := args[0]
			// An ID needs no looking up, and still leads to the results of a job that has been removed.
			if owner == "job" && strings.Contains(name, "/") {
				job, err := a.getJob(ctx, name)
				if err != nil {
					return err
				}
				name = job.GetId()
			}
			workspace := workspaceOf(name)
			workspace.LogicalId = logicalID
			request := &belayv1.DownloadFilesRequest{Workspace: workspace, Paths: args[1:]}
			got, err := a.client.Download(ctx, request, folder, belay.Overwrite(overwrite))
			for _, name := range got.Skipped {
				a.stderr.printf("%s %s is no plain file, or its name is not UTF-8, so it was left out.\n", yellow.of("warning:"), name)
			}
			_, conflicts := errors.AsType[*belay.ConflictError](err)
			if err == nil || conflicts {
				a.stderr.printf("Downloaded %s to %s.\n", count(len(got.Files), "file"), folder)
			}
			if conflicts {
				wayOut := "Replace them with --overwrite"
				if overwrite {
					wayOut = "A folder and a file do not replace each other. Move these away"
				}
				a.stderr.printf("%s %s\n%s, or choose another folder with --to.\n", red.of("error:"), err, wayOut)
				return exitFailed
			}
			return err
		})
	command.Flags().StringVar(&folder, "to", ".", "the local `FOLDER`")
	command.Flags().BoolVar(&overwrite, "overwrite", false, "replace local files that differ")
	if owner != "job" {
		command.Flags().StringVar(&logicalID, "workspace", "", "the workspace's logical `ID` or path, if there are several")
	}
	return command
}
