package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var (
	ingressPeers = []string{"CidrIp", "CidrIpv6", "SourcePrefixListId", "SourceSecurityGroupId", "SourceSecurityGroupName"}
	egressPeers  = []string{"CidrIp", "CidrIpv6", "DestinationPrefixListId", "DestinationSecurityGroupId"}
)

// groupRule is a security group's rule as a template gives it. Its fields are
// named as the properties are.
type groupRule struct {
	IPProtocol, Description                                                                        string
	FromPort, ToPort                                                                               *int32
	CidrIP, CidrIPv6                                                                               string
	SourcePrefixListID, SourceSecurityGroupID, SourceSecurityGroupName, SourceSecurityGroupOwnerID string
	DestinationPrefixListID, DestinationSecurityGroupID                                            string
}

// grant is a rule in the form in which EC2 tells rules apart.
type grant struct {
	egress   bool
	protocol string
	from, to int32
	peer     string // a block, a prefix list or a group
}

// notes are the parts of a rule that do not tell it from another.
type notes struct {
	description string
	owner       string // the account of a peer group
}

func (r groupRule) notes() notes { return notes{r.Description, r.SourceSecurityGroupOwnerID} }

// A new group has the first of these, and in a VPC with IPv6 the second too.
var (
	defaultEgress     = grant{egress: true, protocol: "-1", peer: "0.0.0.0/0"}
	defaultIPv6Egress = grant{egress: true, protocol: "-1", peer: "::/0"}
)

var protocolNames = map[string]string{"1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6", "all": "-1"}

// hasPorts counts ICMP's types and codes as ports.
func hasPorts(protocol string) bool {
	return slices.Contains([]string{"tcp", "udp", "icmp", "icmpv6"}, protocol)
}

func protocolName(protocol string) string {
	return cmp.Or(protocolNames[strings.ToLower(protocol)], strings.ToLower(protocol))
}

// checkPorts keeps a missing port from being sent as port 0.
func checkPorts(rule value.Value) []provider.Problem {
	protocol := protocolName(rule.Get("IpProtocol").Text())
	if hasPorts(protocol) && protocol != "icmpv6" && len(given(rule, "FromPort", "ToPort")) < 2 {
		return []provider.Problem{provider.Problemf("", "needs FromPort and ToPort for the protocol %s.", rule.Get("IpProtocol"))}
	}
	return nil
}

func newGrant(egress bool, protocol string, from, to *int32, peer string) grant {
	protocol = protocolName(protocol)
	switch {
	case !hasPorts(protocol):
		from, to = nil, nil
	case protocol == "icmpv6": // with none given, every type and code
		from, to = cmp.Or(from, new(int32(-1))), cmp.Or(to, new(int32(-1)))
	}
	return grant{egress, protocol, aws.ToInt32(from), aws.ToInt32(to), network(value.String(peer)).Text()}
}

func (r groupRule) resolve(ctx context.Context, client *ec2.Client, vpcID *string, egress bool) (grant, error) {
	peer := cmp.Or(r.CidrIP, r.CidrIPv6, r.SourcePrefixListID, r.DestinationPrefixListID,
		r.SourceSecurityGroupID, r.DestinationSecurityGroupID, r.SourceSecurityGroupName)
	var err error
	if peer == cmp.Or(r.SourceSecurityGroupID, r.DestinationSecurityGroupID, r.SourceSecurityGroupName) {
		peer, err = groupID(ctx, client, vpcID, peer)
	}
	return newGrant(egress, r.IPProtocol, r.FromPort, r.ToPort, peer), err
}

// groupID takes a group's ID or name. A nil VPC is the default one.
func groupID(ctx context.Context, client *ec2.Client, vpcID *string, group string) (string, error) {
	if strings.HasPrefix(group, "sg-") {
		return group, nil
	}
	if vpcID == nil {
		defaults, err := listAll(ctx, client, listVPCs, where("is-default", "true"))
		if err != nil {
			return "", err
		}
		if len(defaults) == 0 {
			return "", provider.Permanent.Errorf("there is no default VPC in which to seek the security group %q. Give its ID", group)
		}
		vpcID = defaults[0].VpcId
	}
	groups, err := listAll(ctx, client, listSecurityGroups, where("vpc-id", *vpcID).and("group-name", group))
	if i := slices.IndexFunc(groups, func(found types.SecurityGroup) bool { return aws.ToString(found.GroupName) == group }); i >= 0 {
		return aws.ToString(groups[i].GroupId), nil
	}
	return "", cmp.Or(err, provider.NotFound.Errorf("there is no security group %q in %s", group, *vpcID))
}

func grantsOf(group types.SecurityGroup) map[grant]notes {
	grants := make(map[grant]notes)
	for egress, permissions := range map[bool][]types.IpPermission{false: group.IpPermissions, true: group.IpPermissionsEgress} {
		for _, p := range permissions {
			add := func(peer, description, owner *string) {
				rule := newGrant(egress, aws.ToString(p.IpProtocol), p.FromPort, p.ToPort, aws.ToString(peer))
				grants[rule] = notes{aws.ToString(description), aws.ToString(owner)}
			}
			for _, peer := range p.IpRanges {
				add(peer.CidrIp, peer.Description, nil)
			}
			for _, peer := range p.Ipv6Ranges {
				add(peer.CidrIpv6, peer.Description, nil)
			}
			for _, peer := range p.PrefixListIds {
				add(peer.PrefixListId, peer.Description, nil)
			}
			for _, peer := range p.UserIdGroupPairs {
				add(peer.GroupId, peer.Description, peer.UserId)
			}
		}
	}
	return grants
}

func (g grant) permissions(n notes) []types.IpPermission {
	permission := types.IpPermission{IpProtocol: &g.protocol}
	if hasPorts(g.protocol) {
		permission.FromPort = &g.from
		permission.ToPort = &g.to
	} else if g.protocol != "-1" {
		permission.FromPort = new(int32(-1))
		permission.ToPort = new(int32(-1))
	}
	description := optional(n.description)
	switch {
	case strings.HasPrefix(g.peer, "sg-"):
		permission.UserIdGroupPairs = []types.UserIdGroupPair{{GroupId: &g.peer, UserId: optional(n.owner), Description: description}}
	case strings.HasPrefix(g.peer, "pl-"):
		permission.PrefixListIds = []types.PrefixListId{{PrefixListId: &g.peer, Description: description}}
	case strings.Contains(g.peer, ":"):
		permission.Ipv6Ranges = []types.Ipv6Range{{CidrIpv6: &g.peer, Description: description}}
	default:
		permission.IpRanges = []types.IpRange{{CidrIp: &g.peer, Description: description}}
	}
	return []types.IpPermission{permission}
}

func (g grant) authorize(
	ctx context.Context, client *ec2.Client, group *string, n notes, tags []types.TagSpecification,
) ([]types.SecurityGroupRule, error) {
	if g.egress {
		made, err := client.AuthorizeSecurityGroupEgress(ctx,
			&ec2.AuthorizeSecurityGroupEgressInput{GroupId: group, IpPermissions: g.permissions(n), TagSpecifications: tags})
		return orZero(made).SecurityGroupRules, err
	}
	made, err := client.AuthorizeSecurityGroupIngress(ctx,
		&ec2.AuthorizeSecurityGroupIngressInput{GroupId: group, IpPermissions: g.permissions(n), TagSpecifications: tags})
	return orZero(made).SecurityGroupRules, err
}

func (g grant) describe(ctx context.Context, client *ec2.Client, group *string, n notes) error {
	if g.egress {
		return errOf(client.UpdateSecurityGroupRuleDescriptionsEgress(ctx,
			&ec2.UpdateSecurityGroupRuleDescriptionsEgressInput{GroupId: group, IpPermissions: g.permissions(n)}))
	}
	return errOf(client.UpdateSecurityGroupRuleDescriptionsIngress(ctx,
		&ec2.UpdateSecurityGroupRuleDescriptionsIngressInput{GroupId: group, IpPermissions: g.permissions(n)}))
}

func (g grant) revoke(ctx context.Context, client *ec2.Client, group *string, n notes) error {
	if g.egress {
		return unlessMissing(client.RevokeSecurityGroupEgress(ctx, &ec2.RevokeSecurityGroupEgressInput{
			GroupId:       group,
			IpPermissions: g.permissions(n),
		}))
	}
	return unlessMissing(client.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{
		GroupId:       group,
		IpPermissions: g.permissions(n),
	}))
}
