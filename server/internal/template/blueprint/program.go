package blueprint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// loginShell heads a script that the plugins would have generated.
const loginShell = "#!/bin/bash -l"

// program translates what a job runs. Each generation of the plugins spells that differently.
func (o *options) program(n *node, resource *template.Resource, properties map[string]value.Value) {
	pre := slices.Concat(o.config(n.cluster).Get("modules").Items(), o.list("pre"))
	post := o.list("post")
	// inJob runs pre and post in the job, and around runs them on the login node.
	inJob := func(commands ...value.Value) { properties["Script"] = lines(literal(loginShell), pre, commands, post) }
	around := func() {
		properties["BeforeSubmit"] = chain(pre)
		properties["AfterSubmit"] = chain(post)
	}
	properties["Arguments"] = words(o.list("arguments")...)

	kind := o.scalar("type")
	switch {
	case n.role == singularityJob:
		inJob(o.singularity())
	case kind.IsUnknown():
		o.scalar("command")
	case kind.Text() == "SBATCH":
		properties["ScriptFile"] = o.required("command")
		resource.TargetKind = "slurm"
		around()
	case kind.Text() == "SRUN":
		// srun inside a batch job can be followed and cancelled like any other.
		properties["Script"] = lines(literal("#!/bin/bash"), one(prefixed("srun ", o.required("command"), asIs)))
		resource.TargetKind = "slurm"
		around()
	case kind.Text() == "SHELL" || kind.Text() == "BASH":
		// The command's own exit code counts, whatever follows it.
		post = slices.Concat(literal("belay_status=$?"), post, literal(`exit "$belay_status"`))
		inJob(o.required("command"))
	case !kind.IsNull():
		o.unsupported(o.at("type"), "the job type %s", kind)
		for _, key := range o.given.Keys() {
			o.taken[key] = true
		}
	case o.has("remote_script"):
		properties["ScriptFile"] = prefixed("", o.scalar("remote_script"), shell.QuoteExpanding)
		around()
	case o.has("script"):
		properties["ScriptFile"] = o.scalar("script")
		around()
	case o.has("local_script"):
		properties["Script"] = o.file("local_script", resource.Simulated)
		resource.PropertyPlaces = resource.PropertyPlaces.With("Script", o.at("local_script").Place())
		around()
	case o.has("commands"):
		inJob(o.list("commands")...)
	default:
		o.errorf(o.where, "the job has nothing to run. "+
			"In job_options give commands, local_script or remote_script, or a type and a command.")
	}
}

func (o *options) required(key string) value.Value {
	if !o.has(key) {
		o.errorf(o.where, "this kind of job needs %s in its job_options.", key)
	}
	return o.scalar(key)
}

func (o *options) singularity() value.Value {
	command := join(o.list("commands"), " && ", asIs)
	if command.IsNull() {
		command = o.required("command")
	}
	line := append(literal("mpirun singularity exec"), prefixed("-H ", o.scalar("home"), shell.QuoteExpanding))
	for _, volume := range o.list("volumes") {
		if volume.IsUnknown() || volume.Text() != "" {
			line = append(line, prefixed("-B ", volume, shell.QuoteExpanding))
		}
	}
	return words(append(line, prefixed("", o.required("image"), shell.QuoteExpanding), command)...)
}

// file returns the text of the blueprint's file that a key names. One that is
// missing does not keep a blueprint from being checked, or simulated.
func (o *options) file(key string, simulated bool) value.Value {
	name := o.scalar(key)
	if !name.IsScalar() || strings.HasPrefix(name.Text(), "#") {
		return name // Croupier takes text that starts with # for the script itself
	}
	if name.IsSensitive() {
		o.errorf(o.at(key), "the name of a file cannot come from a secret.")
		return value.Unknown()
	}
	// A path is relative to the blueprint, whichever import holds it.
	content, problems := o.read(name.Text(), o.root.Place())
	for _, problem := range problems {
		problem.Place = o.at(key).Place()
		problem.Warning = problem.MissingFile != "" && (o.checking || simulated)
		o.problems = append(o.problems, problem)
	}
	// Each job gets its own copy of a script that they share.
	if !o.spend(o.at(key), len(content)) {
		return value.Unknown()
	}
	return value.String(string(content))
}

// installScript returns shell text that runs a bootstrap or revert as the plugins
// do: from a file in the workspace, with the inputs as its arguments.
// The text must stay the same from one version to the next, or an upgrade would
// install jobs again. Package hpc hides secret inputs when it runs it.
func (o *options) installScript(n *node, key string, keepFile, simulated bool) value.Value {
	script := o.file(key, simulated)
	inputs := o.list("inputs")
	if script.IsNull() {
		return script
	}
	if first, _, _ := strings.Cut(script.Text(), "\n"); strings.HasSuffix(first, "\r") {
		o.errorf(o.at(key), "the script has DOS line breaks, which a shell takes for part of each command. Convert them with dos2unix.")
	}
	file := shell.Quote("./" + key + "_" + n.Key + ".sh")
	arguments := join(inputs, " ", func(text string) string {
		if inner, quoted := strings.CutPrefix(text, `"`); quoted && strings.HasSuffix(inner, `"`) {
			text = inner[:len(inner)-1]
		}
		return shell.QuoteExpanding(text)
	})
	if arguments.HasSensitive() && !shell.IsScript(script.Text()) {
		o.errorf(o.at(key),
			"its inputs come from a secret, and only a shell script can take those without showing them to the node's other users.")
	}
	head := "#!/bin/sh\n" + shell.Interpret
	if !keepFile {
		head += fmt.Sprintf("trap %s EXIT\n", shell.Quote("rm -f "+file))
	}
	return lines(literal(head+"file="+file),
		one(join(one(script), "", func(text string) string {
			return "printf %s " + shell.Quote(text) + ` >"$file" && chmod +x "$file" || exit`
		})),
		one(words(value.String(`(interpret "$file"`), arguments, value.String(")"))))
}
