package builtin

import (
	"context"
	"slices"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

func init() {
	register(cloudConfigType, cloudConfig)
	register(launchConfigurationType, launchConfiguration{})
	register(multipartType, multipart)
	register(softwareConfigType, storedConfig)
	register(structuredConfigType, storedConfig)
}

// config handles a type that only holds text for a server to boot with. In Heat the Ref is an ID for
// that text. Here it is the text itself, so any resource can use it as it is.
type config struct {
	recorded
	render func(properties value.Value) (value.Value, error)
}

func (c config) outputs(properties value.Value) provider.Outputs {
	content := value.Unknown()
	if properties.Known() {
		content, _ = c.render(properties) // Check has seen any error
	}
	content = content.SensitiveIf(properties.HasSensitive())
	ref := content
	if content.Kind() == value.KindMap {
		ref = value.String(content.JSON()).SensitiveIf(content.HasSensitive())
	}
	return provider.Outputs{Ref: ref, Attributes: map[string]value.Value{"config": content}}
}

func (c config) Read(_ context.Context, object provider.Object) (provider.State, error) {
	return readyUntilDeleted(object, c.outputs(object.Properties))
}

func (c config) declare(name string, properties map[string]provider.Property, check func(value.Value) []provider.Problem) *provider.Type {
	for key, property := range properties {
		property.Replaces = true
		properties[key] = property
	}
	return &provider.Type{
		Name:       name,
		Properties: properties,
		Attributes: map[string]provider.Attribute{"config": {}},
		Plan:       provider.Predicting(c.outputs),
		Unmarked:   true,
		Dataless:   true,
		Check: func(given value.Value) []provider.Problem {
			if problems := check(given); len(problems) > 0 || !given.Known() {
				return problems
			}
			if _, err := c.render(given); err != nil {
				return []provider.Problem{provider.Problemf("", "%v.", err)}
			}
			return nil
		},
	}
}

var (
	storedConfig = config{render: func(properties value.Value) (value.Value, error) { return properties.Get("config"), nil }}
	cloudConfig  = config{render: renderCloudConfig}
	multipart    = config{render: renderMultipart}

	softwareConfigType   = storedConfigType("OS::Heat::SoftwareConfig", provider.Property{Kind: provider.String, Default: value.String("")})
	structuredConfigType = storedConfigType("OS::Heat::StructuredConfig", provider.Property{Kind: provider.Map, Default: value.Map(nil)})
	cloudConfigType      = cloudConfig.declare("OS::Heat::CloudConfig",
		map[string]provider.Property{"cloud_config": {Kind: provider.Map, Default: value.Map(nil)}},
		func(value.Value) []provider.Problem { return nil })
	multipartType = multipart.declare("OS::Heat::MultipartMime",
		map[string]provider.Property{"parts": {Kind: provider.List}, "group": {Kind: provider.String}}, checkParts)
)

func storedConfigType(name string, content provider.Property) *provider.Type {
	return storedConfig.declare(name, map[string]provider.Property{
		"config": content, "group": {Kind: provider.String, Default: value.String("Heat::Ungrouped")},
		"options": {Kind: provider.Map}, "inputs": {Kind: provider.List}, "outputs": {Kind: provider.List},
	}, func(properties value.Value) []provider.Problem {
		return slices.Concat(
			provider.CheckEntries(properties, "inputs", []string{"name"}, "type", "description", "default", "replace_on_change"),
			provider.CheckEntries(properties, "outputs", []string{"name"}, "type", "description", "error_output"))
	})
}

// launchConfigurationType holds the properties of a scaling group's instances.
var launchConfigurationType = &provider.Type{
	Name: "Heat::AutoScaling::LaunchConfiguration", Unmarked: true, Dataless: true, Plan: provider.Predicting(launchOutputs),
	Properties: map[string]provider.Property{
		"ImageId":            {Kind: provider.String, Required: true},
		"InstanceType":       {Kind: provider.String, Required: true},
		"KeyName":            {Kind: provider.String},
		"UserData":           {Kind: provider.String},
		"SecurityGroups":     {Kind: provider.StringList},
		"NovaSchedulerHints": {Kind: provider.List},
	},
	Lacks:      []string{"BlockDeviceMappings", "InstanceId", "KernelId", "RamDiskId"},
	Attributes: map[string]provider.Attribute{"Definition": {Volatile: true}},
}

func launchOutputs(properties value.Value) provider.Outputs {
	return provider.Outputs{Attributes: map[string]value.Value{"Definition": properties}}
}

type launchConfiguration struct{ recorded }

func (launchConfiguration) Read(_ context.Context, object provider.Object) (provider.State, error) {
	return readyUntilDeleted(object, launchOutputs(object.Properties))
}
