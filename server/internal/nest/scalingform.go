package nest

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/setting"
	"github.com/belay-run/belay/server/internal/template/value"
)

const (
	launchType         = "Heat::AutoScaling::LaunchConfiguration"
	instanceType       = "Heat::EC2::Instance"
	balancerMemberType = "Heat::ElasticLoadBalancing::Member"

	maxGroupSize = 10_000
)

// The three forms of scaling group. The last two are made of Heat's AWS-named types.
var (
	heatGroup     = newHeatGroup()
	awsGroup      = newAWSGroup()
	instanceGroup = newInstanceGroup("OS::Heat::InstanceGroup", sizing{least: "Size", most: "Size"}, "RollingUpdate")
)

// sizing is the names that a form gives the properties of its size. A missing one is empty.
type sizing struct{ least, most, desired, cooldown string }

// declare returns a type with those properties, and others.
func (s sizing) declare(name string, properties map[string]provider.Property) *provider.Type {
	properties[s.least] = provider.Property{Kind: provider.Integer, Required: true}
	properties[s.most] = provider.Property{Kind: provider.Integer, Required: true}
	if s.desired != "" {
		properties[s.desired] = provider.Property{Kind: provider.Integer}
		properties[s.cooldown] = provider.Property{Kind: provider.Number}
	}
	return &provider.Type{Name: name, Properties: properties, Check: s.check}
}

func (s sizing) check(properties value.Value) []provider.Problem {
	problems := slices.Concat(
		provider.CheckRange(properties, s.least, 0, maxGroupSize),
		provider.CheckRange(properties, s.most, 0, maxGroupSize),
		provider.CheckRange(properties, s.cooldown, 0, 1e9),
	)
	least, leastKnown := properties.Get(s.least).AsFloat()
	most, mostKnown := properties.Get(s.most).AsFloat()
	for _, name := range []string{s.least, s.most, s.desired} {
		if properties.Get(name).IsSensitive() {
			return append(problems, provider.Problemf(name, "the size of a group is shown, so it cannot be sensitive."))
		}
	}
	switch {
	case properties.Get("VPCZoneIdentifier").Len() > 1:
		return append(problems, provider.Problemf("VPCZoneIdentifier", "takes one subnet only."))
	case !leastKnown || !mostKnown:
		return problems
	case least > most:
		return append(problems, provider.Problemf(s.least, "is greater than %s. Lower it, or raise that.", s.most))
	}
	return append(problems, provider.CheckRange(properties, s.desired, least, most)...)
}

func (s sizing) read(properties value.Value) (spec groupSpec) {
	whole := func(name string) int {
		n, _ := properties.Get(name).AsInt()
		spec.undecided = spec.undecided || properties.Get(name).IsUnknown()
		return int(n)
	}
	spec.least = whole(s.least)
	spec.most = whole(s.most)
	spec.cooldown = setting.Seconds(properties.Get(s.cooldown))
	if !properties.Get(s.desired).IsNull() {
		spec.desired = new(whole(s.desired))
	}
	return spec
}

func newHeatGroup() *scalingGroup {
	size := sizing{least: "min_size", most: "max_size", desired: "desired_capacity", cooldown: "cooldown"}
	declared := size.declare("OS::Heat::AutoScalingGroup", map[string]provider.Property{
		"resource":        {Kind: provider.Map, Required: true},
		"rolling_updates": {Kind: provider.Map},
	})
	declared.Attributes = map[string]provider.Attribute{"current_size": {}, "refs": {}, "members": {}}
	return &scalingGroup{
		declared: declared,
		computed: []string{"outputs", "outputs_list", "refs_map"},
		prefixes: []string{"resource."},
		read: func(n Nest) (spec groupSpec, err error) {
			spec = size.read(n.Properties)
			spec.rolling, err = readRolling(n.Properties.Get("rolling_updates"), "min_in_service", "max_batch_size", "pause_time")
			err = cmp.Or(err, spec.readMember(n.Properties.Get("resource")))
			return spec, err
		},
		attributes: func(members []value.Value) map[string]value.Value {
			var refs []value.Value
			for _, member := range members {
				refs = append(refs, member.Get("ref"))
			}
			return map[string]value.Value{
				"members": value.List(members...), "refs": value.List(refs...), "current_size": value.Int(int64(len(refs))),
			}
		},
	}
}

func newAWSGroup() *scalingGroup {
	size := sizing{least: "MinSize", most: "MaxSize", desired: "DesiredCapacity", cooldown: "Cooldown"}
	group := newInstanceGroup("Heat::AutoScaling::AutoScalingGroup", size, "AutoScalingRollingUpdate")
	group.declared.Properties["VPCZoneIdentifier"] = provider.Property{Kind: provider.StringList}
	group.declared.Lacks = []string{"HealthCheckGracePeriod", "HealthCheckType", "InstanceId"}
	return group
}

// newInstanceGroup returns a form whose members follow a launch configuration.
// rollingPolicy is the key of its UpdatePolicy.
func newInstanceGroup(name string, size sizing, rollingPolicy string) *scalingGroup {
	declared := size.declare(name, map[string]provider.Property{
		"LaunchConfigurationName": {Kind: provider.String, Required: true},
		"AvailabilityZones":       {Kind: provider.StringList},
		"LoadBalancerNames":       {Kind: provider.StringList},
		"Tags":                    {Kind: provider.List},
	})
	declared.Attributes = map[string]provider.Attribute{"InstanceList": {}}
	declared.TakesUpdatePolicy = true
	return &scalingGroup{
		declared:   declared,
		attributes: instanceList,
		read: func(n Nest) (spec groupSpec, err error) {
			if err := setting.OnlyKeys(n.UpdatePolicy, "UpdatePolicy", rollingPolicy); err != nil {
				return spec, err
			}
			spec = size.read(n.Properties)
			if settings := n.UpdatePolicy.Get(rollingPolicy); !settings.IsNull() {
				spec.rolling, err = readRolling(settings, "MinInstancesInService", "MaxBatchSize", "PauseTime")
			}
			err = cmp.Or(err, spec.readLaunch(n))
			return spec, err
		},
	}
}

func instanceList(members []value.Value) map[string]value.Value {
	var addresses []string
	for _, member := range members {
		if !member.Get("attributes").Known() {
			return map[string]value.Value{"InstanceList": value.Unknown()}
		}
		addresses = append(addresses, member.Get("attributes").Get("PublicIp").Text())
	}
	return map[string]value.Value{"InstanceList": value.String(strings.Join(addresses, ","))}
}

// readMember reads the definition that each member follows.
func (g *groupSpec) readMember(definition value.Value) error {
	typeName := definition.Get("type")
	g.memberType = typeName.Text()
	g.writtenType = definition.Get("written_type").Text()
	g.properties = definition.Get("properties")
	switch {
	case definition.IsUnknown() || typeName.IsUnknown() || g.properties.IsUnknown():
		g.undecided = true
	case g.memberType == "" || typeName.IsSensitive():
		return errors.New("its resource needs a type, which cannot be sensitive")
	case g.properties.IsNull():
		g.properties = value.Map(nil)
	case g.properties.Kind() != value.KindMap:
		return errors.New("the properties of its resource must be a map")
	}
	return setting.OnlyKeys(definition, "resource", "type", "properties", "metadata", "written_type")
}

// readLaunch makes the members instances of the launch configuration that the group refers to.
func (g *groupSpec) readLaunch(n Nest) error {
	name := n.Properties.Get("LaunchConfigurationName")
	var found []value.Value
	for _, sibling := range n.Siblings.Resources {
		if sibling.Type != launchType || !slices.Contains(n.DependsOn, sibling.ID) {
			continue
		}
		if launch := n.Siblings.Result(sibling.ID); launch.Ref.Equal(name) || launch.Ref.IsUnknown() && name.IsUnknown() {
			found = append(found, launch.Attributes["Definition"])
		}
	}
	if len(found) == 0 && !name.IsUnknown() {
		return errors.New("its LaunchConfigurationName is no launch configuration of this template. Refer to one")
	}
	zones := n.Properties.Get("AvailabilityZones")
	balancers := n.Properties.Get("LoadBalancerNames")
	subnets := n.Properties.Get("VPCZoneIdentifier")
	if len(found) != 1 || found[0].Kind() != value.KindMap || zones.IsUnknown() || balancers.IsUnknown() || subnets.IsUnknown() {
		g.undecided = true
		return nil
	}
	fields := found[0].Fields()
	fields["Tags"] = n.Properties.Get("Tags")
	if subnets.Len() > 0 {
		fields["SubnetId"] = subnets.Items()[0]
	}
	g.memberType = instanceType
	g.writtenType = "AWS::EC2::Instance"
	g.properties = value.Map(fields)
	g.zones = zones.Items()
	g.balancers = balancers.Items()
	return nil
}

// readRolling takes the names that a form gives the three settings.
func readRolling(settings value.Value, minInService, batchSize, pause string) (*rollingUpdate, error) {
	least, leastErr := setting.WholeNumber(settings, minInService, 0, 0, maxGroupSize)
	size, sizeErr := setting.WholeNumber(settings, batchSize, 1, 1, maxGroupSize)
	wait, waitErr := setting.Duration(settings, pause, 0, time.Hour)
	keysErr := setting.OnlyKeys(settings, "a rolling update", minInService, batchSize, pause)
	return &rollingUpdate{minInService: least, batchSize: size, pause: wait}, cmp.Or(keysErr, leastErr, sizeErr, waitErr)
}
