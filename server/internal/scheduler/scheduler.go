package scheduler

// Scheduler is what differs between batch systems. It only writes shell text and
// reads what that printed; [Cluster] does the I/O, and keeps the promises.
type Scheduler interface {
	// Name is the kind of target.
	Name() string
	// Ignored names what the job asks for and will not get.
	Ignored(job Job) []string

	// directive starts the lines of a script that the scheduler reads, if any.
	directive() string
	// launch is the part of the wrapper that sets belay_id, calls belay_own, and
	// then calls belay_task for each task that this copy is to run.
	launch(job Job) string
	// submit hands over "$belay_folder/batch", with the arguments "$@".
	submit(job Job) string
	// readReply says what submit's exit code and output mean.
	readReply(code int, output string) reply

	// list prints the user's jobs that the scheduler still holds.
	list() string
	readList(output string) []sighting
	// history prints what accounting has on these IDs. It is empty if there is
	// no such thing.
	history(ids []string) string
	// readHistory reports false if accounting exists but did not answer.
	readHistory(code int, output string) (sightings []sighting, answered bool)
	cancel(ids []string) string

	// check fails if jobs cannot be submitted, and prints what readCheck needs.
	check() string
	readCheck(output string) Report
}

// reply is a scheduler's answer to a submission.
type reply struct {
	verdict verdict
	// id is only a hint: a site's wrapper may print any number.
	id      string
	message string
}

type verdict uint8

const (
	unsure   verdict = iota // the job may exist
	accepted                // it does
	deferred                // it does not, but a later try may work
	rejected                // it does not, and never will
)

// noTask is the index of a job that is no array.
const noTask = -1

// sighting is one source's word on one task.
type sighting struct {
	key  string // the Ref's; empty in accounting, which knows only IDs
	id   string
	task int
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
	State     string // "up", "down", "drain" or "inact"
	TimeLimit string
	Nodes     int
}
