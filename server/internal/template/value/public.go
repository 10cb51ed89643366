package value

// A string that is built around a secret is a secret as a whole. It also knows
// where its secret starts, so that a check of its first lines need not guess by
// the secret's text. That is not stored: a value read back has no public start.

// Public returns the start of a scalar's text that came from no secret.
func (v Value) Public() string {
	if v.sensitive {
		return v.text[:v.public]
	}
	return v.text
}

// Censored returns the value with a stand-in for what may have come from a secret.
func (v Value) Censored() Value {
	switch v.kind {
	case KindList:
		items := make([]Value, v.Len())
		for i, item := range v.Items() {
			items[i] = item.Censored()
		}
		return List(items...)
	case KindMap:
		fields := v.Fields()
		for key, field := range fields {
			fields[key] = field.Censored()
		}
		return Map(fields)
	}
	if public := v.Public(); public != v.text {
		return String(public + "\x00")
	}
	return v.Revealed()
}

// SensitiveBeyond marks a string as a secret, and records how much of its start is public. censored is the result of
// the same computation on Censored inputs, so the start that the two share came from no secret.
func (v Value) SensitiveBeyond(censored string) Value {
	v.sensitive = true
	v.public = 0
	for int(v.public) < min(len(v.text), len(censored)) && v.text[v.public] == censored[v.public] {
		v.public++
	}
	return v
}
