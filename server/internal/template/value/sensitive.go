package value

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Mask stands in for a sensitive value wherever one would be shown.
const Mask = "****"

// Sensitive returns the value marked as a secret.
func (v Value) Sensitive() Value { return v.SensitiveIf(true) }

// SensitiveIf marks the value as a secret when tainted is true. A function
// passes on the bit with result.SensitiveIf(argument.HasSensitive()).
func (v Value) SensitiveIf(tainted bool) Value {
	v.sensitive = v.sensitive || tainted
	return v
}

// Revealed returns the value with nothing in it marked as a secret.
func (v Value) Revealed() Value {
	v.sensitive = false
	v.public = 0
	if v.parts != nil {
		v.parts = &parts{v.keys(), slices.Clone(v.values())}
	}
	for i, part := range v.values() {
		v.parts.values[i] = part.Revealed()
	}
	return v
}

// IsSensitive reports whether the value as a whole is a secret.
func (v Value) IsSensitive() bool { return v.sensitive }

// HasSensitive reports whether the value or anything in it is a secret.
func (v Value) HasSensitive() bool { return v.contains(Value.IsSensitive) }

// String renders the value as JSON with its secrets masked, so a value that
// ends up in a message or a log leaks nothing. Text gives the real characters.
func (v Value) String() string { return string(v.appendJSON(nil, masked)) }

// GoString keeps %#v from printing secrets.
func (v Value) GoString() string { return v.String() }

// Secrets returns the text of every sensitive string and number in the value.
func (v Value) Secrets() []string {
	var secrets []string
	if v.sensitive && v.text != "" && v.kind != KindBool {
		secrets = append(secrets, v.text)
	}
	for _, part := range v.values() {
		secrets = append(secrets, part.SensitiveIf(v.sensitive).Secrets()...)
	}
	return secrets
}

// Redact masks each secret in text that came from outside, such as a cloud's
// error that echoes its input, whether plain or quoted.
func Redact(text string, secrets []string) string {
	// Replace the longest first, or masking a secret that is part of a longer
	// one would leave the rest of the longer one visible.
	secrets = slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		quoted := strconv.Quote(secret)
		pairs = append(pairs, secret, Mask, quoted[1:len(quoted)-1], Mask)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
