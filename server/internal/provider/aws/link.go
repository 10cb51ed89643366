package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/value"
)

// claimPrefix and a token make the tag that stands in for a link's mark.
const claimPrefix = provider.TagPrefix + "claim:"

// link describes a kind of EC2 object that has no tags, and only points from a
// slot (a table's destination, a subnet, a VPC) at a target. It is ours while
// it is on record and still points where we pointed it.
//
// That leaves the create whose reply is lost: a link in the slot may be ours or
// may have been there before. So once the slot is seen to be empty, a claim is
// tagged on one of the stack's own objects that the link joins, and stays until
// the link is on record. Between objects of others there can be no claim, and
// such a link is taken for someone else's.
type link struct {
	// slot names the place, for messages.
	slot   func(properties value.Value) string
	target func(properties value.Value) string
	// ends returns the IDs of the objects that the link joins.
	ends func(properties value.Value) []string
	// observe returns what is in the slot, or nil.
	observe func(context.Context, *ec2.Client, value.Value) (*occupant, error)
	connect func(context.Context, *ec2.Client, value.Value) (id string, err error)
	// repoint changes the target, of a slot that may be empty. Optional.
	repoint    func(context.Context, *ec2.Client, value.Value, *occupant) error
	disconnect func(context.Context, *ec2.Client, value.Value, *occupant) error
	attributes func(provider.Object) map[string]value.Value
}

// occupant is the link that is in a slot, whoever made it.
type occupant struct {
	id string
	// targets are the names by which AWS knows the one target.
	targets []string
	pending bool
	failure string
}

func (kind link) handler(c *connection) provider.Handler { return linkHandler{kind, c.ec2} }

type linkHandler struct {
	kind   link
	client *ec2.Client
}

func (h linkHandler) Create(ctx context.Context, object provider.Object) (provider.Identity, error) {
	// Looking first matters, since AWS grants a request for an identical link.
	found, err := h.kind.observe(ctx, h.client, object.Properties)
	if err != nil {
		return provider.Identity{}, err
	}
	holder, claimed, err := h.claimOf(ctx, object)
	switch {
	case err != nil:
		return provider.Identity{}, err
	case found != nil && claimed && h.matches(found, object.Spec):
		return provider.Identity{ID: found.id}, nil
	case found != nil:
		return provider.Identity{}, provider.Foreign.Errorf("%s already exists, and nothing shows that this resource created it. "+
			"It was left untouched. Remove it, or drop the resource from the template", h.kind.slot(object.Properties))
	case holder != "":
		err := retagEC2(ctx, h.client, holder, map[string]string{claimPrefix + object.Mark.Token: object.Mark.Path}, nil)
		// With no room for a claim, the link is like one between objects of others.
		if err != nil && !hasCode(err, "TagLimitExceeded") {
			return provider.Identity{}, harmless(classifyChange(object, err))
		}
	}

	id, err := h.kind.connect(ctx, h.client, object.Properties)
	if err == nil && id == "" {
		err = errNoID
	}
	if err = classifyChange(object, err); err != nil {
		if !provider.Unsure.Is(err) {
			_ = h.dropClaim(ctx, object) // a stale claim does no harm, and err matters more
		}
		return provider.Identity{}, err
	}
	return provider.Identity{ID: id}, nil
}

// claimOf returns the stack's own object that holds the link's claim, or else
// one that could.
func (h linkHandler) claimOf(ctx context.Context, object provider.Object) (holder string, claimed bool, err error) {
	ends := h.kind.ends(object.Properties)
	tags, err := listAll(ctx, h.client, listTags, where("resource-id", ends...))
	for _, tag := range tags {
		switch id, key := aws.ToString(tag.ResourceId), aws.ToString(tag.Key); {
		case !slices.Contains(ends, id):
		case key == claimPrefix+object.Mark.Token:
			return id, true, nil
		case key == provider.TagStackID && aws.ToString(tag.Value) == object.Mark.StackID:
			holder = max(holder, id) // any will do, but the same one each time
		}
	}
	return holder, false, err
}

func (h linkHandler) dropClaim(ctx context.Context, object provider.Object) error {
	holder, claimed, err := h.claimOf(ctx, object)
	if claimed {
		err = retagEC2(ctx, h.client, holder, nil, []string{claimPrefix + object.Mark.Token})
	}
	if isMissing(err) {
		return nil
	}
	return harmless(err)
}

func (h linkHandler) Find(ctx context.Context, object provider.Object) (provider.Identity, error) {
	found, err := h.kind.observe(ctx, h.client, object.Properties)
	claimed := false
	if found != nil && h.matches(found, object.Spec) {
		_, claimed, err = h.claimOf(ctx, object)
	}
	switch {
	case err != nil:
		return provider.Identity{}, err
	case !claimed:
		return provider.Identity{}, h.missing(object)
	}
	return provider.Identity{ID: found.id}, nil
}

// Finish comes once the link is on record, which is all the proof it now needs.
func (h linkHandler) Finish(ctx context.Context, object provider.Object) error {
	return h.dropClaim(ctx, object)
}

// ours returns the recorded link, or nil if it is gone.
func (h linkHandler) ours(ctx context.Context, object provider.Object) (*occupant, error) {
	found, err := h.kind.observe(ctx, h.client, object.Properties)
	if found == nil || found.id != object.ID {
		return nil, err
	}
	if !h.matches(found, object.Spec) && !h.matches(found, object.Earlier...) {
		return nil, provider.Foreign.Errorf("%s no longer points at %s: someone has changed it. "+
			"It was left untouched. Change it back or remove it, then try again", h.kind.slot(object.Properties), h.kind.target(object.Properties))
	}
	return found, nil
}

func (h linkHandler) matches(found *occupant, specs ...provider.Spec) bool {
	return slices.ContainsFunc(specs, func(spec provider.Spec) bool {
		return slices.Contains(found.targets, h.kind.target(spec.Properties))
	})
}

// repointing reports whether an update may have the slot empty for a moment.
func (h linkHandler) repointing(object provider.Object) bool {
	return h.kind.repoint != nil && object.Action == provider.Update && len(object.Earlier) > 0
}

func (h linkHandler) Read(ctx context.Context, object provider.Object) (provider.State, error) {
	found, err := h.ours(ctx, object)
	switch {
	case err != nil:
		return provider.State{}, err
	case found == nil && h.repointing(object):
		return provider.State{Phase: provider.Pending}, nil
	case found == nil:
		return provider.State{}, h.missing(object)
	case found.failure != "" && object.Action != provider.Delete:
		return provider.State{Phase: provider.Failed, Reason: found.failure}, nil
	}
	return provider.State{
		Phase:   readyIf(!found.pending && h.matches(found, object.Spec) && object.Action != provider.Delete),
		Outputs: provider.Outputs{Attributes: h.kind.attributes(object)},
	}, nil
}

func (h linkHandler) Update(ctx context.Context, object provider.Object) error {
	found, err := h.ours(ctx, object)
	switch {
	case err != nil:
		return err
	case found != nil && h.matches(found, object.Spec):
		return nil
	case !h.repointing(object):
		return h.missing(object)
	}
	return classifyChange(object, h.kind.repoint(ctx, h.client, object.Properties, found))
}

func (h linkHandler) Delete(ctx context.Context, object provider.Object) error {
	if !object.WasReady {
		if err := h.dropClaim(ctx, object); err != nil {
			return err
		}
	}
	found, err := h.ours(ctx, object)
	switch {
	case err != nil:
		return err
	case found == nil:
		return h.missing(object)
	}
	return classify(h.kind.disconnect(ctx, h.client, object.Properties, found))
}

func (h linkHandler) missing(object provider.Object) error {
	return provider.NotFound.Errorf("%s does not exist", h.kind.slot(object.Properties))
}
