package host

import (
	"context"
	"fmt"
	"time"

	"github.com/belay-run/belay/server/internal/platform/remedy"
)

// offer is the riskiest kind of credential that a login sent.
type offer uint8

const (
	offeredNothing offer = iota
	offeredKeys
	offeredPassword
)

// lockoutRule says how sparingly a refused login is tried again.
type lockoutRule struct {
	// tries is how many refusals in a row end the unattended tries.
	tries int
	// checkTries is how many refusals in a row end even the tries that a person asks for.
	checkTries int
	// checkWait is how soon after the first refusal a person can ask for another try.
	checkWait time.Duration
	// brokenOff is how many logins in a row must break off to count as a refusal.
	// Some servers say no by hanging up, but so does a network that fails.
	brokenOff int
}

// Sites lock an account after as few as three wrong passwords, and ban an address
// after a handful of refusals in ten minutes. Keys get more tries, since they
// lock no account, and a site in maintenance turns everybody away for hours.
var lockoutRules = map[offer]lockoutRule{
	offeredKeys:     {tries: 5, checkTries: 10, checkWait: 10 * time.Second, brokenOff: 3},
	offeredPassword: {tries: 2, checkTries: 4, checkWait: firstLockout, brokenOff: 2},
}

const (
	// firstLockout is the wait before the first unattended try.
	firstLockout = 15 * time.Minute
	// lockoutGrowth is the factor from each wait to the next.
	lockoutGrowth = 4
)

// lockout keeps a refused login from being retried so often that the site locks the account. It belongs
// to one [SSH], so changed settings start afresh. Its zero value allows every try.
type lockout struct {
	refusals  int
	brokenOff int
	last      *ConnectError
	lastAt    time.Time
}

// note records a failed dial. If the failure counts as a refusal, it returns the error to give.
func (l *lockout) note(failure *ConnectError, now time.Time) *ConnectError {
	if failure.offered == offeredNothing {
		return nil
	}
	if !failure.Refused {
		l.brokenOff++
		if l.brokenOff < lockoutRules[failure.offered].brokenOff {
			return nil
		}
	}
	l.refusals++
	l.last = failure
	l.lastAt = now
	return l.forbids(now, false)
}

// forbids returns why no login may be tried now, or nil.
func (l *lockout) forbids(now time.Time, check bool) *ConnectError {
	if l.refusals == 0 {
		return nil
	}
	rule := lockoutRules[l.last.offered]
	switch {
	case check && l.refusals >= rule.checkTries:
		return l.refusal("it is not tried again until the target or the login is changed")
	case check:
		if left := l.dueAfter(rule.checkWait).Sub(now); left > 0 {
			wait := left.Truncate(time.Second) + time.Second
			return l.refusal(fmt.Sprintf("it can be checked again in %s, or at once if the target or the login is changed", wait))
		}
	case l.refusals >= rule.tries || now.Before(l.dueAfter(firstLockout)):
		return l.refusal("it is left alone for now. Change the target or the login, or try it again by checking the target",
			remedy.CheckTarget.Remedy())
	}
	return nil
}

// dueAfter returns when the next try is due, given the wait after a first refusal.
func (l *lockout) dueAfter(wait time.Duration) time.Time {
	for range l.refusals - 1 {
		wait *= lockoutGrowth
	}
	return l.lastAt.Add(wait)
}

func (l *lockout) refusal(next string, remedies ...remedy.Remedy) *ConnectError {
	err := fmt.Errorf("%w. Since refused logins lock accounts, %s", l.last.Err, next)
	return &ConnectError{Refused: true, Err: remedy.Attach(err, remedies...)}
}

type checkKey struct{}

// AsCheck marks commands as a person's check of a host, for which a login that
// was refused is tried again sooner.
func AsCheck(ctx context.Context) context.Context { return context.WithValue(ctx, checkKey{}, true) }

func isCheck(ctx context.Context) bool { return ctx.Value(checkKey{}) != nil }
