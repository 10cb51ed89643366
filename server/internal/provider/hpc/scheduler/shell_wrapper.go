package scheduler

import (
	"fmt"

	"github.com/belay-run/belay/server/internal/platform/shell"
)

// taskFunction defines `belay_task INDEX COUNT`, which runs one task of a shell
// job and records how it ended.
//
// The script runs in the background, so that the wrapper can pass on the signals
// that it gets. A script that is told to stop may exit with 0, so the record says
// that it was told.
const taskFunction = `belay_task() {
  export BELAY_TASK=$1 BELAY_TASK_COUNT=$2
  belay_record=$belay_folder/task.$BELAY_TASK
  echo "start $(date +%s) $BELAY_TASK_COUNT" >"$belay_record"
  trap 'belay_stopped=1' TERM
  belay_script &
  belay_child=$!
  for belay_signal in HUP INT USR1 USR2; do
    trap "belay_woken=1; kill -s $belay_signal $belay_child" $belay_signal
  done
  trap 'belay_woken=1 belay_stopped=1; kill $belay_child 2>/dev/null' TERM
  while belay_woken=; wait $belay_child; belay_code=$?; [ -n "$belay_woken" ] && [ $belay_code -gt 128 ]; do :; done
  echo "end $(date +%s) $belay_code ${belay_stopped:+stopped}" >>"$belay_record"
  return $belay_code
}
`

func wrapperShell(job Job) string {
	if len(job.Modules) > 0 {
		return loginShell
	}
	return "/bin/sh"
}

// wrapper returns the batch file of a shell job. It stays as the script's parent,
// and does what a scheduler would.
func wrapper(job Job) string {
	return fmt.Sprintf(`belay_folder=%s
belay_exec=belay_with_signals
%sbelay_script() {
export %s=%s
%sinterpret "$belay_folder/script" "$@"
}
%s`, shell.Quote(job.folder()), withSignals+shell.Interpret+ownFunction+taskFunction, processTag, job.jobTag(), setUp(job), launch(job))
}
