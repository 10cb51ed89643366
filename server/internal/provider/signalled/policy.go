package signalled

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// AdjustmentType is how a policy's number is read.
type AdjustmentType uint8

// The adjustment types.
const (
	ChangeInCapacity AdjustmentType = iota
	ExactCapacity
	PercentChangeInCapacity
)

// Adjustment is what a scaling policy does.
type Adjustment struct {
	// Group is the Ref of the group.
	Group   string
	Type    AdjustmentType
	Amount  float64
	MinStep int
	// Cooldown is nil to use the group's.
	Cooldown *time.Duration
}

// policyNames are the names of a scaling policy's properties, which differ between AWS and Heat.
type policyNames struct {
	group, kind, amount, cooldown, minStep string
	kinds                                  []string // by AdjustmentType
}

var (
	awsPolicy = policyNames{
		"AutoScalingGroupName", "AdjustmentType", "ScalingAdjustment", "Cooldown", "MinAdjustmentStep",
		[]string{"ChangeInCapacity", "ExactCapacity", "PercentChangeInCapacity"},
	}
	heatPolicy = policyNames{
		"auto_scaling_group_id", "adjustment_type", "scaling_adjustment", "cooldown", "min_adjustment_step",
		[]string{"change_in_capacity", "exact_capacity", "percent_change_in_capacity"},
	}
	awsPolicyType  = awsPolicy.declare("Heat::AutoScaling::ScalingPolicy", "AlarmUrl")
	heatPolicyType = heatPolicy.declare("OS::Heat::ScalingPolicy", "alarm_url", "signal_url")
)

func (s policyNames) declare(name string, urls ...string) *provider.Type {
	attributes := map[string]provider.Attribute{}
	for _, url := range urls {
		attributes[url] = provider.Attribute{}
	}
	return &provider.Type{
		Name: name, Unmarked: true, Dataless: true, SurvivesRestart: true, Follows: true, Attributes: attributes,
		Properties: map[string]provider.Property{
			s.group:    {Kind: provider.String, Required: true},
			s.kind:     {Kind: provider.String, Required: true},
			s.amount:   {Kind: provider.Number, Required: true},
			s.cooldown: {Kind: provider.Number},
			s.minStep:  {Kind: provider.Integer},
		},
		Check: func(properties value.Value) []provider.Problem {
			problems := slices.Concat(
				provider.CheckChoice(properties, s.kind, s.kinds...),
				provider.CheckRange(properties, s.amount, -1e6, 1e6),
				provider.CheckRange(properties, s.cooldown, 0, 1e9),
				provider.CheckRange(properties, s.minStep, 0, 1e6),
			)
			percent := s.kinds[PercentChangeInCapacity]
			if kind := properties.Get(s.kind); kind.IsScalar() && kind.Text() != percent && !properties.Get(s.minStep).IsNull() {
				problems = append(problems, provider.Problemf(s.minStep, "applies only to %s. Remove it.", percent))
			}
			return problems
		},
	}
}

// AdjustmentOf reads the properties of a resource whose role is Policy.
func AdjustmentOf(typeName string, properties value.Value) Adjustment {
	s := heatPolicy
	if strings.HasPrefix(typeName, "Heat::") {
		s = awsPolicy
	}
	amount, _ := properties.Get(s.amount).AsFloat()
	step, _ := properties.Get(s.minStep).AsInt()
	adjustment := Adjustment{
		Group: properties.Get(s.group).Text(), Amount: amount, MinStep: int(step),
		Type: AdjustmentType(slices.Index(s.kinds, properties.Get(s.kind).Text())),
	}
	if cooldown := properties.Get(s.cooldown); !cooldown.IsNull() {
		adjustment.Cooldown = new(seconds(cooldown))
	}
	return adjustment
}

// restarterType's InstanceId changes in place, so that the restarter's URL stays the same when its instance is replaced.
var restarterType = &provider.Type{
	Name: "OS::Heat::HARestarter", Unmarked: true, Dataless: true, SurvivesRestart: true, Follows: true,
	Properties: map[string]provider.Property{"InstanceId": {Kind: provider.String, Required: true}},
	Attributes: map[string]provider.Attribute{"AlarmUrl": {}},
}

// InstanceOf reads the properties of a resource whose role is Restarter.
func InstanceOf(properties value.Value) string { return properties.Get("InstanceId").Text() }

// userType is only a name for its access keys, which all have the same few rights.
var userType = &provider.Type{
	Name: "Heat::IAM::User", Unmarked: true, Dataless: true,
	Lacks: []string{"Groups", "LoginProfile", "Path", "Policies"},
}

var accessKeyType = &provider.Type{
	Name: "Heat::IAM::AccessKey", Unmarked: true, Dataless: true,
	Properties: map[string]provider.Property{
		"UserName": {Kind: provider.String, Required: true, Replaces: true},
		"Serial":   {Kind: provider.Integer, Replaces: true},
		"Status":   {Kind: provider.String, Default: value.String("Active")},
	},
	Attributes: map[string]provider.Attribute{"SecretAccessKey": {}, "UserName": {}},
	Check: func(properties value.Value) []provider.Problem {
		return provider.CheckChoice(properties, "Status", "Active", "Inactive")
	},
}

// IsActive reads the properties of a resource whose role is AccessKey.
func IsActive(properties value.Value) bool { return properties.Get("Status").Text() == "Active" }

type accessKey struct{ addressed }

func (k accessKey) Read(ctx context.Context, object provider.Object) (provider.State, error) {
	state, err := k.addressed.Read(ctx, object)
	state.Attributes = map[string]value.Value{
		"SecretAccessKey": value.String(k.mailboxes.Secret(object.Mark.Token)).Sensitive(), "UserName": object.Properties.Get("UserName"),
	}
	return state, err
}
