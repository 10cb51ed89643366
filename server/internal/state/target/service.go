package target

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Service registers targets. Those it returns have their secrets masked.
type Service struct{ *Pool }

// Get returns a target.
func (s Service) Get(ctx context.Context, project, name string) (*record.Target, error) {
	t, err := s.lookUp(ctx, project, name)
	if err != nil {
		return nil, err
	}
	return s.masked(t), nil
}

// List lists by name, with the target "local" in its place.
func (s Service) List(ctx context.Context, project, kind string, page store.Page) ([]*record.Target, error) {
	targets, err := s.store.ListTargets(ctx, project, kind, page)
	if err != nil {
		return nil, err
	}
	if cmp.Or(kind, provider.Local) == provider.Local && page.After.Name < provider.Local {
		targets = append(targets, localTarget(project))
		slices.SortFunc(targets, func(a, b *record.Target) int { return cmp.Compare(a.Name, b.Name) })
	}
	for i, t := range targets {
		targets[i] = s.masked(t)
	}
	return targets[:min(len(targets), page.Limit)], nil
}

// Create registers a target, without connecting to it.
func (s Service) Create(ctx context.Context, request store.Request, name, kind string, settings map[string]string) error {
	_, err := s.store.Once(ctx, request, func(tx *store.Tx) (string, error) {
		_, err := tx.Target(ctx, request.Project, name)
		if err == nil || name == provider.Local {
			return "", refusal.AlreadyExists.Errorf("target", name,
				"the target %q already exists. To change it, update it.", name).
				With(remedy.UpdateTarget.OnTarget(name))
		}
		if !refusal.NotFound.Is(err) {
			return "", err
		}
		now := time.Now()
		return name, s.put(ctx, tx, &record.Target{
			ID: record.NewID(), Project: request.Project, Name: name, Kind: kind, Settings: settings, CreatedAt: now, UpdatedAt: now,
		})
	})
	return err
}

// Update changes some settings and removes others.
func (s Service) Update(ctx context.Context, request store.Request, name string, set map[string]string, remove []string) error {
	return s.change(ctx, request, name, func(tx *store.Tx, t *record.Target) error {
		before := maps.Clone(t.Settings)
		for _, key := range remove {
			_, has := t.Settings[key]
			if _, alsoSet := set[key]; alsoSet || !has {
				return refusal.Invalid.Errorf("setting", key,
					"%q cannot be removed: the target does not have it, or this request also sets it.", key)
			}
			delete(t.Settings, key)
		}
		if t.Settings == nil {
			t.Settings = map[string]string{}
		}
		maps.Copy(t.Settings, set)
		if err := checkRoute(ctx, tx, t, before); err != nil {
			return err
		}
		t.UpdatedAt = time.Now()
		return s.put(ctx, tx, t)
	})
}

// Delete removes a target that no stack uses, and that has no leftovers.
func (s Service) Delete(ctx context.Context, request store.Request, name string) error {
	return s.change(ctx, request, name, func(tx *store.Tx, t *record.Target) error {
		users, err := tx.TargetUsers(ctx, request.Project, name)
		if err != nil {
			return err
		}
		if len(users) > 0 {
			return refusal.InUse.Errorf("target", name, "the target %q is used by %s. Destroy those stacks first.",
				name, strings.Join(users, ", ")).By(users...)
		}
		// Leftovers can be downloaded or deleted only through their target.
		left, err := tx.ListLeftovers(ctx, store.LeftoverFilter{Project: request.Project, Target: name}, store.Page{Limit: 1})
		if err != nil {
			return err
		}
		if len(left) > 0 {
			return refusal.InUse.Errorf("target", name,
				"the target %q has leftovers, such as %s. Retry or dismiss them first.",
				name, left[0].Object.ID).
				With(remedy.ListLeftovers.Remedy())
		}
		return tx.DropTarget(ctx, t.ID)
	})
}

func (s Service) change(ctx context.Context, request store.Request, name string, work func(*store.Tx, *record.Target) error) error {
	if name == provider.Local {
		return refusal.Invalid.Errorf("target", name, "the target %q is built in, and cannot be changed or removed.", name)
	}
	_, err := s.store.Once(ctx, request, func(tx *store.Tx) (string, error) {
		t, err := tx.Target(ctx, request.Project, name)
		if err != nil {
			return "", err
		}
		return name, work(tx, t)
	})
	return err
}

func (s Service) put(ctx context.Context, tx *store.Tx, t *record.Target) error {
	kinds := slices.DeleteFunc(s.types.Kinds(), func(kind string) bool {
		return kind == provider.Builtin || kind == provider.Local || kind == provider.Simulated
	})
	if !slices.Contains(kinds, t.Kind) {
		return refusal.Invalid.Errorf("field", "kind",
			"%q is not a kind of target that can be added. The kinds are %s.", t.Kind, strings.Join(kinds, ", "))
	}
	kind, _ := s.types.Provider(t.Kind)
	if err := checkPrivileged(ctx, kind, t); err != nil {
		return err
	}
	var known []string
	for _, setting := range kind.Settings() {
		known = append(known, setting.Name)
		if setting.Secret && t.Settings[setting.Name] == value.Mask {
			return refusal.Invalid.Errorf("setting", setting.Name,
				"%s is %q, which is how a secret is shown. Give the secret itself.", setting.Name, value.Mask)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(t.Settings)) {
		if !slices.Contains(known, key) {
			return refusal.Invalid.Errorf("setting", key, "a target of kind %s has no setting %q.%s Its settings are %s.",
				t.Kind, key, template.DidYouMean(key, known), strings.Join(known, ", "))
		}
	}
	if _, err := kind.Open(t.Settings); err != nil {
		return refusal.Invalid.Errorf("field", "settings", "%s", value.Redact(err.Error(), secretsOf(kind, t.Settings)))
	}
	return tx.PutTarget(ctx, t)
}

// masked shows only the settings that are known not to be secret.
func (s Service) masked(t *record.Target) *record.Target {
	shown := *t
	shown.Settings = make(map[string]string, len(t.Settings))
	for key := range t.Settings {
		shown.Settings[key] = value.Mask
	}
	if kind, ok := s.types.Provider(t.Kind); ok {
		for _, setting := range kind.Settings() {
			if text, given := t.Settings[setting.Name]; given && !setting.Secret {
				shown.Settings[setting.Name] = text
			}
		}
	}
	return &shown
}
