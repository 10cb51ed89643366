package target

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template/value"
)

// loginSeparator stands between a target's ID and a holder, in the ID of the target as that holder reaches it.
const loginSeparator = "/"

// AttachLogin gives the caller a login of their own on a target.
func (s Service) AttachLogin(ctx context.Context, project, name string, login map[string]string) error {
	return s.change(ctx, store.Request{Project: project}, name, func(tx *store.Tx, t *record.Target) error {
		kind, _ := s.types.Provider(t.Kind)
		var allowed []string
		for _, setting := range kind.Settings() {
			if setting.Personal && !setting.Privileged {
				allowed = append(allowed, setting.Name)
			}
		}
		if len(allowed) == 0 {
			return refusal.Invalid.Errorf("target", name, "a target of kind %s takes no personal logins.", t.Kind)
		}
		for _, key := range slices.Sorted(maps.Keys(login)) {
			if !slices.Contains(allowed, key) {
				return refusal.Invalid.Errorf("setting", key, "%q is no part of a login. Its settings are %s.",
					key, strings.Join(allowed, ", "))
			}
		}
		personal := withLogin(kind, t, auth.Holder(ctx), login)
		if _, err := kind.Open(personal.Settings); err != nil {
			return refusal.Invalid.Errorf("field", "settings", "%s", value.Redact(err.Error(), secretsOf(kind, personal.Settings)))
		}
		return tx.PutLogin(ctx, t.ID, auth.Holder(ctx), login)
	})
}

// DetachLogin forgets the caller's login on a target, if they have one.
func (s Service) DetachLogin(ctx context.Context, project, name string) error {
	return s.change(ctx, store.Request{Project: project}, name, func(tx *store.Tx, t *record.Target) error {
		return tx.DropLogin(ctx, t.ID, auth.Holder(ctx))
	})
}

// DetachLoginOf forgets the login of a holder, or of the only holder with that name.
// It fails if there is none, since the name may be mistyped.
func (s Service) DetachLoginOf(ctx context.Context, project, name, who string) error {
	return s.change(ctx, store.Request{Project: project}, name, func(tx *store.Tx, t *record.Target) error {
		holders, err := tx.LoginHolders(ctx, t.ID)
		if err != nil {
			return err
		}
		holders = slices.DeleteFunc(holders, func(holder string) bool {
			return record.HolderName(holder) != who && inFull(holder) != who
		})
		switch len(holders) {
		case 0:
			return refusal.Missing("login", who)
		case 1:
			return tx.DropLogin(ctx, t.ID, holders[0])
		}
		for i, holder := range holders {
			holders[i] = inFull(holder)
		}
		return refusal.Invalid.Errorf("login", who, "several people called %q have had a login on %s. Give one of them, oldest first: %s",
			who, name, strings.Join(holders, " "))
	})
}

// inFull spells a holder so that it cannot be taken for a name alone.
func inFull(holder string) string {
	if holder == record.HolderName(holder) {
		return holder + record.HolderSeparator
	}
	return holder
}

// asHolder returns a target as a user reaches it, and whether they have a login of their own.
func (p *Pool) asHolder(ctx context.Context, t *record.Target, holder string) (*record.Target, bool, error) {
	kind, known := p.types.Provider(t.Kind)
	if holder == "" || !known || !slices.ContainsFunc(kind.Settings(), func(s provider.Setting) bool { return s.Personal }) {
		return t, false, nil
	}
	login, err := p.store.Login(ctx, t.ID, holder)
	if refusal.NotFound.Is(err) {
		return t, false, nil
	}
	return withLogin(kind, t, holder, login), true, err
}

// withLogin returns a target with a personal login in place of the shared one. It keeps none of the
// shared credentials, which would otherwise be offered under the user's name.
func withLogin(kind provider.Provider, t *record.Target, holder string, login map[string]string) *record.Target {
	personal := *t
	personal.ID = t.ID + loginSeparator + holder
	personal.Settings = map[string]string{}
	for _, setting := range kind.Settings() {
		if text, given := t.Settings[setting.Name]; given && !setting.Personal {
			personal.Settings[setting.Name] = text
		}
	}
	maps.Copy(personal.Settings, login)
	return &personal
}

// CheckCaller refuses to let one user act with another's login.
func CheckCaller(ctx context.Context, binding record.Binding) error {
	if binding.Login == "" || binding.Login == auth.Holder(ctx) {
		return nil
	}
	owner := strconv.Quote(record.HolderName(binding.Login))
	if record.HolderName(binding.Login) == auth.Caller(ctx) {
		owner = "another person whose token was called " + owner
	}
	return refusal.TargetUnusable.Errorf("target", binding.Target,
		"this was made on %s with the personal login of %s, so only they can change it, run it or read its files. Anyone can destroy it.",
		binding.Target, owner)
}
