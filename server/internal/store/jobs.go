package store

import (
	"context"
	"slices"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/job"
	"github.com/belay-run/belay/server/internal/record"
)

// Job returns one of the project's jobs.
func (q Queries) Job(ctx context.Context, project, id string) (*record.Job, error) {
	row, err := q.client.Job.Query().Where(job.ID(id), job.Project(project)).Only(ctx)
	if err != nil {
		return nil, missing(err, "job", id)
	}
	return q.decodeJob(row)
}

// JobsOfRun returns the jobs of one run of a stack, oldest first.
func (q Queries) JobsOfRun(ctx context.Context, stackID string, run int) ([]*record.Job, error) {
	rows, err := q.client.Job.Query().Where(job.StackID(stackID), job.Run(run)).Order(job.ByID()).All(ctx)
	return decodeAll(rows, err, q.decodeJob)
}

// JobFilter narrows a list of jobs. An empty field matches any.
type JobFilter struct {
	Project, StackID string
	Run              int
	States           []record.JobState
}

// ListJobs lists by ID, newest first, without specs.
func (q Queries) ListJobs(ctx context.Context, filter JobFilter, page Page) ([]*record.Job, error) {
	query := q.client.Job.Query().Where(inProject(filter.Project),
		oneOf(job.FieldStackID, filter.StackID), oneOf(job.FieldState, filter.States...))
	if filter.Run > 0 {
		query.Where(job.Run(filter.Run))
	}
	if page.After.ID != "" {
		query.Where(job.IDLT(page.After.ID))
	}
	rows, err := query.Order(ent.Desc(job.FieldID)).Limit(page.Limit).Select(job.FieldCancel, job.FieldDetail).All(ctx)
	return decodeAll(rows, err, q.decodeJob)
}

// JobsToCancel returns the IDs of a run's unfinished jobs that a user has cancelled.
func (q Queries) JobsToCancel(ctx context.Context, stackID string, run int) ([]string, error) {
	ids, err := q.client.Job.Query().Where(job.StackID(stackID), job.Run(run), job.Cancel(true), job.Done(false)).IDs(ctx)
	return ids, failed(err)
}

// AddJobs stores new jobs.
func (tx *Tx) AddJobs(ctx context.Context, jobs ...*record.Job) error {
	for chunk := range slices.Chunk(jobs, chunkSize) {
		err := tx.client.Job.MapCreateBulk(chunk, func(create *ent.JobCreate, i int) {
			j := chunk[i]
			create.SetID(j.ID).SetProject(j.Project).SetStackID(j.StackID).SetRun(j.Run.Number).
				SetState(string(j.Status.State)).SetDone(j.Done()).SetCancel(false).SetDetail(encode(j)).SetSealed(tx.seal(j.Spec))
		}).Exec(ctx)
		if err != nil {
			return failed(err)
		}
	}
	return nil
}

// UpdateJobs stores how jobs are doing.
func (tx *Tx) UpdateJobs(ctx context.Context, jobs ...*record.Job) error {
	for _, j := range jobs {
		err := tx.client.Job.Update().Where(job.ID(j.ID)).SetState(string(j.Status.State)).SetDone(j.Done()).SetDetail(encode(j)).Exec(ctx)
		if err != nil {
			return failed(err)
		}
	}
	return nil
}

// RequestJobCancel stores a request to cancel a job, so that it outlives any worker.
func (tx *Tx) RequestJobCancel(ctx context.Context, id string) error {
	return failed(tx.client.Job.Update().Where(job.ID(id)).SetCancel(true).Exec(ctx))
}

// AbandonJobs ends the records of a stack's unfinished jobs.
func (tx *Tx) AbandonJobs(ctx context.Context, stackID, why string) error {
	rows, err := tx.client.Job.Query().Where(job.StackID(stackID), job.Done(false)).Select(job.FieldDetail).All(ctx)
	jobs, err := decodeAll(rows, err, tx.decodeJob)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		j.Abandon(why)
	}
	return tx.UpdateJobs(ctx, jobs...)
}

// DropJobs forgets a stack's jobs.
func (tx *Tx) DropJobs(ctx context.Context, stackID string) error {
	_, err := tx.client.Job.Delete().Where(job.StackID(stackID)).Exec(ctx)
	return failed(err)
}

func (q Queries) decodeJob(row *ent.Job) (*record.Job, error) {
	j := &record.Job{CancelRequested: row.Cancel}
	if err := decode(row.Detail, j); err != nil || row.Sealed == nil {
		return j, err
	}
	return j, q.unseal(row.Sealed, &j.Spec)
}
