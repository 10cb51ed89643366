package blueprint

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// role is what a node type, or a relationship type, means to Belay.
type role uint8

const (
	unserved role = iota
	cluster
	plainJob
	singularityJob
	// superseded nodes supply credentials or monitoring, as the target does.
	superseded

	managedBy // a job's relationship to its cluster
	ordering
)

var nodeRoles = map[string]role{
	"hpc.nodes.Compute":                      cluster,
	"hpc.nodes.WorkloadManager":              cluster,
	"croupier.nodes.WorkloadManager":         cluster,
	"croupier.nodes.InfrastructureInterface": cluster,
	"hpc.nodes.job":                          plainJob,
	"hpc.nodes.Job":                          plainJob,
	"croupier.nodes.Job":                     plainJob,
	"hpc.nodes.singularity_job":              singularityJob,
	"hpc.nodes.SingularityJob":               singularityJob,
	"croupier.nodes.SingularityJob":          singularityJob,
	"croupier.nodes.Vault":                   superseded,
	"croupier.nodes.HPCExporter":             superseded,
}

var relationshipRoles = map[string]role{
	"job_contained_in_hpc":                managedBy,
	"job_managed_by_wm":                   managedBy,
	"job_managed_by_interface":            managedBy,
	"task_managed_by_interface":           managedBy,
	"job_depends_on":                      ordering,
	"cloudify.relationships.depends_on":   ordering,
	"cloudify.relationships.connected_to": ordering,
	"retrieve_credentials_from_vault":     ordering,
	"interface_monitored_by":              ordering,
}

// node is a node template.
type node struct {
	*document.Node
	role role
	// properties are its own, over the defaults of the types it derives from.
	properties map[string]*document.Node
	// declared are the properties that the blueprint's own types add.
	declared map[string]bool
	cluster  *node
	after    []string
}

func (n *node) isJob() bool { return n.role == plainJob || n.role == singularityJob }

// ancestry follows derived_from through the blueprint's own types, nearest first,
// and returns the name that it ends at. That is empty for a cycle.
func ancestry(types section, name string) (own []*document.Node, base string) {
	for declared := types.byName[name]; declared != nil; declared = types.byName[name] {
		if slices.Contains(own, declared) {
			return own, ""
		}
		own = append(own, declared)
		name = text(declared.Get("derived_from"))
	}
	return own, name
}

func (p *pass) declare(written *document.Node) *node {
	n := &node{Node: written, properties: map[string]*document.Node{}, declared: map[string]bool{}}
	if written.Key == "" || strings.ContainsAny(written.Key, "/\x00\r\n") {
		p.errorf(written, "a node's name is one line of text with no slash.")
	}
	typeNode := at(written.Get("type"), written)
	own, base := ancestry(p.nodeTypes, text(written.Get("type")))
	n.role = nodeRoles[base]
	switch family, _, _ := strings.Cut(base, "."); {
	case n.role == superseded:
		p.notice(typeNode,
			"the target replaces this node: it holds the credentials, and Belay follows the jobs itself. The node is not used.")
		return n
	case n.role != unserved:
	case slices.Contains([]string{"cloudify", "croupier", "hpc", "im"}, family):
		p.unsupported(typeNode, "the node type %s", base)
		return n
	case base == "":
		p.errorf(typeNode, "the node needs a type that is, or derives from, one of the plugin's.")
		return n
	default:
		known := slices.AppendSeq(p.nodeTypes.names(), maps.Keys(nodeRoles))
		p.errorf(typeNode, "no import declares the type %s.%s", base, template.DidYouMean(base, known))
		return n
	}
	p.only(written, "type", "properties", "relationships", "description")
	for _, declared := range slices.Backward(own) {
		p.only(declared, "derived_from", "properties", "description")
		inherited := p.fields(declared.Get("properties"))
		if !p.spend(written, entryWeight*len(inherited)) {
			break
		}
		for _, property := range inherited {
			n.declared[property.Key] = true
			if property.Get("default") != nil {
				n.properties[property.Key] = property.Get("default")
			}
		}
	}
	return n
}

// only reports the keys of a map that are not among those that Belay serves.
func (p *pass) only(n *document.Node, served ...string) {
	for _, field := range p.fields(n) {
		if empty := !field.IsScalar() && len(field.Children) == 0; !empty && !slices.Contains(served, field.Key) {
			// A type's keys are reported again for each of its uses.
			if !p.spend(field, entryWeight) {
				return
			}
			p.unsupported(field, "%s", field.Key)
		}
	}
}

func (p *pass) relate(n *node) {
	for _, written := range p.children(n.Get("relationships"), document.List) {
		target := p.nodeNamed(text(written.Get("target")), site{at: at(written.Get("target"), written)})
		if target == nil || n.role == unserved || n.role == superseded {
			continue
		}
		own, base := ancestry(p.relationships, text(written.Get("type")))
		for _, declared := range append(own, written) {
			p.only(declared, "type", "target", "derived_from", "description")
		}
		switch relationshipRoles[base] {
		case managedBy:
			if !n.isJob() || n.cluster != nil || target.role != cluster && target.role != unserved {
				p.errorf(written, "%s leads from a job to its one cluster node.", base)
			}
			n.cluster = target
		case ordering:
		default:
			p.unsupported(written, "the relationship %s", base)
		}
		if target.role == cluster || target.isJob() {
			n.after = append(n.after, target.Key)
		}
	}
	if n.isJob() && n.cluster == nil {
		p.errorf(n.Node, "the job names no cluster. Relate it to one with task_managed_by_interface or job_managed_by_wm.")
	}
	n.after = slices.Compact(slices.Sorted(slices.Values(n.after)))
}

// property evaluates a node's property, which is null if it has none.
func (p *pass) property(n *node, name string, s site) value.Value {
	written := n.properties[name]
	if written == nil {
		return p.builtInDefault(n, name)
	}
	s = s.into(written)
	s.self = n
	return p.eval(template.ValueOf(written), s)
}

func (p *pass) builtInDefault(n *node, name string) value.Value {
	_, base := ancestry(p.nodeTypes, text(n.Get("type")))
	switch {
	case name == "skip_cleanup", name == "simulate":
		return value.Bool(false)
	case name == "job_prefix" && strings.HasPrefix(base, "hpc."):
		return value.String("cfyhpc")
	case name == "job_prefix":
		return value.String("croupier")
	}
	return value.Null()
}
