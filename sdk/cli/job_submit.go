package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/internal/document"
)

func (a *app) jobSubmit() *cobra.Command {
	var (
		request              = belayv1.SubmitJobRequest{Spec: &belayv1.JobSpec{}}
		spec                 = request.GetSpec()
		uploads, environment []string
	)
	command := a.command("submit SCRIPT [ARGUMENT]...", "Submit a script in a workspace of its own, and follow it", `
belay job submit solve.sh --target cluster
belay job submit solve.sh --target cluster --time 2:00:00 --upload mesh.dat --no-wait -- --steps 500`,
		nil, func(ctx context.Context, args []string) error {
			if request.GetTarget() == "" {
				return usageError{errors.New("name the cluster with --target")}
			}
			script, err := os.ReadFile(args[0])
			if err == nil {
				spec.Script, err = document.DecodeText(args[0], script)
			}
			if err != nil {
				return fmt.Errorf("read the script: %w", err)
			}
			spec.Environment, err = parsePairs("--env", environment)
			if err != nil {
				return err
			}
			if err := checkUploads(uploads); err != nil {
				return err
			}
			spec.Arguments = args[1:]
			request.Name = cmp.Or(request.GetName(), filepath.Base(args[0]))
			request.Hold = len(uploads) > 0
			a.stderr.printf("%s will run on %s, in a new workspace.\n", bold.of(args[0]), request.GetTarget())
			if err := a.confirm(ctx, "Submit it?"); err != nil {
				return err
			}
			submitted, err := a.client.Jobs.SubmitJob(ctx, &request)
			job := submitted.GetJob()
			if err == nil && request.GetHold() {
				job, err = a.uploadAndRelease(ctx, submitted, uploads)
			}
			if err != nil {
				return err
			}
			return a.followJob(ctx, job)
		})
	command.Long = command.Short + ".\n\nIts #SBATCH lines are honoured, and these flags win over them. It prints the job's ID."
	command.ValidArgsFunction = nil // so that the shell offers files
	flags := command.Flags()
	flags.StringVar(&request.Target, "target", "", "the `NAME` of a slurm or shell target")
	flags.StringVar(&request.Name, "name", "", "what to call the job (default the script's name)")
	flags.StringArrayVar(&uploads, "upload", nil, "first copy a `FILE` or folder into the workspace")
	flags.StringArrayVar(&environment, "env", nil, "set a variable, as `KEY=VALUE`")
	flags.StringArrayVar(&spec.Modules, "module", nil, "load the module `NAME`")
	flags.StringArrayVar(&spec.Options, "option", nil, "give sbatch a further `ARGUMENT`, as in --option=--mail-type=END")
	for name, field := range map[string]*string{
		"time": &spec.Time, "partition": &spec.Partition, "account": &spec.Account, "qos": &spec.Qos, "nodes": &spec.Nodes,
		"gpus": &spec.Gpus, "mem": &spec.Memory, "constraint": &spec.Constraint, "array": &spec.Array,
	} {
		flags.StringVar(field, name, "", "as for sbatch")
	}
	flags.Int32Var(&spec.Tasks, "ntasks", 0, "as for sbatch")
	flags.Int32Var(&spec.CpusPerTask, "cpus-per-task", 0, "as for sbatch")
	flags.Int32Var(&spec.Retries, "retries", 0, "submit it up to `N` more times after a node's failure or a pre-emption")
	flags.BoolVar(&a.noWait, "no-wait", false, "return once the job is on record")
	completeFlag(command, "target", a.completeLive(a.targetNames))
	return a.withYesFlag(command)
}

// uploadAndRelease uploads a held job's files, and releases the job.
func (a *app) uploadAndRelease(ctx context.Context, submitted *belayv1.SubmitJobResponse, uploads []string) (*belayv1.Job, error) {
	id := submitted.GetJob().GetId()
	made, err := a.client.Wait(ctx, submitted.GetOperation().GetId())
	if err == nil && made.GetState() != belayv1.Operation_SUCCEEDED {
		a.stderr.printf("%s the job's workspace could not be made: %s\n", red.of("error:"), a.reasonOf(made))
		return nil, exitFailed
	}
	if err == nil {
		err = a.upload(ctx, &belayv1.WorkspaceRef{Owner: &belayv1.WorkspaceRef_Job{Job: id}}, uploads, "")
	}
	if err != nil {
		a.stderr.printf("The job was not submitted. Remove its workspace with %s.\n", a.suggest("job remove "+id))
		return nil, err
	}
	released, err := a.client.Jobs.ReleaseJob(ctx, &belayv1.ReleaseJobRequest{Id: id})
	return released.GetJob(), err
}

// followJob is followStarted for a single job. It prints the job as the result, and not its operation.
func (a *app) followJob(ctx context.Context, job *belayv1.Job) (err error) {
	asJSON := a.wantsJSON()
	if !asJSON {
		a.stdout.printf("%s\n", job.GetId())
		_ = a.stdout.flush() // the error is kept, and reported at the end
	}
	if !a.noWait {
		response, err := a.client.Operations.GetOperation(ctx, &belayv1.GetOperationRequest{Id: job.GetOperationId()})
		if err != nil {
			return err
		}
		a.output.Value = "text"
		if _, err := a.follow(ctx, response.GetOperation()); err != nil {
			return err
		}
		job, err = a.getJob(ctx, job.GetId())
		if err != nil {
			return err
		}
	}
	if asJSON {
		err = a.printJSON(job)
	}
	if err == nil && !a.noWait && job.GetState() != belayv1.Job_SUCCEEDED {
		return exitFailed
	}
	return err
}
