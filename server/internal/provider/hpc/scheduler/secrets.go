package scheduler

import (
	"fmt"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
)

// Every user of a node can read the arguments of its processes. A shell script
// can be given secret ones without that, by a line that sets them from inside.
// No other program can.

const visibleArguments = "the arguments come from a secret, and only a shell script can take those without showing them " +
	"to the node's other users. Pass the secret in Environment, and read it there"

// hideArguments returns shell text that has the draft set its own arguments, or
// refuses the job if it cannot.
func hideArguments(job Job) string {
	readThem := `[ $# != 0 ] || . ` + shell.Quote(job.folder()+"/arguments")
	return fmt.Sprintf(`if grep -q "^'" "$belay_folder/arguments"; then
  IFS= read -r belay_line <"$belay_folder/draft"
  case $belay_line in
    '#!'*) printf '%%s\n' "$belay_line" | grep -Eq %[1]s || { echo %[2]s; exit; }
      printf '%%s\n' "$belay_line" %[3]s && tail -n +2 "$belay_folder/draft" ;;
    *) printf '%%s\n' %[3]s && cat "$belay_folder/draft" ;;
  esac >"$belay_folder/new" && mv -f "$belay_folder/new" "$belay_folder/draft" || exit
fi
`, shell.Quote(shell.FirstLine), shell.Quote(visibleArguments)+" >&2", shell.Quote(readThem))
}

// shortestSecret is the least length at which text that equals a secret is taken for the secret, and not for chance.
const shortestSecret = 6

// Exposes searches for each secret's text. A plan already refuses whatever is built from a secret, so this
// catches a secret that was pasted in, and a job that an earlier version planned.
func (slurm) Exposes(j Job, secrets []string) string {
	shown := append(j.named(),
		namedResource{field: "Options", value: strings.Join(j.Options, " ")},
		namedResource{field: "#SBATCH lines", value: strings.Join(directives(j.Script), " ")})
	for _, part := range shown {
		for _, secret := range secrets {
			if len(secret) >= shortestSecret && strings.Contains(part.value, secret) {
				return part.field
			}
		}
	}
	return ""
}

func (plainShell) Exposes(Job, []string) string { return "" }
