package store

import (
	"context"

	"github.com/belay-run/belay/ent/login"
	"github.com/belay-run/belay/ent/target"
	"github.com/belay-run/belay/server/internal/record"
)

// Login returns the settings that a user has attached to a target.
func (q Queries) Login(ctx context.Context, targetID, holder string) (settings map[string]string, err error) {
	row, err := q.client.Login.Query().Where(login.TargetID(targetID), login.Holder(holder)).Only(ctx)
	if err != nil {
		return nil, missing(err, "login", holder)
	}
	err = q.unseal(row.Sealed, &settings)
	return settings, err
}

// LoginHolders returns who has a login on a target, in order.
func (q Queries) LoginHolders(ctx context.Context, targetID string) ([]string, error) {
	holders, err := q.client.Login.Query().Where(login.TargetID(targetID)).Order(login.ByHolder()).Select(login.FieldHolder).Strings(ctx)
	return holders, failed(err)
}

// PutLogin stores a user's login, in place of any they had.
func (tx *Tx) PutLogin(ctx context.Context, targetID, holder string, settings map[string]string) error {
	return failed(tx.client.Login.Create().SetID(record.NewID()).SetTargetID(targetID).SetHolder(holder).SetSealed(tx.seal(settings)).
		OnConflictColumns(login.FieldTargetID, login.FieldHolder).UpdateSealed().Exec(ctx))
}

// DropLogin removes a user's login, if there is one.
func (tx *Tx) DropLogin(ctx context.Context, targetID, holder string) error {
	_, err := tx.client.Login.Delete().Where(login.TargetID(targetID), login.Holder(holder)).Exec(ctx)
	return failed(err)
}

// DropLoginsOf removes a holder's logins in a project, or in all if that is empty. It returns their targets' names, in order.
func (tx *Tx) DropLoginsOf(ctx context.Context, project, holder string) (names []string, err error) {
	ids, err := tx.client.Login.Query().Where(login.Holder(holder)).Select(login.FieldTargetID).Strings(ctx)
	if err != nil {
		return nil, failed(err)
	}
	targets, err := tx.client.Target.Query().Where(target.IDIn(ids...), oneOf(target.FieldProject, project)).
		Order(target.ByName()).Select(target.FieldName).All(ctx)
	if err != nil {
		return nil, failed(err)
	}
	for _, t := range targets {
		if err := tx.DropLogin(ctx, t.ID, holder); err != nil {
			return nil, err
		}
		names = append(names, t.Name)
	}
	return names, nil
}
