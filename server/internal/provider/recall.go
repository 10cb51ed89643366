package provider

import (
	"context"
	"sync"
)

// Recall holds what one step has just read from its target, so that checking an
// object and then acting on it costs one read. The engine gives a step a new one
// after each wait, and at least once a second. A provider that uses it must
// Forget before each call that may change anything.
//
// A nil Recall holds nothing.
type Recall struct{ answers sync.Map }

type recallKey struct{}

// WithRecall returns the context for a step's call of a handler.
func WithRecall(ctx context.Context, r *Recall) context.Context {
	return context.WithValue(ctx, recallKey{}, r)
}

// RecallOf returns the context's Recall, or nil.
func RecallOf(ctx context.Context) *Recall {
	r, _ := ctx.Value(recallKey{}).(*Recall)
	return r
}

// Answer returns what was noted for a question, or nil.
func (r *Recall) Answer(question string) (answer any) {
	if r != nil {
		answer, _ = r.answers.Load(question)
	}
	return answer
}

// Note keeps an answer.
func (r *Recall) Note(question string, answer any) {
	if r != nil {
		r.answers.Store(question, answer)
	}
}

// Forget drops every answer.
func (r *Recall) Forget() {
	if r != nil {
		r.answers.Clear()
	}
}
