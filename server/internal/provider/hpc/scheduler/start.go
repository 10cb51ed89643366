package scheduler

import (
	"fmt"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
)

// loginShell starts a job with modules, since `module` is a function that a
// profile defines.
const loginShell = "/bin/bash -l"

// ownFunction defines `belay_own`, which ends the shell unless $belay_id is the
// first copy of the job to start, and the job has not been cancelled.
const ownFunction = `belay_own() {
  [ ! -e "$belay_folder/cancelled" ] || exit 1
  set -C
  { echo "$belay_id" >"$belay_folder/owner"; } 2>/dev/null
  set +C
  for belay_round in 1 2 3 4 5 6 7 8 9 10; do
    read -r belay_owner <"$belay_folder/owner" && break
    sleep 1
  done
  [ "$belay_owner" = "$belay_id" ] && return
  echo "belay: this job is a second copy of job $belay_owner, so it does nothing" >&2
  exit 1
}
`

// setUp returns shell text that gives a task its arguments, its variables and its
// modules, and runs its Setup.
func setUp(job Job) string {
	var text strings.Builder
	text.WriteString(`. "$belay_folder/arguments" || exit` + "\n" + Exports(job.Environment))
	if len(job.Modules) > 0 {
		fmt.Fprintf(&text, "module load %s || exit\n", shell.Join(job.Modules...))
	}
	if job.Setup != "" {
		fmt.Fprintf(&text, "eval %s || exit\n", shell.Quote(job.Setup))
	}
	if job.SecretArguments {
		text.WriteString("set --\n") // the script reads them for itself
	}
	return text.String()
}
