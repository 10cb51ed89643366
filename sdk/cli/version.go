package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/structpb"
)

// release is set by `make build`, through the linker.
var release string

func version() string {
	if release != "" {
		return release
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

func (a *app) versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "version",
		Short:             "Print this program's version",
		Example:           examples("belay version"),
		Args:              argumentsInUse,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if a.wantsJSON() {
				return a.printJSON(&structpb.Struct{Fields: map[string]*structpb.Value{
					"version":  structpb.NewStringValue(version()),
					"go":       structpb.NewStringValue(runtime.Version()),
					"platform": structpb.NewStringValue(platform),
				}})
			}
			a.stdout.printf("belay %s (%s, %s)\n", version(), runtime.Version(), platform)
			return nil
		},
	}
	a.addOutputFlag(command)
	return command
}
