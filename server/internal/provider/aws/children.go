package aws

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// This file lists the children of each kind of object, so that a reap can show
// them and ask before they are deleted. See [provider.Parent].

// ownerless returns a child for each name, with nothing to say whose it is.
func ownerless(words string, names []string) []provider.Child {
	return withPeers(words, "", names)
}

// withPeers returns a child for each ID, which is that of its peer.
func withPeers(words, peerType string, ids []string) []provider.Child {
	var children []provider.Child
	for _, id := range ids {
		children = append(children, provider.Child{Description: words + " " + id, Peer: provider.Peer{Type: peerType, ID: id}})
	}
	return children
}

func zoneChildren(ctx context.Context, c *connection, zone summary) ([]provider.Child, error) {
	records, err := addedRecords(ctx, c, zone)
	var children []provider.Child
	for _, record := range records {
		children = append(children, provider.Child{Description: slotOf(record).String()})
	}
	return children, err
}

func (p *principal) children(ctx context.Context, c *connection, found summary) ([]provider.Child, error) {
	inline, inlineErr := p.inline(ctx, c, found.id)
	attached, attachedErr := p.attached(ctx, c, found.id)
	children := slices.Concat(ownerless("the inline policy", inline), withPeers("the attachment of", "AWS::IAM::ManagedPolicy", attached))
	return children, cmp.Or(inlineErr, attachedErr)
}

func userChildren(ctx context.Context, c *connection, user summary) ([]provider.Child, error) {
	policies, policiesErr := users.children(ctx, c, user)
	groups, groupsErr := groupsOf(ctx, c, user.id)
	keys, keysErr := keysOf(ctx, c, user.id)
	children := slices.Concat(policies, ownerless("the membership of group", groups), ownerless("the access key", pluck(keys, keyID)))

	login, loginErr := c.iam.GetLoginProfile(ctx, &iam.GetLoginProfileInput{UserName: user.id})
	if loginErr == nil {
		children = append(children, provider.Child{Description: "the console password"})
	}
	return children, cmp.Or(policiesErr, groupsErr, keysErr, unlessMissing(login, loginErr))
}

func managedPolicyChildren(ctx context.Context, c *connection, policy summary) ([]provider.Child, error) {
	holders, err := policyHolders(ctx, c, policy.id)
	return slices.Concat(
		withPeers("the attachment to group", "AWS::IAM::Group", holders["Groups"]),
		withPeers("the attachment to role", "AWS::IAM::Role", holders["Roles"]),
		withPeers("the attachment to user", "AWS::IAM::User", holders["Users"]),
	), err
}

// topicChildren names no endpoint, since a URL can hold a secret.
func topicChildren(ctx context.Context, c *connection, topic summary) ([]provider.Child, error) {
	subscribers, err := subscribersOf(ctx, c, topic.id)
	var children []provider.Child
	for subscriber, id := range subscribers {
		// An unconfirmed subscription has a placeholder in place of an ARN, and delivers nothing.
		if strings.HasPrefix(id, "arn:") {
			children = append(children, provider.Child{Description: "the " + subscriber.Protocol + " subscription " + id})
		}
	}
	policy, policyErr := topicPolicies.children(ctx, c, topic)
	return append(children, policy...), cmp.Or(err, policyErr)
}

// children lists the one policy of a bucket, a queue or a topic.
func (s *policyStore) children(ctx context.Context, c *connection, holder summary) ([]provider.Child, error) {
	policy, err := s.get(ctx, c, holder.id, nil)
	if aws.ToString(policy) == "" {
		return nil, err
	}
	return []provider.Child{{Description: "the " + s.noun + "'s policy"}}, err
}

// functionChildren leaves out the permissions whose generated IDs show them to be
// from the function's own template.
func functionChildren(ctx context.Context, c *connection, function summary) ([]provider.Child, error) {
	ids, err := statementsOf(ctx, c, value.Of(args{"FunctionName": *function.id}))
	if isMissing(err) {
		return nil, nil // it has no policy
	}
	var others []string
	for _, id := range ids {
		_, statement, _ := strings.Cut(id, "|")
		words := strings.Split(statement, "-")
		sibling := function.mark()
		sibling.Path = path.Join(path.Dir(sibling.Path), words[max(len(words)-2, 0)])
		if !strings.HasPrefix(statement, permissionType.naming.stem(sibling)) {
			others = append(others, statement)
		}
	}
	return ownerless("the permission", others), err
}

func balancerChildren(ctx context.Context, c *connection, balancer summary) ([]provider.Child, error) {
	listeners, err := listListeners(ctx, c, &elbv2.DescribeListenersInput{LoadBalancerArn: balancer.id})
	ids := pluck(listeners, func(listener elbv2types.Listener) *string { return listener.ListenerArn })
	return withPeers("the listener", "AWS::ElasticLoadBalancingV2::Listener", ids), err
}

func listenerChildren(ctx context.Context, c *connection, listener summary) ([]provider.Child, error) {
	rules, err := listRules(ctx, c, &elbv2.DescribeRulesInput{ListenerArn: listener.id})
	rules = slices.DeleteFunc(rules, func(rule elbv2types.Rule) bool { return aws.ToBool(rule.IsDefault) })
	ids := pluck(rules, func(rule elbv2types.Rule) *string { return rule.RuleArn })
	return withPeers("the rule", "AWS::ElasticLoadBalancingV2::ListenerRule", ids), err
}
