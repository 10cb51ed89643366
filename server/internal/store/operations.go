package store

import (
	"context"
	"errors"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/operation"
	"github.com/belay-run/belay/server/internal/record"
)

var (
	// ErrFenced means that the operation was handed to another worker.
	ErrFenced = errors.New("the operation has been taken over")
	// ErrAlreadyWritten means that an earlier try at this write did commit.
	ErrAlreadyWritten = errors.New("the write has been made already")
)

// Operation returns one of the project's operations.
func (q Queries) Operation(ctx context.Context, project, id string) (*record.Operation, error) {
	row, err := q.client.Operation.Query().Where(operation.ID(id), operation.Project(project)).Only(ctx)
	if err != nil {
		return nil, missing(err, "operation", id)
	}
	return decodeOperation(row)
}

// StopRequested returns the stored request to end an operation early, if any.
func (q Queries) StopRequested(ctx context.Context, id string) (record.Stop, error) {
	stop, err := q.client.Operation.Query().Where(operation.ID(id)).Select(operation.FieldStop).String(ctx)
	return record.Stop(stop), failed(err)
}

// OperationFilter narrows a list of operations. An empty list matches any.
type OperationFilter struct {
	Project  string
	StackIDs []string
	States   []record.State
}

// ListOperations lists by ID, newest first.
func (q Queries) ListOperations(ctx context.Context, filter OperationFilter, page Page) ([]*record.Operation, error) {
	query := q.client.Operation.Query().Where(inProject(filter.Project),
		oneOf(operation.FieldStackID, filter.StackIDs...), oneOf(operation.FieldState, filter.States...))
	if page.After.ID != "" {
		query.Where(operation.IDLT(page.After.ID))
	}
	rows, err := query.Order(ent.Desc(operation.FieldID)).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, decodeOperation)
}

// UnfinishedOperations returns who runs each operation that is not done, in
// every project. Their details are left out.
func (q Queries) UnfinishedOperations(ctx context.Context) ([]*record.Operation, error) {
	rows, err := q.client.Operation.Query().Where(oneOf(operation.FieldState, record.Queued, record.Running)).
		Select(
			operation.FieldProject, operation.FieldReplica, operation.FieldEpoch,
			operation.FieldWrites, operation.FieldJobID, operation.FieldStop,
		).All(ctx)
	return decodeAll(rows, err, decodeOperation)
}

// PutOperation stores an operation that no worker is running.
func (tx *Tx) PutOperation(ctx context.Context, op *record.Operation) error {
	return failed(tx.client.Operation.Create().SetID(op.ID).SetProject(op.Project).SetStackID(op.StackID).
		SetState(string(op.State)).SetReplica(op.Replica).SetEpoch(op.Epoch).SetWrites(op.Writes).SetJobID(op.JobID).
		SetCrashes(op.Crashes).SetStop(string(op.Stop)).SetDetail(encode(op)).
		OnConflictColumns(operation.FieldID).UpdateNewValues().Exec(ctx))
}

// LockOperation returns an operation that nobody else can claim, reassign or
// advance until the transaction ends.
func (tx *Tx) LockOperation(ctx context.Context, project, id string) (*record.Operation, error) {
	if err := tx.client.Operation.Update().Where(operation.ID(id)).AddEpoch(0).Exec(ctx); err != nil {
		return nil, failed(err)
	}
	return tx.Operation(ctx, project, id)
}

// RequestStop stores a request to end an operation early, so that it outlives any worker.
func (tx *Tx) RequestStop(ctx context.Context, id string, stop record.Stop) error {
	return failed(tx.client.Operation.Update().Where(operation.ID(id)).SetStop(string(stop)).Exec(ctx))
}

// Claim gives the operation to a replica, or returns ErrFenced.
func (tx *Tx) Claim(ctx context.Context, id string, epoch int, replica string) error {
	claimed, err := tx.client.Operation.Update().
		Where(operation.ID(id), operation.Epoch(epoch), operation.ReplicaIn("", replica),
			oneOf(operation.FieldState, record.Queued, record.Running)).
		SetReplica(replica).SetState(string(record.Running)).Save(ctx)
	if err == nil && claimed == 0 {
		return ErrFenced
	}
	return failed(err)
}

// Reassign takes the operation from whoever has it at op.Epoch, and ties it to
// a new job of the next epoch. It returns ErrFenced if that has happened already.
func (tx *Tx) Reassign(ctx context.Context, op *record.Operation, jobID int64, crashed bool) error {
	update := tx.client.Operation.Update().
		Where(operation.ID(op.ID), operation.Epoch(op.Epoch), oneOf(operation.FieldState, record.Queued, record.Running)).
		AddEpoch(1).SetReplica("").SetJobID(jobID)
	if crashed {
		update.AddCrashes(1)
	}
	changed, err := update.Save(ctx)
	if err == nil && changed == 0 {
		return ErrFenced
	}
	return failed(err)
}

// Advance stores a worker's view of its operation as write number op.Writes.
// Every transaction of a worker includes it, which fences out a stale one.
func (tx *Tx) Advance(ctx context.Context, op *record.Operation) error {
	changed, err := tx.client.Operation.Update().
		Where(operation.ID(op.ID), operation.Epoch(op.Epoch), operation.Writes(op.Writes-1)).
		SetWrites(op.Writes).SetState(string(op.State)).SetCrashes(op.Crashes).SetDetail(encode(op)).Save(ctx)
	if err != nil || changed == 1 {
		return failed(err)
	}
	return tx.CheckWrite(ctx, op)
}

// CheckWrite says what became of a worker's write number op.Writes: nil if it
// is yet to be made, else ErrAlreadyWritten or ErrFenced.
func (q Queries) CheckWrite(ctx context.Context, op *record.Operation) error {
	stored, err := q.client.Operation.Query().Where(operation.ID(op.ID)).Select(operation.FieldEpoch, operation.FieldWrites).Only(ctx)
	switch {
	case err != nil:
		return failed(err)
	case stored.Epoch == op.Epoch && stored.Writes == op.Writes-1:
		return nil
	case stored.Epoch == op.Epoch && stored.Writes == op.Writes:
		return ErrAlreadyWritten
	default:
		return ErrFenced
	}
}

func decodeOperation(row *ent.Operation) (*record.Operation, error) {
	op := &record.Operation{
		ID: row.ID, Project: row.Project, StackID: row.StackID, State: record.State(row.State), Replica: row.Replica,
		Epoch: row.Epoch, Writes: row.Writes, JobID: row.JobID, Crashes: row.Crashes, Stop: record.Stop(row.Stop),
	}
	if row.Detail == nil {
		return op, nil
	}
	return op, decode(row.Detail, op)
}
