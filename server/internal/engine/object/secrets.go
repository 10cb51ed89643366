package object

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// minEmbedded is the shortest secret that is sought inside other text. A
// shorter one turns up by chance, and would make IDs and names sensitive.
const minEmbedded = 4

// redacted returns a provider's words as an error.
// redacted returns a handler's words as a masked error. The handler's remedies apply
// to the step's stack, resource and target, unless they name others.
func (s *Step) redacted(class provider.Class, text string, remedies ...remedy.Remedy) error {
	subject := remedy.Remedy{Stack: s.manager.config.Stack.Name, Path: s.row.Path, Target: s.row.Binding.Target}
	return remedy.Attach(class.Errorf("%s", s.mask(text)), remedy.Complete(remedies, subject)...)
}

// mask is the only way that a provider's words get into the record. It masks
// every secret that the handler has been trusted with.
func (s *Step) mask(text string) string {
	object := s.row.Object
	secrets := slices.Concat(s.row.Secrets, object.Properties.Secrets(), object.Memo.Secrets())
	for _, earlier := range object.Earlier {
		secrets = append(secrets, earlier.Properties.Secrets()...)
	}
	return value.Redact(text, append(secrets, s.session.Secrets...))
}

// outputsOf returns what templates may read of a state. An attribute that repeats
// one of the object's secrets becomes a secret too.
func (s *Step) outputsOf(state provider.State) provider.Outputs {
	outputs := state.Outputs
	if outputs.Ref.IsNull() {
		outputs.Ref = value.String(s.row.Object.ID)
	}
	secrets := slices.Concat(s.row.Secrets, s.row.Object.Properties.Secrets())
	if len(secrets) == 0 {
		return outputs
	}
	outputs.Attributes = make(map[string]value.Value, len(state.Attributes))
	for name, attribute := range state.Attributes {
		outputs.Attributes[name] = attribute.SensitiveIf(!attribute.HasSensitive() && repeatsAny(attribute, secrets))
	}
	return outputs
}

func repeatsAny(attribute value.Value, secrets []string) bool {
	for _, text := range attribute.Sensitive().Secrets() {
		for _, secret := range secrets {
			if strings.TrimSpace(text) == secret || len(secret) >= minEmbedded && strings.Contains(text, secret) {
				return true
			}
		}
	}
	return false
}
