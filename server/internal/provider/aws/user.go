package aws

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/belay-run/belay/server/internal/provider"
)

var userType = resource{
	name: "AWS::IAM::User",
	takes: append([]shapes{
		from[iam.CreateUserInput]("Path PermissionsBoundary UserName"),
		as[[]string]("Groups"),
		as[struct {
			Password              string
			PasswordResetRequired bool
		}]("LoginProfile"),
	}, principalProperties...),
	volatile: "Arn",
	defaults: args{"Path": "/"},
	naming:   naming{property: "UserName", limit: 64},
	kind: marked{
		holder: byName,
		create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
			return &asked.name, errOf(c.iam.CreateUser(ctx, fill(&iam.CreateUserInput{}, asked.properties)))
		},
		read:  readUser,
		retag: retagUser,
		list: func(ctx context.Context, c *connection) ([]string, error) {
			return allPages(ctx, iam.NewListUsersPaginator(c.iam, &iam.ListUsersInput{}), func(page *iam.ListUsersOutput) []string {
				return pluck(page.Users, func(user types.User) *string { return user.UserName })
			})
		},
		inspect: users.inspect,
		configure: func(ctx context.Context, c *connection, object provider.Object, found summary) error {
			return runDue(
				ifDue{object.Changed("Path"), func() error {
					return errOf(c.iam.UpdateUser(ctx, &iam.UpdateUserInput{UserName: found.id, NewPath: text(object.Properties, "Path")}))
				}},
				ifDue{object.Changed("PermissionsBoundary"), func() error {
					if boundary := text(object.Properties, "PermissionsBoundary"); boundary != nil {
						return errOf(c.iam.PutUserPermissionsBoundary(ctx, &iam.PutUserPermissionsBoundaryInput{
							UserName:            found.id,
							PermissionsBoundary: boundary,
						}))
					}
					request := &iam.DeleteUserPermissionsBoundaryInput{UserName: found.id}
					return unlessMissing(c.iam.DeleteUserPermissionsBoundary(ctx, request))
				}},
				ifDue{true, func() error { return configureUserAttachments(ctx, c, object) }},
			)
		},
		finishes: true,
		children: userChildren,
		sever:    severUser,
		delete: func(ctx context.Context, c *connection, object provider.Object, found summary) error {
			if err := configureUserAttachments(ctx, c, withoutProperties(object)); err != nil {
				return err
			}
			return users.nameBlockers(ctx, c, found.id, errOf(c.iam.DeleteUser(ctx, &iam.DeleteUserInput{UserName: found.id})))
		},
	},
}

func readUser(ctx context.Context, c *connection, id string) (summary, error) {
	reply, err := c.iam.GetUser(ctx, &iam.GetUserInput{UserName: &id})
	user := orZero(orZero(reply).User)
	return summary{
		id:           user.UserName,
		tags:         tagMap(user.Tags),
		state:        outputs(args{"Arn": user.Arn}),
		descriptions: []any{args{"Path": user.Path, "UserName": user.UserName}},
	}, err
}

func retagUser(ctx context.Context, c *connection, found summary, change tagChange) error {
	return retag(ctx, change, c.iam.TagUser, c.iam.UntagUser, args{"UserName": *found.id})
}

// configureUserAttachments sets a user's groups, login profile and policies, all of
// which must be removed again before the user can be deleted.
func configureUserAttachments(ctx context.Context, c *connection, object provider.Object) error {
	user := &object.ID
	return runDue(
		ifDue{due(object, "Groups"), func() error {
			current, err := groupsOf(ctx, c, user)
			if err != nil {
				return err
			}
			return reconcile(object, "Groups", current,
				func(group string) error {
					return errOf(c.iam.AddUserToGroup(ctx, &iam.AddUserToGroupInput{UserName: user, GroupName: &group}))
				},
				func(group string) error { return leaveGroup(ctx, c, user, group) })
		}},
		ifDue{due(object, "LoginProfile"), func() error {
			login := object.Properties.Get("LoginProfile")
			if login.IsNull() {
				return unlessMissing(c.iam.DeleteLoginProfile(ctx, &iam.DeleteLoginProfileInput{UserName: user}))
			}
			_, err := c.iam.CreateLoginProfile(ctx, fill(&iam.CreateLoginProfileInput{UserName: user}, login))
			if provider.Foreign.Is(classify(err)) {
				_, err = c.iam.UpdateLoginProfile(ctx, fill(&iam.UpdateLoginProfileInput{
					UserName:              user,
					PasswordResetRequired: new(flag(login, "PasswordResetRequired")),
				}, login))
			}
			return err
		}},
		ifDue{true, func() error { return users.configure(ctx, c, object) }},
	)
}

func groupsOf(ctx context.Context, c *connection, user *string) ([]string, error) {
	pages := iam.NewListGroupsForUserPaginator(c.iam, &iam.ListGroupsForUserInput{UserName: user})
	return allPages(ctx, pages, func(page *iam.ListGroupsForUserOutput) []string {
		return pluck(page.Groups, func(group types.Group) *string { return group.GroupName })
	})
}

func leaveGroup(ctx context.Context, c *connection, user *string, group string) error {
	return unlessMissing(c.iam.RemoveUserFromGroup(ctx, &iam.RemoveUserFromGroupInput{UserName: user, GroupName: &group}))
}

func severUser(ctx context.Context, c *connection, object provider.Object, found summary) error {
	groups, groupsErr := groupsOf(ctx, c, found.id)
	keys, keysErr := keysOf(ctx, c, found.id)
	return cmp.Or(groupsErr, keysErr,
		each(groups, func(group string) error { return leaveGroup(ctx, c, found.id, group) }),
		each(pluck(keys, keyID), func(key string) error { return deleteKey(ctx, c, found.id, key) }),
		unlessMissing(c.iam.DeleteLoginProfile(ctx, &iam.DeleteLoginProfileInput{UserName: found.id})),
		users.sever(ctx, c, object, found))
}
