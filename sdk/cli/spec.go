package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/structpb"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

// templateFlags say which template to send, and where its other files are.
type templateFlags struct {
	file         string
	root         string
	urls         []string
	dialect      string
	environments []string
}

func (t *templateFlags) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&t.file, "file", "f", "", "the template's `FILE`")
	flags.StringVar(&t.root, "root", "", "take the files it names from under `DIR` (default the template's folder)")
	flags.StringArrayVar(&t.urls, "map-url", nil, "read URLs under a prefix from a folder, as `PREFIX=DIR`")
	flags.StringVar(&t.dialect, "dialect", "", "the template's `language` (default detected)")
	flags.StringArrayVarP(&t.environments, "environment", "e", nil, "add a Heat environment `FILE`; later ones win")
	cobra.CheckErr(command.MarkFlagDirname("root"))
}

// bundler returns nil if no template was named.
func (t *templateFlags) bundler(command *cobra.Command) (*belay.Bundler, error) {
	if t.file == "" {
		// An unset shell variable must not quietly reapply the old template.
		if command.Flags().Changed("file") {
			return nil, usageError{errors.New("-f is empty; name the template's file")}
		}
		if t.root != "" || len(t.urls) > 0 || len(t.environments) > 0 {
			return nil, usageError{errors.New("-e, --root and --map-url need a template; name it with -f FILE")}
		}
		return nil, nil
	}
	urls, err := parsePairs("--map-url", t.urls)
	if err != nil {
		return nil, err
	}
	return belay.NewBundler(t.file, belay.BundleOptions{Root: t.root, URLs: urls, Environments: t.environments})
}

// specFlags say what a stack should be. They are shared by plan and up.
type specFlags struct {
	templateFlags
	revision       int32
	parameters     []string
	parameterFiles []string
	// blanksAllowed takes a key with no value as not given, as in a Cloudify inputs file.
	blanksAllowed   bool
	resetParameters []string
	targets         []string
	tags            []string
	removeTags      []string
	deleteFirst     []string
	imports         []string
	acceptNew       bool
	repairDrift     bool
	replace         []string
	allowMove       bool
	forgetImports   bool
}

// addInputFlags adds the flags that make sense for a stack with no earlier revision.
func (a *app) addInputFlags(command *cobra.Command, s *specFlags) {
	s.addFlags(command)
	flags := command.Flags()
	flags.StringArrayVarP(&s.parameters, "param", "p", nil, "set a parameter, as `KEY=VALUE`")
	flags.StringArrayVar(&s.parameterFiles, "params", nil, "read parameters from a JSON or YAML `FILE`; later files and -p win")
	flags.StringArrayVar(&s.targets, "target", nil, "deploy to a target, as `[ALIAS=]NAME`")
	flags.StringArrayVar(&s.tags, "tag", nil, "tag every object that can carry tags, as `KEY=VALUE`")
	completeFlag(command, "target", a.completeLive(a.targetNames))
}

func (a *app) addSpecFlags(command *cobra.Command, s *specFlags) {
	a.addInputFlags(command, s)
	flags := command.Flags()
	flags.Int32Var(&s.revision, "revision", 0, "go back to the template and values of revision `N`")
	flags.StringArrayVar(&s.resetParameters, "reset-param", nil, "return the parameter `KEY` to its default")
	flags.StringArrayVar(&s.removeTags, "remove-tag", nil, "take the tag `KEY` off")
	flags.StringArrayVar(&s.deleteFirst, "delete-first", nil, "let resource `ID` be deleted before its replacement is made")
	flags.StringArrayVar(&s.replace, "replace", nil, "let resource `ID` be replaced, even if the original cannot be deleted")
	flags.StringArrayVar(&s.imports, "import", nil, "adopt an existing object, as `LOGICAL-ID=PHYSICAL-ID`")
	flags.BoolVar(&s.forgetImports, "forget-imports", false, "drop the imports of an attempt that failed, and create those resources")
	addAllowMove(command, &s.allowMove)
	flags.BoolVar(&s.acceptNew, "accept-new", false, "make anew what a recovery could not find")
	command.MarkFlagsMutuallyExclusive("file", "revision")
}

func addAllowMove(command *cobra.Command, allow *bool) {
	command.Flags().BoolVar(allow, "allow-move", false, "let resources move to another account or region, where they start empty")
}

// spec returns all but the bundle, which planning completes. Call it before
// bundler, since a parameter file may turn out to belong in the bundle.
func (s *specFlags) spec(command *cobra.Command) (*belayv1.StackSpec, error) {
	spec := &belayv1.StackSpec{
		ResetParameters: s.resetParameters,
		RemoveTags:      s.removeTags,
		DeleteFirst:     s.deleteFirst,
		Dialect:         s.dialect,
		AcceptNew:       s.acceptNew,
		RepairDrift:     s.repairDrift,
		Replace:         s.replace,
		AllowMove:       s.allowMove,
		ForgetImports:   s.forgetImports,
	}
	if command.Flags().Changed("revision") {
		spec.Source = &belayv1.StackSpec_Revision{Revision: s.revision}
	}
	for _, argument := range s.targets {
		binding := &belayv1.TargetBinding{Target: argument}
		if alias, name, ok := strings.Cut(argument, "="); ok {
			binding = &belayv1.TargetBinding{Alias: alias, Target: name}
		}
		spec.Targets = append(spec.Targets, binding)
	}
	var err error
	spec.Tags, err = parsePairs("--tag", s.tags)
	if err != nil {
		return nil, err
	}
	spec.Imports, err = parsePairs("--import", s.imports)
	if err != nil {
		return nil, err
	}
	spec.Parameters, err = s.parameterValues()
	if err != nil {
		return nil, err
	}
	return spec, nil
}

func (s *specFlags) parameterValues() (map[string]*structpb.Value, error) {
	values := map[string]*structpb.Value{}
	for _, path := range s.parameterFiles {
		file := &parameterFile{path: path, blanksAllowed: s.blanksAllowed, withTemplate: s.file != ""}
		fromFile, err := file.read()
		if err != nil {
			return nil, err
		}
		if file.isEnvironment && !slices.Contains(s.environments, path) {
			s.environments = append(s.environments, path)
		}
		maps.Copy(values, fromFile)
	}
	pairs, err := parsePairs("-p", s.parameters)
	if err != nil {
		return nil, err
	}
	for key, text := range pairs {
		values[key] = structpb.NewStringValue(text)
	}
	for _, key := range s.resetParameters {
		if values[key] != nil {
			return nil, usageError{fmt.Errorf("parameter %s is both set and reset; keep one", key)}
		}
	}
	return values, nil
}
