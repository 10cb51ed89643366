package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/belay-run/belay/server/internal/provider"
)

var roleType = resource{
	name: "AWS::IAM::Role",
	takes: append([]shapes{from[iam.CreateRoleInput]("AssumeRolePolicyDocument Description MaxSessionDuration Path PermissionsBoundary RoleName")},
		principalProperties...),
	gives:    "Arn RoleId",
	defaults: args{"Path": "/"},
	naming:   naming{property: "RoleName", limit: 64},
	kind: marked{
		holder: byName,
		create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
			return &asked.name, errOf(c.iam.CreateRole(ctx, fill(&iam.CreateRoleInput{}, asked.properties)))
		},
		read: func(ctx context.Context, c *connection, id string) (summary, error) {
			reply, err := c.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: &id})
			role := orZero(orZero(reply).Role)
			return summary{
				id: role.RoleName, tags: tagMap(role.Tags), state: outputs(args{"Arn": role.Arn, "RoleId": role.RoleId}),
				descriptions: []any{args{"PermissionsBoundary": orZero(role.PermissionsBoundary).PermissionsBoundaryArn}, role},
			}, err
		},
		retag: func(ctx context.Context, c *connection, found summary, change tagChange) error {
			return retag(ctx, change, c.iam.TagRole, c.iam.UntagRole, args{"RoleName": *found.id})
		},
		list: func(ctx context.Context, c *connection) ([]string, error) {
			return drain(ctx, iam.NewListRolesPaginator(c.iam, &iam.ListRolesInput{}), func(page *iam.ListRolesOutput) []string {
				return column(page.Roles, roleName)
			})
		},
		inspect:   roles.inspect,
		configure: configureRole,
		finishes:  true,
		resets:    args{"Description": "", "MaxSessionDuration": 3600},
		children:  roles.children,
		sever:     roles.sever,
		delete: func(ctx context.Context, c *connection, object provider.Object, found summary) error {
			if err := roles.configure(ctx, c, undone(object)); err != nil {
				return err
			}
			return roles.blame(ctx, c, found.id, errOf(c.iam.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: found.id})))
		},
	},
}

func roleName(role types.Role) *string { return role.RoleName }

func configureRole(ctx context.Context, c *connection, object provider.Object, found summary) error {
	return takeTurns(
		inTurn{object.Changed("AssumeRolePolicyDocument"), func() error {
			return errOf(c.iam.UpdateAssumeRolePolicy(ctx,
				&iam.UpdateAssumeRolePolicyInput{RoleName: found.id, PolicyDocument: text(object.Properties, "AssumeRolePolicyDocument")}))
		}},
		inTurn{object.Changed("Description", "MaxSessionDuration"), func() error {
			return errOf(c.iam.UpdateRole(ctx, fill(&iam.UpdateRoleInput{RoleName: found.id}, object.Properties)))
		}},
		inTurn{object.Changed("PermissionsBoundary"), func() error {
			if boundary := text(object.Properties, "PermissionsBoundary"); boundary != nil {
				return errOf(c.iam.PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{RoleName: found.id, PermissionsBoundary: boundary}))
			}
			return unlessMissing(c.iam.DeleteRolePermissionsBoundary(ctx, &iam.DeleteRolePermissionsBoundaryInput{RoleName: found.id}))
		}},
		inTurn{true, func() error { return roles.configure(ctx, c, object) }},
	)
}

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
				descriptions: []any{args{"Roles": column(profile.Roles, roleName)}, profile},
			}, err
		},
		retag: func(ctx context.Context, c *connection, found summary, change tagChange) error {
			return retag(ctx, change, c.iam.TagInstanceProfile, c.iam.UntagInstanceProfile, args{"InstanceProfileName": *found.id})
		},
		list: func(ctx context.Context, c *connection) ([]string, error) {
			return drain(ctx, iam.NewListInstanceProfilesPaginator(c.iam, &iam.ListInstanceProfilesInput{}), func(page *iam.ListInstanceProfilesOutput) []string {
				return column(page.InstanceProfiles, func(profile types.InstanceProfile) *string { return profile.InstanceProfileName })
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
	current := column(described[*types.InstanceProfile](found).Roles, roleName)
	for _, role := range without(current, wanted) {
		if err := unlessMissing(c.iam.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: found.id, RoleName: &role})); err != nil {
			return err
		}
	}
	return each(without(wanted, current), func(role string) error {
		return errOf(c.iam.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: found.id, RoleName: &role}))
	})
}
