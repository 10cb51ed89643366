package cli

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// remedyTexts gives the flag or the command for each way out that the server can name.
// [adviser.textOf] fills in the words in braces.
var remedyTexts = map[belayv1.Remedy_Action]string{
	belayv1.Remedy_APPLY:                "Deploy it with `belay stack up {stack}`.",
	belayv1.Remedy_APPLY_REVISION:       "Go back with `belay stack up {stack} --revision N`.",
	belayv1.Remedy_PLAN:                 "See `belay stack plan {stack}`.",
	belayv1.Remedy_ROLL_BACK:            "Roll it back with `belay stack rollback {stack}`.",
	belayv1.Remedy_DESTROY:              "Destroy it with `belay stack destroy {stack}`.",
	belayv1.Remedy_FORCE_DESTROY:        "To give up on it, destroy with --force.",
	belayv1.Remedy_EMPTY_BUCKETS:        "To delete what is in it, destroy with --empty-buckets.",
	belayv1.Remedy_CANCEL:               "Stop it with `belay stack cancel {stack}`.",
	belayv1.Remedy_RESUME_STACK:         "Go on with `belay stack resume {stack}`.",
	belayv1.Remedy_UNPROTECT:            "Lift the protection with `belay stack unprotect {stack}{resource}`.",
	belayv1.Remedy_MOVE:                 "For a rename, run `belay stack move {stack} {name} {id}`.",
	belayv1.Remedy_IMPORT:               "Adopt it with `belay stack import {stack} {id}=PHYSICAL-ID`.",
	belayv1.Remedy_SIGNAL:               "Send a signal with `belay stack signal {stack} {id}`.",
	belayv1.Remedy_CHECK_DRIFT:          "See `belay stack drift {stack}`.",
	belayv1.Remedy_GIVE_TEMPLATE:        "Give the template with -f FILE.",
	belayv1.Remedy_SET_PARAMETER:        "Give the value with -p {name}=VALUE, or in a --params file.",
	belayv1.Remedy_RESET_PARAMETER:      "To reset it, pass --reset-param {name}.",
	belayv1.Remedy_BIND_TARGET:          "Bind it with --target {alias}{target}.",
	belayv1.Remedy_ALIAS_TARGET:         "Give the alias with --target ALIAS={target}.",
	belayv1.Remedy_MAP_URL:              "To read it from a folder, pass --map-url PREFIX=DIR.",
	belayv1.Remedy_WIDEN_BUNDLE:         "Name that folder with --root DIR.",
	belayv1.Remedy_DELETE_FIRST:         "To delete the old one first, pass --delete-first {id}.",
	belayv1.Remedy_REPLACE:              "To make another, run `belay stack up --replace {id} {stack}`.",
	belayv1.Remedy_REPLACE_IN_REPAIR:    "To let a drift repair replace it, pass --replace {id}.",
	belayv1.Remedy_ALLOW_MOVE:           "To allow the move, pass --allow-move.",
	belayv1.Remedy_ACCEPT_NEW:           "To make new ones, run `belay stack up --accept-new {stack}`.",
	belayv1.Remedy_FORGET_IMPORTS:       "To drop the import, pass --forget-imports.",
	belayv1.Remedy_SKIP_SIGNALS:         "To wait for no signal, pass --skip-signals.",
	belayv1.Remedy_LIST_EVENTS:          "See `belay stack events {stack}`.",
	belayv1.Remedy_LIST_RESOURCES:       "See `belay stack resources {stack}`.",
	belayv1.Remedy_LIST_ALARMS:          "See `belay alarm list {stack}`.",
	belayv1.Remedy_LIST_TYPES:           "See `belay types`.",
	belayv1.Remedy_LIST_LEFTOVERS:       "See `belay leftover list`.",
	belayv1.Remedy_LIST_ORPHANS:         "See `belay admin orphans --target {target}`.",
	belayv1.Remedy_SUPPLY_VALUE:         "Supply a value by running `belay stack recover {stack}` again, with --supply {id}=VALUE.",
	belayv1.Remedy_IGNORE_OBJECT:        "Rule one out with --ignore PHYSICAL-ID.",
	belayv1.Remedy_CONFIRM_INSTALLATION: "To confirm that, pass --from-installation {name}.",
	belayv1.Remedy_DELETE_UNMARKED:      "To allow that, reap again with --delete-unmarked.",
	belayv1.Remedy_CHOOSE_APP:           "Name the app with --app NAME.",
	belayv1.Remedy_STOP_SIMULATING:      "Leave out --simulate.",
	belayv1.Remedy_UPDATE_DEPLOYMENT:    "Update it with `belay deployment update {stack}`.",
	belayv1.Remedy_DESTROY_DEPLOYMENT:   "Destroy that with `belay deployment destroy {stack}`.",
	belayv1.Remedy_RUN_ALL:              "To run them all, leave out --resume.",
	belayv1.Remedy_DELETE_RESULTS:       "To let the results go, pass --delete-results.",
	belayv1.Remedy_DELETE_KEPT_RESULTS:  "Remove it with `belay leftover retry ID --delete-results`.",
	belayv1.Remedy_CHOOSE_TASK:          "Name the task with --task INDEX.",
	belayv1.Remedy_CHOOSE_WORKSPACE:     "Name the workspace with --workspace ID.",
	belayv1.Remedy_ADD_TARGET:           "Add it with `belay target add {target}`.",
	belayv1.Remedy_UPDATE_TARGET:        "Change it with `belay target update {target}`.",
	belayv1.Remedy_CHECK_TARGET:         "Check it with `belay target check {target}`.",
	belayv1.Remedy_LOG_IN:               "Attach a login with `belay target login {target}`.",
	belayv1.Remedy_LOG_OUT:              "Remove a login with `belay target logout {target} --holder NAME`.",
	belayv1.Remedy_RENEW_TOKEN:          "To renew the token, pass --renew.",
	belayv1.Remedy_REINSTATE_TOKEN:      "The command for that is `belay token reinstate NAME`.",
	belayv1.Remedy_SIGN_IN:              "Get a link with `belay console`.",
}

// suggestedCommand matches a command in one of remedyTexts, less its closing quote.
var suggestedCommand = regexp.MustCompile("`belay [^`]*")

// adviser words the server's remedies as flags and commands. Its zero value is usable.
type adviser struct {
	// project is the one that the user named, which a suggested command has to repeat.
	project string
	// stack stands in where a remedy names none.
	stack string
}

// adviser returns the adviser for messages about a stack, whose name is empty if it is not known.
func (a *app) adviser(stack string) adviser { return adviser{project: a.project, stack: stack} }

// advise returns a message of the server, followed by a line for each of its remedies.
func (a *app) advise(message string, remedies []*belayv1.Remedy) string {
	return a.adviser("").advise(message, remedies)
}

// reasonOf returns an operation's reason, with the remedies of the failures that it quotes.
func (a *app) reasonOf(operation *belayv1.Operation) string {
	var remedies []*belayv1.Remedy
	for _, failure := range operation.GetFailures() {
		if strings.Contains(operation.GetReason(), failure.GetMessage()) {
			remedies = append(remedies, failure.GetRemedies()...)
		}
	}
	return a.adviser(operation.GetStackName()).advise(operation.GetReason(), remedies)
}

func (v adviser) advise(message string, remedies []*belayv1.Remedy) string {
	lines := []string{message}
	for _, remedy := range remedies {
		if text := v.textOf(remedy); text != "" && !slices.Contains(lines, text) {
			lines = append(lines, text)
		}
	}
	// Some messages are no whole sentences, and a table's cell puts all the lines on one.
	if len(lines) > 1 && !strings.HasSuffix(message, ".") && !strings.HasSuffix(message, "?") {
		lines[0] += "."
	}
	return strings.Join(lines, "\n")
}

// textOf returns nothing for an action that only a newer server knows. The message has its advice in words.
func (v adviser) textOf(remedy *belayv1.Remedy) string {
	text := remedyTexts[remedy.GetAction()]
	if v.project != "" {
		text = suggestedCommand.ReplaceAllString(text, "$0 --project {project}")
	}
	var alias, resource string
	if remedy.GetName() != "" {
		alias = remedy.GetName() + "="
	}
	if remedy.GetLogicalId() != "" {
		resource = " --resource " + remedy.GetLogicalId()
	}
	return strings.NewReplacer(
		"{project}", v.project,
		"{stack}", cmp.Or(remedy.GetStack(), v.stack, "NAME"),
		"{id}", cmp.Or(remedy.GetLogicalId(), "ID"),
		"{target}", cmp.Or(remedy.GetTarget(), "NAME"),
		"{name}", cmp.Or(remedy.GetName(), "NAME"),
		"{alias}", alias,
		"{resource}", resource,
	).Replace(text)
}
