package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/belay-run/belay/server/internal/provider"
)

var instanceProfileType = resource{
	name:     "AWS::IAM::InstanceProfile",
	takes:    []shapes{from[iam.CreateInstanceProfileInput]("InstanceProfileName Path"), as[[]string]("Roles")},
	gives:    "Arn",
	defaults: args{"Path": "/"},
	naming:   naming{property: "InstanceProfileName", limit: 128},
	kind: marked{
		holder: byName,
		create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
			return &asked.name, errOf(c.iam.CreateInstanceProfile(ctx, fill(&iam.CreateInstanceProfileInput{}, asked.properties)))
		},
		read: func(ctx context.Context, c *connection, id string) (summary, error) {
			reply, err := c.iam.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &id})
			profile := orZero(orZero(reply).InstanceProfile)
			return summary{
				id: profile.InstanceProfileName, tags: tagMap(profile.Tags), state: outputs(args{"Arn": profile.Arn}),
				descriptions: []any{args{"Roles": pluck(profile.Roles, roleName)}, profile},
			}, err
		},
		retag: func(ctx context.Context, c *connection, found summary, change tagChange) error {
			return retag(ctx, change, c.iam.TagInstanceProfile, c.iam.UntagInstanceProfile, args{"InstanceProfileName": *found.id})
		},
		list: func(ctx context.Context, c *connection) ([]string, error) {
			pages := iam.NewListInstanceProfilesPaginator(c.iam, &iam.ListInstanceProfilesInput{})
			return allPages(ctx, pages, func(page *iam.ListInstanceProfilesOutput) []string {
				return pluck(page.InstanceProfiles, func(profile types.InstanceProfile) *string { return profile.InstanceProfileName })
			})
		},
		configure: func(ctx context.Context, c *connection, object provider.Object, found summary) error {
			return setProfileRoles(ctx, c, found, texts(object.Properties, "Roles"))
		},
		finishes: true,
		delete: func(ctx context.Context, c *connection, _ provider.Object, found summary) error {
			if err := setProfileRoles(ctx, c, found, nil); err != nil {
				return err
			}
			return errOf(c.iam.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: found.id}))
		},
	},
}

// setProfileRoles removes first, since a profile holds one role.
func setProfileRoles(ctx context.Context, c *connection, found summary, wanted []string) error {
	current := pluck(described[*types.InstanceProfile](found).Roles, roleName)
	for _, role := range without(current, wanted) {
		request := &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: found.id, RoleName: &role}
		if err := unlessMissing(c.iam.RemoveRoleFromInstanceProfile(ctx, request)); err != nil {
			return err
		}
	}
	return each(without(wanted, current), func(role string) error {
		return errOf(c.iam.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{
			InstanceProfileName: found.id,
			RoleName:            &role,
		}))
	})
}
