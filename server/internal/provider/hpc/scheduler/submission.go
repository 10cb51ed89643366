package scheduler

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
)

// unprepared is the exit code recorded for a try that failed before the scheduler was called.
const unprepared = 1000

// submission returns shell text that makes a job's try, unless it has been
// made. It prints nothing but a fault that kept it from leaving a record.
func submission(s Scheduler, job Job, try int) string {
	run := "(\n" + submitScript(s, job, try) + `) >>"$belay_try" 2>&1`
	if job.hasHooks() {
		// The user's own commands may take any time, and need a login shell, so they run detached.
		run = detach + fmt.Sprintf(`printf %%s %s >"$belay_folder/hand"
printf %%s %s >"$belay_folder/minder"
export belay_folder belay_try
detach bash "$belay_folder/minder" >>"$belay_try" 2>&1 &
echo $! >"$belay_folder/hand.pid"`, shell.Quote(submitScript(s, job, try)), shell.Quote(supervisorScript(job.Ref)))
	}
	return fmt.Sprintf(`(
belay_folder=%s
belay_try=$belay_folder/try.%d
prepare() { cd %s && [ -d %s ] && mkdir -p "$belay_folder" %s; }
prepare 2>/dev/null || { fault=$(prepare 2>&1); echo "fault %s" ${fault:-it has been removed}; exit; }
[ ! -e "$belay_folder/cancelled" ] && [ ! -e "$belay_folder/owner" ] || exit
set -C
{ echo "tried-at $belay_now" >"$belay_try"; } 2>/dev/null || { [ -s "$belay_try" ] || echo "fault %[6]s it cannot be written to"; exit; }
set +C
%[7]s
)
`, shell.Quote(job.folder()), try, shell.Quote(job.Workspace), shell.Quote(job.GroupFolder()),
		shell.Quote(path.Dir(job.logStem())), job.key(), run)
}

func (j Job) hasHooks() bool { return j.BeforeSubmit != "" || j.AfterSubmit != "" }

// submitScript returns shell text that writes a job's files, passes the job to the scheduler, and records the reply.
func submitScript(s Scheduler, job Job, try int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "trap '{ echo; echo \"reply %d\"; } >>\"$belay_try\"' EXIT\n", unprepared)
	text.WriteString(Exports(job.Environment))
	if job.BeforeSubmit != "" {
		fmt.Fprintf(&text, "eval %s || { echo \"the commands before submission failed with exit code $?\"; exit; }\n",
			shell.Quote(job.BeforeSubmit))
	}
	fmt.Fprintf(&text, "eval %s || exit\n", shell.Quote("set -- "+strings.TrimSpace(job.ScriptFile+" "+job.Arguments)))
	if job.ScriptFile != "" {
		text.WriteString(draftFromFile)
	} else {
		fmt.Fprintf(&text, "printf %%s %s >\"$belay_folder/draft\" || exit\n", shell.Quote(job.Script))
	}
	text.WriteString(writeArguments + s.prepare(job, try))
	if job.SecretArguments {
		text.WriteString(hideArguments(job))
	}
	text.WriteString(`mv -f "$belay_folder/draft" "$belay_folder/script" || exit` + "\n")
	if job.BeforeSubmit != "" { // it may have run for long, so look for a cancel and renew the time
		text.WriteString(`[ ! -e "$belay_folder/cancelled" ] || exit` + "\n")
		text.WriteString(`{ echo; echo "tried-at $(date +%s)"; } >>"$belay_try"` + "\n")
	}
	// The job must not inherit the tag of the commands around it.
	fmt.Fprintf(&text, "trap - EXIT\nunset %s\n%s\nbelay_code=$?\n", processTag, s.submit(job))
	// The wait for a job whose reply was lost starts now, however long the batch has taken.
	text.WriteString(`{ echo; [ $belay_code = 0 ] || echo "tried-at $(date +%s)"; echo "reply $belay_code"; } >>"$belay_try"` + "\n")
	if job.hasHooks() { // the server may be away by now
		text.WriteString(s.startEndRecorder())
	}
	if job.AfterSubmit != "" {
		fmt.Fprintf(&text, "export %s=%s\n", processTag, job.hookTag())
		fmt.Fprintf(&text, "[ $belay_code != 0 ] || { . \"$belay_folder/arguments\"; eval %s; } >>%s.submit.log 2>&1\n",
			shell.Quote(job.AfterSubmit), shell.Quote(job.logStem()))
	}
	return text.String()
}

// draftFromFile copies the ScriptFile, and leaves its path in $belay_file and its
// arguments in "$@". The path is on no command line, as it may come from a secret.
const draftFromFile = `belay_file=${1:?}
shift
[ -e "$belay_file" ] || { echo "$belay_file: No such file"; exit; }
case $belay_file in /*) ;; *) belay_file=$PWD/$belay_file ;; esac
cat <"$belay_file" >"$belay_folder/draft" || exit
`

// writeArguments saves "$@" as a command that sets it again. Given to the
// scheduler, arguments would show in its queue and its accounting.
const writeArguments = `{
  printf '%s\n' 'set -- \'
  for belay_word do printf '%s\n' "$belay_word" | LC_ALL=C sed -e "s/'/'\\\\''/g" -e "1s/^/'/" -e "\$s/\$/' \\\\/"; done
  echo
} >"$belay_folder/new" && mv -f "$belay_folder/new" "$belay_folder/arguments" || exit
`

// putFile returns shell text that writes a file of the job's folder. The rename
// keeps the job of an earlier try from reading half of it.
func putFile(name, content string) string {
	return fmt.Sprintf(`printf %%s %s >"$belay_folder/new" && mv -f "$belay_folder/new" "$belay_folder/%s" || exit`+"\n",
		shell.Quote(content), name)
}

// Exports returns shell text that puts variables in the environment.
func Exports(environment map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		fmt.Fprintf(&text, "export %s=%s\n", name, shell.Quote(environment[name]))
	}
	return text.String()
}
