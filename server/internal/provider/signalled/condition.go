package signalled

import (
	"context"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template/value"
)

const maxWait = 12 * time.Hour

// conditionNames are the names of a wait condition's properties and attribute, which differ between AWS and Heat.
type conditionNames struct{ handle, timeout, count, data string }

var (
	awsCondition  = conditionNames{"Handle", "Timeout", "Count", "Data"}
	heatCondition = conditionNames{"handle", "timeout", "count", "data"}

	// The AWS form may have no handle, and wait for a CreationPolicy instead.
	awsConditionType  = awsCondition.declare("AWS::CloudFormation::WaitCondition", false)
	heatConditionType = heatCondition.declare("OS::Heat::WaitCondition", true)
)

func (s conditionNames) declare(name string, needsHandle bool) *provider.Type {
	return &provider.Type{
		Name: name, Unmarked: true, Dataless: true, Timeout: maxWait + time.Minute,
		Properties: map[string]provider.Property{
			s.handle:  {Kind: provider.String, Required: needsHandle, Replaces: true},
			s.timeout: {Kind: provider.Number, Required: needsHandle, Replaces: true},
			s.count:   {Kind: provider.Integer, Default: value.Int(1)},
		},
		Attributes: map[string]provider.Attribute{s.data: {Volatile: true}},
		Check: func(properties value.Value) []provider.Problem {
			if properties.Get(s.handle).IsNull() != properties.Get(s.timeout).IsNull() {
				return []provider.Problem{provider.Problemf("",
					"a wait condition needs both %s and %s, or else a CreationPolicy.", s.handle, s.timeout)}
			}
			return slices.Concat(
				provider.CheckRange(properties, s.timeout, 1, maxWait.Seconds()),
				provider.CheckRange(properties, s.count, 1, MaxSignals),
			)
		},
	}
}

// MaxSignals is how many distinct signals a resource keeps.
const MaxSignals = 10_000

type condition struct {
	mailboxes Mailboxes
	conditionNames
}

// Create keeps the handle's token in the memo.
func (c condition) Create(ctx context.Context, object provider.Object) (*provider.Result, error) {
	identity := provider.Identity{ID: object.Mark.Token}
	handle := object.Properties.Get(c.handle)
	if handle.IsNull() {
		return provider.Made(identity, nil)
	}
	token, typeName, err := c.mailboxes.Resolve(ctx, object.Mark.StackID, handle.Text())
	if provider.NotFound.Is(err) || err == nil && RoleOf(typeName) != Handle {
		err = provider.Permanent.Errorf("its %s is no wait condition handle of this stack. Refer to one", c.handle)
	}
	identity.Memo = value.String(token)
	return provider.Made(identity, err)
}

// HandleOf returns the token of a wait condition's handle, or "".
func HandleOf(waitCondition provider.Object) string { return waitCondition.Memo.Text() }

func (condition) Find(context.Context, provider.Object) (provider.Identity, error) {
	return provider.Identity{}, errGone
}

func (c condition) Read(ctx context.Context, object provider.Object) (provider.State, error) {
	handle := HandleOf(object)
	source := handle
	if handle == "" {
		source = object.Mark.Token
	}
	now := time.Now() // before the read, so that no signal that came in time is missed
	signals, err := c.mailboxes.Signals(ctx, source)
	switch {
	case err != nil:
		return provider.State{}, err
	case object.Action == provider.Delete && (handle == "" || len(signals) == 0):
		return provider.State{}, errGone
	case object.Action == provider.Delete:
		return provider.State{Phase: provider.Pending}, c.mailboxes.Clear(ctx, handle) // a signal came after Delete
	}
	data := map[string]value.Value{}
	for _, signal := range signals {
		data[signal.ID] = signal.Data
	}
	state := provider.State{Outputs: provider.Outputs{Attributes: map[string]value.Value{c.data: value.String(value.Map(data).JSON())}}}
	if handle != "" && (!object.WasReady || len(object.Earlier) > 0) {
		count, _ := object.Properties.Get(c.count).AsInt()
		expected := record.Expectation{Count: int(count), Timeout: seconds(object.Properties.Get(c.timeout))}
		state.Phase, state.Reason = expected.Judge(signals, object.Since, now)
		state.CheckAfter = pollInterval
	}
	return state, nil
}

func (condition) Update(context.Context, provider.Object) (*provider.Result, error) { return nil, nil }

func (c condition) Delete(ctx context.Context, object provider.Object, _ provider.Deletion) (*provider.Result, error) {
	return nil, c.mailboxes.Clear(ctx, HandleOf(object))
}
