package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/retry"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Survey implements provider.Surveyor.
func (c *connection) Survey(ctx context.Context) (survey provider.Survey) {
	look := func(names []string, at *collection, find func() ([]provider.Found, error)) {
		var found []provider.Found
		err := (&retry.Budget{Key: at.path}).Do(ctx, func() (err error) {
			found, err = find()
			return err
		})
		switch {
		case errors.Is(err, errNoService):
			survey.Warnings = append(survey.Warnings, fmt.Sprintf("%v, so its types were not listed.", err))
		case err != nil:
			survey.Failures = append(survey.Failures, fmt.Sprintf("%s: %v", strings.Join(names, ", "), err))
		default:
			survey.Found = append(survey.Found, found...)
			survey.Covered = append(survey.Covered, names...)
		}
	}
	for wave, resources := range waves {
		for _, r := range resources {
			if r.alias {
				continue
			}
			var names []string
			for _, other := range resources {
				if other.at == r.at {
					names = append(names, other.name)
				}
			}
			look(names, r.at, func() ([]provider.Found, error) { return marked{c, r}.survey(ctx, wave, names) })
		}
	}
	look([]string{keyPairType.Name}, keyPairs, func() ([]provider.Found, error) { return keyPair{c}.survey(ctx) })
	slices.SortFunc(survey.Found, func(a, b provider.Found) int {
		return cmp.Or(cmp.Compare(a.Wave, b.Wave), cmp.Compare(a.Type, b.Type), cmp.Compare(a.ID, b.ID))
	})
	for _, list := range []*[]string{&survey.Covered, &survey.Failures, &survey.Warnings} {
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
	return survey
}

// survey finds the marked objects of a collection, which may be of any of the named types.
func (m marked) survey(ctx context.Context, wave int, names []string) (found []provider.Found, err error) {
	parents := []value.Value{{}}
	if m.at == members {
		parents, err = m.list(ctx, pools, "", nil)
		if err != nil {
			return nil, err
		}
	}
	for _, parent := range parents {
		listed, err := m.list(ctx, m.at, parent.Get("id").Text(), nil)
		if err != nil {
			return nil, err
		}
		for _, document := range listed {
			if m.at.markOf(document).Token == "" {
				continue
			}
			identity := identityOf(parent.Get("id").Text(), document)
			document, err = m.get(ctx, m.at, identity.ID)
			if err != nil && !provider.NotFound.Is(err) {
				return nil, err
			}
			if mark := m.at.markOf(document); err == nil && mark.Token != "" && m.owns(ctx, document) {
				typeName := m.at.labelled(document, typeLabel)
				if !slices.Contains(names, typeName) {
					typeName = m.name
				}
				found = append(found, provider.Found{Type: typeName, Identity: identity, Mark: mark, Wave: wave})
			}
		}
	}
	return found, nil
}

// owns tells the project's objects from those that it can only see, such as a shared network.
func (c *connection) owns(ctx context.Context, document value.Value) bool {
	s, err := c.signIn(ctx)
	owner := first(document, "project_id", "tenant_id").Text()
	return err == nil && (owner == "" || owner == s.project)
}

// Identify implements provider.Identifier.
func (m marked) Identify(ctx context.Context, object provider.Object, given string) (identity provider.Identity, err error) {
	if m.at == members {
		if !strings.Contains(given, "/") {
			return identity, provider.Permanent.Errorf("a member is named by its pool's ID and its own, as POOL/MEMBER")
		}
		_, err = m.get(ctx, m.at, given)
		return provider.Identity{ID: given}, err
	}
	given = cmp.Or(given, object.Properties.Get("name").Text())
	if given == "" {
		return identity, provider.Permanent.Errorf("its properties give it no name. Give its ID")
	}
	found, err := m.named(ctx, m.at, given)
	switch {
	case err != nil:
		return identity, err
	case len(found) == 0:
		return identity, provider.NotFound.Errorf("the project has no %s %q", m.at.one, given)
	case len(found) > 1:
		return identity, provider.Permanent.Errorf("more than one %s is named %q. Give its ID", m.at.one, given)
	}
	return identityOf("", found[0]), nil
}

// Adopt implements provider.Adopter.
func (m marked) Adopt(ctx context.Context, object provider.Object) error {
	document, err := m.get(ctx, m.at, object.ID)
	if err != nil {
		return err
	}
	if mark := m.at.markOf(document); mark.Token != "" && !mark.SameObject(object.Mark) {
		return provider.Foreign.Errorf("%s carries the mark of the stack %s", object.ID, cmp.Or(mark.StackName, mark.StackID))
	}
	return m.replaceMark(ctx, object.ID, document, m.labels(provider.Spec{Mark: object.Mark}))
}

// replaceMark replaces the mark's labels with the given ones. It fails as
// Unfinished for as long as Octavia is applying the new tags.
func (m marked) replaceMark(ctx context.Context, id string, document value.Value, labels []string) error {
	err := m.relabel(ctx, m.at, id, document, isMarkLabel, labels)
	if err == nil && m.at.service == octavia {
		document, err = m.get(ctx, m.at, id)
		if phase, _ := m.at.phaseOf(document, provider.Update); phase == provider.Pending {
			return provider.Unfinished.Errorf("Octavia is still at work on it")
		}
	}
	return classifyChange(err)
}

// Disown implements provider.Adopter.
func (m marked) Disown(ctx context.Context, object provider.Object) error {
	document, err := m.get(ctx, m.at, object.ID)
	if mark := m.at.markOf(document); err != nil || mark.Token != "" && !mark.SameObject(object.Mark) {
		return err
	}
	return m.replaceMark(ctx, object.ID, document, nil)
}
