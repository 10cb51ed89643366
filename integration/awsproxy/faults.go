package awsproxy

import (
	"bytes"
	"net/http"
)

// Always is a number of times that never runs out.
const Always = -1

type fault struct {
	action string
	times  int
	act    layer
}

// Intercept puts act in the way of the next calls of an action, or of any if
// that is "". act runs while other calls wait. The result ends the fault.
func (p *Proxy) Intercept(action string, times int, act func(call *Call, next func() *Reply) *Reply) (end func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	added := &fault{action, times, act}
	p.faults = append(p.faults, added)
	return func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		added.times = 0
	}
}

func (p *Proxy) inject(call *Call, next func() *Reply) *Reply {
	for _, f := range p.faults {
		if f.times != 0 && (f.action == "" || f.action == call.Action) {
			f.times = max(f.times-1, Always)
			return f.act(call, next)
		}
	}
	return next()
}

// Throttle turns the next calls of an action away as too many.
func (p *Proxy) Throttle(action string, times int) (end func()) {
	return p.Intercept(action, times, func(call *Call, _ func() *Reply) *Reply { return call.Throttled() })
}

// Throttled is the service's way of saying that calls come too fast.
func (c *Call) Throttled() *Reply {
	switch c.Service {
	case "ec2":
		return c.Refuse(http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded.")
	case "s3":
		return c.Refuse(http.StatusServiceUnavailable, "SlowDown", "Please reduce your request rate.")
	case "lambda":
		return c.Refuse(http.StatusTooManyRequests, "TooManyRequestsException", "Rate exceeded")
	}
	return c.Refuse(http.StatusBadRequest, "ThrottlingException", "Rate exceeded")
}

// Deny refuses an action for want of permission.
func (p *Proxy) Deny(action string) (end func()) {
	return p.Intercept(action, Always, func(call *Call, _ func() *Reply) *Reply {
		return call.Refuse(http.StatusForbidden, "AccessDenied", "You are not authorized to perform "+action)
	})
}

// LoseReply carries out the next call of an action, and breaks the connection.
func (p *Proxy) LoseReply(action string) (end func()) {
	return p.Intercept(action, 1, func(_ *Call, next func() *Reply) *Reply {
		next()
		return lost
	})
}

// Hide makes the object of the next such create invisible to the first calls
// that name it. idElement is where the create's reply has its name or ID.
func (p *Proxy) Hide(createAction, idElement string, calls int) (end func()) {
	return p.Intercept(createAction, 1, func(_ *Call, next func() *Reply) *Reply {
		reply := next()
		if id := parse(reply.body).First(idElement); id != "" {
			p.hidden[id] = calls
		}
		return reply
	})
}

func (p *Proxy) hide(call *Call, next func() *Reply) *Reply {
	for id, calls := range p.hidden {
		if calls == 0 || !bytes.Contains(call.Body, []byte(id)) {
			continue
		}
		p.hidden[id]--
		switch {
		case call.Service == "iam":
			return call.Refuse(http.StatusNotFound, "NoSuchEntity", "The entity with name "+id+" cannot be found.")
		case call.Service == "lambda":
			return call.Refuse(http.StatusBadRequest, "InvalidParameterValueException",
				"The role defined for the function cannot be assumed by Lambda.")
		case call.Form.Get("IamInstanceProfile.Name") == id:
			return call.Refuse(http.StatusBadRequest, "InvalidParameterValue",
				"Value ("+id+") for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name")
		}
		return call.Refuse(http.StatusBadRequest, "InvalidID.NotFound", "The ID '"+id+"' does not exist")
	}
	return next()
}
