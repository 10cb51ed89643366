// Package scheduler runs jobs on a cluster, each exactly once.
//
// It keeps no state of its own. What is known of a job is in the scheduler's
// queue, and in a folder of the job's workspace, .belay/GROUP/TOKEN:
//
//	script          what the user wrote
//	arguments       a command that sets the script's arguments
//	batch, start    what the scheduler is given, and what a Slurm job does before its script
//	batch.N         holds the Nth try's batch file, if the script has a file of its own
//	hand, minder    its submission with BeforeSubmit and AfterSubmit, and the supervisor that runs and stops those
//	try.N           made exclusively before the Nth call to the scheduler, then given its reply
//	owner           made exclusively by the first copy of the job to start; any other exits
//	node            the machine that a shell job is on
//	task.INDEX      when the job or one of its array's tasks started, and how it ended if a wrapper saw that
//	ends            the queue's rows for the tasks of a Slurm job that have ended
//	cancelled       keeps the job from being submitted or started
//
// The queue shows the batch file's path, which holds the token. So a job is
// recognised whatever its name, and a reply is never needed to find it.
package scheduler

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/remedy"
)

// Bookkeeping is the folder of a workspace that holds Belay's records.
const Bookkeeping = ".belay"

// Ref says where a job's records are.
type Ref struct {
	// Workspace is the absolute path that the job runs in.
	Workspace string `json:"workspace"`
	// Group is shared by jobs that can be stopped together. Token is the job's
	// alone. Both are made of letters, digits and hyphens.
	Group string `json:"group"`
	Token string `json:"token"`
}

// GroupFolder returns the folder that holds the records of the job's group.
func (r Ref) GroupFolder() string { return path.Join(r.Workspace, Bookkeeping, r.Group) }

func (r Ref) folder() string { return path.Join(r.GroupFolder(), r.Token) }
func (r Ref) key() string    { return r.Group + "/" + r.Token }

// Job is what to run. The shell scheduler reads only some of the fields: see [Scheduler.Ignored].
type Job struct {
	Ref
	// Name is shown in the queue, unless the script gives its own.
	Name string `json:"name"`
	// Log is where output goes, unless the script says otherwise: a path under
	// .belay/logs in the workspace, without its ending. Empty means the token.
	Log string `json:"log,omitempty"`

	// Script is the text of a program, with its #SBATCH lines. Without a #! line
	// it is run by bash.
	Script string `json:"script,omitempty"`
	// ScriptFile stands in for Script. It is shell words: a file on the cluster,
	// and its arguments.
	ScriptFile string `json:"scriptFile,omitempty"`
	// Arguments are shell words, expanded on the login node.
	Arguments string `json:"arguments,omitempty"`
	// SecretScriptFile keeps the file's path out of the queue. SecretArguments keeps
	// the arguments off the script's own command line, which its node's users can read.
	SecretScriptFile bool `json:"secretScriptFile,omitempty"`
	SecretArguments  bool `json:"secretArguments,omitempty"`
	// Setup is shell text that the job runs first. The script sees what it exports.
	Setup string `json:"setup,omitempty"`
	// BeforeSubmit and AfterSubmit are shell text, run on the login node.
	BeforeSubmit string `json:"beforeSubmit,omitempty"`
	AfterSubmit  string `json:"afterSubmit,omitempty"`
	// Lingers lets what a shell job leaves in the background outlive its end.
	Lingers bool `json:"lingers,omitempty"`

	Environment map[string]string `json:"environment,omitempty"`
	Modules     []string          `json:"modules,omitempty"`
	Resources
}

// Resources is what a job asks for. It wins over the script's own directives,
// and what is left empty is left to them.
type Resources struct {
	// Time is as Slurm writes it: "30", "1:30:00", "2-12".
	Time        string `json:"time,omitempty"`
	Partition   string `json:"partition,omitempty"`
	Account     string `json:"account,omitempty"`
	QOS         string `json:"qos,omitempty"`
	Nodes       string `json:"nodes,omitempty"`
	Tasks       string `json:"tasks,omitempty"`
	CpusPerTask string `json:"cpusPerTask,omitempty"`
	Gpus        string `json:"gpus,omitempty"`
	Memory      string `json:"memory,omitempty"`
	Constraint  string `json:"constraint,omitempty"`
	// Array is as Slurm writes it: "0-9", "1,3,5", "0-99:2%4".
	Array string `json:"array,omitempty"`
	// Options are further arguments for the scheduler, one each.
	Options []string `json:"options,omitempty"`
}

// namedResource is a field of Resources, with the sbatch option that it gives.
type namedResource struct{ field, option, value string }

func (r Resources) named() []namedResource {
	return []namedResource{
		{"Time", "time", r.Time}, {"Partition", "partition", r.Partition}, {"Account", "account", r.Account},
		{"QOS", "qos", r.QOS}, {"Nodes", "nodes", r.Nodes}, {"Tasks", "ntasks", r.Tasks},
		{"CpusPerTask", "cpus-per-task", r.CpusPerTask}, {"Gpus", "gpus", r.Gpus}, {"Memory", "mem", r.Memory},
		{"Constraint", "constraint", r.Constraint}, {"Array", "array", r.Array},
	}
}

// logStem returns the default log's absolute path, without its ending.
func (j Job) logStem() string {
	name := j.Log
	if name == "" {
		name = j.Token
	}
	return path.Join(j.Workspace, Bookkeeping, "logs", name)
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// FileName turns any text into a short, plain name for a file.
func FileName(text string) string {
	name := strings.TrimLeft(unsafeInName.ReplaceAllString(text, "_"), ".-")
	return name[:min(len(name), 100)]
}

// State is where a job is in its life. Its text is stored.
type State string

// The states.
const (
	// Submitting jobs are not known to have been accepted yet.
	Submitting State = "SUBMITTING"
	Pending    State = "PENDING"
	Running    State = "RUNNING"
	Succeeded  State = "SUCCEEDED"
	Failed     State = "FAILED"
	Cancelled  State = "CANCELLED"
	// Unknown jobs may be in any state: the cluster is out of reach, or does not say.
	Unknown State = "UNKNOWN"
)

// Final reports whether a job in this state has ended.
func (s State) Final() bool { return s == Succeeded || s == Failed || s == Cancelled }

// Progress is how a job, or one task of an array, is doing.
type Progress struct {
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
	// ExitCode is nil until the script has exited. A signal gives 128 plus its number.
	ExitCode *int `json:"exitCode,omitempty"`
	// Blameless is set if the job failed because its node did, or it was pre-empted.
	Blameless bool      `json:"blameless,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// Task is one member of an array.
type Task struct {
	Index int `json:"index"`
	Progress
}

// Status is all that is known of a job.
type Status struct {
	Progress
	// Remedies are the ways out that Reason speaks of.
	Remedies []remedy.Remedy `json:"remedies,omitempty"`
	// ID is the scheduler's, once it has been seen together with the token.
	ID    string `json:"id,omitempty"`
	Tasks []Task `json:"tasks,omitempty"` // by index
	// Accepted is set once the scheduler has taken the job. It is then never
	// submitted again, even if its records vanish.
	Accepted bool `json:"accepted,omitempty"`
	// MissingSince is when the cluster stopped knowing of the job. Lost is set
	// when that has lasted so long that it never will. The state stays Unknown.
	MissingSince time.Time `json:"missingSince,omitzero"`
	Lost         bool      `json:"lost,omitempty"`
}

// Done reports whether the status will not change again.
func (s Status) Done() bool { return s.State.Final() || s.Lost }

// Summary says how a job stands, in a few words: "failed: exit code 3".
func (s Status) Summary() string {
	state := strings.ToLower(string(s.State))
	if s.Reason == "" {
		return state
	}
	return fmt.Sprintf("%s: %s", state, s.Reason)
}
