package awsproxy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Model is an object's properties.
type Model = map[string]any

// schema is the part of a registry schema that the fake enforces.
type schema struct {
	identifier string // the property; the fake picks a value if there is none
	integers   []string
	// late types tell their identifier only once the create has succeeded.
	late bool
	// writeOnly properties are never read back, so a patch that leaves them out loses them.
	writeOnly []string
}

func (s schema) readable(model Model) Model {
	model = maps.Clone(model)
	maps.DeleteFunc(model, func(name string, _ any) bool { return slices.Contains(s.writeOnly, name) })
	return model
}

var schemas = map[string]schema{
	"AWS::ECR::Repository": {identifier: "RepositoryName"},
	"AWS::Kinesis::Stream": {identifier: "Name", integers: []string{"RetentionPeriodHours", "ShardCount"}},
	"AWS::KMS::Key":        {identifier: "KeyId", late: true, writeOnly: []string{"PendingWindowInDays"}},
	"AWS::KMS::Alias":      {identifier: "AliasName"},

	"AWS::SecretsManager::Secret":       {identifier: "Id", writeOnly: []string{"GenerateSecretString", "SecretString"}},
	"AWS::DynamoDB::GlobalTable":        {identifier: "TableName"},
	"AWS::Redshift::ClusterSubnetGroup": {identifier: "ClusterSubnetGroupName", writeOnly: []string{"Tags"}},
}

// CloudControl is a fake of that API, for a few types. A request takes effect
// on the second call of any kind after it.
type CloudControl struct {
	mutex    sync.Mutex
	objects  map[string]map[string]Model
	requests []*request
}

type request struct {
	event  Model
	input  input
	wait   int
	finish func() (errorCode string)
}

type input struct{ TypeName, Identifier, ClientToken, DesiredState, PatchDocument, RequestToken, NextToken string }

func newCloudControl() *CloudControl {
	fake := &CloudControl{objects: map[string]map[string]Model{}}
	for name := range schemas {
		fake.objects[name] = map[string]Model{}
	}
	return fake
}

// Objects returns the JSON of each object of a type, by identifier.
func (f *CloudControl) Objects(typeName string) map[string]string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	objects := map[string]string{}
	for id, model := range f.objects[typeName] {
		objects[id] = encode(model)
	}
	return objects
}

func encode(model Model) string { return string(jsonReply(0, model).body) }

func (f *CloudControl) serve(call *Call, next func() *Reply) *Reply {
	if call.Service != "cloudcontrolapi" {
		return next()
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.advance()
	var in input
	if err := json.Unmarshal(call.Body, &in); err != nil {
		return call.Refuse(http.StatusBadRequest, "SerializationException", err.Error())
	}
	objects, known := f.objects[in.TypeName]
	model, exists := objects[in.Identifier]
	switch {
	case call.Action == "ListResourceRequests":
		return f.listRequests(call)
	case call.Action == "GetResourceRequestStatus":
		if i := slices.IndexFunc(f.requests, func(r *request) bool { return r.event["RequestToken"] == in.RequestToken }); i >= 0 {
			return jsonReply(http.StatusOK, Model{"ProgressEvent": f.requests[i].event})
		}
		return call.Refuse(http.StatusNotFound, "RequestTokenNotFoundException", "The request token was not found.")
	case !known:
		return call.Refuse(http.StatusNotFound, "TypeNotFoundException", "The type '"+in.TypeName+"' cannot be found.")
	case call.Action == "ListResources" && in.NextToken == "":
		return jsonReply(http.StatusOK, Model{"ResourceDescriptions": []Model{}, "NextToken": "rest"})
	case call.Action == "ListResources":
		listed := []Model{}
		for id := range objects {
			listed = append(listed, Model{"Identifier": id})
		}
		return jsonReply(http.StatusOK, Model{"ResourceDescriptions": listed})
	case call.Action == "GetResource" && !exists:
		return call.Refuse(http.StatusNotFound, "ResourceNotFoundException", "Resource with identifier '"+in.Identifier+"' was not found.")
	case call.Action == "GetResource":
		return jsonReply(http.StatusOK, Model{"ResourceDescription": Model{
			"Identifier": in.Identifier,
			"Properties": encode(schemas[in.TypeName].readable(model)),
		}})
	}
	return f.accept(call, in)
}

func (f *CloudControl) advance() {
	for _, r := range f.requests {
		r.wait--
		if r.wait == 0 {
			r.event["OperationStatus"] = "SUCCESS"
			if code := r.finish(); code != "" {
				r.event["OperationStatus"] = "FAILED"
				r.event["ErrorCode"] = code
				r.event["StatusMessage"] = "The handler returned " + code + "."
			}
		}
	}
}

func (f *CloudControl) listRequests(call *Call) *Reply {
	operations := parse(call.Body).child("ResourceRequestStatusFilter").Texts("member")
	events := []Model{}
	for _, r := range f.requests {
		if len(operations) == 0 || slices.Contains(operations, fmt.Sprint(r.event["Operation"])) {
			events = append(events, r.event)
		}
	}
	return jsonReply(http.StatusOK, Model{"ResourceRequestStatusSummaries": events})
}

// accept starts a create, an update or a delete.
func (f *CloudControl) accept(call *Call, in input) *Reply {
	for _, r := range f.requests {
		switch {
		case r.input == in:
			return jsonReply(http.StatusOK, Model{"ProgressEvent": r.event})
		case r.input.ClientToken == in.ClientToken:
			return call.Refuse(http.StatusConflict, "ClientTokenConflictException", "The client token was used in another request.")
		case r.wait > 0 && r.event["Identifier"] == in.Identifier:
			return call.Refuse(http.StatusConflict, "ConcurrentOperationException", "Another operation is in progress on this resource.")
		}
	}
	objects := f.objects[in.TypeName]
	shape := schemas[in.TypeName]
	number := strconv.Itoa(len(f.requests))
	model, err := desired(shape.readable(objects[in.Identifier]), in)
	for _, name := range shape.integers {
		if _, isText := model[name].(string); isText && err == nil {
			err = fmt.Errorf("Model validation failed (#/%s: expected type: Integer, found: String)", name)
		}
	}
	if err != nil {
		return call.Refuse(http.StatusBadRequest, "ValidationException", err.Error())
	}

	operation := strings.ToUpper(strings.TrimSuffix(call.Action, "Resource"))
	id, _ := model[shape.identifier].(string)
	id = cmp.Or(in.Identifier, id, "generated-"+number)
	r := &request{input: in, wait: 2, event: Model{
		"TypeName": in.TypeName, "RequestToken": "request-" + number, "Operation": operation,
		"OperationStatus": "IN_PROGRESS", "EventTime": float64(time.Now().UnixMilli()) / 1000,
	}}
	if operation != "CREATE" || !shape.late {
		r.event["Identifier"] = id
	}
	r.finish = func() string {
		switch _, exists := objects[id]; {
		case exists && operation == "CREATE":
			return "AlreadyExists"
		case !exists && operation != "CREATE":
			return "NotFound"
		case operation != "DELETE" && model["ShardCount"] == float64(0):
			return "InvalidRequest"
		case operation == "DELETE":
			delete(objects, id)
		default:
			model[shape.identifier] = id
			model["Arn"] = "arn:aws:fake:::" + id
			objects[id] = model
			r.event["Identifier"] = id
		}
		return ""
	}
	f.requests = append(f.requests, r)
	return jsonReply(http.StatusOK, Model{"ProgressEvent": r.event})
}

// desired returns the model that a request asks for. It patches only whole properties.
func desired(current Model, in input) (Model, error) {
	model := Model{}
	maps.Copy(model, current)
	var steps []struct {
		Op, Path string
		Value    any
	}
	err := errors.Join(
		json.Unmarshal([]byte(cmp.Or(in.DesiredState, "{}")), &model),
		json.Unmarshal([]byte(cmp.Or(in.PatchDocument, "[]")), &steps),
	)
	for _, step := range steps {
		name := strings.TrimPrefix(step.Path, "/")
		if _, exists := model[name]; !exists && step.Op != "add" {
			return nil, fmt.Errorf("there is no property at %s", step.Path)
		}
		model[name] = step.Value
		if step.Op == "remove" {
			delete(model, name)
		}
	}
	return model, err
}
