package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/belay-run/belay/server/internal/provider"
)

var roleType = resource{
	name: "AWS::IAM::Role",
	takes: append([]shapes{
		from[iam.CreateRoleInput]("AssumeRolePolicyDocument Description MaxSessionDuration Path PermissionsBoundary RoleName"),
	},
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
			return allPages(ctx, iam.NewListRolesPaginator(c.iam, &iam.ListRolesInput{}), func(page *iam.ListRolesOutput) []string {
				return pluck(page.Roles, roleName)
			})
		},
		inspect:   roles.inspect,
		configure: configureRole,
		finishes:  true,
		resets:    args{"Description": "", "MaxSessionDuration": 3600},
		children:  roles.children,
		sever:     roles.sever,
		delete: func(ctx context.Context, c *connection, object provider.Object, found summary) error {
			if err := roles.configure(ctx, c, withoutProperties(object)); err != nil {
				return err
			}
			return roles.nameBlockers(ctx, c, found.id, errOf(c.iam.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: found.id})))
		},
	},
}

func roleName(role types.Role) *string { return role.RoleName }

func configureRole(ctx context.Context, c *connection, object provider.Object, found summary) error {
	return runDue(
		ifDue{object.Changed("AssumeRolePolicyDocument"), func() error {
			return errOf(c.iam.UpdateAssumeRolePolicy(ctx,
				&iam.UpdateAssumeRolePolicyInput{RoleName: found.id, PolicyDocument: text(object.Properties, "AssumeRolePolicyDocument")}))
		}},
		ifDue{object.Changed("Description", "MaxSessionDuration"), func() error {
			return errOf(c.iam.UpdateRole(ctx, fill(&iam.UpdateRoleInput{RoleName: found.id}, object.Properties)))
		}},
		ifDue{object.Changed("PermissionsBoundary"), func() error {
			if boundary := text(object.Properties, "PermissionsBoundary"); boundary != nil {
				return errOf(c.iam.PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{
					RoleName:            found.id,
					PermissionsBoundary: boundary,
				}))
			}
			return unlessMissing(c.iam.DeleteRolePermissionsBoundary(ctx, &iam.DeleteRolePermissionsBoundaryInput{RoleName: found.id}))
		}},
		ifDue{true, func() error { return roles.configure(ctx, c, object) }},
	)
}
