package openstack

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// ruleList is a property that holds rules.
type ruleList struct {
	property, direction string
	fields              map[string]field
}

// ruleSet is all of a type's properties that hold rules.
type ruleSet []ruleList

var (
	heatRules = ruleSet{{"rules", "ingress", map[string]field{
		"direction": fixed("direction", provider.String), "ethertype": fixed("ethertype", provider.String),
		"protocol": fixed("protocol", provider.String), "remote_ip_prefix": fixed("remote_ip_prefix", provider.String),
		"port_range_min": fixed("port_range_min", provider.Integer), "port_range_max": fixed("port_range_max", provider.Integer),
		"remote_group_id": fixed("remote_group_id", provider.String).naming(securityGroups), "remote_mode": {},
	}}}
	awsRuleFields = map[string]field{
		"IpProtocol": fixed("protocol", provider.String), "CidrIp": fixed("remote_ip_prefix", provider.String),
		"FromPort": fixed("port_range_min", provider.Integer), "ToPort": fixed("port_range_max", provider.Integer),
		"SourceSecurityGroupId":   fixed("remote_group_id", provider.String).naming(securityGroups),
		"SourceSecurityGroupName": fixed("remote_group_id", provider.String).naming(securityGroups),
	}
	awsRules = ruleSet{{"SecurityGroupIngress", "ingress", awsRuleFields}, {"SecurityGroupEgress", "egress", awsRuleFields}}
)

var securityGroup = resource{
	name: "OS::Neutron::SecurityGroup", at: securityGroups, copied: []string{"show"},
	fields: map[string]field{
		"name":        mutable("name", provider.String),
		"description": mutable("description", provider.String),
		"rules":       mutable("", provider.List),
	},
	check: heatRules.check, complete: heatRules.complete, observe: heatRules.observe,
}

var awsSecurityGroup = resource{
	name: "Heat::EC2::SecurityGroup", at: securityGroups, alias: true,
	fields: map[string]field{
		"GroupDescription":     mutable("description", provider.String).required(),
		"SecurityGroupIngress": mutable("", provider.List),
		"SecurityGroupEgress":  mutable("", provider.List),
		"VpcId":                mutable("", provider.String), // Neutron's groups belong to no network
	},
	check: awsRules.check, complete: awsRules.complete, observe: awsRules.observe,
}

func (s ruleSet) check(properties value.Value) (problems []provider.Problem) {
	for _, list := range s {
		problems = append(problems, provider.CheckEntries(properties, list.property, nil, keysOf(list.fields)...)...)
	}
	return problems
}

// rule returns a rule as Neutron takes it.
func (l ruleList) rule(ctx context.Context, c *connection, groupID string, given value.Value) (value.Value, error) {
	body, err := c.convert(ctx, l.fields, given)
	if err != nil {
		return value.Null(), err
	}
	for key, entry := range body {
		if entry.Text() == "-1" { // AWS's word for any
			delete(body, key)
		}
	}
	if given.Get("remote_mode").Text() == "remote_group_id" && body["remote_group_id"].IsNull() {
		body["remote_group_id"] = value.String(groupID)
	}
	body["security_group_id"] = value.String(groupID)
	body["direction"] = value.String(cmp.Or(body["direction"].Text(), l.direction))
	body["ethertype"] = value.String(cmp.Or(body["ethertype"].Text(), "IPv4"))
	return value.Map(body), nil
}

var protocolNumbers = map[string]string{"icmp": "1", "tcp": "6", "udp": "17", "icmpv6": "58", "ipv6-icmp": "58"}

// ruleKey is equal for two rules that Neutron treats as the same. Neutron stores some rules in
// other words than it was given, and those must still be found to be removed.
func ruleKey(rule value.Value) string {
	text := func(key string) string { return strings.ToLower(rule.Get(key).Text()) }
	protocol := cmp.Or(protocolNumbers[text("protocol")], text("protocol"))
	if protocol == protocolNumbers["icmp"] && text("ethertype") == "ipv6" {
		protocol = protocolNumbers["ipv6-icmp"]
	}
	span := text("port_range_min") + "-" + text("port_range_max")
	if span == "1-65535" {
		span = "-"
	}
	block := blockOf(text("remote_ip_prefix"))
	return strings.Join([]string{text("direction"), text("ethertype"), protocol, span, block, text("remote_group_id")}, " ")
}

// blockOf returns the canonical spelling of a block of addresses, and "" for the block of all addresses.
func blockOf(text string) string {
	block, err := netip.ParsePrefix(text)
	if address, bareErr := netip.ParseAddr(text); bareErr == nil {
		block, err = address.Prefix(address.BitLen())
	}
	switch {
	case err != nil:
		return text
	case block.Bits() == 0:
		return ""
	}
	return block.Masked().String()
}

// rules returns the rules that properties ask for, by ruleKey. If they have no egress rule,
// Neutron's two default ones, which allow everything, are included. lenient passes over a rule
// that fails for good, such as one that names a deleted group.
func (s ruleSet) rules(
	ctx context.Context, c *connection, groupID string, properties value.Value, lenient bool,
) (map[string]value.Value, error) {
	all := map[string]value.Value{}
	egress := false
	for _, list := range s {
		for _, given := range properties.Get(list.property).Items() {
			rule, err := list.rule(ctx, c, groupID, given)
			if err != nil && (!lenient || !provider.Permanent.Is(err)) {
				return nil, err
			}
			all[ruleKey(rule)] = rule
			egress = egress || rule.Get("direction").Text() == "egress"
		}
	}
	for _, ethertype := range []string{"IPv4", "IPv6"} {
		if rule := value.Of(map[string]any{"security_group_id": groupID, "direction": "egress", "ethertype": ethertype}); !egress {
			all[ruleKey(rule)] = rule
		}
	}
	return all, nil
}

// complete adds the wanted rules. It removes only rules that an earlier spec asked for or
// that came with the group, so a rule that someone else added stays.
func (s ruleSet) complete(ctx context.Context, c *connection, object provider.Object, document value.Value) error {
	wanted, err := s.rules(ctx, c, object.ID, object.Properties, false)
	if err != nil {
		return err
	}
	earlier := object.Earlier
	if !object.WasReady {
		earlier = append(slices.Clip(earlier), provider.Spec{})
	}
	existing, ours := map[string]string{}, map[string]bool{}
	for _, rule := range document.Get("security_group_rules").Items() {
		existing[ruleKey(rule)] = rule.Get("id").Text()
	}
	for _, spec := range earlier {
		rules, err := s.rules(ctx, c, object.ID, spec.Properties, true)
		if err != nil {
			return err
		}
		for key := range rules {
			ours[key] = true
		}
	}
	// Adding first leaves no moment at which wanted traffic is dropped.
	for _, key := range value.Map(wanted).Keys() {
		if existing[key] == "" {
			if _, err := c.post(ctx, groupRules, "", wanted[key]); err != nil {
				return classifyCreate(err)
			}
		}
	}
	for key, id := range existing {
		if ours[key] && wanted[key].IsNull() {
			if err := c.delete(ctx, groupRules, id); err != nil && !provider.NotFound.Is(err) {
				return err
			}
		}
	}
	return nil
}

// observe leaves out the rules that the group has lost.
func (s ruleSet) observe(ctx context.Context, c *connection, document value.Value, properties fields) (observed []string, err error) {
	for _, list := range s {
		var kept []value.Value
		for _, given := range properties[list.property].Items() {
			rule, err := list.rule(ctx, c, document.Get("id").Text(), given)
			if err != nil && !provider.Permanent.Is(err) {
				return nil, err
			}
			isRule := func(live value.Value) bool { return ruleKey(live) == ruleKey(rule) }
			if slices.ContainsFunc(document.Get("security_group_rules").Items(), isRule) {
				kept = append(kept, given)
			}
		}
		observed = append(observed, list.property)
		if len(kept) < properties[list.property].Len() {
			properties[list.property] = value.List(kept...)
		}
	}
	return observed, nil
}
