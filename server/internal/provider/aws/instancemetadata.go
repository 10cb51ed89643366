package aws

import (
	"cmp"
	"context"
	"maps"
	"reflect"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// plainMetadataOptions are what an instance gets if nothing says otherwise.
var plainMetadataOptions = map[string]string{
	"HttpEndpoint": "enabled", "HttpProtocolIpv6": "disabled", "HttpPutResponseHopLimit": "1",
	"HttpTokens": "optional", "InstanceMetadataTags": "disabled",
}

// imdsV2Options are what an image with ImdsSupport v2.0 says.
var imdsV2Options = map[string]string{"HttpPutResponseHopLimit": "2", "HttpTokens": "required"}

// metadataOptionsIn returns the options that are set in one of the SDK's structs.
func metadataOptionsIn(description any) map[string]string {
	fields := valueOf(reflect.ValueOf(description))
	options := map[string]string{}
	for name := range plainMetadataOptions {
		if option := fields.Get(name).Text(); option != "" {
			options[name] = option
		}
	}
	return options
}

func setMetadataOptions(ctx context.Context, client *ec2.Client, object provider.Object, instance types.Instance) error {
	options := overrides{
		property: "MetadataOptions",
		declared: func(properties value.Value) map[string]string {
			return metadataOptionsIn(bound[types.InstanceMetadataOptionsRequest](properties.Get("MetadataOptions")))
		},
		live: maps.Clone(plainMetadataOptions),
		atLaunch: func(name string) (string, error) {
			return metadataOptionAtLaunch(ctx, client, object, instance, name)
		},
	}
	maps.Copy(options.live, metadataOptionsIn(instance.MetadataOptions))
	changes, err := options.changes(ctx, client, object, instance)
	if err != nil || len(changes) == 0 {
		return err
	}
	// The request names every option, since moto forgets those that it leaves out.
	all := args{}
	for name, live := range options.live {
		all[name] = cmp.Or(changes[name], live)
	}
	request := fill(&ec2.ModifyInstanceMetadataOptionsInput{InstanceId: instance.InstanceId}, value.Of(all))
	return errOf(client.ModifyInstanceMetadataOptions(ctx, request))
}

// metadataOptionAtLaunch follows EC2's order of precedence: the launch template,
// the account's defaults for the region, and the image.
func metadataOptionAtLaunch(
	ctx context.Context, client *ec2.Client, object provider.Object, instance types.Instance, name string,
) (string, error) {
	launch, err := launchTemplateOf(ctx, client, object.Properties)
	if err != nil {
		return "", err
	}
	if option := metadataOptionsIn(launch.MetadataOptions)[name]; option != "" {
		return option, nil
	}

	account, err := client.GetInstanceMetadataDefaults(ctx, &ec2.GetInstanceMetadataDefaultsInput{})
	if err != nil {
		return "", err
	}
	if option := metadataOptionsIn(account.AccountLevel)[name]; option != "" && option != "no-preference" && option != "-1" {
		return option, nil
	}

	if option, imageMaySay := imdsV2Options[name]; imageMaySay {
		image, err := imageOf(ctx, client, instance)
		if err != nil || image.ImdsSupport == types.ImdsSupportValuesV20 {
			return option, err
		}
	}
	return plainMetadataOptions[name], nil
}
