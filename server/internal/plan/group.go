package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// A scaling group is a nest whose members are numbered. How many it has is on
// record, in its row's roster, and not in the template.
type group struct {
	least, most int
	desired     *int
	cooldown    time.Duration
	rolling     *rolling
	// undecided is set if the size or the members' type is not known yet.
	undecided bool

	memberType, writtenType string
	properties              value.Value
	zones, balancers        []value.Value

	// These are set by ChooseMembers.
	roster *record.Roster
	// cooling is the cooldown that starts once the members are in place.
	cooling time.Duration
	// rolls is whether the members that it has are to change.
	rolls, reverting bool
}

type rolling struct {
	minInService, batchSize int
	pause                   time.Duration
}

// Batch is members of a group that change together.
type Batch struct {
	*Scope
	// Pause comes after it, if it changed anything.
	Pause time.Duration
	// Surge members only keep the group in service while the others change.
	Surge bool
}

// ChooseMembers decides which members a scaling group is to have, and does nothing for
// another resource. A resize wins over the template; a rollback keeps the live roster.
// resizes is nil except in a reaction.
func (d *Desired) ChooseMembers(rows *Rows, resizes map[string]record.Resize, keepMembers bool) {
	g := d.group
	if g == nil {
		return
	}
	live, isNew := record.Roster{}, true
	if row := rows.LiveAt(d.Path); row != nil && row.Nest != nil && row.Nest.Roster != nil {
		live, isNew = *row.Nest.Roster, false
		if !row.Object.Properties.Equal(d.Spec.Properties) {
			g.cooling = g.cooldown
		}
	} else if keepMembers {
		live = d.rosterOf(rows)
		isNew = len(live.Members) == 0
	}
	size := len(live.Members)
	switch resize, asked := resizes[d.Path]; {
	case keepMembers && !isNew:
		g.cooling = 0
	case asked:
		size, g.cooling = resize.Size, resize.Cooldown
	default:
		// What policies have made of the size stands until the template says something new.
		if g.desired != nil && (live.Desired == nil || *live.Desired != *g.desired) {
			size = *g.desired
		}
		if size = min(max(size, g.least), g.most); isNew {
			g.cooling = g.cooldown
		}
	}
	g.roster = &record.Roster{
		Members: slices.Clone(live.Members[max(len(live.Members)-size, 0):]), Next: live.Next, CoolsUntil: live.CoolsUntil,
		Min: g.least, Max: g.most, Desired: g.desired, Cooldown: g.cooldown, Definition: d.definition(),
	}
	behind := g.rolling != nil && resizes == nil && slices.ContainsFunc(rows.Within(d.Path), func(row *record.Resource) bool { return row.Outdated })
	g.rolls, g.reverting = len(g.roster.Members) > 0 && (behind || live.Definition != g.roster.Definition), keepMembers
	for ; len(g.roster.Members) < size; g.roster.Next++ {
		g.roster.Members = append(g.roster.Members, g.roster.Next)
	}
}

// rosterOf tells a group's members by their paths, for a recovery, which has no roster.
func (d *Desired) rosterOf(rows *Rows) (roster record.Roster) {
	for _, row := range rows.Within(d.Path) {
		name, _, _ := strings.Cut(strings.TrimPrefix(row.Path, d.Path+"/"), "/")
		if number, err := strconv.Atoi(name); err == nil && row.Path != d.Path && !slices.Contains(roster.Members, number) {
			roster.Members, roster.Next = append(roster.Members, number), max(roster.Next, number+1)
		}
	}
	slices.Sort(roster.Members)
	return roster
}

// definition identifies what members are made from. That includes their template.
func (d *Desired) definition() string {
	parts := []value.Value{value.String(d.group.memberType), d.group.properties, value.List(d.group.zones...)}
	if IsNest(d.group.memberType) {
		parts = append(parts, value.String(d.source.Revision.BundleID))
	}
	if whole := value.List(parts...); whole.Known() {
		return BaselineOf(0, whole).Digest
	}
	return ""
}

// Roster returns the roster of a group whose members were in place at a time, or nil.
func (d *Desired) Roster(now time.Time) *record.Roster {
	if d.group == nil {
		return nil
	}
	roster := *d.group.roster
	if end := now.Add(d.group.cooling); d.group.cooling > 0 && end.After(roster.CoolsUntil) {
		roster.CoolsUntil = end
	}
	return &roster
}

func (d *Desired) groupGraph() *template.Graph {
	if d.group.roster == nil {
		d.ChooseMembers(NewRows(d.source.Types, nil), nil, false)
	}
	graph := &template.Graph{Undecided: d.group.undecided}
	if !graph.Undecided {
		graph.Resources = d.members("", d.group.roster.Members)
	}
	return graph
}

// members declares members, each followed by its places in the group's balancers.
func (d *Desired) members(prefix string, numbers []int) (resources []*template.Resource) {
	g := d.group
	for _, number := range numbers {
		id, properties := prefix+strconv.Itoa(number), g.properties
		if len(g.zones) > 0 {
			fields := properties.Fields()
			fields["AvailabilityZone"] = g.zones[number%len(g.zones)]
			properties = value.Map(fields)
		}
		resources = append(resources, &template.Resource{
			ID: id, Type: g.memberType, WrittenType: g.writtenType, Place: d.Resource.Place, Properties: template.Constant{Value: properties},
			PropertyPlaces: template.Places{}.With("TemplateURL", d.placeOf("TemplateURL")), Expand: d.Resource.Expand,
		})
		for i, balancer := range g.balancers {
			resources = append(resources, &template.Resource{
				ID: fmt.Sprintf("%s.balancer%d", id, i), Type: enrolmentType, Place: d.placeOf("LoadBalancerNames"),
				Properties: enrolment{balancer, id}, DependsOn: []string{id},
			})
		}
	}
	return resources
}

// enrolment gives the properties of an instance's place in a load balancer.
type enrolment struct {
	balancer value.Value
	member   string
}

func (e enrolment) Eval(resolver template.Resolver) (value.Value, error) {
	instance, err := resolver.Ref(e.member)
	return value.Map(map[string]value.Value{"LoadBalancerName": e.balancer, "InstanceId": instance}), err
}

// Batches splits the members of a nest for a rolling update. They share the
// scope's results, so they must be run one after another.
func (d *Desired) Batches(members *Scope) (batches []Batch) {
	g := d.group
	if g == nil || g.rolling == nil || !g.rolls && !g.reverting || len(g.roster.Members) == 0 {
		return []Batch{{Scope: members}}
	}
	part := func(prefix string, numbers []int) *Scope {
		graph := &template.Graph{Resources: d.members(prefix, numbers)}
		return &Scope{Graph: graph, Source: members.Source, inherited: members.inherited, results: members.results}
	}
	size := len(g.roster.Members)
	batchSize := min(g.rolling.batchSize, size)
	// A replacement is made beside its original, but a member that changes in place is out of service.
	if surge := min(g.rolling.minInService, size) + batchSize - size; surge > 0 && !g.reverting {
		batches = append(batches, Batch{Scope: part("spare", g.roster.Members[:surge]), Surge: true})
	}
	for numbers := range slices.Chunk(g.roster.Members, batchSize) {
		batch := Batch{Scope: part("", numbers)}
		if !g.reverting {
			batch.Pause = g.rolling.pause
		}
		batches = append(batches, batch)
	}
	batches[len(batches)-1].Pause = 0
	return batches
}

// groupOutputs lists each member with its Ref and attributes, from which a dialect
// can compute whatever it offers.
func (d *Desired) groupOutputs(members *Scope) provider.Outputs {
	var entries, refs []value.Value
	var addresses []string
	addressesKnown := true
	for _, number := range d.group.roster.Members {
		entry := members.entry(strconv.Itoa(number), d.group.memberType)
		entries, refs = append(entries, entry), append(refs, entry.Get("ref"))
		attributes := entry.Get("attributes")
		addresses, addressesKnown = append(addresses, attributes.Get("PublicIp").Text()), addressesKnown && attributes.Known()
	}
	outputs := provider.Outputs{Ref: value.String(d.source.stackName(d.declaredPath)), Attributes: map[string]value.Value{
		"members": value.List(entries...), "refs": value.List(refs...), "current_size": value.Int(int64(len(refs))),
	}}
	if d.Type.Name != heatGroupType {
		outputs.Attributes = map[string]value.Value{"InstanceList": value.Unknown()}
		if addressesKnown {
			outputs.Attributes["InstanceList"] = value.String(strings.Join(addresses, ","))
		}
	}
	return outputs
}

// entry describes a member of a group, which has been Set.
func (s *Scope) entry(name, typeName string) value.Value {
	member, _ := s.result(name)
	ref, attributes := member.Ref, value.Map(member.Attributes)
	switch {
	case member.absent != nil && member.absent.IsUnknown():
		attributes = value.Unknown()
	case typeName == stackType:
		attributes = attributes.Get("Outputs")
		if own := attributes.Get("OS::stack_id"); !own.IsNull() {
			ref = own
		}
	}
	return value.Map(map[string]value.Value{"name": value.String(name), "ref": ref, "attributes": attributes})
}

// ShownType is the resource's type as its template spells it.
func (d *Desired) ShownType() string { return cmp.Or(d.Resource.WrittenType, d.Type.Name) }
