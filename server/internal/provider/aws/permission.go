package aws

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// A permission is a statement in its function's policy, and the statement's ID is its mark.
var permissionType = resource{
	name: "AWS::Lambda::Permission",
	takes: []shapes{from[lambda.AddPermissionInput](
		"Action EventSourceToken FunctionName FunctionUrlAuthType InvokedViaFunctionUrl Principal PrincipalOrgID SourceAccount SourceArn")},
	gives:    "Id",
	naming:   naming{limit: 100},
	dataless: true,
	kind: marked{
		holder: func(_ context.Context, _ *connection, asked creation) (string, error) {
			return statementID(asked.properties, asked.name), nil
		},
		create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
			_, err := c.lambda.AddPermission(ctx, fill(&lambda.AddPermissionInput{StatementId: &asked.name}, asked.properties))
			return new(statementID(asked.properties, asked.name)), err
		},
		read: func(ctx context.Context, c *connection, id string) (summary, error) {
			function, statement, _ := strings.Cut(id, "|")
			ids, err := statementsOf(ctx, c, value.Of(args{"FunctionName": function}))
			found := summary{id: &id, gone: !slices.Contains(ids, id), state: outputs(args{"Id": statement})}
			found.state.Ref = value.String(statement)
			return found, err
		},
		siblings: statementsOf,
		delete: func(ctx context.Context, c *connection, _ provider.Object, found summary) error {
			function, statement, _ := strings.Cut(*found.id, "|")
			return errOf(c.lambda.RemovePermission(ctx, &lambda.RemovePermissionInput{FunctionName: &function, StatementId: &statement}))
		},
	},
}

func statementID(properties value.Value, statement string) string {
	return properties.Get("FunctionName").Text() + "|" + statement
}

func statementsOf(ctx context.Context, c *connection, properties value.Value) ([]string, error) {
	reply, err := c.lambda.GetPolicy(ctx, &lambda.GetPolicyInput{FunctionName: text(properties, "FunctionName")})
	if err != nil {
		return nil, err
	}
	policy, err := value.ParseJSON(aws.ToString(reply.Policy))
	return pluck(policy.Get("Statement").Items(), func(statement value.Value) *string {
		return new(statementID(properties, statement.Get("Sid").Text()))
	}), err
}
