package engine

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/value"
)

// minEmbedded is the shortest secret that is sought inside other text. A
// shorter one turns up by chance, and would make IDs and names sensitive.
const minEmbedded = 4

// secretsIn returns the known secrets that a resource's properties were built from.
func (p *pass) secretsIn(d *plan.Desired, from lineage) []string {
	built := d.Spec.Properties.Secrets()
	if len(built) == 0 {
		return nil
	}
	known := slices.Clone(from.secrets)
	for _, id := range from.edges {
		if dependency := p.rows.Get(id); dependency != nil {
			known = append(append(known, dependency.Secrets...), dependency.Outputs.Ref.Secrets()...)
			known = append(known, value.Map(dependency.Outputs.Attributes).Secrets()...)
		}
	}
	return union(nil, slices.DeleteFunc(known, func(secret string) bool {
		return !slices.ContainsFunc(built, func(text string) bool { return strings.Contains(text, secret) })
	}))
}

// secrets returns all that the step's handler has been trusted with.
func (s *step) secrets() []string {
	object := s.row.Object
	secrets := slices.Concat(s.row.Secrets, object.Properties.Secrets(), object.Memo.Secrets())
	for _, earlier := range object.Earlier {
		secrets = append(secrets, earlier.Properties.Secrets()...)
	}
	return secrets
}

// classified returns outputs with each attribute that repeats a secret made one.
func classified(outputs provider.Outputs, secrets []string) provider.Outputs {
	if len(secrets) == 0 {
		return outputs
	}
	attributes := make(map[string]value.Value, len(outputs.Attributes))
	for name, attribute := range outputs.Attributes {
		texts := attribute.Sensitive().Secrets()
		attributes[name] = attribute.SensitiveIf(!attribute.HasSensitive() && slices.ContainsFunc(secrets, func(secret string) bool {
			return slices.ContainsFunc(texts, func(text string) bool {
				return strings.TrimSpace(text) == secret || len(secret) >= minEmbedded && strings.Contains(text, secret)
			})
		}))
	}
	outputs.Attributes = attributes
	return outputs
}
