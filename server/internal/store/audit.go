package store

import (
	"context"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/audit"
	"github.com/belay-run/belay/server/internal/record"
)

type auditKey struct{}

// Audited returns a context whose every transaction also writes the audit entry, so
// that no crash can leave a change on record without its entry.
func Audited(ctx context.Context, entry record.AuditEntry) context.Context {
	return context.WithValue(OnBehalfOf(ctx, entry.Project), auditKey{}, entry)
}

func (tx *Tx) carryAuditEntry(ctx context.Context) error {
	if entry, ok := ctx.Value(auditKey{}).(record.AuditEntry); ok {
		return tx.PutAuditEntry(ctx, entry)
	}
	return nil
}

// PutAuditEntry appends to the audit trail, or completes an entry that is there.
func (tx *Tx) PutAuditEntry(ctx context.Context, entry record.AuditEntry) error {
	return failed(tx.client.Audit.Create().SetID(entry.ID).SetProject(entry.Project).SetCaller(entry.Caller).SetDetail(encode(entry)).
		OnConflictColumns(audit.FieldID).UpdateDetail().Exec(ctx))
}

// ListAuditEntries lists by ID, newest first. An empty caller matches any.
func (q Queries) ListAuditEntries(ctx context.Context, project, caller string, page Page) ([]record.AuditEntry, error) {
	query := q.client.Audit.Query().Where(audit.Project(project), oneOf(audit.FieldCaller, caller))
	if page.After.ID != "" {
		query.Where(audit.IDLT(page.After.ID))
	}
	rows, err := query.Order(ent.Desc(audit.FieldID)).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, func(row *ent.Audit) (record.AuditEntry, error) {
		entry := record.AuditEntry{ID: row.ID, Project: row.Project}
		err := decode(row.Detail, &entry)
		return entry, err
	})
}
