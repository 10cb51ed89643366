// Package fact names the questions that a template may ask about the world.
// A revision keeps the answers it got, so that resuming it or rolling back to
// it sees the world as its plan did.
package fact

// Kind is a class of question. Its text is stored.
type Kind string

// The questions, with what Query.Key holds and what the answer is.
const (
	Region    Kind = "region"     // the AWS target's region
	Account   Kind = "account"    // the AWS target's account ID
	Partition Kind = "partition"  // "aws", "aws-cn", ...
	URLSuffix Kind = "url-suffix" // "amazonaws.com", ...

	// Zones lists the availability zones of the region Key; "" is the target's.
	Zones Kind = "zones"
	// Export is the value that another stack exports as Key, in the same account and region.
	Export Kind = "export"
	// Parameter is the value of the Systems Manager parameter Key.
	Parameter Kind = "parameter"
	// DynamicReference is the value of {{resolve:Key}}, sensitive if a secret.
	DynamicReference Kind = "dynamic-reference"
	// Object describes the object Key of the parameter type Query.Type, such as
	// AWS::EC2::Subnet::Id, as a map of the attributes that Fn::ValueOf reads
	// ("VpcId", "Tags.Name"). It is null when there is no such object.
	Object Kind = "object"
	// Objects maps the ID of every object of Query.Type to such a description.
	Objects Kind = "objects"
	// Document is the text at the S3 URL Key.
	Document Kind = "document"
)

// Query is one question.
type Query struct {
	Kind Kind   `json:"kind"`
	Type string `json:"type,omitempty"`
	Key  string `json:"key,omitempty"`
	// Alias names the target that the asking template is nested on, if any.
	Alias string `json:"alias,omitempty"`
}
