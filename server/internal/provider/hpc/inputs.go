package hpc

import (
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
	"github.com/belay-run/belay/server/internal/template/value"
)

// interpretingHead starts the Bootstrap and the Revert of a blueprint's job. They
// end by calling `interpret` with the blueprint's script and its inputs.
const interpretingHead = "#!/bin/sh\n" + shell.Interpret

// secretInputsHead defines an `interpret` that passes a shell script its arguments in the
// environment, and adds a line to the script that reads them from there.
var secretInputsHead = "#!/bin/sh\nbelay_" + shell.Interpret + `interpret() {
  IFS= read -r belay_line <"$1"
  case $belay_line in
    '#!'*) printf '%s\n' "$belay_line" | grep -Eq ` + shell.Quote(shell.FirstLine) + ` || belay_interpret "$@"; belay_from=2 ;;
    *) belay_line= belay_from=1 ;;
  esac
  belay_file=$1 belay_count=0 belay_names= belay_words=
  shift
  for belay_input do
    belay_count=$((belay_count + 1))
    export "BELAY_INPUT_$belay_count=$belay_input"
    belay_names="$belay_names BELAY_INPUT_$belay_count" belay_words="$belay_words \"\$BELAY_INPUT_$belay_count\""
  done
  belay_rest=$(tail -n +$belay_from "$belay_file" && echo .) || exit
  printf '%s\n%s\n%s' "$belay_line" "[ -z \"\${BELAY_INPUT_1+set}\" ] || { set --$belay_words; unset$belay_names; }" ` +
	`"${belay_rest%.}" >"$belay_file" || exit
  belay_interpret "$belay_file"
}
`

// hidingInputs returns the text to run for a Bootstrap or a Revert. It keeps a
// blueprint's secret inputs off the command line, which the node's other users
// can read. The blueprint cannot do that in the property itself: a change of that
// text installs the job again.
func hidingInputs(script value.Value) string {
	if rest, interprets := strings.CutPrefix(script.Text(), interpretingHead); interprets && script.IsSensitive() {
		return secretInputsHead + rest
	}
	return script.Text()
}
