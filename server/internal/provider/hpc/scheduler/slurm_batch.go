package scheduler

import (
	"fmt"
	"path"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
)

// The batch file is the user's script with one line added before its first
// command, so sbatch reads every directive for itself. That line reads the file
// "start", which ends in an exec of the script. No process of Belay's is left
// between Slurm and the script, so signals, the process ID and the exit status
// are as they are under plain sbatch.

// prepare leaves sbatch's arguments in "$@".
func (slurm) prepare(job Job, try int) string {
	var text strings.Builder
	text.WriteString(askedOptions(job))
	if job.ScriptFile != "" {
		text.WriteString(refuseAsked())
	}
	text.WriteString(putFile("start", startScript(job)))
	text.WriteString(`belay_batch=$belay_folder/batch` + "\n")
	switch {
	case job.ScriptFile != "" && !job.SecretScriptFile:
		text.WriteString(indirectBatchPath(try))
	case asksSlurm(job.Script):
		// Such a script may look for its files and put its results in the folder of
		// its Command, so give it a copy in the workspace.
		fmt.Fprintf(&text, "belay_file=%s\n", shell.Quote(path.Join(job.Workspace, scriptCopyPrefix+job.Token)))
		text.WriteString(`cat "$belay_folder/draft" >"$belay_file" || exit` + "\n" + indirectBatchPath(try))
	}
	text.WriteString(writeBatch(job, try))
	text.WriteString(sbatchArguments(job))
	return text.String()
}

func (slurm) submit(Job) string { return `unset SBATCH_WAIT; sbatch "$@"` }

// scriptCopyPrefix starts the name of a Script's copy at the top of its workspace.
// Only a script that asks Slurm about itself gets one, to keep the workspace tidy.
const scriptCopyPrefix = Bookkeeping + "-script-"

func asksSlurm(script string) bool {
	return strings.Contains(script, "scontrol") || strings.Contains(script, "squeue")
}

// askedOptions returns shell text that sets $belay_asked to the options that the
// job gives for itself, with a space on each side of each word. The cluster has
// to find them, since only it can read a ScriptFile.
func askedOptions(job Job) string {
	var names []string
	for _, option := range job.Options {
		names = append(names, strings.Fields(option)[:1]...)
	}
	if job.Array != "" {
		names = append(names, arrayOption.short)
	}
	return `belay_asked=$(LC_ALL=C sed -n -e '/^[[:space:]]*[^#[:space:]]/q' -e 's/"[^"]*"//g' -e "s/'[^']*'//g" \
  -e 's/^#SBATCH\([^#]*\).*/\1/p' "$belay_folder/draft" | tr -s '[:space:]' ' ')
belay_asked=" $belay_asked ${SBATCH_JOB_NAME:+-J} ${SBATCH_OUTPUT:+-o} ${SBATCH_ERROR:+-e} ${SBATCH_ARRAY_INX:+-a} "` +
		shell.Quote(strings.Join(names, " ")+" ") + "\n"
}

// refuseAsked returns shell text that refuses in a ScriptFile what
// [Job.Validate] refuses in a Script.
func refuseAsked() string {
	var text strings.Builder
	for _, banned := range bannedOptions {
		fmt.Fprintf(&text, "case $belay_asked in %s) echo %s; exit ;; esac\n", banned.pattern(), shell.Quote(banned.refusal()))
	}
	fmt.Fprintf(&text, "if printf '%%s\\n' \"$belay_asked\" | grep -Eiq ' (het|pack)job '; then echo %s; exit; fi\n",
		shell.Quote(heterogeneous))
	return text.String()
}

// indirectBatchPath returns shell text that sets $belay_batch to a path such as
//
//	FOLDER/batch.1/via/../../../../home/ada/solve.sh
//
// Slurm shows that path as the job's Command. Belay needs its token there, and a script reads it to find itself
// and the files beside it. At first "via" is a link into the folder "root", so the path leads to the batch file in
// there. The job makes "via" a plain folder when it starts. From then on the same path leads to the script's own
// file, $belay_file.
func indirectBatchPath(try int) string {
	return fmt.Sprintf(`belay_detour=$(cd "$belay_folder" && pwd -P)/batch.%d
belay_up=$(printf '%%s\n' "$belay_detour/via" | LC_ALL=C sed 's|/[^/]*|/..|g')
belay_down=$(printf '%%s\n' "$belay_up" | tr . d)
belay_file=$(CDPATH= cd "${belay_file%%/*}/" && pwd)/${belay_file##*/}
mkdir -p "$belay_detour/root$belay_down" "$belay_detour/root${belay_file%%/*}" || exit
ln -s "root$belay_down" "$belay_detour/via" || exit
belay_batch=$belay_detour/via$belay_up$belay_file
`, try)
}

// writeBatch returns shell text that writes $belay_batch. Its shell is bash where
// there is one, since dash would drop the functions that a profile has exported.
func writeBatch(job Job, try int) string {
	chooseShell := "belay_shell=/bin/bash; [ -x $belay_shell ] || belay_shell=/bin/sh"
	if len(job.Modules) > 0 {
		chooseShell = "belay_shell=" + shell.Quote(loginShell)
	}
	sourceStart := fmt.Sprintf("belay_try=%d; . %s; exit 1", try, shell.Quote(job.folder()+"/start"))
	return chooseShell + `
LC_ALL=C first="#!$belay_shell" added=` + shell.Quote(sourceStart) + ` awk '
BEGIN { print ENVIRON["first"] }
NR == 1 && $0 == ENVIRON["first"] { next }
!done && /^[ \t]*[^# \t]/ { print ENVIRON["added"]; done = 1 }
{ print }
END { if (!done) print ENVIRON["added"] }' <"$belay_folder/draft" >"$belay_batch.new" && mv -f "$belay_batch.new" "$belay_batch" || exit
`
}

// sbatchArguments returns shell text that sets "$@". Belay gives the job a name
// and a log only if it has none. Appending keeps what a requeued job printed the
// first time, but is not forced on a file that the job names.
func sbatchArguments(job Job) string {
	var words []string
	for _, resource := range job.named() {
		if resource.value != "" {
			words = append(words, "--"+resource.option+"="+resource.value)
		}
	}
	output := "--output=" + strings.ReplaceAll(job.logStem(), "%", "%%")
	return fmt.Sprintf(`set -- --parsable
case $belay_asked in %[1]s) ;; *) set -- "$@" %[2]s ;; esac
case $belay_asked in %[3]s|%[4]s) ;; *) set -- "$@" --open-mode=append ;; esac
case $belay_asked in %[3]s) ;; %[5]s) set -- "$@" %[6]s.%%a.log ;; *) set -- "$@" %[6]s.log ;; esac
set -- "$@" %[7]s "$belay_batch"
`, nameOption.pattern(), shell.Quote("--job-name="+job.Name), outputOption.pattern(), errorOption.pattern(), arrayOption.pattern(),
		shell.Quote(output), shell.Join(append(words, job.Options...)...))
}

// startFunctions are what the file "start" calls.
//
// belay_spool puts the script in place of Slurm's copy of the batch file, which
// is what $0 names. belay_become runs that as the kernel would, and leaves to
// `interpret` only a #! line that the kernel would not take.
const startFunctions = `belay_spool() {
  belay_script=$belay_folder/script
  case $0 in */slurm_script) [ -w "$0" ] && cat "$belay_script" >|"$0" && belay_script=$0 ;; esac
  return 0
}
belay_become() {
  unset belay_folder belay_try
  IFS= read -r belay_line <"$belay_script" || :
  [ "$belay_script" != "$0" ] || case $belay_line in
    '#!/'*'/env -S'*) exec "$0" "$@" ;;
    '#!/'*' '*' '*) ;;
    '#!/'*) exec "$0" "$@" ;;
  esac
  interpret "$belay_script" "$@"
}
belay_record_start() {
  belay_lines="start $(date +%s) $BELAY_TASK_COUNT"
  [ -z "$SLURM_RESTART_COUNT" ] || belay_lines="$belay_lines
restarted"
  [ /proc/$$/fd/1 -ef "$1" ] || belay_lines="$belay_lines
stdout $(readlink /proc/$$/fd/1)"
  [ /proc/$$/fd/2 -ef "$1" ] || belay_lines="$belay_lines
stderr $(readlink /proc/$$/fd/2)"
  printf '%s\n' "$belay_lines" "cluster $SLURM_CLUSTER_NAME" >"$belay_folder/task.$BELAY_TASK"
}
`

// startScript returns the file "start". A job that inherits BELAY_JOB is one that
// the script submitted from its own batch file, and runs as plain sbatch would run it.
func startScript(job Job) string {
	return "belay_folder=" + shell.Quote(job.folder()) + "\n" + shell.Interpret + ownFunction + startFunctions + fmt.Sprintf(`belay_spool
[ "$BELAY_JOB" != %[1]s ] || belay_become "$@"
belay_id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}
belay_own
export BELAY_JOB=%[1]s BELAY_TASK="$SLURM_ARRAY_TASK_ID" BELAY_TASK_COUNT="${SLURM_ARRAY_TASK_COUNT:-1}"
belay_via=$belay_folder/batch.$belay_try/via
[ ! -d "${belay_via%%/*}" ] || { rm -f "$belay_via"; mkdir -p "$belay_via"; } 2>/dev/null
belay_record_start %[2]s"${BELAY_TASK:+.$BELAY_TASK}.log"
%[3]sbelay_become "$@"
`, job.key(), shell.Quote(job.logStem()), setUp(job))
}
