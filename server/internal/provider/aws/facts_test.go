package aws

import (
	"testing"

	"github.com/google/uuid"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/value"
)

func TestLookup(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Moto.Must(t, `ssm PutParameter {"Name": "/size", "Type": "String", "Value": "small"}`)
	w.Moto.Must(t, `ssm PutParameter {"Name": "/size", "Type": "String", "Value": "large", "Overwrite": true}`)
	w.Moto.Must(t, `ssm PutParameter {"Name": "/password", "Type": "SecureString", "Value": "canary"}`)
	w.Moto.Must(t, `secretsmanager CreateSecret {"Name": "db", "SecretString": "{\"password\": \"canary\"}", "ClientRequestToken": %q}`, uuid.NewString())
	bucket := w.make(t, "S3::Bucket", nil).ID
	w.Moto.Must(t, "s3 PUT /%s/child.yaml Resources: {}", bucket)
	vpc := w.make(t, "EC2::VPC", args{"CidrBlock": "10.0.0.0/16"}).ID
	subnet := w.make(t, "EC2::Subnet", args{"VpcId": vpc, "CidrBlock": "10.0.0.0/24"}).ID
	lookup := func(kind fact.Kind, typeName, key string) (value.Value, error) {
		return w.Connection.(provider.FactSource).Lookup(t.Context(), fact.Query{Kind: kind, Type: typeName, Key: key})
	}
	answer := func(kind fact.Kind, typeName, key string) value.Value {
		t.Helper()
		answer, err := lookup(kind, typeName, key)
		if err != nil {
			t.Fatalf("%s %s: %v", kind, key, err)
		}
		return answer
	}

	secret := value.String("canary").Sensitive()
	wantSame(t, "account", value.String(w.Account.ID), answer(fact.Account, "", ""))
	wantSame(t, "first zone", value.String("us-east-1a"), first(answer(fact.Zones, "", "").Items()))
	wantSame(t, "parameter", value.String("large"), answer(fact.Parameter, "", "/size"))
	wantSame(t, "version", value.String("small"), answer(fact.DynamicReference, "", "ssm:/size:1"))
	wantSame(t, "secure parameter", secret, answer(fact.DynamicReference, "", "ssm-secure:/password"))
	wantSame(t, "secret", secret, answer(fact.DynamicReference, "", "secretsmanager:db:SecretString:password"))
	wantSame(t, "subnet", value.String(vpc), answer(fact.Object, "AWS::EC2::Subnet::Id", subnet).Get("VpcId"))
	wantSame(t, "missing subnet", value.Null(), answer(fact.Object, "AWS::EC2::Subnet::Id", "subnet-0"))
	wantSame(t, "document", value.String("Resources: {}"), answer(fact.Document, "", "https://"+bucket+".s3.amazonaws.com/child.yaml"))

	wantError(t, errOf(lookup(fact.Parameter, "", "/absent")), provider.NotFound, `"/absent" does not exist`)
	wantError(t, errOf(lookup(fact.Parameter, "", "/password")), provider.Permanent, "ssm-secure")
	wantError(t, errOf(lookup(fact.DynamicReference, "", "secretsmanager:db:SecretString:user")), provider.Permanent, `the key "user"`)
	refused := errOf(lookup(fact.Document, "", "http://127.0.0.1:1/child.yaml"))
	wantError(t, refused, provider.Permanent, "not the URL of an object in S3")
	wantRemedy(t, refused, remedy.MapURL)
}
