package stacks

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/durationpb"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
	"github.com/belay-run/belay/integration/harness"
	belay "github.com/belay-run/belay/sdk/go"
)

func wantRefusal(t *testing.T, err error, code connect.Code, reason belayv1.Refusal_Reason) *belayv1.Refusal {
	t.Helper()
	refused := belay.RefusalOf(err)
	if err == nil || connect.CodeOf(err) != code || refused.GetReason() != reason {
		t.Fatalf("want %s with %s, got %v with %v", code, reason, err, refused)
	}
	return refused
}

func TestGrpcurlNeedsNoProtoFiles(t *testing.T) {
	t.Parallel()
	tool := "../../.cache/lint/bin/grpcurl"
	if !harness.Exists(tool) && os.Getenv("CI") != "true" {
		t.Skip("this test needs grpcurl, which `make test` fetches")
	}
	s := harness.Start(t)
	grpcurl := func(data string, method string) string {
		output, err := exec.CommandContext(t.Context(), tool, "-plaintext", "-H", "Authorization: Bearer "+s.Token,
			"-d", data, strings.TrimPrefix(s.URL, "http://"), method).CombinedOutput()
		if err != nil {
			t.Fatalf("grpcurl %s: %v\n%s", method, err, output)
		}
		return string(output)
	}
	harness.WantText(t, grpcurl("", "list"), "belay.v1.StackService", "belay.v1.OperationService", "belay.v1.TargetService")
	harness.WantText(t, grpcurl("{}", "grpc.health.v1.Health/Check"), "SERVING")
	var created struct{ Operation struct{ ID string } }
	request := fmt.Sprintf(`{"stack": "web", "spec": {"bundle": {"files": [{"path": "a.yaml", "text": %q}]}}}`, harness.Site)
	harness.Must(t, json.Unmarshal([]byte(grpcurl(request, "belay.v1.StackService/CreateStack")), &created))
	harness.WantText(t, grpcurl(`{"id": "`+created.Operation.ID+`"}`, "belay.v1.OperationService/WatchOperation"), `"logicalId": "Page"`,
		"SUCCEEDED")
	s.WantFiles("site", "site/index.html", "site/one.css")
}

func TestEveryProtocolIsServedOnOnePortAndNeedsAToken(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	h2c := &http.Transport{Protocols: new(http.Protocols)}
	h2c.Protocols.SetUnencryptedHTTP2(true)
	for name, c := range map[string]struct {
		http   *http.Client
		option connect.ClientOption
	}{
		"Connect":  {http.DefaultClient, connect.WithProtoJSON()},
		"gRPC":     {&http.Client{Transport: h2c}, connect.WithGRPC()},
		"gRPC-Web": {http.DefaultClient, connect.WithGRPCWeb()},
	} {
		client := belayv1connect.NewTargetServiceClient(c.http, s.URL, c.option)
		if _, err := client.ListTargets(t.Context(), &belayv1.ListTargetsRequest{}); connect.CodeOf(err) != connect.CodeUnauthenticated {
			t.Errorf("%s with no token gave %v", name, err)
		}
		ctx, call := connect.NewClientContext(t.Context())
		call.RequestHeader().Set("Authorization", "Bearer "+s.Token)
		if listed, err := client.ListTargets(ctx, &belayv1.ListTargetsRequest{}); err != nil ||
			listed.GetTargets()[0].GetName() != "local" {
			t.Errorf("%s gave %v, %v", name, listed, err)
		}
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/healthz", nil)
	harness.Must(t, err)
	response, err := http.DefaultClient.Do(request)
	harness.Must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		t.Errorf("/healthz gave %d %s", response.StatusCode, body)
	}
}

func TestARepeatedRequestStartsNothingTwice(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, func(t *testing.T, flags ...string) {
		s := harness.Start(t, flags...)
		request := &belayv1.CreateStackRequest{Stack: "web", Spec: harness.SpecOf(harness.Site), RequestId: "once"}
		ids := make([]string, 8)
		var calls sync.WaitGroup
		create := func(i int) {
			created, err := s.Client.Stacks.CreateStack(t.Context(), request)
			if ids[i] = created.GetOperation().GetId(); err != nil {
				t.Error(err)
			}
		}
		for i := range 7 {
			calls.Go(func() { create(i) })
		}
		calls.Wait()
		s.Await(ids[0], belayv1.Operation_SUCCEEDED)
		create(7)
		if ops := harness.Get(s, &belayv1.ListOperationsResponse{}, "operation", "list").GetOperations(); len(slices.Compact(ids)) != 1 ||
			len(ops) != 1 {
			t.Errorf("one request gave the operations %v, and %d are stored", ids, len(ops))
		}
		_, err := s.Client.Stacks.CreateStack(t.Context(), &belayv1.CreateStackRequest{Stack: "other", Spec: harness.SpecOf(harness.Site),
			RequestId: "once"})
		wantRefusal(t, err, connect.CodeInvalidArgument, belayv1.Refusal_REQUEST_ID_REUSED)
		_, err = s.Client.Stacks.CreateStack(t.Context(), &belayv1.CreateStackRequest{Stack: "web", Spec: harness.SpecOf(harness.Site)})
		wantRefusal(t, err, connect.CodeAlreadyExists, belayv1.Refusal_ALREADY_EXISTS)
	})
}

func TestAStalePlanIsRefused(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.OK("stack", "up", "web", "-f", harness.Template(t, harness.Site), "--yes")
	spec := harness.SpecOf(strings.Replace(harness.Site, "index.html", "home.html", 1))
	apply := func(meanwhile func()) error {
		planned, err := s.Client.Stacks.PlanStack(t.Context(), &belayv1.PlanStackRequest{Stack: "web", Spec: spec})
		harness.Must(t, err)
		meanwhile()
		_, err = s.Client.Stacks.ApplyStack(t.Context(), &belayv1.ApplyStackRequest{
			Stack: "web", Spec: spec, Options: &belayv1.ApplyOptions{PlanFingerprint: planned.GetPlan().GetFingerprint()},
		})
		return err
	}
	wantRefusal(t, apply(func() { s.OK("stack", "up", "web", "-p", "Title=Other", "--yes") }), connect.CodeAborted,
		belayv1.Refusal_STALE_PLAN)
	s.WantFiles("site", "site/index.html", "site/one.css")
	harness.Must(t, apply(func() {}))
}

func TestAWatchResumesFromAnyCursor(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	id := s.Begin("stack", "up", "web", "-f", harness.Template(t, harness.Site))
	all := s.Events(id)
	for after := range len(all) + 1 {
		stream, err := s.Client.Operations.WatchOperation(t.Context(), &belayv1.WatchOperationRequest{Id: id, AfterSequence: int64(after)})
		harness.Must(t, err)
		next := int64(after + 1)
		for stream.Receive() {
			for _, event := range stream.Msg().GetEvents() {
				if event.GetSequence() != next {
					t.Fatalf("after %d came %d, not %d", after, event.GetSequence(), next)
				}
				next++
			}
		}
		if stream.Err() != nil || next != int64(len(all)+1) || len(all) != 8 {
			t.Errorf("after %d of %d, the stream ended at %d with %v", after, len(all), next-1, stream.Err())
		}
	}
}

func TestListsArePagedAndFiltered(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, func(t *testing.T, flags ...string) {
		s := harness.Start(t, flags...)
		for _, name := range []string{"b", "a_1", "B", "a-2", "aZ"} {
			s.OK("stack", "up", name, "-f", harness.Template(t, "Resources: {}"), "--yes")
		}
		s.Begin("stack", "up", "busy", "-f", harness.Template(t, harness.Forever))
		list := func(request *belayv1.ListStacksRequest) (names []string) {
			for request.PageSize = 2; ; {
				page, err := s.Client.Stacks.ListStacks(t.Context(), request)
				harness.Must(t, err)
				for _, stack := range page.GetStacks() {
					names = append(names, stack.GetName())
				}
				if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
					return names
				}
			}
		}
		got := [][]string{
			list(&belayv1.ListStacksRequest{}), list(&belayv1.ListStacksRequest{NamePrefix: "a_"}),
			list(&belayv1.ListStacksRequest{Statuses: []belayv1.Stack_Status{belayv1.Stack_CREATE_IN_PROGRESS}}),
		}
		if diff := cmp.Diff([][]string{{"B", "a-2", "aZ", "a_1", "b", "busy"}, {"a_1"}, {"busy"}}, got); diff != "" {
			t.Error(diff)
		}
		for _, request := range []*belayv1.ListStacksRequest{{PageToken: "junk"}, {NamePrefix: "a\x00"}, {PageSize: -1}} {
			if _, err := s.Client.Stacks.ListStacks(t.Context(), request); connect.CodeOf(err) != connect.CodeInvalidArgument {
				t.Errorf("%v gave %v", request, err)
			}
		}
	})
}

func TestErrorsCarryTypedDetails(t *testing.T) {
	t.Parallel()
	s, ctx := harness.Start(t), t.Context()
	_, err := s.Client.Stacks.ApplyStack(ctx,
		&belayv1.ApplyStackRequest{Stack: "a", Spec: harness.SpecOf("Resources:\n  A: {Type: AWS::EC2::VCP}\n  B: {Typ: x}")})
	if problems := belay.DiagnosticsOf(err); connect.CodeOf(err) != connect.CodeInvalidArgument || len(problems) < 2 ||
		problems[0].GetPlace().GetLine() != 2 {
		t.Errorf("a bad template gave %v with %v", err, problems)
	}
	_, err = s.Client.Stacks.GetStack(ctx, &belayv1.GetStackRequest{Stack: "a"})
	wantRefusal(t, err, connect.CodeNotFound, belayv1.Refusal_NOT_FOUND)

	id := s.Begin("stack", "up", "a", "-f", harness.Template(t, harness.Forever))
	_, err = s.Client.Stacks.ApplyStack(ctx, &belayv1.ApplyStackRequest{Stack: "a", Spec: harness.SpecOf(harness.Site)})
	if refused := wantRefusal(t, err, connect.CodeFailedPrecondition, belayv1.Refusal_BUSY); !slices.Equal(refused.GetBlockers(),
		[]string{id}) {
		t.Errorf("the refusal names %v, and not the operation", refused.GetBlockers())
	}
	waited, err := s.Client.Operations.WaitOperation(ctx, &belayv1.WaitOperationRequest{Id: id, Timeout: durationpb.New(time.Millisecond)})
	if err != nil || waited.GetOperation().GetDone() {
		t.Errorf("a wait that ran out gave %v, %v", waited, err)
	}

	s.OK("stack", "cancel", "a", "--yes", "--no-wait")
	s.Await(id, belayv1.Operation_CANCELLED)
	_, err = s.Client.Stacks.UpdateStack(ctx, &belayv1.UpdateStackRequest{Stack: "a", Spec: harness.SpecOf(harness.Site)})
	if refused := wantRefusal(t, err, connect.CodeFailedPrecondition,
		belayv1.Refusal_WRONG_STATE); refused.GetStackStatus() != belayv1.Stack_ROLLBACK_COMPLETE {
		t.Errorf("the refusal gives the status %s", refused.GetStackStatus())
	}
	harness.WantText(t, err.Error(), "ROLLBACK_COMPLETE", "Try the create again")
	var ways []string
	for _, remedy := range belay.RemediesOf(err) {
		ways = append(ways, remedy.GetAction().String()+" "+remedy.GetStack())
	}
	if want := []string{"APPLY a", "DESTROY a"}; !slices.Equal(ways, want) {
		t.Errorf("the refusal has the remedies %q, want %q", ways, want)
	}
}

func TestAnAbridgedPlanCountsAdditionsAndHidesNothingElse(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.OK("stack", "up", "s", "--yes", "-f", harness.Template(t, "Resources: {Z: {Type: OS::Heat::None}}"))
	text := "Resources:\n"
	for i := range 50 {
		text += fmt.Sprintf("  A%02d: {Type: OS::Heat::Value, Properties: {value: v%[1]d}}\n", i)
	}
	plan := func(additions int32) *belayv1.Plan {
		planned, err := s.Client.Stacks.PlanStack(t.Context(), &belayv1.PlanStackRequest{Stack: "s", Spec: harness.SpecOf(text),
			MaxAdditions: additions})
		harness.Must(t, err)
		return planned.GetPlan()
	}
	whole, short := plan(0), plan(2)
	if len(whole.GetChanges()) != 51 || whole.GetUnlistedAdditions() != 0 || whole.GetFingerprint() != short.GetFingerprint() {
		t.Errorf("the whole plan is %v", whole)
	}
	if changes := short.GetChanges(); len(changes) != 3 || short.GetUnlistedAdditions() != 48 ||
		changes[2].GetAction() != belayv1.Change_REMOVE {
		t.Errorf("the short plan is %v", short)
	}
	harness.WantText(t, s.Exits(0, "stack", "up", "s", "--yes", "-f", harness.Template(t, text)).Stderr, `value: "v39"`,
		"and 10 more to add", "50 to add, 1 to remove")
}
