package store

import (
	"context"

	entsql "entgo.io/ent/dialect/sql"

	"github.com/belay-run/belay/ent/operation"
	"github.com/belay-run/belay/server/internal/record"
)

// StrayQueueJobs returns some of the jobs that River lists as unfinished, though no
// unfinished operation is tied to them.
func (q Queries) StrayQueueJobs(ctx context.Context) (ids []int64, err error) {
	sql := entsql.Dialect(q.dialect)
	tied := sql.Select(operation.FieldJobID).From(sql.Table(operation.Table))
	oneOf(operation.FieldState, record.Queued, record.Running)(tied)
	query, arguments := sql.Select("id").From(sql.Table("river_job")).
		Where(entsql.And(entsql.In("state", "available", "running"), entsql.NotIn("id", tied))).OrderBy("id").Limit(chunkSize).Query()
	var id int64
	err = q.scan(ctx, query, arguments, []any{&id}, func() error {
		ids = append(ids, id)
		return nil
	})
	return ids, err
}

// DropQueueJob deletes a job even if it is listed as running, which River will not.
func (tx *Tx) DropQueueJob(ctx context.Context, id int64) error {
	return tx.exec(ctx, entsql.Dialect(tx.dialect).Delete("river_job").Where(entsql.EQ("id", id)))
}

func (tx *Tx) exec(ctx context.Context, statement entsql.Querier) error {
	query, arguments := statement.Query()
	_, err := tx.SQL.ExecContext(ctx, query, arguments...)
	return failed(err)
}
