package blueprint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/platform/shell"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// options is a map that a blueprint gave. It tracks which keys were read, so that the rest can be refused.
type options struct {
	*pass
	given value.Value
	where *document.Node
	taken map[string]bool
}

func (p *pass) options(n *node, property string) *options {
	o := &options{
		pass:  p,
		given: p.property(n, property, site{at: n.Node}),
		where: at(n.properties[property], n.Node),
		taken: map[string]bool{},
	}
	if o.given.IsScalar() || o.given.Kind() == value.KindList {
		p.errorf(o.where, "must be a map, but is %s.", o.given.Kind())
	}
	return o
}

func (o *options) at(key string) *document.Node { return at(o.where.Get(key), o.where) }

// has reports whether a key has a value. To the plugins, a blank one is none.
func (o *options) has(key string) bool {
	v := o.given.Get(key)
	return v.IsUnknown() || v.Len() > 0 || strings.TrimSpace(v.Text()) != ""
}

// scalar returns a key's value, or null.
func (o *options) scalar(key string) value.Value {
	v := o.given.Get(key)
	o.taken[key] = true
	if v.Len() > 0 {
		o.errorf(o.at(key), "must be one value, but is %s.", v.Kind())
	}
	if !o.has(key) || v.Len() > 0 {
		return value.Null()
	}
	return v
}

// list returns a key's items. One value counts as a list of one.
func (o *options) list(key string) []value.Value {
	v := o.given.Get(key)
	o.taken[key] = true
	if v.Kind() == value.KindMap && v.Len() > 0 {
		o.errorf(o.at(key), "must be a list, but is a map.")
	}
	if o.has(key) && v.Len() == 0 {
		return []value.Value{v}
	}
	return v.Items()
}

func (o *options) refuseTheRest() {
	for _, key := range o.given.Keys() {
		if !o.taken[key] && o.has(key) {
			o.unsupported(o.at(key), "the option %s", key)
		}
	}
}

// join joins the texts of the parts, after passing each through each. The result is null if
// all are null, unknown if any is unknown, and sensitive if any is.
func join(parts []value.Value, separator string, each func(string) string) value.Value {
	all := value.List(parts...)
	var texts []string
	for _, part := range parts {
		if !part.IsNull() {
			texts = append(texts, each(spell(part)))
		}
	}
	switch {
	case !all.Known():
		return value.Unknown()
	case len(texts) == 0:
		return value.Null()
	}
	joined := value.String(strings.Join(texts, separator))
	if all.HasSensitive() {
		return joined.SensitiveBeyond(join(all.Censored().Items(), separator, each).Text())
	}
	return joined
}

func asIs(text string) string { return text }

func lines(parts ...[]value.Value) value.Value { return join(slices.Concat(parts...), "\n", asIs) }
func words(parts ...value.Value) value.Value   { return join(parts, " ", asIs) }
func one(v value.Value) []value.Value          { return []value.Value{v} }
func literal(text string) []value.Value        { return one(value.String(text)) }

// prefixed returns a value with text before it, or null for null.
func prefixed(prefix string, v value.Value, quote func(string) string) value.Value {
	return join(one(v), "", func(text string) string { return prefix + quote(text) })
}

// chain runs commands until one fails.
func chain(commands []value.Value) value.Value {
	return join(commands, " &&\n", func(command string) string {
		return "eval " + shell.Quote(command)
	})
}

func (p *pass) jobName(n *node, s site) value.Value {
	if n.cluster == nil {
		return value.Unknown()
	}
	parts := []value.Value{p.property(n.cluster, "job_prefix", s), value.String(n.Key)}
	return join(parts, "_", func(text string) string { return strings.TrimSuffix(text, "_") })
}

// setup gives a job the variables that the plugins do.
const setup = `export CFY_EXECUTION_ID="$BELAY_RUN"`

func (p *pass) job(n *node) *template.Resource {
	resource := p.onCluster(n.cluster, "Belay::HPC::Job")
	for _, name := range slices.Sorted(maps.Keys(n.properties)) {
		written := n.properties[name]
		empty := !written.IsScalar() && len(written.Children) == 0
		if !empty && !n.declared[name] && !slices.Contains([]string{"job_options", "deployment", "skip_cleanup"}, name) {
			p.unsupported(written, "the property %s", name)
		}
	}
	o := p.options(n, "job_options")
	properties := map[string]value.Value{"Name": p.jobName(n, site{at: n.Node})}
	if !o.given.IsUnknown() {
		o.resources(resource, properties)
		o.program(n, resource, properties)
		o.refuseTheRest()
	}
	if d := p.options(n, "deployment"); !d.given.IsUnknown() {
		keep, _ := p.flag(n, "skip_cleanup").AsBool()
		properties["Bootstrap"] = d.installScript(n, "bootstrap", keep, resource.Simulated)
		properties["Revert"] = d.installScript(n, "revert", keep, resource.Simulated)
		d.scalar("skip_cleanup")
		if d.has("skip_cleanup") {
			p.notice(d.at("skip_cleanup"), "this has no effect here, in the plugins either. It belongs beside deployment.")
		}
		if onCluster, _ := d.given.Get("hpc_execution").AsBool(); onCluster {
			d.scalar("hpc_execution")
		}
		d.refuseTheRest()
	}
	resource.Properties = inWorkspace{properties, n.cluster.Key}
	return resource
}

// resources translates what a job asks the scheduler for.
func (o *options) resources(resource *template.Resource, properties map[string]value.Value) {
	plain := func(key string) value.Value {
		v := join(one(o.scalar(key)), "", func(text string) string {
			return strings.TrimPrefix(strings.TrimPrefix(text, "$CURRENT_WORKDIR/"), "${CURRENT_WORKDIR}/")
		})
		if strings.Contains(v.Text(), "$") {
			o.unsupported(o.at(key), "a shell variable in the option %s", key)
		}
		return v
	}
	for _, pair := range [][2]string{
		{"queue", "Partition"}, {"partition", "Partition"}, {"max_time", "Time"}, {"nodes", "Nodes"}, {"tasks", "Tasks"},
		{"memory", "Memory"}, {"qos", "QOS"}, {"account", "Account"},
	} {
		if v := plain(pair[0]); !v.IsNull() {
			properties[pair[1]] = v
			resource.PropertyPlaces = resource.PropertyPlaces.With(pair[1], o.at(pair[0]).Place())
		}
	}
	var flags []value.Value
	prologue := literal(setup)
	for _, option := range [][3]string{
		{"tasks_per_node", "--ntasks-per-node="}, {"reservation", "--reservation="},
		{"mail_user", "--mail-user="}, {"mail_type", "--mail-type="},
		{"stdout_file", "--output=", "exec >"}, {"stderr_file", "--error=", "exec 2>"},
	} {
		switch v := plain(option[0]); {
		case v.IsNull():
		case option[2] != "" && resource.TargetKind == "shell":
			prologue = append(prologue, prefixed(option[2], v, shell.Quote))
		default:
			flags = append(flags, prefixed(option[1], v, asIs))
		}
	}
	if len(flags) > 0 {
		properties["Options"] = value.List(flags...)
	}
	if count, atOnce := o.count("scale"), o.count("scale_max_in_parallel"); count > 1 {
		array := fmt.Sprintf("0-%d", count-1)
		if atOnce > 0 {
			array += fmt.Sprintf("%%%d", atOnce)
		} else {
			atOnce = count
		}
		properties["Array"] = value.String(array)
		resource.PropertyPlaces = resource.PropertyPlaces.With("Array", o.at("scale").Place())
		export := fmt.Sprintf(`export SCALE_INDEX="$BELAY_TASK" SCALE_COUNT=%d SCALE_MAX=%d`, count, atOnce)
		prologue = append(prologue, value.String(export))
	}
	properties["Setup"] = lines(prologue)
	if modules := o.list("modules"); len(modules) > 0 {
		properties["Modules"] = value.List(modules...)
	}
}

func (o *options) count(key string) int64 {
	v := o.scalar(key)
	n, ok := v.AsInt()
	if v.IsScalar() && (!ok || n < 0) {
		o.errorf(o.at(key), "must be a whole number, but is %s.", v)
	}
	return n
}

// inWorkspace is a job's properties, which lack only the workspace's path.
type inWorkspace struct {
	properties map[string]value.Value
	workspace  string
}

func (w inWorkspace) Eval(resolver template.Resolver) (value.Value, error) {
	folder, err := resolver.Ref(w.workspace)
	properties := maps.Clone(w.properties)
	maps.DeleteFunc(properties, func(_ string, v value.Value) bool { return v.IsNull() })
	properties["Workspace"] = folder
	properties["Environment"] = value.Map(map[string]value.Value{"CURRENT_WORKDIR": folder, "CFY_JOB_NAME": properties["Name"]})
	return value.Map(properties), err
}
