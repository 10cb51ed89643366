package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// The three forms of scaling group. The last two are made of Heat's AWS-named types.
const (
	heatGroupType     = "OS::Heat::AutoScalingGroup"
	awsGroupType      = "Heat::AutoScaling::AutoScalingGroup"
	instanceGroupType = "OS::Heat::InstanceGroup"

	launchType    = "Heat::AutoScaling::LaunchConfiguration"
	instanceType  = "Heat::EC2::Instance"
	enrolmentType = "Heat::ElasticLoadBalancing::Member"

	maxGroupSize = 10_000
)

// groupForm is the names that a form gives things. A missing one is empty.
type groupForm struct{ least, most, desired, cooldown, rollingPolicy string }

var groupForms = map[string]groupForm{
	heatGroupType:     {"min_size", "max_size", "desired_capacity", "cooldown", ""},
	awsGroupType:      {"MinSize", "MaxSize", "DesiredCapacity", "Cooldown", "AutoScalingRollingUpdate"},
	instanceGroupType: {"Size", "Size", "", "", "RollingUpdate"},
}

func groupType(name string) *provider.Type {
	form := groupForms[name]
	t := &provider.Type{
		Name: name, Check: form.check, Attributes: map[string]provider.Attribute{"InstanceList": {}},
		Properties: map[string]provider.Property{
			"LaunchConfigurationName": {Kind: provider.String, Required: true},
			"AvailabilityZones":       {Kind: provider.StringList},
			"LoadBalancerNames":       {Kind: provider.StringList},
			"Tags":                    {Kind: provider.List},
		},
	}
	switch name {
	case heatGroupType:
		t.Properties = map[string]provider.Property{"resource": {Kind: provider.Map, Required: true}, "rolling_updates": {Kind: provider.Map}}
		t.Attributes = map[string]provider.Attribute{"current_size": {}, "refs": {}, "members": {}}
	case awsGroupType:
		t.Properties["VPCZoneIdentifier"] = provider.Property{Kind: provider.StringList}
		t.Lacks = []string{"HealthCheckGracePeriod", "HealthCheckType", "InstanceId"}
	}
	size := provider.Property{Kind: provider.Integer, Required: true}
	maps.Copy(t.Properties, map[string]provider.Property{form.least: size, form.most: size})
	if form.desired != "" {
		t.Properties[form.desired], t.Properties[form.cooldown] = provider.Property{Kind: provider.Integer}, provider.Property{Kind: provider.Number}
	}
	return t
}

func (f groupForm) check(properties value.Value) []provider.Problem {
	problems := slices.Concat(provider.CheckRange(properties, f.least, 0, maxGroupSize), provider.CheckRange(properties, f.most, 0, maxGroupSize),
		provider.CheckRange(properties, f.cooldown, 0, 1e9))
	least, leastKnown := properties.Get(f.least).AsFloat()
	most, mostKnown := properties.Get(f.most).AsFloat()
	for _, name := range []string{f.least, f.most, f.desired} {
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
		return append(problems, provider.Problemf(f.least, "is greater than %s. Lower it, or raise that.", f.most))
	}
	return append(problems, provider.CheckRange(properties, f.desired, least, most)...)
}

// readGroup reads a resource that is a scaling group, and does nothing for another.
func (s *Scope) readGroup(d *Desired, updatePolicy value.Value) (err error) {
	form, isGroup := groupForms[d.Type.Name]
	if !isGroup {
		return nil
	}
	properties := d.Spec.Properties
	g := &group{}
	whole := func(name string) int {
		n, _ := properties.Get(name).AsInt()
		g.undecided = g.undecided || properties.Get(name).IsUnknown()
		return int(n)
	}
	g.least, g.most, g.cooldown = whole(form.least), whole(form.most), seconds(properties.Get(form.cooldown))
	if !properties.Get(form.desired).IsNull() {
		g.desired = new(whole(form.desired))
	}
	d.group = g
	if d.Type.Name == heatGroupType {
		g.rolling, err = readRolling(properties.Get("rolling_updates"), "min_in_service", "max_batch_size", "pause_time")
		return cmp.Or(err, g.readMember(properties.Get("resource")))
	}
	if err := onlyKeys(updatePolicy, "UpdatePolicy", form.rollingPolicy); err != nil {
		return err
	}
	if settings := updatePolicy.Get(form.rollingPolicy); !settings.IsNull() {
		g.rolling, err = readRolling(settings, "MinInstancesInService", "MaxBatchSize", "PauseTime")
	}
	return cmp.Or(err, s.readLaunch(d))
}

func (g *group) readMember(definition value.Value) error {
	typeName := definition.Get("type")
	g.memberType, g.writtenType, g.properties = typeName.Text(), definition.Get("written_type").Text(), definition.Get("properties")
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
	return onlyKeys(definition, "resource", "type", "properties", "metadata", "written_type")
}

// readLaunch makes instances of the launch configuration that the group refers to.
func (s *Scope) readLaunch(d *Desired) error {
	g, properties := d.group, d.Spec.Properties
	name := properties.Get("LaunchConfigurationName")
	var found []value.Value
	for _, resource := range s.Resources {
		if resource.Type != launchType || !slices.Contains(d.Resource.DependsOn, resource.ID) {
			continue
		}
		if launch, _ := s.result(resource.ID); launch.Ref.Equal(name) || launch.Ref.IsUnknown() && name.IsUnknown() {
			found = append(found, launch.Attributes["Definition"])
		}
	}
	if len(found) == 0 && !name.IsUnknown() {
		return errors.New("its LaunchConfigurationName is no launch configuration of this template. Refer to one")
	}
	zones, balancers, subnets := properties.Get("AvailabilityZones"), properties.Get("LoadBalancerNames"), properties.Get("VPCZoneIdentifier")
	if len(found) != 1 || found[0].Kind() != value.KindMap || zones.IsUnknown() || balancers.IsUnknown() || subnets.IsUnknown() {
		g.undecided = true
		return nil
	}
	fields := found[0].Fields()
	if fields["Tags"] = properties.Get("Tags"); subnets.Len() > 0 {
		fields["SubnetId"] = subnets.Items()[0]
	}
	g.memberType, g.writtenType, g.properties = instanceType, "AWS::EC2::Instance", value.Map(fields)
	g.zones, g.balancers = zones.Items(), balancers.Items()
	return nil
}

func readRolling(settings value.Value, minInService, batchSize, pause string) (*rolling, error) {
	least, leastErr := wholeNumber(settings, minInService, 0, 0, maxGroupSize)
	size, sizeErr := wholeNumber(settings, batchSize, 1, 1, maxGroupSize)
	wait, waitErr := duration(settings, pause, 0, time.Hour)
	return &rolling{least, size, wait}, cmp.Or(onlyKeys(settings, "a rolling update", minInService, batchSize, pause), leastErr, sizeErr, waitErr)
}

func onlyKeys(settings value.Value, what string, allowed ...string) error {
	if kind := settings.Kind(); kind != value.KindMap && kind != value.KindNull && kind != value.KindUnknown {
		return fmt.Errorf("%s must be a map, but is %s", what, kind)
	}
	for _, key := range settings.Keys() {
		if !slices.Contains(allowed, key) {
			return fmt.Errorf("Belay does not support %s in %s.%s", key, what, cmp.Or(template.DidYouMean(key, allowed), " Remove it."))
		}
	}
	return nil
}
