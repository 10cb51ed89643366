package aws

import (
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/belay-run/belay/server/internal/provider"
)

// concurrency keeps a stack near EC2's sustained rate for changes.
const concurrency = 16

type connection struct {
	region, endpoint string

	ec2     *ec2.Client
	s3      *s3.Client
	secrets *secretsmanager.Client
	ssm     *ssm.Client
	sts     *sts.Client
}

// connect builds the configuration by hand. The SDK's loader would let the
// server's environment and home folder redirect a target.
func connect(s settings) *connection {
	configuration := aws.Config{
		Region:      s.region,
		Credentials: credentials.NewStaticCredentialsProvider(s.accessKeyID, s.secretAccessKey, s.sessionToken),
		HTTPClient:  awshttp.NewBuildableClient().Freeze(),
		// The engine retries, and must know of each attempt whose outcome is lost.
		Retryer: func() aws.Retryer { return aws.NopRetryer{} },
	}
	if s.endpoint != "" {
		configuration.BaseEndpoint = &s.endpoint
	}
	if s.ambient {
		configuration.Credentials = ambientCredentials(s)
	}
	if s.roleARN != "" {
		configuration.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(
			sts.NewFromConfig(configuration), s.roleARN, func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = "belay" }))
	}
	return &connection{
		region:   s.region,
		endpoint: s.endpoint,
		ec2:      ec2.NewFromConfig(configuration),
		s3:       s3.NewFromConfig(configuration, func(o *s3.Options) { o.UsePathStyle = s.endpoint != "" }),
		secrets:  secretsmanager.NewFromConfig(configuration),
		ssm:      ssm.NewFromConfig(configuration),
		sts:      sts.NewFromConfig(configuration),
	}
}

// ambientCredentials loads the SDK's chain on first use, since that reads files.
func ambientCredentials(s settings) aws.CredentialsProvider {
	load := sync.OnceValues(func() (aws.Config, error) {
		return config.LoadDefaultConfig(context.Background(), config.WithRegion(s.region), config.WithBaseEndpoint(s.endpoint))
	})
	return aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		var found aws.Credentials
		chain, err := load()
		if err == nil {
			found, err = chain.Credentials.Retrieve(ctx)
		}
		if err != nil {
			// No call was signed, so none was sent.
			return found, provider.Transient.Errorf("find the server's own AWS credentials: %w", err)
		}
		return found, nil
	})
}

// Account returns the account ID and the region, as "123456789012/eu-west-1".
func (c *connection) Account(ctx context.Context) (string, error) {
	id, err := c.accountID(ctx)
	if err != nil {
		return "", harmless(err)
	}
	return id + "/" + c.region, nil
}

func (c *connection) accountID(ctx context.Context) (string, error) {
	caller, err := c.sts.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", err
	}
	return aws.ToString(caller.Account), nil
}

func (c *connection) Handler(typeName string) provider.Handler {
	for _, r := range resources {
		if r.declaration.Name == typeName {
			return r.handler(c)
		}
	}
	return nil
}

func (*connection) Concurrency() int { return concurrency }
