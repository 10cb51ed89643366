package hpc

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/template/value"
)

const maxRetries = 100

var jobType = &provider.Type{
	Name: JobType,
	Properties: map[string]provider.Property{
		"Workspace": {Kind: provider.String, Required: true, Replaces: true},
		"Name":      {Kind: provider.String},

		"Script":       {Kind: provider.String},
		"ScriptFile":   {Kind: provider.String},
		"Arguments":    {Kind: provider.String},
		"Setup":        {Kind: provider.String},
		"BeforeSubmit": {Kind: provider.String},
		"AfterSubmit":  {Kind: provider.String},
		"Bootstrap":    {Kind: provider.String},
		"Revert":       {Kind: provider.String},

		"Time":        {Kind: provider.String},
		"Partition":   {Kind: provider.String},
		"Account":     {Kind: provider.String},
		"QOS":         {Kind: provider.String},
		"Nodes":       {Kind: provider.String},
		"Tasks":       {Kind: provider.Integer},
		"CpusPerTask": {Kind: provider.Integer},
		"Gpus":        {Kind: provider.String},
		"Memory":      {Kind: provider.String},
		"Constraint":  {Kind: provider.String},
		"Array":       {Kind: provider.String},
		"Options":     {Kind: provider.StringList},
		"Modules":     {Kind: provider.StringList},
		"Environment": {Kind: provider.Map},
		"Retries":     {Kind: provider.Integer, Default: value.Int(0)},
	},
	Attributes: map[string]provider.Attribute{"Workspace": {}},
	Check:      checkJob,
	RunsWork:   true,
}

// shownProperties reach the scheduler's queue or a command line, where the
// cluster's other users can read them.
var shownProperties = []string{
	"Workspace", "Name", "Time", "Partition", "Account", "QOS", "Nodes", "Tasks", "CpusPerTask", "Gpus", "Memory",
	"Constraint", "Array", "Options", "Modules",
}

func checkJob(properties value.Value) (problems []provider.Problem) {
	add := func(property, format string, args ...any) {
		problems = append(problems, provider.Problemf(property, format, args...))
	}
	if properties.Get("Script").IsNull() == properties.Get("ScriptFile").IsNull() {
		add("Script", "a job needs either Script, or ScriptFile for one that is on the cluster.")
	}
	if folder := properties.Get("Workspace"); folder.Known() && (!path.IsAbs(folder.Text()) || strings.ContainsRune(folder.Text(), 0)) {
		add("Workspace", "must be the Ref of a %s, but is %s.", WorkspaceType, folder)
	}
	for _, name := range shownProperties {
		if properties.Get(name).HasSensitive() {
			add(name, "is shown to others, so it cannot come from a secret.")
		}
	}
	if script := properties.Get("Script"); scheduler.DirectivesEnd(script.Text()) > len(script.Public()) {
		add("Script", "its #SBATCH lines are shown to others, so nothing up to the last of them can come from a secret. "+
			"Pass the secret in Environment.")
	}
	if retries, known := properties.Get("Retries").AsInt(); known && (retries < 0 || retries > maxRetries) {
		add("Retries", "must be from 0 to %d.", maxRetries)
	}
	for _, name := range []string{"Bootstrap", "Revert"} {
		if message := scheduler.CheckScript(properties.Get(name).Text()); message != "" {
			add(name, "%s", message)
		}
	}
	variables := properties.Get("Environment")
	for _, name := range variables.Keys() {
		if kind := variables.Get(name).Kind(); kind == value.KindList || kind == value.KindMap {
			add("Environment", "%s must be a string, but is %s.", value.String(name).SensitiveIf(variables.IsSensitive()), kind)
		}
	}
	for _, problem := range JobOf(provider.Spec{Properties: properties}).Validate() {
		add(problem.Field, "%s", problem.Message)
	}
	return problems
}

// JobOf returns what a job resource runs, less the submission's token. What is
// not known yet is left out.
func JobOf(spec provider.Spec) scheduler.Job {
	text := func(name string) string { return spec.Properties.Get(name).Text() }
	texts := func(name string) (known []string) {
		for _, item := range spec.Properties.Get(name).Items() {
			if item.IsScalar() {
				known = append(known, item.Text())
			}
		}
		return known
	}
	environment := map[string]string{}
	for name, content := range spec.Properties.Get("Environment").Fields() {
		if !content.IsNull() {
			environment[name] = content.Text()
		}
	}
	return scheduler.Job{
		Ref:    scheduler.Ref{Workspace: path.Clean(text("Workspace")), Group: spec.Mark.Token},
		Name:   cmp.Or(text("Name"), spec.Mark.Path),
		Script: text("Script"), ScriptFile: text("ScriptFile"), Arguments: text("Arguments"),
		Setup: text("Setup"), BeforeSubmit: text("BeforeSubmit"), AfterSubmit: text("AfterSubmit"),
		SecretScriptFile: holdsSecret(spec.Properties, "ScriptFile"),
		SecretArguments:  holdsSecret(spec.Properties, "ScriptFile") || holdsSecret(spec.Properties, "Arguments"),
		Environment:      environment, Modules: texts("Modules"),
		Resources: scheduler.Resources{
			Time: text("Time"), Partition: text("Partition"), Account: text("Account"), QOS: text("QOS"),
			Nodes: text("Nodes"), Tasks: text("Tasks"), CpusPerTask: text("CpusPerTask"), Gpus: text("Gpus"),
			Memory: text("Memory"), Constraint: text("Constraint"), Array: text("Array"), Options: texts("Options"),
		},
	}
}

// holdsSecret reports whether a property of shell words comes from a secret, or
// expands a variable of Environment that does.
func holdsSecret(properties value.Value, name string) bool {
	words := properties.Get(name)
	variables := properties.Get("Environment")
	return words.HasSensitive() || slices.ContainsFunc(shell.Variables(words.Text()), func(variable string) bool {
		content := variables.Get(variable)
		return !content.IsNull() && (variables.IsSensitive() || content.HasSensitive())
	})
}

// RetriesOf returns how often a job may be submitted again after a failure that is not the job's own fault.
func RetriesOf(spec provider.Spec) int {
	retries, _ := spec.Properties.Get("Retries").AsInt()
	return int(retries)
}

// InstalledProperties take effect when a job is installed, not when it runs.
var InstalledProperties = []string{"Bootstrap", "Revert", "Workspace"}

// IncidentalProperties do not affect what a successful job produces.
var IncidentalProperties = []string{"Retries", "Revert"}

// OwesRevert reports whether deleting a job may run a script.
func OwesRevert(object provider.Object) bool {
	reverts := func(spec provider.Spec) bool { return spec.Properties.Get("Revert").Text() != "" }
	return reverts(object.Spec) || slices.ContainsFunc(object.Earlier, reverts)
}

func jobOutputs(spec provider.Spec) provider.Outputs {
	return provider.Outputs{Attributes: map[string]value.Value{"Workspace": spec.Properties.Get("Workspace")}}
}
