package scheduler

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/shell"
)

// wrapperFunctions are what a scheduler's launch calls.
//
// A task runs its script in the background, to pass on the signals that
// `--signal=B:USR1` sends to the wrapper alone. A script that is told to stop may
// exit with 0, so the record says that it was told.
const wrapperFunctions = `belay_own() {
  [ ! -e "$belay_folder/cancelled" ] || exit 1
  set -C
  { echo "$belay_id" >"$belay_folder/owner"; } 2>/dev/null
  set +C
  for belay_try in 1 2 3 4 5 6 7 8 9 10; do
    read -r belay_owner <"$belay_folder/owner" && break
    sleep 1
  done
  [ "$belay_owner" = "$belay_id" ] && return
  echo "belay: this job is a second copy of job $belay_owner, so it does nothing" >&2
  exit 1
}
belay_task() {
  export BELAY_TASK=$1 BELAY_TASK_COUNT=$2
  shift 2
  belay_record=$belay_folder/task.$BELAY_TASK
  belay_locate_output
  printf '%s\n' "${belay_paths}start $(date +%s) $BELAY_TASK_COUNT" >"$belay_record"
  trap 'belay_stopped=1' TERM
  belay_script "$@" &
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

// wrapperShell is a login shell for a job with modules, since `module` is a
// function that a profile defines.
func wrapperShell(job Job) string {
	if len(job.Modules) > 0 {
		return "/bin/bash -l"
	}
	return "/bin/sh"
}

// Exports returns shell text that puts variables in the environment.
func Exports(environment map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		fmt.Fprintf(&text, "export %s=%s\n", name, shell.Quote(environment[name]))
	}
	return text.String()
}

// wrapper returns the batch file, less its #! line and directives.
func wrapper(s Scheduler, job Job) string {
	var text strings.Builder
	fmt.Fprintf(&text, "belay_folder=%s\n", shell.Quote(job.folder()))
	text.WriteString("belay_exec=belay_with_signals\n" + withSignals + shell.Interpret + wrapperFunctions)

	locate := ":"
	if own := append(directives(job.Script), job.Options...); s.directive() != "" && (outputOption.in(own) || errorOption.in(own)) {
		// The kernel knows what the scheduler made of a pattern such as %x-%j.
		locate = `belay_paths="stdout $(readlink /proc/$$/fd/1)
stderr $(readlink /proc/$$/fd/2)
"`
	}
	fmt.Fprintf(&text, "belay_locate_output() { %s; }\nbelay_script() {\n%s", locate, Exports(job.Environment))
	if s == Shell {
		fmt.Fprintf(&text, "export %s=%s\n", processTag, job.jobTag())
	}
	if len(job.Modules) > 0 {
		fmt.Fprintf(&text, "module load %s || exit\n", shell.Join(job.Modules...))
	}
	if job.Setup != "" {
		fmt.Fprintf(&text, "eval %s || exit\n", shell.Quote(job.Setup))
	}
	text.WriteString("interpret \"$belay_folder/script\" \"$@\"\n}\n" + s.launch(job))
	return text.String()
}

// unprepared is the exit code in a reply that the scheduler had no part in.
const unprepared = 1000

// submission returns shell text that makes a job's try, unless it has been
// made. It prints nothing but a fault that kept it from leaving a record.
func submission(s Scheduler, job Job, try int) string {
	var hand strings.Builder
	fmt.Fprintf(&hand, "trap '{ echo; echo \"reply %d\"; } >>\"$belay_try\"' EXIT\n", unprepared)
	hand.WriteString(Exports(job.Environment))
	if job.BeforeSubmit != "" {
		fmt.Fprintf(&hand, "eval %s || { echo \"the commands before submission failed with exit code $?\"; exit; }\n", shell.Quote(job.BeforeSubmit))
	}
	if words := strings.TrimSpace(job.ScriptFile + " " + job.Arguments); words != "" {
		fmt.Fprintf(&hand, "eval %s || exit\n", shell.Quote("set -- "+words))
	}
	if job.ScriptFile != "" {
		hand.WriteString(`cat -- "${1:?}" >"$belay_folder/script" && shift || exit` + "\n")
	} else {
		fmt.Fprintf(&hand, "printf %%s %s >\"$belay_folder/script\" || exit\n", shell.Quote(job.Script))
	}
	fmt.Fprintf(&hand, "{\necho '#!%s'\n", wrapperShell(job))
	if s.directive() != "" && (job.ScriptFile != "" || strings.Contains(job.Script, s.directive())) {
		fmt.Fprintf(&hand, "sed -n -e '/^[[:space:]]*[^#[:space:]]/q' -e '/^%s/p' \"$belay_folder/script\"; echo\n", s.directive())
	}
	fmt.Fprintf(&hand, "printf %%s %s\n} >\"$belay_folder/batch\" || exit\n", shell.Quote(wrapper(s, job)))
	if s.directive() != "" && job.ScriptFile != "" {
		fmt.Fprintf(&hand, "if sed '/^belay_folder=/q' \"$belay_folder/batch\" | grep -Eiq %s; then echo %s; exit; fi\n", shell.Quote(componentLine), shell.Quote(heterogeneous))
	}
	if job.BeforeSubmit != "" { // it may have taken any time
		hand.WriteString(`[ ! -e "$belay_folder/cancelled" ] || exit` + "\n" + `{ echo; echo "tried-at $(date +%s)"; } >>"$belay_try"` + "\n")
	}
	// The job must not inherit the tag of the commands around it.
	fmt.Fprintf(&hand, "trap - EXIT\nunset %s\n%s\nbelay_code=$?\n", processTag, s.submit(job))
	// The wait for a job whose reply was lost starts now, however long the batch has taken.
	hand.WriteString(`{ echo; [ $belay_code = 0 ] || echo "tried-at $(date +%s)"; echo "reply $belay_code"; } >>"$belay_try"` + "\n")
	if job.AfterSubmit != "" {
		fmt.Fprintf(&hand, "export %s=%s\n", processTag, job.handTag())
		fmt.Fprintf(&hand, "[ $belay_code != 0 ] || eval %s >>%s.submit.log 2>&1\n", shell.Quote(job.AfterSubmit), shell.Quote(job.logStem()))
	}

	// The user's own commands may take any time, and want a login shell.
	run := "(\n" + hand.String() + `) >>"$belay_try" 2>&1`
	if job.BeforeSubmit != "" || job.AfterSubmit != "" {
		run = detach + fmt.Sprintf(`printf %%s %s >"$belay_folder/hand"
printf %%s %s >"$belay_folder/minder"
export belay_folder belay_try
detach bash "$belay_folder/minder" >>"$belay_try" 2>&1 &
echo $! >"$belay_folder/hand.pid"`, shell.Quote(hand.String()), shell.Quote(minder(job.Ref)))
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
`, shell.Quote(job.folder()), try, shell.Quote(job.Workspace), shell.Quote(job.GroupFolder()), shell.Quote(path.Dir(job.logStem())), job.key(), run)
}
