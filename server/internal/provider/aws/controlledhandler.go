package aws

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol/types"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// controlledHandler keeps the create's request token in the memo.
type controlledHandler struct {
	kind     controlled
	typeName *string
	c        *connection
}

const (
	// clockSkew is how far AWS's clock may be behind ours and still take our signature.
	clockSkew = 15 * time.Minute
	// These are how long Cloud Control remembers a client token and a request.
	tokenLife   = 36*time.Hour - clockSkew
	requestLife = 7*24*time.Hour - clockSkew
)

func (h controlledHandler) Create(ctx context.Context, object provider.Object) (*provider.Result, error) {
	if err := h.c.probeCloudControl(ctx); err != nil {
		return nil, provider.Permanent.Errorf("%s has no native handler, and %w", *h.typeName, err)
	}
	tagged := h.kind.withTags(object.Properties, tagsFor(object.Spec))
	event, err := sendModel(tagged, func(model value.Value) (*types.ProgressEvent, error) {
		reply, err := h.c.cloudControl.CreateResource(ctx,
			&cloudcontrol.CreateResourceInput{TypeName: h.typeName, DesiredState: new(model.JSON()), ClientToken: clientToken(object)})
		return orZero(reply).ProgressEvent, err
	})
	if err != nil {
		return nil, h.refusal(err)
	}
	// Wait for the object's own ID, since a request token lasts only a week. The ID mostly
	// comes within a second. If it does not, Find goes on with the wait.
	for pause := 50 * time.Millisecond; isUnderWay(event) && event.Identifier == nil; pause *= 2 {
		if pause > 5*time.Second {
			return nil, errNoID
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		provider.RecallOf(ctx).Forget()
		event, err = h.status(ctx, event.RequestToken)
		if err != nil {
			return nil, provider.Unsure.Errorf("%w", err)
		}
	}
	if hasFailed(event) && (event.Identifier == nil || event.ErrorCode == types.HandlerErrorCodeAlreadyExists) {
		return nil, h.refusal(failureOf(event))
	}
	return &provider.Result{ID: aws.ToString(event.Identifier), Memo: attribute(event.RequestToken)}, nil
}

// refusal classes an error in which "not found" is not about the object.
func (h controlledHandler) refusal(err error) error {
	if hasCode(err, "ClientTokenConflictException") {
		return provider.Unsure.Errorf("%w", classify(err))
	}
	if err = classify(err); provider.NotFound.Is(err) {
		return provider.Permanent.Errorf("%s: %w", *h.typeName, err)
	}
	return err
}

func (h controlledHandler) status(ctx context.Context, token *string) (*types.ProgressEvent, error) {
	reply, err := h.c.cloudControl.GetResourceRequestStatus(ctx, &cloudcontrol.GetResourceRequestStatusInput{RequestToken: token})
	return orZero(orZero(reply).ProgressEvent), classifyHarmless(err)
}

// requests returns the type's recent requests of one kind, the latest first.
func (h controlledHandler) requests(ctx context.Context, operation types.Operation, since time.Time) ([]types.ProgressEvent, error) {
	filter := &types.ResourceRequestStatusFilter{Operations: []types.Operation{operation}}
	request := &cloudcontrol.ListResourceRequestsInput{ResourceRequestStatusFilter: filter}
	pages := cloudcontrol.NewListResourceRequestsPaginator(h.c.cloudControl, request)
	events, err := allPages(ctx, pages,
		func(page *cloudcontrol.ListResourceRequestsOutput) []types.ProgressEvent {
			return page.ResourceRequestStatusSummaries
		})
	slices.SortFunc(events, func(a, b types.ProgressEvent) int { return aws.ToTime(b.EventTime).Compare(aws.ToTime(a.EventTime)) })
	return slices.DeleteFunc(events, func(event types.ProgressEvent) bool {
		return aws.ToString(event.TypeName) != *h.typeName || aws.ToTime(event.EventTime).Before(since)
	}), classifyHarmless(err)
}

// Find looks for the mark. For a type with no mark it has only the client token, which makes a repeat of the create
// return the first one's object. So it repeats the create, if any create of the type was seen.
func (h controlledHandler) Find(ctx context.Context, object provider.Object) (provider.Identity, error) {
	missing := provider.NotFound.Errorf("no %s carries the token %s", *h.typeName, object.Mark.Token)
	if h.c.probeCloudControl(ctx) != nil {
		return provider.Identity{}, missing
	}
	events, err := h.requests(ctx, types.OperationCreate, object.Since.Add(-clockSkew))
	if err != nil {
		return provider.Identity{}, err
	}
	switch age := time.Since(object.Since); {
	case h.kind.carriesMark() && age > requestLife:
		return h.findListed(ctx, object)
	case h.kind.carriesMark() || len(events) == 0 && age <= requestLife:
	case age > tokenLife:
		return provider.Identity{}, h.untraceable()
	default:
		result, err := h.Create(ctx, object)
		if provider.Foreign.Is(err) || provider.Permanent.Is(err) {
			err = missing
		}
		return result.Revise(provider.Identity{}), err
	}
	for _, event := range events {
		model, err := h.model(ctx, aws.ToString(event.Identifier))
		switch {
		case err == nil && provider.MarkOf(tagsOfModel(model)).SameObject(object.Mark):
			return provider.Identity{ID: *event.Identifier, Memo: attribute(event.RequestToken)}, nil
		case err != nil && !provider.NotFound.Is(err):
			return provider.Identity{}, err
		case err != nil && isUnderWay(&event):
			missing = provider.Unfinished.Errorf("a %s that may be ours is still being created", *h.typeName)
		}
	}
	return provider.Identity{}, missing
}

func (h controlledHandler) findListed(ctx context.Context, object provider.Object) (provider.Identity, error) {
	listed, err := h.survey(ctx)
	switch i := slices.IndexFunc(listed, func(found provider.Found) bool { return found.Mark.SameObject(object.Mark) }); {
	case i >= 0:
		return listed[i].Identity, nil
	case errors.Is(err, errUnlistable):
		return provider.Identity{}, h.untraceable()
	}
	missing := provider.NotFound.Errorf("no %s carries the token %s", *h.typeName, object.Mark.Token)
	return provider.Identity{}, cmp.Or(classifyHarmless(err), missing)
}

func (h controlledHandler) untraceable() error {
	return remedy.Attach(provider.Permanent.Errorf("Cloud Control no longer knows whether the create of this %s went through. "+
		"Look for the object, and then give it up by forcing the destroy", *h.typeName),
		remedy.ForceDestroy.Remedy())
}

func (h controlledHandler) model(ctx context.Context, id string) (value.Value, error) {
	if id == "" {
		return value.Null(), provider.NotFound.Errorf("the %s has no ID", *h.typeName)
	}
	reply, err := h.c.cloudControl.GetResource(ctx, &cloudcontrol.GetResourceInput{TypeName: h.typeName, Identifier: &id})
	if err != nil {
		return value.Null(), classifyHarmless(err)
	}
	return value.ParseJSON(aws.ToString(orZero(reply.ResourceDescription).Properties))
}

// progress returns the event of the object's last action, or an empty one.
func (h controlledHandler) progress(ctx context.Context, object provider.Object) (*types.ProgressEvent, error) {
	operation, changing := map[provider.Action]types.Operation{
		provider.Update: types.OperationUpdate,
		provider.Delete: types.OperationDelete,
	}[object.Action]
	if !changing || object.Action == provider.Update && len(object.Earlier) == 0 {
		return &types.ProgressEvent{}, nil
	}
	events, err := h.requests(ctx, operation, object.Since.Add(-clockSkew))
	latest := first(slices.DeleteFunc(events, func(event types.ProgressEvent) bool { return aws.ToString(event.Identifier) != object.ID }))
	return &latest, err
}

func (h controlledHandler) Read(ctx context.Context, object provider.Object) (provider.State, error) {
	event, err := h.progress(ctx, object)
	if err != nil {
		return provider.State{}, err
	}
	creation := &types.ProgressEvent{}
	forgotten := false
	if !object.WasReady && !object.Memo.IsNull() {
		creation, err = h.status(ctx, new(object.Memo.Text()))
		if err != nil && !provider.NotFound.Is(err) {
			return provider.State{}, err
		}
		forgotten = err != nil
		if object.Action == provider.Create {
			event = creation
		}
	}
	model, err := h.model(ctx, object.ID)
	taken := creation.ErrorCode == types.HandlerErrorCodeAlreadyExists
	unproven := !h.kind.carriesMark() && (forgotten || provesNothing(creation))
	switch {
	case err != nil && !provider.NotFound.Is(err):
		return provider.State{}, err
	case isUnderWay(creation) && (err != nil || !h.kind.carriesMark()):
		// Until it ends, the create may yet make the object or be refused its name.
		return provider.State{}, provider.Unfinished.Errorf("%s %s is still being created", *h.typeName, object.ID)
	case hasFailed(creation) && object.Action == provider.Create && (err != nil || taken || unproven):
		// There is no object of ours to read a mark from. The request is what failed, and that is ours.
		return provider.State{Phase: provider.Failed, Reason: failureOf(creation).Error(), Mark: object.Mark}, nil
	case err != nil || taken:
		return provider.State{}, provider.NotFound.Errorf("%s %s does not exist", *h.typeName, object.ID)
	case unproven:
		return provider.State{}, provider.Foreign.Errorf(
			"%s %s exists, but its create was not seen to succeed and it has no mark, so it was left untouched. "+
				"If that create made it, delete it by hand", *h.typeName, object.ID)
	}

	state := outputs(nil)
	state.Mark = provider.MarkOf(tagsOfModel(model))
	state.Phase = readyIf(!isUnderWay(event) && object.Action != provider.Delete)
	// If an update had nothing to send, a failure that is older than it is not its own.
	outdated := object.Action == provider.Update && aws.ToTime(event.EventTime).Before(object.Since) &&
		h.kind.observe(object.Properties, model).Properties.Equal(object.Properties)
	if hasFailed(event) && !outdated {
		state.Phase = provider.Failed
		state.Reason = failureOf(event).Error()
		if object.Action == provider.Delete {
			state.Phase = provider.DeleteFailed
		}
	}
	for _, name := range h.kind.attributes {
		content, declared := model, object.Properties
		for step := range strings.SplitSeq(name, ".") {
			content, declared = content.Get(step), declared.Get(step)
		}
		state.Attributes[name] = content.SensitiveIf(declared.HasSensitive())
	}
	return state, nil
}

func (h controlledHandler) Update(ctx context.Context, object provider.Object) (*provider.Result, error) {
	return nil, h.patch(ctx, object, clientToken(object), func(tags map[string]string) tagChange { return tagChanges(object, tags) })
}

// actsWhenSent matches the write-only properties that do harm if they are sent again
// unchanged: a secret is regenerated or reset, and a restored database refuses its source.
var actsWhenSent = regexp.MustCompile(`Secret|Password|Snapshot(Identifier|Name|Arn)|^Source`)

// patch sets the properties that have changed, and the tags.
func (h controlledHandler) patch(
	ctx context.Context, object provider.Object, token *string, retag func(map[string]string) tagChange,
) error {
	if event, err := h.progress(ctx, object); err != nil || isUnderWay(event) {
		return cmp.Or(err, provider.Unfinished.Errorf("%s %s is busy with an earlier change", *h.typeName, object.ID))
	}
	live, err := h.model(ctx, object.ID)
	if err != nil {
		return err
	}
	var names []string
	for _, spec := range specs(object) {
		names = append(names, slices.DeleteFunc(spec.Properties.Keys(), func(name string) bool { return !object.Changed(name) })...)
	}
	tags := make(map[string]string)
	maps.Copy(tags, tagsOfModel(live))
	change := retag(tags)
	maps.Copy(tags, change.set)
	maps.DeleteFunc(tags, func(key, _ string) bool { return slices.Contains(change.remove, key) })
	if h.kind.carriesMark() && !change.empty() {
		names = append(names, "Tags")
	}
	_, err = sendModel(h.kind.withTags(object.Properties, tags), func(model value.Value) (*types.ProgressEvent, error) {
		var steps []any
		for _, name := range without(names, nil) {
			if wanted := model.Get(name); !wanted.IsNull() && !wanted.Equal(live.Get(name)) {
				steps = append(steps, args{"op": "add", "path": "/" + name, "value": wanted})
			} else if wanted.IsNull() && !live.Get(name).IsNull() {
				steps = append(steps, args{"op": "remove", "path": "/" + name})
			}
		}
		if len(steps) == 0 {
			return nil, nil
		}
		// A patch is applied to what a read gives, so a write-only property would be lost.
		for _, name := range without(model.Keys(), slices.Concat(names, live.Keys(), h.kind.fixed)) {
			if name == "Tags" && h.kind.hidesTags || name != "Tags" && !actsWhenSent.MatchString(name) {
				steps = append(steps, args{"op": "add", "path": "/" + name, "value": model.Get(name)})
			}
		}
		reply, err := h.c.cloudControl.UpdateResource(ctx,
			&cloudcontrol.UpdateResourceInput{
				TypeName:      h.typeName,
				Identifier:    &object.ID,
				PatchDocument: new(value.Of(steps).JSON()),
				ClientToken:   token,
			})
		return orZero(reply).ProgressEvent, err
	})
	if hasCode(err, "ClientTokenConflictException") {
		return nil // this step has been taken, and Read tells how it went
	}
	return classify(err)
}

func (h controlledHandler) Delete(ctx context.Context, object provider.Object, _ provider.Deletion) (*provider.Result, error) {
	if _, err := h.Read(ctx, object); err != nil {
		return nil, err
	}
	_, err := h.c.cloudControl.DeleteResource(ctx, &cloudcontrol.DeleteResourceInput{
		TypeName:    h.typeName,
		Identifier:  &object.ID,
		ClientToken: clientToken(object),
	})
	if hasCode(err, "ConcurrentOperationException") {
		return nil, provider.Unfinished.Errorf("%w", classify(err))
	}
	return nil, classify(err)
}
