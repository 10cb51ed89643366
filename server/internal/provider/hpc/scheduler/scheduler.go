package scheduler

import "time"

// Scheduler is what differs between batch systems. It only writes shell text and parses what that
// printed. [Cluster] does the I/O, and makes sure that a job runs exactly once.
type Scheduler interface {
	// Name is the kind of target.
	Name() string
	// Ignored names what the job asks for and will not get.
	Ignored(job Job) []string
	// Exposes names the part of a job that would show one of the secrets in the
	// queue, or returns "".
	Exposes(job Job, secrets []string) string

	// prepare writes the files that the scheduler is given for a job's try. The
	// script is in "$belay_folder/draft". To refuse the job, it says why and exits.
	prepare(job Job, try int) string
	// submit passes what prepare wrote to the scheduler.
	submit(job Job) string
	// startEndRecorder starts the process that records the ends of jobs while the server is away,
	// unless it runs already. It is empty if jobs record their own ends.
	startEndRecorder() string
	// readReply says what submit's exit code and output mean.
	readReply(code int, output string) reply

	// on returns the scheduler that lists, looks up and cancels the jobs of another
	// cluster, which a reply has named. The name "" is the host's own cluster.
	on(cluster string) Scheduler
	// list prints the user's jobs that the scheduler still holds.
	list() string
	readList(output string) []observation
	// history prints what accounting has on these IDs. It is empty if there is
	// no such thing.
	history(ids []string) string
	// readHistory reports false if accounting exists but did not answer.
	readHistory(code int, output string) (observations []observation, answered bool)
	cancel(ids []string) string

	// check fails if jobs cannot be submitted, and prints what readCheck needs.
	check() string
	readCheck(output string) Report
}

// reply is a scheduler's answer to a submission.
type reply struct {
	verdict verdict
	// id is only a hint: a site's wrapper may print any number.
	id string
	// cluster is set if the job was sent to a cluster by name.
	cluster string
	message string
}

type verdict uint8

const (
	unsure   verdict = iota // the job may exist
	accepted                // the job exists
	deferred                // the job does not exist, but a later try may work
	rejected                // the job does not exist, and no try will work
)

// noTask is the index of a job that is no array.
const noTask = -1

// observation is what one source, the queue or accounting, says of one task.
type observation struct {
	key  string // the Ref's; empty in accounting, which knows only IDs
	id   string
	task int
	// submittedAt is known only to accounting.
	submittedAt time.Time
	// folded is set if ExitCode may be 128 too low.
	folded bool
	Progress
}

// Report describes a cluster that works.
type Report struct {
	Version    string
	Accounting bool
	// BaseDir is absolute.
	BaseDir    string
	Partitions []Partition
}

// Partition is a queue that jobs can be sent to.
type Partition struct {
	Name      string
	Default   bool
	State     string // "up", "down", "drain" or "inactive"
	TimeLimit string
	Nodes     int
}
