package store

import (
	"cmp"
	"context"
	"time"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/stack"
	"github.com/belay-run/belay/server/internal/record"
)

// StackNamed returns the project's stack of that name, unless it is destroyed.
func (q Queries) StackNamed(ctx context.Context, project, name string) (*record.Stack, error) {
	row, err := q.client.Stack.Query().Where(stack.Project(project), stack.LiveName(name)).Only(ctx)
	if err != nil {
		return nil, missing(err, "stack", name)
	}
	return q.decodeStack(row)
}

// Stack returns the project's stack with that ID, destroyed or not.
func (q Queries) Stack(ctx context.Context, project, id string) (*record.Stack, error) {
	row, err := q.client.Stack.Query().Where(stack.ID(id), stack.Project(project)).Only(ctx)
	if err != nil {
		return nil, missing(err, "stack", id)
	}
	return q.decodeStack(row)
}

// StackAnywhere returns the stack with an ID in whichever project, or nil.
func (q Queries) StackAnywhere(ctx context.Context, id string) (*record.Stack, error) {
	row, err := q.client.Stack.Get(ctx, id)
	if ent.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, failed(err)
	}
	return q.decodeStack(row)
}

// StackIDs returns the ID of every stack that has or had this name or ID.
func (q Queries) StackIDs(ctx context.Context, project, nameOrID string) ([]string, error) {
	ids, err := q.client.Stack.Query().Where(stack.Project(project), stack.Name(nameOrID)).IDs(ctx)
	if err != nil || len(ids) > 0 {
		return ids, failed(err)
	}
	id, err := q.client.Stack.Query().Where(stack.ID(nameOrID), stack.Project(project)).OnlyID(ctx)
	return []string{id}, missing(err, "stack", nameOrID)
}

// StackNames returns the names of stacks by their IDs.
func (q Queries) StackNames(ctx context.Context, ids []string) (map[string]string, error) {
	rows, err := q.client.Stack.Query().Where(stack.IDIn(ids...)).Select(stack.FieldName).All(ctx)
	names := make(map[string]string, len(rows))
	for _, row := range rows {
		names[row.ID] = row.Name
	}
	return names, failed(err)
}

// StackFilter narrows a list of stacks. With no statuses, destroyed stacks are left out.
type StackFilter struct {
	Project    string
	Statuses   []record.Status
	NamePrefix string
	// Roles matches any role if it is empty.
	Roles []record.Role
	App   string
}

// ListStacks lists by name and ID, without outputs.
func (q Queries) ListStacks(ctx context.Context, filter StackFilter, page Page) ([]*record.Stack, error) {
	query := q.client.Stack.Query().Where(inProject(filter.Project),
		oneOf(stack.FieldRole, filter.Roles...), oneOf(stack.FieldApp, filter.App))
	if len(filter.Statuses) == 0 {
		// A destroyed stack has no live name, so this does not even read those.
		query.Where(stack.LiveNameGT(page.After.Name), hasPrefix(stack.FieldLiveName, filter.NamePrefix)).Order(stack.ByLiveName())
	} else {
		query.Where(oneOfRare(stack.FieldStatus, filter.Statuses), after(stack.FieldName, page.After),
			hasPrefix(stack.FieldName, filter.NamePrefix)).
			Order(stack.ByName(), stack.ByID())
	}
	rows, err := query.Limit(page.Limit).Select(stack.FieldDetail).All(ctx)
	return decodeAll(rows, err, q.decodeStack)
}

// StacksToRetry returns the stacks whose background retry is due, without outputs.
func (q Queries) StacksToRetry(ctx context.Context, now time.Time) ([]*record.Stack, error) {
	rows, err := q.client.Stack.Query().Where(stack.RetryAtGT(0), stack.RetryAtLTE(now.UnixMilli())).
		Limit(chunkSize).Select(stack.FieldDetail).All(ctx)
	return decodeAll(rows, err, q.decodeStack)
}

// ExpiredStacks returns the stacks whose time to live has ended, without outputs.
func (q Queries) ExpiredStacks(ctx context.Context, now time.Time) ([]*record.Stack, error) {
	rows, err := q.client.Stack.Query().Where(stack.ExpiresAtGT(0), stack.ExpiresAtLTE(now.UnixMilli())).Select(stack.FieldDetail).All(ctx)
	return decodeAll(rows, err, q.decodeStack)
}

// PutStack stores a stack that is new, or was read whole in this transaction.
func (tx *Tx) PutStack(ctx context.Context, s *record.Stack) error {
	s.UpdatedAt = time.Now()
	var retryAt, expiresAt int64
	if !s.Expiry.At.IsZero() && s.Status != record.DeleteComplete && !s.Hold.Expiry {
		expiresAt = s.Expiry.At.UnixMilli()
	}
	if !s.Retry.At.IsZero() && !s.Hold.Retry {
		retryAt = s.Retry.At.UnixMilli()
	}
	create := tx.client.Stack.Create().SetID(s.ID).SetProject(s.Project).SetName(s.Name).
		SetStatus(string(s.Status)).SetRetryAt(retryAt).SetExpiresAt(expiresAt).
		SetRole(string(cmp.Or(s.Role, record.RoleStack))).SetApp(s.App.Name).SetDetail(encode(s)).SetSealed(tx.seal(s.Outputs))
	if s.Status != record.DeleteComplete {
		create.SetLiveName(s.Name)
	}
	return failed(create.OnConflictColumns(stack.FieldID).Update(func(set *ent.StackUpsert) {
		set.UpdateName().UpdateLiveName().UpdateStatus().UpdateRetryAt().UpdateExpiresAt().UpdateDetail().UpdateSealed()
	}).Exec(ctx))
}

func (q Queries) decodeStack(row *ent.Stack) (*record.Stack, error) {
	s := new(record.Stack)
	if err := decode(row.Detail, s); err != nil || row.Sealed == nil {
		return s, err
	}
	return s, q.unseal(row.Sealed, &s.Outputs)
}
