package aws

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// resolve returns the value of {{resolve:reference}}.
func (c *connection) resolve(ctx context.Context, reference string) (value.Value, error) {
	switch service, key, _ := strings.Cut(reference, ":"); service {
	case "ssm":
		return c.parameter(ctx, key, false)
	case "ssm-secure":
		return c.parameter(ctx, key, true)
	case "secretsmanager":
		return c.secret(ctx, key)
	default:
		return value.Null(), provider.Permanent.Errorf(
			"%q is no source of dynamic references. Use ssm, ssm-secure or secretsmanager", service)
	}
}

// parameter reads NAME or NAME:VERSION.
func (c *connection) parameter(ctx context.Context, name string, secure bool) (value.Value, error) {
	reply, err := c.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: &name, WithDecryption: &secure})
	switch {
	case isMissing(err) || err == nil && reply.Parameter == nil:
		return value.Null(), provider.NotFound.Errorf("the Systems Manager parameter %q does not exist in %s", name, c.region)
	case err != nil:
		return value.Null(), err
	case reply.Parameter.Type == types.ParameterTypeSecureString && !secure:
		return value.Null(), provider.Permanent.Errorf(
			"the Systems Manager parameter %q is a SecureString. Read it with {{resolve:ssm-secure:%s}}", name, name)
	}
	return attribute(reply.Parameter.Value).SensitiveIf(secure), nil
}

// secret reads ID:SecretString:KEY:STAGE:VERSION, of which only ID is needed.
func (c *connection) secret(ctx context.Context, reference string) (value.Value, error) {
	const arnParts = 7
	parts := strings.Split(reference, ":")
	idParts := 1
	if parts[0] == "arn" {
		idParts = min(arnParts, len(parts))
	}
	var options [4]string
	copy(options[:], parts[idParts:])
	id := strings.Join(parts[:idParts], ":")
	field := options[0]
	key := options[1]
	stage := options[2]
	version := options[3]
	if id == "" || len(parts) > idParts+len(options) || field != "" && field != "SecretString" {
		return value.Null(), provider.Permanent.Errorf(
			"%q must have the form secretsmanager:ID:SecretString:KEY:STAGE:VERSION", "secretsmanager:"+reference)
	}

	input := &secretsmanager.GetSecretValueInput{SecretId: &id}
	if stage != "" {
		input.VersionStage = &stage
	}
	if version != "" {
		input.VersionId = &version
	}
	reply, err := c.secrets.GetSecretValue(ctx, input)
	switch {
	case isMissing(err):
		return value.Null(), provider.NotFound.Errorf("the secret %q, or that version of it, does not exist in %s", id, c.region)
	case err != nil:
		return value.Null(), err
	case reply.SecretString == nil:
		return value.Null(), provider.Permanent.Errorf("the secret %q is binary, and a template can use only text", id)
	case key == "":
		return attribute(reply.SecretString).Sensitive(), nil
	}
	// The parser's error is dropped, since it would quote the secret.
	fields, _ := value.ParseJSON(aws.ToString(reply.SecretString))
	if !fields.Get(key).IsScalar() {
		return value.Null(), provider.Permanent.Errorf("the secret %q is not a JSON object with text at the key %q", id, key)
	}
	return value.String(fields.Get(key).Text()).Sensitive(), nil
}
