package providertest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// observe returns the live properties, or the object's own if there is no Observer.
func (s *suite) observe(t *testing.T, object provider.Object) value.Value {
	t.Helper()
	observer, ok := s.subject.Handler.(provider.Observer)
	if !ok {
		return object.Properties
	}
	observation, err := observer.Observe(t.Context(), object)
	if err != nil {
		t.Fatalf("Observe: %v", err)
	}
	return observation.Properties
}

// wantDrift shows the updated object to a record that knows nothing of the update.
func (s *suite) wantDrift(t *testing.T, recorded value.Value) {
	t.Helper()
	stale := s.subject.Object
	stale.Properties = recorded
	if _, ok := s.subject.Handler.(provider.Observer); ok && !s.Unobserved && s.observe(t, stale).Equal(recorded) {
		t.Error("Observe sees nothing of the update")
	}
}

// identify gives the ID only of an object that a survey would have found.
func (s *suite) identify(t *testing.T) {
	identifier, ok := s.subject.Handler.(provider.Identifier)
	if !ok {
		return
	}
	lost, given := provider.Object{Spec: s.subject.Spec}, s.subject.ID
	if lost.Mark.Token = uuid.NewString(); s.subject.Type.Unmarked && !s.subject.Type.Fallback {
		given = ""
	}
	identity, err := identifier.Identify(t.Context(), lost, given)
	if err != nil {
		t.Fatalf("Identify: %v", err)
	}
	lost.Identity, lost.WasReady = identity, true
	recovered, err := s.subject.Handler.Read(t.Context(), lost)
	if diff := cmp.Diff(s.subject.Complete(t).Outputs, recovered.Outputs, SameValues); err != nil || diff != "" || identity.ID != s.subject.ID {
		t.Errorf("Identify gave %q for %q, which reads with error %v and outputs (-want +got):\n%s", identity.ID, s.subject.ID, err, diff)
	}
}

func (s *suite) adopt(t *testing.T) {
	adopter, ok := s.subject.Handler.(provider.Adopter)
	if !ok || s.subject.Type.Unmarked {
		return
	}
	before, ours, theirs := s.contents(t), s.subject.Object, s.subject.Object
	theirs.Mark.StackID, theirs.Mark.Token = uuid.NewString(), uuid.NewString()
	if err := adopter.Adopt(t.Context(), theirs); !provider.Foreign.Is(err) {
		t.Errorf("Adopt by another stack = %v, want Foreign", err)
	}
	if err := adopter.Disown(t.Context(), theirs); err != nil {
		t.Errorf("Disown by another stack: %v", err)
	}
	s.wantContents(t, before)

	if err := Persist(t, func() error { return adopter.Disown(t.Context(), ours) }); err != nil {
		t.Fatalf("Disown: %v", err)
	}
	if state, err := s.subject.Read(t); err != nil || state.Mark != (provider.Mark{}) {
		t.Errorf("after Disown the mark is %+v, with error %v", state.Mark, err)
	}
	if err := Persist(t, func() error { return adopter.Adopt(t.Context(), ours) }); err != nil {
		t.Fatalf("Adopt: %v", err)
	}
	s.wantContents(t, before)
}
