package api

import (
	"context"
	"strconv"

	"connectrpc.com/connect"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/shell"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/deployment"
	"github.com/belay-run/belay/server/internal/service/job"
	"github.com/belay-run/belay/server/internal/store"
)

type jobHandler struct {
	Services
	jobs job.Service
}

func (h jobHandler) SubmitJob(ctx context.Context, r *belayv1.SubmitJobRequest) (*belayv1.SubmitJobResponse, error) {
	spec := r.GetSpec()
	count := func(n int32) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(int(n))
	}
	submitted, op, err := h.jobs.Submit(ctx, h.identify(r), job.Submission{Target: r.GetTarget(), Hold: r.GetHold(), Spec: record.JobSpec{
		Retries: int(spec.GetRetries()),
		Work: scheduler.Job{
			Name: r.GetName(), Script: spec.GetScript(), Arguments: shell.Join(spec.GetArguments()...),
			Environment: spec.GetEnvironment(), Modules: spec.GetModules(),
			Resources: scheduler.Resources{
				Time: spec.GetTime(), Partition: spec.GetPartition(), Account: spec.GetAccount(), QOS: spec.GetQos(),
				Nodes: spec.GetNodes(), Tasks: count(spec.GetTasks()), CpusPerTask: count(spec.GetCpusPerTask()), Gpus: spec.GetGpus(),
				Memory: spec.GetMemory(), Constraint: spec.GetConstraint(), Array: spec.GetArray(), Options: spec.GetOptions(),
			},
		},
	}})
	if err != nil {
		return nil, err
	}
	return &belayv1.SubmitJobResponse{Job: jobToProto(submitted), Operation: operationToProto(op)}, nil
}

// describe returns a job as it is after a change, unless that failed.
func (h jobHandler) describe(ctx context.Context, project, id string, failed error) (*belayv1.Job, error) {
	if failed != nil {
		return nil, failed
	}
	found, err := h.Store.Job(ctx, project, id)
	if err != nil {
		return nil, err
	}
	described := jobToProto(found)
	described.Tasks = each(found.Status.Tasks, taskToProto)
	return described, nil
}

func (h jobHandler) ReleaseJob(ctx context.Context, r *belayv1.ReleaseJobRequest) (*belayv1.ReleaseJobResponse, error) {
	described, err := h.describe(ctx, r.GetProject(), r.GetId(), h.jobs.Release(ctx, h.identify(r), r.GetId()))
	return &belayv1.ReleaseJobResponse{Job: described}, err
}

func (h jobHandler) GetJob(ctx context.Context, r *belayv1.GetJobRequest) (*belayv1.GetJobResponse, error) {
	described, err := h.describe(ctx, r.GetProject(), r.GetId(), nil)
	return &belayv1.GetJobResponse{Job: described}, err
}

func (h jobHandler) CancelJob(ctx context.Context, r *belayv1.CancelJobRequest) (*belayv1.CancelJobResponse, error) {
	described, err := h.describe(ctx, r.GetProject(), r.GetId(), h.jobs.Cancel(ctx, r.GetProject(), r.GetId()))
	return &belayv1.CancelJobResponse{Job: described}, err
}

func (h jobHandler) DeleteJob(ctx context.Context, r *belayv1.DeleteJobRequest) (*belayv1.DeleteJobResponse, error) {
	op, err := h.jobs.Delete(ctx, h.identify(r), r.GetId(), record.DestroyOptions{Force: r.GetForce(), DeleteResults: r.GetDeleteResults()})
	return &belayv1.DeleteJobResponse{Operation: operationToProto(op)}, err
}

func (h jobHandler) ListJobs(ctx context.Context, r *belayv1.ListJobsRequest) (*belayv1.ListJobsResponse, error) {
	filter := store.JobFilter{Project: r.GetProject(), Run: int(r.GetRun()), States: namesOf[record.JobState](r.GetStates())}
	if r.GetDeployment() != "" {
		found, err := deployment.Find(ctx, h.Store.Queries, r.GetProject(), r.GetDeployment())
		if err != nil {
			return nil, err
		}
		filter.StackID = found.ID
	} else if filter.Run > 0 {
		return nil, refusal.Invalid.Errorf("field", "run", "a run's number means nothing without its deployment.")
	}
	jobs, next, err := paginate(r,
		func(page store.Page) ([]*record.Job, error) { return h.Store.ListJobs(ctx, filter, page) },
		func(j *record.Job) store.Position { return store.Position{ID: j.ID} })
	return &belayv1.ListJobsResponse{Jobs: each(jobs, jobToProto), NextPageToken: next}, err
}

func (h jobHandler) ReadJobLog(
	ctx context.Context, r *belayv1.ReadJobLogRequest, stream *connect.ServerStream[belayv1.ReadJobLogResponse],
) error {
	options := job.LogOptions{Output: scheduler.Output{Stderr: r.GetStderr()}, Offset: r.GetOffset(), Follow: r.GetFollow()}
	if r.Task != nil {
		options.Task = new(int(r.GetTask()))
	}
	return h.jobs.ReadLog(ctx, r.GetProject(), r.GetId(), options, func(data []byte, next int64) error {
		return stream.Send(&belayv1.ReadJobLogResponse{Data: data, NextOffset: next})
	})
}

func jobToProto(j *record.Job) *belayv1.Job {
	status := j.Status
	converted := &belayv1.Job{
		Id: j.ID, Project: j.Project, Name: j.Name, State: enumOf[belayv1.Job_State](status.State), Done: j.Done(),
		Reason: text(status.Reason), ExitCode: exitCodeToProto(status.ExitCode), Target: j.Binding.Target, SchedulerId: status.ID,
		Remedies:  remediesToProto(status.Remedies),
		Workspace: text(j.Ref.Workspace), Attempt: int32(j.Attempt), Deployment: j.Deployment, Parents: j.Parents,
		CarriedFromRun: int32(j.CarriedFrom), OperationId: j.Run.OperationID, CancelRequested: j.CancelRequested,
		CreateTime: timeToProto(j.CreatedAt), StartTime: timeToProto(status.StartedAt), EndTime: timeToProto(status.EndedAt),
	}
	if j.Deployment != "" {
		converted.Run = int32(j.Run.Number)
	}
	return converted
}

func taskToProto(task scheduler.Task) *belayv1.Job_Task {
	return &belayv1.Job_Task{
		Index: int32(task.Index), State: enumOf[belayv1.Job_State](task.State), Reason: text(task.Reason),
		ExitCode: exitCodeToProto(task.ExitCode), StartTime: timeToProto(task.StartedAt), EndTime: timeToProto(task.EndedAt),
	}
}

func exitCodeToProto(code *int) *int32 {
	if code == nil {
		return nil
	}
	return new(int32(*code))
}
