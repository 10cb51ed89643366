package target

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/store"
)

// These checks keep whoever manages a target from borrowing credentials that are not theirs.

var (
	// routeSettings say which host a login is offered to.
	routeSettings = []string{"host", "port", "jump", "known-hosts"}
	// passwordSettings are sent to that host. A private key never is; the host sees only a signature.
	passwordSettings = []string{"password", "jump-password"}
)

// checkPrivileged keeps the admin of one project from using the server's own identity, which belongs to no project.
// They cannot change the other settings of such a target either, since those say where the identity is used.
func checkPrivileged(ctx context.Context, kind provider.Provider, t *record.Target) error {
	if auth.TokenOf(ctx).Project == "" {
		return nil
	}
	for _, setting := range kind.Settings() {
		text := t.Settings[setting.Name]
		if setting.Privileged && text != "" && text != "false" {
			return refusal.Invalid.Errorf("setting", setting.Name,
				"%s uses the server's own credentials, so only an admin of every project can add or change a target with it. "+
					"Ask one, or give the target credentials of its own.", setting.Name)
		}
	}
	return nil
}

// checkRoute refuses a change that would send people's own passwords to another host.
func checkRoute(ctx context.Context, tx *store.Tx, t *record.Target, before map[string]string) error {
	changed := slices.IndexFunc(routeSettings, func(key string) bool { return t.Settings[key] != before[key] })
	if changed < 0 {
		return nil
	}
	holders, err := tx.LoginHolders(ctx, t.ID)
	if err != nil {
		return err
	}
	var exposed []string
	for _, holder := range holders {
		login, err := tx.Login(ctx, t.ID, holder)
		if err != nil {
			return err
		}
		hasPassword := slices.ContainsFunc(passwordSettings, func(key string) bool { return login[key] != "" })
		if hasPassword && holder != auth.Holder(ctx) {
			exposed = append(exposed, record.HolderName(holder))
		}
	}
	if len(exposed) == 0 {
		return nil
	}
	return refusal.InUse.Errorf("target", t.Name,
		"a change of %s could send the passwords of %s to another host. "+
			"Remove each login, and have them log in again afterwards.",
		routeSettings[changed], strings.Join(exposed, ", ")).
		With(remedy.LogOut.OnTarget(t.Name)).By(exposed...)
}
