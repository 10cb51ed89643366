package scheduler

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
)

// A script is the batch step's own process, so only Slurm learns how it ended, and the queue forgets
// that after MinJobAge. So whoever lists the queue copies each end into the job's file "ends". While the
// server is away, the end recorder does so: one process for each login, which stays for as long as the
// login has live jobs. Its command line shows "belay-witness".

// noLiveJobs is the exit code of noteEnds when every job of Belay's has ended.
const noLiveJobs = "3"

// noteEnds is shell text that copies the ends in $belay_queue. A task that was
// requeued after its end was noted gets a row with its new state. The file is
// closed after each row, so that two writers cannot split one.
var noteEnds = `printf '%s\n' "$belay_queue" | LC_ALL=C awk -F '|' '
$3 != "REVOKED" && match($0, /\/\.belay\/[A-Za-z0-9-]+\/[A-Za-z0-9-]+\/batch/) {
  from = index($0, "|/") + 1
  folder = substr($0, from, RSTART + RLENGTH - length("batch") - from)
  file = folder "ends"
  if (!(folder in exists)) {
    exists[folder] = (getline line < (folder "try.1")) >= 0
    close(folder "try.1")
    while ((getline line < file) > 0) { split(line, field); noted[file, field[1], field[2]] = line }
    close(file)
  }
  if (!exists[folder]) next
  ended = $3 ~ /^(` + finalStates() + `)$/
  if (!ended) live = 1
  if (!ended && !((file, $1, $2) in noted)) next
  row = $1 "|" $2 "|" $3 "|" (ended ? $4 "|" $5 "|" $6 "|" $7 : "|||")
  if (noted[file, $1, $2] != row) { print row >> file; close(file) }
}
END { exit (live ? 0 : ` + noLiveJobs + `) }' 2>/dev/null
`

func finalStates() string {
	var names []string
	for name, progress := range slurmStates {
		if progress.State.Final() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, "|")
}

// endRecorderLoop lists the queue twice in each MinJobAge, and at least once a
// minute. It waits through a day's outage of the controller.
var endRecorderLoop = plainSlurm + `age=$(scontrol show config | sed -n 's/^MinJobAge *= *\([0-9]*\).*/\1/p')
pause=60
[ "${age:-0}" -gt 0 ] && [ "$age" -lt 120 ] && pause=$(((age + 1) / 2))
outage=0
while sleep $pause && [ -e "${SLURM_CONF:-/}" ] && [ $outage -lt 86400 ]; do
  outage=$((outage + pause))
  belay_queue=$(` + listQueue + `) || continue
  outage=0
` + noteEnds + `  [ $? != ` + noLiveJobs + ` ] || break
done
`

// startEndRecorder tags the process with a checksum of the settings that decide which queue it sees, and starts
// none if this user has one with that tag. The brackets keep grep from finding itself.
func (slurm) startEndRecorder() string {
	return `(
sum=$(echo "$PATH $SLURM_CONF $SLURM_CONF_SERVER $SLURM_CLUSTERS" | cksum)
sum=${sum%% *}
for found in $(printf '%s\n' /proc/[0-9]*/cmdline | LC_ALL=C xargs grep -ls "belay-[w]itness-$sum"); do
  [ ! -O "$found" ] || exit
done
cd /
export BELAY_WITNESS=` + shell.Quote(endRecorderLoop) + "\n" + detach + `detach /bin/sh -c 'eval "$BELAY_WITNESS"' "belay-witness-$sum" &
) </dev/null >/dev/null 2>&1
`
}
