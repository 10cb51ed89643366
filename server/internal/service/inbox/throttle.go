package inbox

import (
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

// What one URL or key may send to one server. Its holder is an instance, whose
// script may be stuck in a loop.
const (
	requestsPerSecond = 100
	requestsAtOnce    = 1000
	sendersRemembered = 10_000
)

// ErrTooFast means that the request was not read, and may be sent again.
var ErrTooFast = fmt.Errorf("this URL or key has sent more than %d requests a second. Wait a second, and send it again", requestsPerSecond)

// Throttle keeps one sender from taking the database for itself.
type Throttle struct {
	senders *lru.Cache[string, *rate.Limiter]
}

// NewThrottle returns a throttle that has seen no sender.
func NewThrottle() Throttle {
	senders, _ := lru.New[string, *rate.Limiter](sendersRemembered) // fails only for a size below 1
	return Throttle{senders}
}

// allow reports whether a sender is within its rate. Call it only once the sender has
// proved who it is, so that nobody can spend another's share.
func (t Throttle) allow(sender string) bool {
	limiter, known := t.senders.Get(sender)
	if !known {
		limiter = rate.NewLimiter(requestsPerSecond, requestsAtOnce)
		if first, raced, _ := t.senders.PeekOrAdd(sender, limiter); raced {
			limiter = first
		}
	}
	return limiter.Allow()
}
