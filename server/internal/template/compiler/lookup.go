package compiler

import (
	"errors"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/value"
)

// LookUp asks each question once, so a failure is reported at the first place
// that asked and not at every one. secret says that the key came from a secret.
func (b *Binder) LookUp(n *document.Node, query fact.Query, secret bool) value.Value {
	if b.Checking || b.valueless {
		return value.Unknown().SensitiveIf(secret)
	}
	answer, asked := b.answers[query]
	switch {
	case asked:
	case b.tentative:
		b.cannotLookUp()
		answer = value.Unknown()
	default:
		var err error
		answer, err = ask(b.Env, query, secret)
		if err != nil {
			b.Add(failure(n, err))
			answer = value.Unknown()
		}
		b.answers[query] = answer
	}
	return answer.SensitiveIf(secret)
}

// LookUpKey is LookUp for a question whose key is a value, and so may be unknown or a secret.
func (b *Binder) LookUpKey(n *document.Node, kind fact.Kind, key value.Value) value.Value {
	if key.IsUnknown() {
		b.cannotLookUp()
		return key
	}
	return b.LookUp(n, fact.Query{Kind: kind, Key: key.Text()}, key.IsSensitive())
}

// cannotLookUp records that an unknown decides what is looked up.
func (b *Binder) cannotLookUp() { b.undecided = b.undecided || !b.valueless }

func ask(env template.Environment, query fact.Query, secret bool) (value.Value, error) {
	if env.Lookup == nil {
		return value.Null(), errors.New("this needs a look-up, and the stack has no target to ask")
	}
	answer, err := env.Lookup(query)
	if err != nil && secret {
		// A cloud may echo the key, or the part of it that it was sent.
		parts := strings.FieldsFunc(query.Key, func(c rune) bool { return c == ':' })
		if query.Key != "" {
			err = redactedError{value.Redact(err.Error(), append(parts, query.Key)), err}
		}
	}
	return answer, err
}

type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }

func (e redactedError) Unwrap() error { return e.cause }
