package aws

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/belay-run/belay/server/internal/provider"
)

var managedPolicyType = resource{
	name: "AWS::IAM::ManagedPolicy",
	takes: []shapes{
		from[iam.CreatePolicyInput]("Description ManagedPolicyName Path PolicyDocument"),
		as[[]string]("Groups Roles Users"),
	},
	gives:    "PolicyArn PolicyId",
	volatile: "DefaultVersionId",
	defaults: args{"Path": "/"},
	naming:   naming{property: "ManagedPolicyName", limit: 128},
	kind: marked{
		holder: func(ctx context.Context, c *connection, asked creation) (string, error) {
			return c.arn(ctx, "iam", "policy"+asked.properties.Get("Path").Text()+asked.name)
		},
		create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
			made, err := c.iam.CreatePolicy(ctx, fill(&iam.CreatePolicyInput{}, asked.properties))
			return orZero(orZero(made).Policy).Arn, err
		},
		read: func(ctx context.Context, c *connection, id string) (summary, error) {
			reply, err := c.iam.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: &id})
			policy := orZero(orZero(reply).Policy)
			return summary{
				id: policy.Arn, tags: tagMap(policy.Tags), descriptions: []any{policy},
				state: outputs(args{"DefaultVersionId": policy.DefaultVersionId, "PolicyArn": policy.Arn, "PolicyId": policy.PolicyId}),
			}, err
		},
		retag: func(ctx context.Context, c *connection, found summary, change tagChange) error {
			return retag(ctx, change, c.iam.TagPolicy, c.iam.UntagPolicy, args{"PolicyArn": *found.id})
		},
		list: func(ctx context.Context, c *connection) ([]string, error) {
			pages := iam.NewListPoliciesPaginator(c.iam, &iam.ListPoliciesInput{Scope: types.PolicyScopeTypeLocal})
			return allPages(ctx, pages, func(page *iam.ListPoliciesOutput) []string {
				return pluck(page.Policies, func(policy types.Policy) *string { return policy.Arn })
			})
		},
		inspect: func(ctx context.Context, c *connection, object provider.Object, found summary) ([]any, error) {
			policy, policyErr := defaultVersion(ctx, c, found)
			holders, holdersErr := policyHolders(ctx, c, found.id)
			live := args{"PolicyDocument": policy}
			for property := range attachables {
				live[property] = among(holders[property], texts(object.Properties, property))
			}
			return []any{live}, cmp.Or(policyErr, holdersErr)
		},
		configure: func(ctx context.Context, c *connection, object provider.Object, found summary) error {
			return runDue(
				ifDue{object.Changed("PolicyDocument"), func() error {
					return addPolicyVersion(ctx, c, found, text(object.Properties, "PolicyDocument"))
				}},
				ifDue{due(object, "Groups", "Roles", "Users"), func() error { return attachPolicy(ctx, c, object) }},
			)
		},
		finishes: true,
		children: managedPolicyChildren,
		sever: func(ctx context.Context, c *connection, _ provider.Object, found summary) error {
			holders, err := policyHolders(ctx, c, found.id)
			for property, kind := range attachables {
				err = cmp.Or(err, each(holders[property], func(holder string) error { return kind.detach(ctx, c, &holder, found.id) }))
			}
			return err
		},
		delete: func(ctx context.Context, c *connection, object provider.Object, found summary) error {
			return runDue(
				ifDue{true, func() error { return attachPolicy(ctx, c, withoutProperties(object)) }},
				ifDue{true, func() error { return prunePolicyVersions(ctx, c, found.id, 0) }},
				ifDue{true, func() error { return errOf(c.iam.DeletePolicy(ctx, &iam.DeletePolicyInput{PolicyArn: found.id})) }},
			)
		},
	},
}

var attachables = map[string]*principal{"Groups": &groups, "Roles": &roles, "Users": &users}

// policyHolders returns who has a policy attached, by the keys of attachables.
func policyHolders(ctx context.Context, c *connection, policy *string) (map[string][]string, error) {
	pages, err := allPages(ctx, iam.NewListEntitiesForPolicyPaginator(c.iam,
		&iam.ListEntitiesForPolicyInput{PolicyArn: policy, PolicyUsageFilter: types.PolicyUsageTypePermissionsPolicy}),
		func(page *iam.ListEntitiesForPolicyOutput) []*iam.ListEntitiesForPolicyOutput {
			return []*iam.ListEntitiesForPolicyOutput{page}
		})
	holders := make(map[string][]string)
	for _, page := range pages {
		groupName := func(group types.PolicyGroup) *string { return group.GroupName }
		roleName := func(role types.PolicyRole) *string { return role.RoleName }
		userName := func(user types.PolicyUser) *string { return user.UserName }
		holders["Groups"] = append(holders["Groups"], pluck(page.PolicyGroups, groupName)...)
		holders["Roles"] = append(holders["Roles"], pluck(page.PolicyRoles, roleName)...)
		holders["Users"] = append(holders["Users"], pluck(page.PolicyUsers, userName)...)
	}
	return holders, err
}

func attachPolicy(ctx context.Context, c *connection, object provider.Object) error {
	holders, err := policyHolders(ctx, c, &object.ID)
	for property, kind := range attachables {
		if err == nil {
			err = reconcile(object, property, holders[property],
				func(holder string) error { return kind.attach(ctx, c, &holder, &object.ID) },
				func(holder string) error { return kind.detach(ctx, c, &holder, &object.ID) })
		}
	}
	return err
}

func defaultVersion(ctx context.Context, c *connection, found summary) (string, error) {
	reply, err := c.iam.GetPolicyVersion(ctx, &iam.GetPolicyVersionInput{
		PolicyArn: found.id,
		VersionId: described[*types.Policy](found).DefaultVersionId,
	})
	return aws.ToString(orZero(orZero(reply).PolicyVersion).Document), err
}

func addPolicyVersion(ctx context.Context, c *connection, found summary, policy *string) error {
	const oldVersions = 3 // IAM keeps five, with the default and the new one
	current, err := defaultVersion(ctx, c, found)
	if err != nil || canonical(current) == canonical(*policy) {
		return err
	}
	if err := prunePolicyVersions(ctx, c, found.id, oldVersions); err != nil {
		return err
	}
	return errOf(c.iam.CreatePolicyVersion(ctx, &iam.CreatePolicyVersionInput{
		PolicyArn:      found.id,
		PolicyDocument: policy,
		SetAsDefault:   true,
	}))
}

// prunePolicyVersions keeps the default version and the newest few others.
func prunePolicyVersions(ctx context.Context, c *connection, policy *string, keep int) error {
	versions, err := allPages(ctx, iam.NewListPolicyVersionsPaginator(c.iam, &iam.ListPolicyVersionsInput{PolicyArn: policy}),
		func(page *iam.ListPolicyVersionsOutput) []types.PolicyVersion { return page.Versions })
	if err != nil {
		return err
	}
	versions = slices.DeleteFunc(versions, func(version types.PolicyVersion) bool { return version.IsDefaultVersion })
	slices.SortFunc(versions, func(a, b types.PolicyVersion) int { return aws.ToTime(b.CreateDate).Compare(aws.ToTime(a.CreateDate)) })
	return each(versions[min(keep, len(versions)):], func(version types.PolicyVersion) error {
		return unlessMissing(c.iam.DeletePolicyVersion(ctx, &iam.DeletePolicyVersionInput{PolicyArn: policy, VersionId: version.VersionId}))
	})
}
