package scheduler

import (
	"fmt"

	"github.com/belay-run/belay/server/internal/platform/shell"
)

// processTag is a variable in the environment of every process that is started on the host itself.
// It finds a process that has left its group, as `timeout` and any daemon do.
const processTag = "BELAY_PROCESS"

// detach defines `detach COMMAND...`, which becomes the leader of a new session.
const detach = `detach() {
  command -v setsid >/dev/null && exec setsid "$@"
  exec perl -MPOSIX -e 'setsid; exec @ARGV' "$@"
}
`

// withSignals defines `belay_with_signals COMMAND...`, which is exec with the
// signals restored that a shell ignores in the background, and cannot restore.
const withSignals = `belay_with_signals() {
  env --default-signal=INT,QUIT true 2>/dev/null && exec env --default-signal=INT,QUIT "$@"
  command -v perl >/dev/null && exec perl -e '$SIG{INT} = $SIG{QUIT} = "DEFAULT"; exec @ARGV or die "$ARGV[0]: $!\n"' -- "$@"
  exec "$@"
}
`

// leaderFunctions returns functions for the leader of a process group, which
// must not bear the tag itself:
//
//	belay_send SIGNAL   signals what bears the tag, and fails if nothing does
//	belay_kill          kills that and the group, the leader included
//	belay_clear         does so after a second's grace, a TERM and four seconds more
func leaderFunctions(tag string) string {
	return fmt.Sprintf(`belay_tag=%s
belay_send() {
  belay_found=$(printf '%%s\n' /proc/[0-9]*/environ | LC_ALL=C xargs grep -lsF "%s=$belay_tag" | cut -d/ -f3)
  [ -n "$belay_found" ] && { kill -s $1 $belay_found 2>/dev/null; true; }
}
belay_kill() {
  for belay_round in 1 2 3; do belay_send KILL || break; done
  kill -s KILL 0
}
belay_clear() {
  for belay_signal in 0 TERM 0 0 0; do belay_send $belay_signal || break; sleep 1; done
  belay_kill
}
`, shell.Quote(tag), processTag)
}

func (r Ref) hookTag() string { return r.key() + "/hand" }
func (r Ref) jobTag() string  { return r.key() + "/job" }

// supervisorScript returns the content of the file "minder". It runs the file "hand", and stays until
// every process that this started has ended. It kills them itself once the job is cancelled or its folder
// is gone, so a cancel needs no process ID and works from any login node.
func supervisorScript(ref Ref) string {
	return withSignals + leaderFunctions(ref.hookTag()) +
		`(export ` + processTag + `="$belay_tag"; belay_with_signals bash -l "$belay_folder/hand") &
belay_idle=0
while [ -e "$belay_folder/hand" ] && [ ! -e "$belay_folder/cancelled" ]; do
  kill -0 $! 2>/dev/null || [ $((belay_idle++ % 60)) != 0 ] || belay_send 0 || exit
  sleep 1
done
trap '' TERM
kill 0
belay_clear
`
}
