package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

func (a *app) jobCommand() *cobra.Command {
	workspace := func(id string) *belayv1.WorkspaceRef {
		return &belayv1.WorkspaceRef{Owner: &belayv1.WorkspaceRef_Job{Job: id}}
	}
	command := group("job", "Submit a script, and follow any job", `
belay job submit solve.sh --target cluster --upload mesh.dat
belay job logs -f ID
belay job show wing/Solve`,
		a.jobSubmit(), a.jobList(), a.jobShow(), a.jobLogs(), a.jobCancel(),
		a.downloadCommand("job", "ID", a.jobIDs, workspace), a.jobRemove())
	command.Long = command.Short + ".\n\nA job of a deployment's last run can also be named as DEPLOYMENT/NAME."
	return command
}

// singleJobOf returns the ID of the job whose own stack an operation is on.
func singleJobOf(operation *belayv1.Operation) (id string, single bool) {
	id, single = strings.CutPrefix(operation.GetStackName(), "job-")
	return id, single && len(id) == len(operation.GetId()) && strings.Count(id, "-") == 4
}

func (a *app) listJobs(ctx context.Context, request *belayv1.ListJobsRequest, limit int) ([]*belayv1.Job, error) {
	request.PageSize = pageSize
	return collect(belay.All(ctx, a.client.Jobs.ListJobs, request, (*belayv1.ListJobsResponse).GetJobs), limit)
}

func (a *app) jobIDs(ctx context.Context, _ string) (ids []cobra.Completion, err error) {
	jobs, err := a.listJobs(ctx, &belayv1.ListJobsRequest{}, 50)
	for _, job := range jobs {
		ids = append(ids, cobra.CompletionWithDesc(job.GetId(), oneLine(job.GetName())))
	}
	return ids, err
}

// getJob finds a job by its ID, or as DEPLOYMENT/NAME in the last run.
func (a *app) getJob(ctx context.Context, id string) (*belayv1.Job, error) {
	if owner, name, named := strings.Cut(id, "/"); named {
		deployment, err := a.getDeployment(ctx, owner)
		if err != nil {
			return nil, err
		}
		jobs, err := a.listJobs(ctx, &belayv1.ListJobsRequest{Deployment: owner, Run: deployment.GetLastRun().GetRun()}, 0)
		if err != nil {
			return nil, err
		}
		id = ""
		for _, job := range jobs {
			if job.GetName() == name {
				id = job.GetId()
			}
		}
		if id == "" {
			return nil, fmt.Errorf("no run of %s has a job %q yet. See %s", owner, name, a.suggest("job list --deployment "+owner))
		}
	}
	response, err := a.client.Jobs.GetJob(ctx, &belayv1.GetJobRequest{Id: id})
	return response.GetJob(), err
}

func exitCodeText(code *int32) string {
	if code == nil {
		return ""
	}
	return strconv.Itoa(int(*code))
}

func runOf(job *belayv1.Job) string {
	if job.GetDeployment() == "" {
		return ""
	}
	return fmt.Sprintf("%s #%d", job.GetDeployment(), job.GetRun())
}

func (a *app) jobList() *cobra.Command {
	var (
		request belayv1.ListJobsRequest
		states  []string
		last    uint32
	)
	command := a.command("list", "List jobs, newest first", `
belay job list --state PENDING,RUNNING
belay job list --deployment wing --run 2`,
		nil, func(ctx context.Context, _ []string) (err error) {
			request.States, err = parseEnums[belayv1.Job_State]("--state", states, belayv1.Job_State_value)
			if err != nil {
				return err
			}
			jobs, err := a.listJobs(ctx, &request, int(last))
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListJobsResponse{Jobs: jobs})
			}
			t := newTable("ID", "NAME", "RUN", "TARGET", "SCHEDULER ID", "STATE", "REASON")
			for _, job := range jobs {
				t.add(job.GetId(), job.GetName(), runOf(job), job.GetTarget(), job.GetSchedulerId(),
					status(job.GetState()), a.advise(job.GetReason(), job.GetRemedies()))
			}
			a.printList(t, "jobs")
			return nil
		})
	command.Flags().StringVar(&request.Deployment, "deployment", "", "only those of the deployment `NAME`")
	command.Flags().Int32Var(&request.Run, "run", 0, "only those of its run `N`")
	command.Flags().StringSliceVar(&states, "state", nil, "only those in this `STATE`")
	command.Flags().Uint32Var(&last, "last", 0, "only the newest `N`")
	completeFlag(command, "deployment", a.completeLive(a.deploymentNames))
	completeFlag(command, "state", completeEnum(belayv1.Job_State_value))
	return command
}

func (a *app) jobShow() *cobra.Command {
	return a.command("show ID", "Show a job's state, reason, exit code, times and tasks", `
belay job show ID
belay job show wing/Solve -o json`,
		a.jobIDs, func(ctx context.Context, args []string) error {
			job, err := a.getJob(ctx, args[0])
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(job)
			}
			a.printJob(job)
			return nil
		})
}

func (a *app) printJob(job *belayv1.Job) {
	t := &table{}
	t.addField("ID", job.GetId())
	t.addField("Name", job.GetName())
	t.addField("Run", runOf(job))
	t.addField("State", status(job.GetState()))
	t.addField("Reason", a.advise(job.GetReason(), job.GetRemedies()))
	t.addField("Exit code", exitCodeText(job.ExitCode))
	if job.GetAttempt() > 1 {
		t.addField("Attempt", job.GetAttempt())
	}
	if job.GetCarriedFromRun() > 0 {
		t.addField("Ran in run", job.GetCarriedFromRun())
	}
	t.addField("After", strings.Join(job.GetParents(), ", "))
	t.addField("Target", job.GetTarget())
	t.addField("Scheduler ID", job.GetSchedulerId())
	t.addField("Workspace", job.GetWorkspace())
	t.addField("Created", localTime(job.GetCreateTime()))
	t.addField("Started", localTime(job.GetStartTime()))
	t.addField("Ended", localTime(job.GetEndTime()))
	a.stdout.table(t)
	if len(job.GetTasks()) == 0 {
		return
	}
	tasks := newTable("TASK", "STATE", "EXIT CODE", "STARTED", "ENDED", "REASON")
	for _, task := range job.GetTasks() {
		code := exitCodeText(task.ExitCode)
		tasks.add(task.GetIndex(), status(task.GetState()), code,
			localTime(task.GetStartTime()), localTime(task.GetEndTime()), task.GetReason())
	}
	a.stdout.printf("\n")
	a.stdout.table(tasks)
}

// logWriter passes a log on as it comes. It escapes control characters only for a terminal.
type logWriter struct{ out *printer }

func (w logWriter) Write(p []byte) (int, error) {
	if w.out.size != nil {
		w.out.printf("%s", string(p))
	} else {
		w.out.verbatim(string(p))
	}
	return len(p), w.out.flush()
}

func (a *app) jobLogs() *cobra.Command {
	var (
		request belayv1.ReadJobLogRequest
		task    int32
		command *cobra.Command
	)
	command = a.command("logs ID", "Print a job's output", `
belay job logs -f ID
belay job logs wing/Sweep --task 3`,
		a.jobIDs, func(ctx context.Context, args []string) error {
			job, err := a.getJob(ctx, args[0])
			if err != nil {
				return err
			}
			request.Id = job.GetId()
			if command.Flags().Changed("task") {
				request.Task = &task
			}
			if request.Task != nil || len(job.GetTasks()) == 0 {
				return a.client.CopyLog(ctx, logWriter{a.stdout}, &request)
			}
			for _, each := range job.GetTasks() {
				a.stderr.printf("%s\n", faint.of(fmt.Sprintf("task %d:", each.GetIndex())))
				_ = a.stderr.flush() // the error is kept, and reported at the end
				request.Task = new(each.GetIndex())
				if err := a.client.CopyLog(ctx, logWriter{a.stdout}, &request); err != nil {
					return err
				}
			}
			return nil
		})
	command.Flags().BoolVarP(&request.Follow, "follow", "f", false, "go on until the job is done")
	command.Flags().BoolVar(&request.Stderr, "stderr", false, "print standard error, if the job keeps that apart")
	command.Flags().Int32Var(&task, "task", 0, "only the task of an array with this `INDEX` (default each in turn)")
	return command
}

func (a *app) jobCancel() *cobra.Command {
	command := a.command("cancel ID", "Cancel a job, and wait until it has stopped", `
belay job cancel ID --yes`,
		a.jobIDs, func(ctx context.Context, args []string) error {
			job, err := a.getJob(ctx, args[0])
			if err != nil {
				return err
			}
			a.stderr.printf("Job %s is %s.\n", bold.of(job.GetName()), status(job.GetState()))
			if job.GetDeployment() != "" {
				a.stderr.printf("Cancelling it fails run %d of %s.\n", job.GetRun(), job.GetDeployment())
			}
			if err := a.confirm(ctx, fmt.Sprintf("Cancel %s?", job.GetName())); err != nil {
				return err
			}
			response, err := a.client.Jobs.CancelJob(ctx, &belayv1.CancelJobRequest{Id: job.GetId()})
			job = response.GetJob()
			if err == nil && !a.noWait {
				job, err = a.client.WaitJob(ctx, job.GetId())
			}
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(job)
			}
			a.stderr.printf("It is now %s.\n", status(job.GetState()))
			return nil
		})
	command.Flags().BoolVar(&a.noWait, "no-wait", false, "return once the request is stored")
	return a.withYesFlag(command)
}

func (a *app) jobRemove() *cobra.Command {
	var request belayv1.DeleteJobRequest
	command := a.command("remove ID", "Cancel a single job and remove its record; its results are kept", `
belay job remove ID --delete-results --yes`,
		a.jobIDs, func(ctx context.Context, args []string) error {
			job, err := a.getJob(ctx, args[0])
			if err != nil {
				return err
			}
			a.stderr.printf("Job %s is %s.\n", bold.of(job.GetName()), status(job.GetState()))
			if job.GetSchedulerId() != "" && !request.GetDeleteResults() {
				request.DeleteResults, err = a.askToDeleteResults(ctx, "Delete its results in "+job.GetWorkspace()+" too?")
				if err != nil {
					return err
				}
			}
			if request.GetDeleteResults() {
				a.stderr.printf("Its workspace goes with all that is in it. %s\n", job.GetWorkspace())
			} else {
				a.stderr.printf("If it has run, its workspace stays, as a leftover. %s\n", job.GetWorkspace())
			}
			if err := a.confirm(ctx, fmt.Sprintf("Remove %s?", job.GetName())); err != nil {
				return err
			}
			request.Id = job.GetId()
			started, err := a.client.Jobs.DeleteJob(ctx, &request)
			return a.followStarted(ctx, started, err)
		})
	command.Flags().BoolVar(&request.Force, "force", false, "give up on what cannot be removed, and list it as leftovers")
	addDeleteResults(command, &request.DeleteResults)
	return a.withStartFlags(command)
}
