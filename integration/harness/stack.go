package harness

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// Stack returns what `belay stack show` prints.
func (s *Server) Stack(name string) *belayv1.Stack {
	s.T.Helper()
	return Get(s, &belayv1.Stack{}, "stack", "show", name)
}

// WantStatus returns a stack, and ends the test if it has another status.
func (s *Server) WantStatus(name string, want belayv1.Stack_Status) *belayv1.Stack {
	s.T.Helper()
	stack := s.Stack(name)
	if stack.GetStatus() != want {
		s.T.Fatalf("the stack %s is %s, and should be %s. %s", name, stack.GetStatus(), want, stack.GetStatusReason())
	}
	return stack
}

// Resources returns a stack's newest resource at each logical ID.
func (s *Server) Resources(name string) map[string]*belayv1.Resource {
	s.T.Helper()
	byID := map[string]*belayv1.Resource{}
	for _, resource := range Get(s, &belayv1.ListResourcesResponse{}, "stack", "resources", name).GetResources() {
		byID[resource.GetLogicalId()] = resource
	}
	return byID
}

// Outputs returns a stack's outputs by name.
func (s *Server) Outputs(name string) (outputs map[string]any) {
	s.T.Helper()
	Must(s.T, json.Unmarshal([]byte(s.OK("stack", "outputs", name, "-o", "json")), &outputs))
	return outputs
}

// Begin starts a command's operation, and returns its ID without waiting.
func (s *Server) Begin(args ...string) string {
	s.T.Helper()
	return Get(s, &belayv1.Operation{}, append(args, "--yes", "--no-wait")...).GetId()
}

// Await returns an operation once it has ended in the state.
func (s *Server) Await(id string, want belayv1.Operation_State) *belayv1.Operation {
	s.T.Helper()
	ctx, cancel := context.WithTimeout(s.T.Context(), Patience)
	defer cancel()
	op, err := s.Client.Wait(ctx, id)
	Must(s.T, err)
	if op.GetState() != want {
		s.T.Fatalf("the operation is %s, and should be %s. %s", op.GetState(), want, op.GetReason())
	}
	return op
}

// Events returns all of an operation's events, once it has ended.
func (s *Server) Events(id string) (events []*belayv1.Event) {
	s.T.Helper()
	stream, err := s.Client.Operations.WatchOperation(s.T.Context(), &belayv1.WatchOperationRequest{Id: id})
	Must(s.T, err)
	defer stream.Close()
	for stream.Receive() {
		events = append(events, stream.Msg().GetEvents()...)
	}
	Must(s.T, stream.Err())
	return events
}

// WantLeftOfReap ends the test unless a reap left exactly these logical IDs, given in order.
func (s *Server) WantLeftOfReap(lost *belayv1.OrphanedStack, want ...string) {
	s.T.Helper()
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(s.Resources(lost.GetStackId())))); diff != "" {
		s.T.Fatalf("what the reap left (-want +got):\n%s", diff)
	}
}

// Leftovers returns the ID of the leftover at each logical ID.
func (s *Server) Leftovers() map[string]string {
	s.T.Helper()
	ids := map[string]string{}
	for _, leftover := range Get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers() {
		ids[leftover.GetResource().GetLogicalId()] = leftover.GetResource().GetId()
	}
	return ids
}

// WantLeftovers is [Server.Leftovers], and ends the test unless they have exactly these logical IDs, given in order.
func (s *Server) WantLeftovers(want ...string) map[string]string {
	s.T.Helper()
	ids := s.Leftovers()
	if got := slices.Sorted(maps.Keys(ids)); !slices.Equal(got, want) {
		s.T.Fatalf("the leftovers are %q, and should be %q", got, want)
	}
	return ids
}

// AwaitResource returns a resource once it has a status.
func (s *Server) AwaitResource(stack, id string, want belayv1.Resource_Status) (resource *belayv1.Resource) {
	s.T.Helper()
	Eventually(s.T, id+" to be "+want.String(), func() bool {
		resource = s.Resources(stack)[id]
		return resource.GetStatus() == want
	})
	return resource
}
