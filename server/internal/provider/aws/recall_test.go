package aws

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/belay-run/belay/server/internal/provider"
)

func TestAStepReadsAgainOnlyWhatMayHaveChanged(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "<%sResponse><nextToken>%d</nextToken></%[1]sResponse>", r.FormValue("Action"), calls.Add(1))
	}))
	defer endpoint.Close()
	opened, err := New().Open(map[string]string{"region": "us-east-1", "endpoint": endpoint.URL, "access-key-id": "test", "secret-access-key": "test"})
	if err != nil {
		t.Fatal(err)
	}
	client, step := opened.(*connection).ec2, provider.WithRecall(t.Context(), new(provider.Recall))
	wantReply := func(ctx context.Context, id, want, why string) {
		t.Helper()
		reply, err := client.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{VpcIds: []string{id}})
		if err != nil || *reply.NextToken != want {
			t.Fatalf("%s, so it should get reply %s, but after %d calls got %+v, %v", why, want, calls.Load(), reply, err)
		}
	}
	wantReply(step, "a", "1", "it is the first read")
	wantReply(step, "a", "1", "it is the same read")
	wantReply(step, "b", "2", "it is of another object")
	wantReply(provider.WithRecall(t.Context(), new(provider.Recall)), "a", "3", "it is another step's")
	wantReply(t.Context(), "a", "4", "it is no step's")
	if _, err := client.DeleteVpc(step, &ec2.DeleteVpcInput{VpcId: new("b")}); err != nil {
		t.Fatal(err)
	}
	wantReply(step, "a", "6", "the step has made a change")
	lockName(step, "a")()
	wantReply(step, "a", "7", "the step has locked a name")
}
