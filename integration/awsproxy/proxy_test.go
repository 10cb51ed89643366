package awsproxy

import (
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/integration/services"
)

func TestMain(m *testing.M) { os.Exit(services.Run(m)) }

// The provider's tests prove nothing unless these habits show.
func TestTheProxyIsStricterThanMoto(t *testing.T) {
	t.Parallel()
	p := Start(t, services.MotoAccount(t))
	strict := Client{p.Account}
	want := func(what string, want, got any) {
		t.Helper()
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", what, diff)
		}
	}
	refusal := func(line string) string {
		t.Helper()
		reply, _, err := strict.Do(t.Context(), line)
		if err != nil {
			t.Fatal(err)
		}
		return reply.First("Code")
	}

	vpc := strict.Must(t, "ec2 CreateVpc CidrBlock=10.0.0.0/16").First("vpcId")
	var states []string
	for range 3 {
		page, sizes := strict.Must(t, "ec2 DescribeVpcs VpcId.1=%s", vpc), []int{}
		for ; page.First("nextToken") != ""; page = strict.Must(t, "ec2 DescribeVpcs NextToken=%s", page.First("nextToken")) {
			sizes = append(sizes, len(page.All("vpcId")))
		}
		want("pages before the last", []int{0, 0}, sizes)
		states = append(states, page.child("vpcSet").child("item").child("state").Text)
	}
	want("states", []string{"pending", "pending", "available"}, states)

	create := "ec2 CreateRouteTable ClientToken=once&VpcId=" + vpc
	want("repeated token", strict.Must(t, "%s", create).First("routeTableId"), strict.Must(t, "%s", create).First("routeTableId"))
	want("reused token", "IdempotentParameterMismatch", refusal(create+"0"))

	vpc = strict.Must(t, "ec2 CreateVpc CidrBlock=10.1.0.0/16").First("vpcId")
	strict.Must(t, "ec2 CreateSecurityGroup GroupName=a&GroupDescription=a&VpcId=%s", vpc)
	want("a VPC with a group", "DependencyViolation", refusal("ec2 DeleteVpc VpcId="+vpc))
	p.Moto.Must(t, "ec2 DeleteVpc VpcId=%s", vpc)

	before := p.Moto.Inventory(t)
	p.LoseReply("CreateUser")
	if _, _, err := strict.Do(t.Context(), "iam CreateUser UserName=ada"); err == nil {
		t.Error("the reply was not lost")
	}
	want("inventory", slices.Sorted(slices.Values(append(before, "iam UserName ada"))), p.Moto.Inventory(t))
}
