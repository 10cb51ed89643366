package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/record"
)

const (
	nestedStack = "AWS::CloudFormation::Stack"
	cells       = "Belay::Cells"
	group       = "OS::Heat::AutoScalingGroup"
	policy      = "OS::Heat::ScalingPolicy"
	restarter   = "OS::Heat::HARestarter"
	// A group has from fewestMembers to mostMembers.
	fewestMembers, mostMembers = 1, 3
	// input is how a nested template refers to what its parent passes in.
	input = "In"
)

// model is a generated template. A node refers only to those before it.
type model []node

type node struct {
	id, typeName string
	name, kind   string
	size         int
	uses         []string
	parent       string // for a nest, what it passes in
	after        []string
	retain       bool
	// restarts gives it a restarter.
	restarts bool
	members  model
	cells    map[string]int // name → the kind of what is in it
}

func (n node) isNest() bool { return n.members != nil }

// referable leaves out links, which nothing can use, and nests with no output.
func (n node) referable() bool {
	switch n.typeName {
	case nestedStack:
		return n.members.output() != ""
	case cells:
		return n.members.output() != "" && len(n.cells) > 0
	}
	return n.typeName != link && n.typeName != group
}

// output is the ID of the node that a template publishes, or "".
func (m model) output() string {
	for _, n := range slices.Backward(m) {
		if n.referable() {
			return n.id
		}
	}
	return ""
}

func (m model) find(id string) node {
	return m[slices.IndexFunc(m, func(n node) bool { return n.id == id })]
}

// generator makes and changes models.
type generator struct {
	*rand.Rand
	serial int
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, items ...T) T { return items[g.IntN(len(items))] }

func (g *generator) model(depth int, inCell bool) model {
	m := model{}
	for range 1 + g.IntN(max(4-2*depth, 2)) {
		m = append(m, g.node(m, depth, inCell))
	}
	return m
}

func (g *generator) node(earlier model, depth int, inCell bool) node {
	g.serial++
	n := node{id: fmt.Sprint("R", g.serial), typeName: thing, kind: "a", name: g.name()}
	switch roll := g.IntN(14); {
	case roll == 0 && depth < 2:
		n.typeName, n.members = nestedStack, g.model(depth+1, inCell)
	case roll == 1 && depth < 2:
		n.typeName, n.members, n.cells = cells, g.model(depth+1, true), map[string]int{"c0": 0, "c1": 0}
	case roll == 13 && depth == 0:
		n.typeName = group
	case roll < 5 && !inCell: // every cell would want the one name
		n.typeName = pick(g, named, named, link)
	}
	n.restarts = depth == 0 && (n.typeName == thing || n.typeName == named) && g.oneIn(5)
	if n.retain = !n.isNest() && n.typeName != group && g.oneIn(12); n.retain {
		n.kind = "retained" // so that it never takes over an object that uses others
	}
	g.wire(&n, earlier, depth)
	return n
}

// name repeats now and then, so that one resource wants what another has.
func (g *generator) name() string { return fmt.Sprint("name", g.IntN(12)) }

func (g *generator) wire(n *node, earlier model, depth int) {
	n.uses, n.parent, n.after = nil, "", nil
	if depth > 0 && g.oneIn(2) {
		n.parent = input
	}
	for _, other := range earlier {
		switch roll := g.IntN(8); {
		case roll == 0:
			n.after = append(n.after, other.id)
		case roll == 1 || roll < 4 && n.isNest():
			n.parent = other.id
		case roll < 4:
			n.uses = append(n.uses, other.id)
		}
	}
	// What is retained would rightly keep what it uses from ever being deleted.
	if n.retain {
		n.uses, n.parent = nil, ""
	}
}

// evolve returns a changed copy.
func (g *generator) evolve(m model, depth int, inCell bool) model {
	m = slices.Clone(m)
	for range 1 + g.IntN(3) {
		i := g.IntN(len(m))
		n := &m[i]
		switch roll := g.IntN(10); {
		case roll == 0 && len(m) > 1:
			m = slices.Delete(m, i, i+1)
		case roll == 1:
			m = append(m, g.node(m, depth, inCell))
		case roll == 2: // turns dependencies round
			slices.Reverse(m)
			for i := range m {
				g.wire(&m[i], m[:i], depth)
			}
		case roll == 3:
			g.wire(n, m[:i], depth)
		case roll == 4: // another type under the same logical ID
			id := n.id
			*n = g.node(m[:i], depth, inCell)
			n.id = id
		case n.typeName == cells && roll < 8:
			n.cells = maps.Clone(n.cells)
			if name := pick(g, "c0", "c1", "c2"); g.oneIn(3) {
				delete(n.cells, name)
			} else {
				n.cells[name]++
			}
		case n.isNest():
			n.members = g.evolve(n.members, depth+1, inCell || n.typeName == cells)
		case roll < 7:
			n.size++
		case roll < 9:
			n.name, n.kind = g.name(), n.kind+"b"
		default:
			n.kind += "c" // a replacement that keeps its name
		}
	}
	return m
}

// repaired drops the references that a change has left leading nowhere.
func (m model) repaired() model {
	m = slices.Clone(m)
	for i := range m {
		n := &m[i]
		absent := func(id string) bool { return !slices.ContainsFunc(m[:i], func(o node) bool { return o.id == id }) }
		dangling := func(id string) bool { return id != input && (absent(id) || !m.find(id).referable()) }
		n.uses, n.after = slices.DeleteFunc(slices.Clone(n.uses), dangling), slices.DeleteFunc(slices.Clone(n.after), absent)
		if dangling(n.parent) {
			n.parent = ""
		}
		if n.isNest() {
			n.members = n.members.repaired()
		}
	}
	return m
}

type fields = map[string]any

// bundle renders the templates. The root's output is exported under a name, unless that is empty.
func (m model) bundle(export string) *record.Bundle {
	bundle := &record.Bundle{Entry: "root.json", Files: map[string][]byte{}}
	m.render(bundle, bundle.Entry, export)
	return bundle
}

func (m model) render(bundle *record.Bundle, file, export string) {
	resources := fields{}
	for _, n := range m {
		properties := fields{}
		resource := fields{"Type": n.typeName, "Properties": properties}
		if len(n.after) > 0 {
			resource["DependsOn"] = n.after
		}
		// Written out, the policy holds for an imported object too.
		resource["DeletionPolicy"] = "Delete"
		if n.retain {
			resource["DeletionPolicy"] = "Retain"
		}
		resources[n.id] = resource
		if n.restarts {
			resources[n.id+"Restarter"] = fields{"Type": restarter, "Properties": fields{"InstanceId": fields{"Ref": n.id}}}
		}
		inner := strings.TrimSuffix(file, "json") + n.id + ".json"
		switch n.typeName {
		case nestedStack:
			properties["TemplateURL"], properties["Parameters"] = inner, fields{input: m.reference(n.parent), "Variant": fields{"Ref": "Variant"}}
			n.members.render(bundle, inner, "")
		case cells:
			each := fields{}
			for name, variant := range n.cells {
				each[name] = fields{input: m.reference(n.parent), "Variant": fmt.Sprint(variant)}
			}
			properties["Template"], properties["Cells"] = inner, each
			n.members.render(bundle, inner, "")
		case group:
			member := fields{}
			m.describe(n, member)
			properties["min_size"], properties["max_size"] = fewestMembers, mostMembers
			properties["resource"] = fields{"type": thing, "properties": member}
			for name, step := range map[string]int{"Grow": 1, "Shrink": -1} {
				resources[n.id+name] = fields{"Type": policy, "Properties": fields{
					"auto_scaling_group_id": fields{"Ref": n.id}, "adjustment_type": "change_in_capacity", "scaling_adjustment": step,
				}}
			}
		default:
			m.describe(n, properties)
		}
	}
	text := fields{"Type": "String", "Default": ""}
	out := fields{"Value": m.reference(m.output())}
	if export != "" {
		out["Export"] = fields{"Name": export}
	}
	bundle.Files[file], _ = json.Marshal(fields{
		"Parameters": fields{input: text, "Variant": text}, "Resources": resources, "Outputs": fields{"Out": out},
	})
}

func (m model) describe(n node, properties fields) {
	uses := []any{}
	for _, id := range n.uses {
		uses = append(uses, m.reference(id))
	}
	properties["Kind"], properties["Size"] = fields{"Fn::Sub": n.kind + "${Variant}"}, n.size
	properties["Uses"], properties["Parent"] = uses, m.reference(n.parent)
	if n.typeName == named || n.typeName == link {
		properties["Name"] = n.name
	}
	if register := m.register(n); register != "" {
		properties["Note"] = fields{"Fn::Join": []any{",", fields{"Fn::GetAtt": []string{register, "Registered"}}}}
	}
}

// register is the set of cells whose names a node lists, or "".
func (m model) register(n node) string {
	for _, id := range slices.Concat(n.after, n.uses) {
		if m.find(id).typeName == cells {
			return id
		}
	}
	return ""
}

func (m model) reference(id string) any {
	switch {
	case id == "":
		return ""
	case id == input || !m.find(id).isNest():
		return fields{"Ref": id}
	case m.find(id).typeName == cells:
		return fields{"Fn::GetAtt": []string{id, "Outputs." + m.find(id).cellNames()[0] + ".Out"}}
	default:
		return fields{"Fn::GetAtt": []string{id, "Outputs.Out"}}
	}
}

func (n node) cellNames() []string { return slices.Sorted(maps.Keys(n.cells)) }

// expectation is what the cloud should hold at a path. It is worked out from the
// model alone, with none of Belay's code.
type expectation struct {
	Type, Kind, Size, Note string
	Uses                   []string // paths
}

// anyMember stands for the number of a group's member, which is Belay's to choose.
const anyMember = "/*"

// expect adds what a template means to all, and returns the path that it publishes.
func (m model) expect(all map[string]expectation, prefix, passedIn, variant string) string {
	paths := map[string]string{input: passedIn}
	for _, n := range m {
		path := prefix + n.id
		switch n.typeName {
		case nestedStack:
			paths[n.id] = n.members.expect(all, path+"/", paths[n.parent], variant)
		case cells:
			for _, name := range slices.Backward(n.cellNames()) {
				paths[n.id] = n.members.expect(all, path+"/"+name+"/", paths[n.parent], fmt.Sprint(n.cells[name]))
			}
		default:
			paths[n.id] = path
			expected := expectation{Type: n.typeName, Kind: n.kind + variant, Size: fmt.Sprint(n.size)}
			for _, id := range append(slices.Clone(n.uses), n.parent) {
				if paths[id] != "" {
					expected.Uses = append(expected.Uses, paths[id])
				}
			}
			if register := m.register(n); register != "" {
				expected.Note = strings.Join(m.find(register).cellNames(), ",")
			}
			if n.typeName == group {
				expected.Type, path = thing, path+anyMember
			}
			all[path] = expected
		}
	}
	return paths[m.output()]
}

// renamed returns a copy in which a node has another logical ID.
func (m model) renamed(from, to string) model {
	swap := func(id string) string {
		if id == from {
			return to
		}
		return id
	}
	m = slices.Clone(m)
	for i, n := range m {
		n.id, n.parent, n.uses, n.after = swap(n.id), swap(n.parent), slices.Clone(n.uses), slices.Clone(n.after)
		for _, ids := range [][]string{n.uses, n.after} {
			for j := range ids {
				ids[j] = swap(ids[j])
			}
		}
		m[i] = n
	}
	return m
}
