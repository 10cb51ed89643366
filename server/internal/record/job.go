package record

import (
	"time"

	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Role is what a stack is for.
type Role string

// The roles.
const (
	RoleStack      Role = "STACK"
	RoleDeployment Role = "DEPLOYMENT"
	RoleJob        Role = "JOB" // it holds a single job's workspace
)

// Expiry is a stack's time to live.
type Expiry struct {
	At            time.Time `json:"at"`
	DeleteResults bool      `json:"deleteResults,omitempty"`
}

// AppVersion names one version of an app.
type AppVersion struct {
	Name    string `json:"name"`
	Version int    `json:"version"`
}

// App is one version of a stored bundle.
type App struct {
	AppVersion
	Project     string    `json:"project"`
	BundleID    string    `json:"bundleId"`
	Dialect     string    `json:"dialect,omitempty"`
	Description string    `json:"description,omitempty"`
	CreatedAt   time.Time `json:"createdAt"`
}

// Run is one pass over a stack's jobs.
type Run struct {
	Number      int    `json:"number"`
	OperationID string `json:"operationId"`
}

// JobState is a scheduler's state, or one of those before it.
type JobState = scheduler.State

// The states of a job that has not been submitted.
const (
	Waiting JobState = "WAITING"
	Skipped JobState = "SKIPPED"
)

// Job is one submission to a scheduler.
type Job struct {
	ID      string `json:"id"`
	Project string `json:"project"`
	StackID string `json:"stackId"`
	// Deployment is the stack's name, and empty for a single job.
	Deployment string `json:"deployment,omitempty"`
	// Run has no operation while a single job is held.
	Run  Run    `json:"run"`
	Name string `json:"name"`
	// Parents holds the sorted names of the jobs that must succeed first.
	Parents []string `json:"parents,omitempty"`
	// CarriedFrom is the earlier run in which it succeeded, if any.
	CarriedFrom int `json:"carriedFrom,omitempty"`

	Binding Binding `json:"binding"`
	// Ref is that of the current attempt. A single job has none until its workspace exists.
	Ref     scheduler.Ref    `json:"ref,omitzero"`
	Attempt int              `json:"attempt"`
	Status  scheduler.Status `json:"status"`

	CreatedAt time.Time `json:"createdAt"`

	CancelRequested bool `json:"-"`
	// Spec never changes, and is stored encrypted. Lists may leave it out.
	Spec *JobSpec `json:"-"`
}

// JobSpec is what a job runs.
type JobSpec struct {
	Work    scheduler.Job `json:"work"`
	Retries int           `json:"retries,omitempty"`
	// Definition changes with whatever would make an earlier success stale.
	Definition string `json:"definition,omitempty"`
	// Secrets are masked in what the cluster says.
	Secrets []string `json:"secrets,omitempty"`
	// Overrides are the inputs that were given to its run alone.
	Overrides map[string]value.Value `json:"overrides,omitempty"`
}

// Done reports whether the job will not change again.
func (j *Job) Done() bool { return j.Status.State == Skipped || j.Status.Done() }

// Work returns what the current attempt submits.
func (j *Job) Work() scheduler.Job {
	work := j.Spec.Work
	work.Ref = j.Ref
	return work
}

// Abandon ends the record of a job that nobody will follow any further.
func (j *Job) Abandon(why string) {
	switch {
	case j.Done():
	case j.Status.State == Waiting:
		j.Status.State = Skipped
		j.Status.Reason = why
		j.Status.Remedies = nil
	default:
		j.Status.State = scheduler.Unknown
		j.Status.Reason = why
		j.Status.Remedies = nil
		j.Status.Lost = true
	}
}
