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
)

var ingressType = resource{
	name: "AWS::EC2::SecurityGroupIngress",
	takes: []shapes{
		from[groupRule]("Description FromPort IpProtocol ToPort SourceSecurityGroupOwnerId " + strings.Join(ingressPeers, " ")),
		as[string]("GroupId GroupName"),
	},
	gives:    "Id",
	check:    rules(exactlyOne("GroupId", "GroupName"), exactlyOne(ingressPeers...), checkPorts),
	unique:   "IpProtocol GroupId GroupName FromPort ToPort " + strings.Join(ingressPeers, " "),
	dataless: true,
	kind:     groupRules(false),
}

var egressType = resource{
	name:     "AWS::EC2::SecurityGroupEgress",
	takes:    []shapes{from[groupRule]("Description FromPort IpProtocol ToPort " + strings.Join(egressPeers, " ")), as[string]("GroupId")},
	gives:    "Id",
	check:    rules(exactlyOne(egressPeers...), checkPorts),
	unique:   "IpProtocol GroupId FromPort ToPort " + strings.Join(egressPeers, " "),
	dataless: true,
	warn:     warnOfOpenEgress,
	kind:     groupRules(true),
}

// groupRules have no tags in CloudFormation, but do in EC2.
func groupRules(egress bool) marked {
	return tagged[types.SecurityGroupRule]{
		resourceType: types.ResourceTypeSecurityGroupRule,
		create: func(ctx context.Context, client *ec2.Client, asked creation, tags []types.TagSpecification) (*string, error) {
			return createGroupRule(ctx, client, asked, tags, egress)
		},
		list: func(ctx context.Context, client *ec2.Client, s selector) ([]types.SecurityGroupRule, *string, error) {
			page, next, err := listGroupRules(ctx, client, s)
			otherDirection := func(rule types.SecurityGroupRule) bool { return aws.ToBool(rule.IsEgress) != egress }
			return slices.DeleteFunc(page, otherDirection), next, err
		},
		summarize: func(rule types.SecurityGroupRule) summary {
			return summary{
				id: rule.SecurityGroupRuleId, tags: tagMap(rule.Tags), state: outputs(args{"Id": rule.SecurityGroupRuleId}),
				descriptions: []any{args{"CidrIp": rule.CidrIpv4}},
			}
		},
		inspect: func(ctx context.Context, client *ec2.Client, object provider.Object, rule types.SecurityGroupRule) ([]any, error) {
			declared := fill(&groupRule{}, object.Properties)
			live := grantOf(rule)
			groups, err := listAll(ctx, client, listSecurityGroups, withID(aws.ToString(rule.GroupId)))
			description := args{"Description": grantsOf(first(groups))[live].description}
			// EC2 has its own spellings of protocols, and of ports that mean nothing.
			if newGrant(egress, declared.IPProtocol, declared.FromPort, declared.ToPort, live.peer) == live {
				description["IpProtocol"] = declared.IPProtocol
				description["FromPort"] = declared.FromPort
				description["ToPort"] = declared.ToPort
			}
			return []any{description}, err
		},
		configure: func(ctx context.Context, client *ec2.Client, object provider.Object, rule types.SecurityGroupRule) error {
			if !object.Changed("Description") {
				return nil
			}
			return grantOf(rule).describe(ctx, client, rule.GroupId, fill(&groupRule{}, object.Properties).notes())
		},
		delete: func(ctx context.Context, client *ec2.Client, _ provider.Object, rule types.SecurityGroupRule) error {
			ids := []string{aws.ToString(rule.SecurityGroupRuleId)}
			if egress {
				return errOf(client.RevokeSecurityGroupEgress(ctx, &ec2.RevokeSecurityGroupEgressInput{
					GroupId:              rule.GroupId,
					SecurityGroupRuleIds: ids,
				}))
			}
			return errOf(client.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{
				GroupId:              rule.GroupId,
				SecurityGroupRuleIds: ids,
			}))
		},
	}.marked()
}

func grantOf(rule types.SecurityGroupRule) grant {
	peer := cmp.Or(
		aws.ToString(rule.CidrIpv4),
		aws.ToString(rule.CidrIpv6),
		aws.ToString(rule.PrefixListId),
		aws.ToString(orZero(rule.ReferencedGroupInfo).GroupId),
	)
	return newGrant(aws.ToBool(rule.IsEgress), aws.ToString(rule.IpProtocol), rule.FromPort, rule.ToPort, peer)
}

func createGroupRule(ctx context.Context, client *ec2.Client, asked creation, tags []types.TagSpecification, egress bool) (*string, error) {
	id, err := groupID(ctx, client, nil, firstOf(asked.properties, []string{"GroupId", "GroupName"}).Text())
	if err != nil {
		return nil, classifyHarmless(err)
	}
	groups, err := listAll(ctx, client, listSecurityGroups, withID(id))
	if len(groups) == 0 {
		return nil, cmp.Or(err, provider.NotFound.Errorf("security group %s does not exist", id))
	}
	declared := fill(&groupRule{}, asked.properties)
	rule, err := declared.resolve(ctx, client, groups[0].VpcId, egress)
	if err == nil && egress {
		err = closeOwnGroup(ctx, client, groups[0], asked.mark.StackID)
	}
	if err != nil {
		return nil, classifyHarmless(err)
	}
	made, err := rule.authorize(ctx, client, &id, declared.notes(), tags)
	if len(made) == 0 {
		return nil, err
	}
	return made[0].SecurityGroupRuleId, nil
}

// warnOfOpenEgress tells of a rule that restricts nothing, since its group keeps its
// allow-all. A group whose ID is not known yet is one that the stack is about to make.
func warnOfOpenEgress(proposal provider.Proposal) []provider.Problem {
	group := proposal.Properties.Get("GroupId")
	if group.IsUnknown() || proposal.StackHas("AWS::EC2::SecurityGroup", group.Text()) || proposal.StackHas("AWS::EC2::VPC", group.Text()) {
		return nil
	}
	return []provider.Problem{provider.Problemf("GroupId",
		"the group %s is not this stack's, so Belay leaves any rule of it that allows all egress, which CloudFormation would remove. "+
			"To restrict egress, give the group an egress rule in its own stack, or revoke the allow-all rule.", group)}
}

// closeOwnGroup drops the allow-all of a group that is the stack's. A VPC's default
// group has no mark, and belongs to whoever has the VPC.
func closeOwnGroup(ctx context.Context, client *ec2.Client, group types.SecurityGroup, stackID string) error {
	owner := tagMap(group.Tags)[provider.TagStackID]
	if owner == "" && aws.ToString(group.GroupName) == "default" {
		found, err := listAll(ctx, client, listVPCs, withID(aws.ToString(group.VpcId)))
		if err != nil {
			return err
		}
		owner = tagMap(first(found).Tags)[provider.TagStackID]
	}
	if owner != stackID {
		return nil
	}
	return dropDefaultEgress(ctx, client, aws.ToString(group.GroupId))
}

// dropDefaultEgress does as CloudFormation does once a group gets an egress rule.
func dropDefaultEgress(ctx context.Context, client *ec2.Client, group string) error {
	rules, err := listAll(ctx, client, listGroupRules, where("group-id", group))
	return cmp.Or(err, each(rules, func(rule types.SecurityGroupRule) error {
		if g := grantOf(rule); (g == defaultEgress || g == defaultIPv6Egress) && len(rule.Tags) == 0 {
			return g.revoke(ctx, client, &group, notes{})
		}
		return nil
	}))
}

func listGroupRules(ctx context.Context, client *ec2.Client, s selector) ([]types.SecurityGroupRule, *string, error) {
	page, err := client.DescribeSecurityGroupRules(ctx, &ec2.DescribeSecurityGroupRulesInput{
		SecurityGroupRuleIds: s.ids,
		Filters:              s.filters,
		NextToken:            s.page,
	})
	return orZero(page).SecurityGroupRules, orZero(page).NextToken, err
}
