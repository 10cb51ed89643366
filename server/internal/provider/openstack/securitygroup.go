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

// ruleSet is all such properties of a type.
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
		"name": mutable("name", provider.String), "description": mutable("description", provider.String), "rules": mutable("", provider.List),
	},
	check: heatRules.check, settle: heatRules.settle, observe: heatRules.observe,
}

var awsSecurityGroup = resource{
	name: "Heat::EC2::SecurityGroup", at: securityGroups, alias: true,
	fields: map[string]field{
		"GroupDescription":     mutable("description", provider.String).required(),
		"SecurityGroupIngress": mutable("", provider.List),
		"SecurityGroupEgress":  mutable("", provider.List),
		"VpcId":                mutable("", provider.String), // Neutron's groups belong to no network
	},
	check: awsRules.check, settle: awsRules.settle, observe: awsRules.observe,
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
	body["direction"], body["ethertype"] = value.String(cmp.Or(body["direction"].Text(), l.direction)), value.String(cmp.Or(body["ethertype"].Text(), "IPv4"))
	return value.Map(body), nil
}

var protocolNumbers = map[string]string{"icmp": "1", "tcp": "6", "udp": "17", "icmpv6": "58", "ipv6-icmp": "58"}

// meaning is the same for two rules that Neutron takes for the same. It stores
// some in other words than it was given, and those must still be found to be removed.
func meaning(rule value.Value) string {
	text := func(key string) string { return strings.ToLower(rule.Get(key).Text()) }
	protocol := cmp.Or(protocolNumbers[text("protocol")], text("protocol"))
	if protocol == protocolNumbers["icmp"] && text("ethertype") == "ipv6" {
		protocol = protocolNumbers["ipv6-icmp"]
	}
	span := text("port_range_min") + "-" + text("port_range_max")
	if span == "1-65535" {
		span = "-"
	}
	return strings.Join([]string{text("direction"), text("ethertype"), protocol, span, blockOf(text("remote_ip_prefix")), text("remote_group_id")}, " ")
}

// blockOf spells a block of addresses in one way, and all addresses as "".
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

// rules returns by meaning those that properties ask for. With no egress rule of
// their own, that includes Neutron's two that allow all.
func (s ruleSet) rules(ctx context.Context, c *connection, groupID string, properties value.Value, lenient bool) (map[string]value.Value, error) {
	all, egress := map[string]value.Value{}, false
	for _, list := range s {
		for _, given := range properties.Get(list.property).Items() {
			rule, err := list.rule(ctx, c, groupID, given)
			if err != nil && (!lenient || !provider.Permanent.Is(err)) {
				return nil, err
			}
			all[meaning(rule)], egress = rule, egress || rule.Get("direction").Text() == "egress"
		}
	}
	for _, ethertype := range []string{"IPv4", "IPv6"} {
		if rule := value.Of(map[string]any{"security_group_id": groupID, "direction": "egress", "ethertype": ethertype}); !egress {
			all[meaning(rule)] = rule
		}
	}
	return all, nil
}

// settle removes only rules that an earlier spec asked for, or that came with the group.
func (s ruleSet) settle(ctx context.Context, c *connection, object provider.Object, document value.Value) error {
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
		existing[meaning(rule)] = rule.Get("id").Text()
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
				return ofCreate(err)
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
			if slices.ContainsFunc(document.Get("security_group_rules").Items(), func(live value.Value) bool { return meaning(live) == meaning(rule) }) {
				kept = append(kept, given)
			}
		}
		if observed = append(observed, list.property); len(kept) < properties[list.property].Len() {
			properties[list.property] = value.List(kept...)
		}
	}
	return observed, nil
}
