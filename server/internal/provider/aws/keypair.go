package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/belay-run/belay/server/internal/provider"
)

var keyPairType = resource{
	name:   "AWS::EC2::KeyPair",
	takes:  []shapes{as[string]("KeyFormat KeyName KeyType PublicKeyMaterial"), tagsProperty},
	gives:  "KeyFingerprint KeyPairId",
	naming: naming{property: "KeyName", limit: 255},
	check:  rules(oneOf("KeyFormat", "pem", "ppk"), oneOf("KeyType", "rsa", "ed25519")),
	kind:   keyPairs(),
}

// privateKeyPath and a pair's ID name the parameter in which CloudFormation
// keeps a private key that EC2 generated.
const privateKeyPath = "/ec2/keypair/"

func keyPairs() marked {
	kind := tagged[types.KeyPairInfo]{
		list: listKeyPairs,
		summarize: func(pair types.KeyPairInfo) summary {
			found := summary{id: pair.KeyPairId, tags: tagMap(pair.Tags)}
			found.state = outputs(args{"KeyFingerprint": pair.KeyFingerprint, "KeyPairId": pair.KeyPairId})
			found.state.Ref = attribute(pair.KeyName)
			return found
		},
	}.marked()
	kind.create = createKeyPair
	kind.delete = deleteKeyPair
	// EC2 tells the private key once, so a pair whose key was not stored is useless.
	kind.whole = func(ctx context.Context, c *connection, object provider.Object, found summary) (bool, error) {
		if !object.Properties.Get("PublicKeyMaterial").IsNull() {
			return true, nil
		}
		reply, err := c.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: new(privateKeyPath + *found.id)})
		return err == nil, unlessMissing(reply, err)
	}
	return kind
}

func createKeyPair(ctx context.Context, c *connection, asked creation) (*string, error) {
	tags := []types.TagSpecification{{ResourceType: types.ResourceTypeKeyPair, Tags: bound[[]types.Tag](asked.properties.Get("Tags"))}}
	if public := text(asked.properties, "PublicKeyMaterial"); public != nil {
		made, err := c.ec2.ImportKeyPair(ctx, &ec2.ImportKeyPairInput{
			KeyName:           &asked.name,
			PublicKeyMaterial: []byte(*public),
			TagSpecifications: tags,
		})
		return orZero(made).KeyPairId, err
	}
	made, err := c.ec2.CreateKeyPair(ctx, fill(&ec2.CreateKeyPairInput{TagSpecifications: tags}, asked.properties))
	if err != nil || made.KeyPairId == nil {
		return nil, err
	}
	_, err = c.ssm.PutParameter(ctx, &ssm.PutParameterInput{
		Name:  new(privateKeyPath + *made.KeyPairId),
		Type:  "SecureString",
		Value: made.KeyMaterial,
	})
	if err = classify(err); err != nil && !provider.Unsure.Is(err) {
		if _, undoErr := c.ec2.DeleteKeyPair(ctx, &ec2.DeleteKeyPairInput{KeyName: made.KeyName}); undoErr != nil {
			err = provider.Unsure.Errorf("%w", err)
		}
	}
	return made.KeyPairId, err
}

func deleteKeyPair(ctx context.Context, c *connection, object provider.Object, found summary) error {
	if object.Properties.Get("PublicKeyMaterial").IsNull() {
		if err := unlessMissing(c.ssm.DeleteParameter(ctx, &ssm.DeleteParameterInput{Name: new(privateKeyPath + *found.id)})); err != nil {
			return err
		}
	}
	return errOf(c.ec2.DeleteKeyPair(ctx, &ec2.DeleteKeyPairInput{KeyName: described[types.KeyPairInfo](found).KeyName}))
}
