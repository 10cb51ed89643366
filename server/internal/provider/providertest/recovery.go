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

// wantDrift checks that Observe reports drift when it is given the properties from before the update.
func (s *suite) wantDrift(t *testing.T, recorded value.Value) {
	t.Helper()
	stale := s.subject.Object
	stale.Properties = recorded
	if _, ok := s.subject.Handler.(provider.Observer); ok && !s.Unobserved && s.observe(t, stale).Equal(recorded) {
		t.Error("Observe sees nothing of the update")
	}
}

// identify passes Identify an ID only if a survey would have found the object.
// Any other object must be identified by its properties.
func (s *suite) identify(t *testing.T) {
	identifier, ok := s.subject.Handler.(provider.Identifier)
	if !ok {
		return
	}
	lost := provider.Object{Spec: s.subject.Spec}
	given := s.subject.ID
	lost.Mark.Token = uuid.NewString()
	if s.subject.Type.Unmarked && !s.subject.Type.Fallback {
		given = ""
	}
	identity, err := identifier.Identify(t.Context(), lost, given)
	if err != nil {
		t.Fatalf("Identify: %v", err)
	}
	lost.Identity = identity
	lost.WasReady = true
	recovered, err := s.subject.Handler.Read(t.Context(), lost)
	diff := cmp.Diff(s.subject.Complete(t).Outputs, recovered.Outputs, SameValues)
	if err != nil || diff != "" || identity.ID != s.subject.ID {
		t.Errorf("Identify gave %q for %q, which reads with error %v and outputs (-want +got):\n%s", identity.ID, s.subject.ID, err, diff)
	}
}

func (s *suite) adopt(t *testing.T) {
	adopter, ok := s.subject.Handler.(provider.Adopter)
	if !ok || s.subject.Type.Unmarked {
		return
	}
	before := s.contents(t)
	ours := s.subject.Object
	theirs := s.subject.Object
	theirs.Mark.StackID = uuid.NewString()
	theirs.Mark.Token = uuid.NewString()
	if err := adopter.Adopt(t.Context(), theirs); !provider.Foreign.Is(err) {
		t.Errorf("Adopt by another stack = %v, want Foreign", err)
	}
	if err := adopter.Disown(t.Context(), theirs); err != nil {
		t.Errorf("Disown by another stack: %v", err)
	}
	s.wantContents(t, before)

	if err := Retry(t, func() error { return adopter.Disown(t.Context(), ours) }); err != nil {
		t.Fatalf("Disown: %v", err)
	}
	if state, err := s.subject.Read(t); err != nil || state.Mark != (provider.Mark{}) {
		t.Errorf("after Disown the mark is %+v, with error %v", state.Mark, err)
	}
	if err := Retry(t, func() error { return adopter.Adopt(t.Context(), ours) }); err != nil {
		t.Fatalf("Adopt: %v", err)
	}
	s.wantContents(t, before)
}
