package aws

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/awsspec"
	"github.com/belay-run/belay/server/internal/template/value"
)

// isControllable leaves out the types that only CloudFormation's own engine can serve.
func isControllable(name string) bool {
	own := []string{"CustomResource", "Macro", "Stack", "WaitCondition", "WaitConditionHandle"}
	return !slices.Contains(own, strings.TrimPrefix(name, "AWS::CloudFormation::")) &&
		!strings.HasPrefix(name, "AWS::Serverless::") && !strings.HasPrefix(name, "AWS::CDK::")
}

// controlled is the kind of a type with no handler of its own. Cloud Control
// takes and gives its properties as one JSON model.
type controlled struct {
	// tags is the form of the Tags property, if it can take a mark.
	tags provider.Kind
	// hidesTags says that a read does not give them back, so they prove nothing.
	hidesTags  bool
	attributes []string
	// fixed are the properties that no patch may name.
	fixed []string
}

// writeOnlyTags are the types whose registry schemas list Tags as write-only, or
// have done so. The embedded table does not tell.
var writeOnlyTags = []string{
	"AWS::AppRunner::ObservabilityConfiguration", "AWS::AppRunner::Service",
	"AWS::AppRunner::VpcConnector", "AWS::AppRunner::VpcIngressConnection",
	"AWS::FinSpace::Environment", "AWS::ManagedBlockchain::Accessor", "AWS::OpenSearchServerless::Collection",
	"AWS::Redshift::ClusterSubnetGroup", "AWS::Redshift::EventSubscription", "AWS::SageMaker::Domain", "AWS::SageMaker::UserProfile",
}

// generatedIDs are the attributes that tell apart unmarked objects which go by a name.
var generatedIDs = map[string]string{
	"AWS::Config::ConfigRule":    "ConfigRuleId",
	"AWS::DynamoDB::GlobalTable": "TableId",
	"AWS::IoT::Thing":            "Id",
}

func controlledType(name string) served {
	documented, _ := awsspec.Lookup(name)
	kind := controlled{attributes: documented.Attributes, fixed: documented.Replacing(), hidesTags: slices.Contains(writeOnlyTags, name)}
	switch tags, ok := documented.Properties["Tags"]; {
	case !ok:
	case tags.Kind == awsspec.Map:
		kind.tags = provider.Map
	case tags.Kind == awsspec.List && tags.Element.Object != nil &&
		slices.Equal(tags.Element.Object.PropertyNames(), []string{"Key", "Value"}):
		kind.tags = provider.List
	}
	declared := &provider.Type{
		Name:       name,
		Properties: make(map[string]provider.Property, len(documented.Properties)),
		Attributes: make(map[string]provider.Attribute, len(documented.Attributes)),
		Fallback:   true,
		Unmarked:   !kind.carriesMark(),
		Lag:        lag,
		InUseWait:  time.Minute,
		Timeout:    3 * time.Hour,
	}
	if kind.tags != provider.Any {
		declared.Check = checkTags
	}
	for name, property := range documented.Properties {
		declared.Properties[name] = provider.Property{Required: property.Required, Replaces: property.Replaces == awsspec.Always}
	}
	for _, name := range documented.Attributes {
		declared.Attributes[name] = provider.Attribute{
			Volatile:    !strings.HasSuffix(name, "Arn") && !strings.HasSuffix(name, "Id"),
			Identifying: generatedIDs[declared.Name] == name,
		}
	}
	return served{resource: &resource{name: name, kind: kind}, declared: declared}
}

func (kind controlled) carriesMark() bool { return kind.tags != provider.Any && !kind.hidesTags }

func (kind controlled) handler(c *connection, r *resource) provider.Handler {
	return controlledHandler{kind, &r.name, c}
}

func (kind controlled) withTags(properties value.Value, tags map[string]string) value.Value {
	switch kind.tags {
	case provider.List:
		return with(properties, args{"Tags": tagList(tags)})
	case provider.Map:
		return with(properties, args{"Tags": tagFields(tagList(tags))})
	default:
		return properties
	}
}

func tagsOfModel(model value.Value) map[string]string {
	return bound[map[string]string](tagFields(model.Get("Tags")))
}

// probeCloudControl fails as Permanent on an endpoint that lacks the API, whose
// answers would otherwise pass for an outage.
func (c *connection) probeCloudControl(ctx context.Context) error {
	if c.endpoint == "" || c.hasCloudControl.Load() {
		return nil
	}
	_, err := c.cloudControl.ListResourceRequests(ctx, &cloudcontrol.ListResourceRequestsInput{MaxResults: new(int32(1))})
	if slices.Contains([]int{http.StatusNotFound, http.StatusInternalServerError, http.StatusNotImplemented}, statusOf(err)) {
		return provider.Permanent.Errorf("the endpoint %s does not serve the Cloud Control API", c.endpoint)
	}
	c.hasCloudControl.Store(err == nil)
	return nil
}

// failureOf classes a request that has failed.
func failureOf(event *types.ProgressEvent) error {
	class := provider.Permanent
	switch event.ErrorCode {
	case types.HandlerErrorCodeAlreadyExists:
		class = provider.Foreign
	case types.HandlerErrorCodeNotFound:
		class = provider.NotFound
	default:
	}
	return class.Errorf("%s: %s", cmp.Or(string(event.ErrorCode), string(event.OperationStatus)), aws.ToString(event.StatusMessage))
}

func isUnderWay(event *types.ProgressEvent) bool {
	underWay := []types.OperationStatus{
		types.OperationStatusPending,
		types.OperationStatusInProgress,
		types.OperationStatusCancelInProgress,
	}
	return slices.Contains(underWay, event.OperationStatus)
}

func hasFailed(event *types.ProgressEvent) bool {
	return event.OperationStatus == types.OperationStatusFailed || event.OperationStatus == types.OperationStatusCancelComplete
}

// provesNothing reports whether a failed create may have been refused before it made
// anything. Its identifier may then be that of someone else's object.
func provesNothing(event *types.ProgressEvent) bool {
	return hasFailed(event) && (aws.ToString(event.Identifier) == "" ||
		event.ErrorCode != types.HandlerErrorCodeNotStabilized && event.ErrorCode != types.HandlerErrorCodeServiceTimeout)
}

// mistyped matches Cloud Control's refusal of a scalar. CloudFormation converts
// among them, by a schema that the embedded table does not hold.
var mistyped = regexp.MustCompile(`#((?:/[^/:\s]+)+): expected type: (String|Integer|Number|Boolean), ` +
	`found: (?:String|Integer|Number|Boolean|BigDecimal|Double|Long)`)

// sendModel sends a model, and again with the scalars converted that were refused.
func sendModel(model value.Value, send func(value.Value) (*types.ProgressEvent, error)) (*types.ProgressEvent, error) {
	kinds := map[string]provider.Kind{
		"String":  provider.String,
		"Integer": provider.Integer,
		"Number":  provider.Number,
		"Boolean": provider.Bool,
	}
	for {
		event, err := send(model)
		if !hasCode(err, "ValidationException") && !hasCode(err, "InvalidRequestException") {
			return orZero(event), err
		}
		converted := model
		for _, match := range mistyped.FindAllStringSubmatch(err.Error(), -1) {
			converted = convertAt(converted, strings.Split(match[1], "/")[1:], kinds[match[2]])
		}
		if converted.Equal(model) {
			return orZero(event), err
		}
		model = converted
	}
}

func convertAt(v value.Value, steps []string, kind provider.Kind) value.Value {
	if len(steps) == 0 {
		if converted, ok := kind.Convert(v); ok {
			return converted
		}
		return v
	}
	if i, err := strconv.Atoi(steps[0]); err == nil && i >= 0 && i < len(v.Items()) {
		items := slices.Clone(v.Items())
		items[i] = convertAt(items[i], steps[1:], kind)
		return value.List(items...)
	}
	if field, ok := v.Lookup(steps[0]); ok {
		return with(v, args{steps[0]: convertAt(field, steps[1:], kind)})
	}
	return v
}
