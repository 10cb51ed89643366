package hpc

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/template/value"
)

var workspaceType = &provider.Type{
	Name: WorkspaceType,
	Properties: map[string]provider.Property{
		"Keep":   {Kind: provider.Bool, Default: value.Bool(false)},
		"Prefix": {Kind: provider.String},
	},
	Check: func(properties value.Value) []provider.Problem {
		if properties.Get("Prefix").IsSensitive() {
			return []provider.Problem{provider.Problemf("Prefix", "is part of a path that is shown, so it cannot come from a secret.")}
		}
		return nil
	},
}

// Keeps reports whether deleting a workspace hands it over to its user, with what it holds.
func Keeps(spec provider.Spec) bool {
	keep, _ := spec.Properties.Get("Keep").AsBool()
	return keep
}

// workspace handles workspaces: folders that only their user can enter. The mark is the file .belay/mark.
// One rename makes the folder appear with its mark, and one rename removes both.
type workspace struct{ *Connection }

// locate returns shell text that sets $base, and $folder to where the workspace goes.
func (w workspace) locate(object provider.Object) string {
	token := strings.ReplaceAll(object.Mark.Token, "-", "")
	prefix := cmp.Or(scheduler.FileName(object.Properties.Get("Prefix").Text()), scheduler.FileName(object.Mark.StackName))
	// The end of a token is its random part.
	return prelude + scheduler.Locate(w.baseDir) + fmt.Sprintf("folder=$base/%s\ndraft=$base/.belay-%s\n",
		shell.Quote(prefix+"-"+token[max(len(token)-12, 0):]), shell.Quote(object.Mark.Token))
}

func (w workspace) Create(ctx context.Context, object provider.Object) (*provider.Result, error) {
	// The draft is made exclusively, so of two calls that overlap only one renames.
	printed, err := w.run(ctx, w.locate(object)+fmt.Sprintf(`mkdir -p "$base" && mkdir -m 700 "$draft" || exit
trap 'rm -rf "$draft"' EXIT
if [ -e "$folder" ] || [ -L "$folder" ]; then
  ours "$folder/.belay/mark" %s "$folder"
else
  mkdir "$draft/.belay" && put "$draft/.belay/mark" %s && mv "$draft" "$folder" || exit
fi
`, shell.Quote(object.Mark.Token), shell.Quote(markText(object.Mark)))+printLocation)
	if err != nil {
		return nil, fmt.Errorf("make the workspace: %w", err)
	}
	return provider.Made(parseLocation(printed), nil)
}

// printLocation is shell text that prints what parseLocation reads.
const printLocation = `printf '%s\n%s' "$(mount_of "$base")" "$folder"`

func parseLocation(printed string) provider.Identity {
	mount, folder, _ := strings.Cut(printed, "\n")
	return identityOf(path.Clean(folder), mount)
}

func (w workspace) Find(ctx context.Context, object provider.Object) (provider.Identity, error) {
	// Removing the draft first makes a create that is still running fail, so no workspace appears after this look.
	printed, err := w.run(ctx, w.locate(object)+fmt.Sprintf(`mv "$draft" "$draft.old" 2>/dev/null; rm -rf "$draft.old"
foreign() { gone "the workspace"; }
ours "$folder/.belay/mark" %s
`, shell.Quote(object.Mark.Token))+printLocation)
	if err != nil {
		return provider.Identity{}, err
	}
	return parseLocation(printed), nil
}

// enter returns shell text that sets $folder, or ends if the workspace is gone.
func (workspace) enter(object provider.Object) string {
	return prelude + fmt.Sprintf(`folder=%s
draft=${folder%%/*}/.belay-%s
[ ! -e "$draft" ] || erase "$draft"
[ ! -L "$folder" ] || foreign "$folder"
[ -e "$folder" ] || { mounted "${folder%%/*}/" %[3]s; `+
		`[ -x "${folder%%/*}/" ] || fail 1 "$folder cannot be looked for: permission denied"; gone "$folder"; }
[ -x "$folder" ] || chmod u+rwx "$folder" || exit
[ ! -e "$folder/.belay/kept-"%[2]s ] || gone "$folder"
`, shell.Quote(object.ID), shell.Quote(object.Mark.Token), shell.Quote(object.Memo.Text()))
}

func (w workspace) owned(object provider.Object) string {
	return w.enter(object) + fmt.Sprintf("ours \"$folder/.belay/mark\" %s \"$folder\"\n", shell.Quote(object.Mark.Token))
}

func (w workspace) Read(ctx context.Context, object provider.Object) (provider.State, error) {
	printed, err := w.run(ctx, w.enter(object)+`[ ! -f "$folder/.belay/mark" ] || cat "$folder/.belay/mark"`)
	return provider.State{Mark: parseMark(printed)}, err
}

func (w workspace) Update(ctx context.Context, object provider.Object) (*provider.Result, error) {
	_, err := w.run(ctx, w.owned(object)+`put "$folder/.belay/mark" `+shell.Quote(markText(object.Mark)))
	return nil, err
}

// Delete hands a workspace with Keep over to its user, by renaming the mark. An empty workspace is deleted even with Keep.
func (w workspace) Delete(ctx context.Context, object provider.Object, _ provider.Deletion) (*provider.Result, error) {
	script := w.owned(object)
	if Keeps(object.Spec) {
		script += `if [ "$(ls -A "$folder")" != .belay ] || [ -n "$(find "$folder/.belay/logs" -type f -size +0 2>/dev/null)" ]; then
  exec mv "$folder/.belay/mark" "$folder/.belay/kept-"` + shell.Quote(object.Mark.Token) + "\nfi\n"
	}
	// The mark is removed last, so if something cannot be erased the workspace
	// is still ours and the delete can be tried again.
	_, err := w.run(ctx, script+`chmod u+rwx "$folder" && cd "$folder" || exit
for entry in ./* ./.[!.]* ./..?*; do
  [ "$entry" = ./.belay ] || [ ! -e "$entry" -a ! -L "$entry" ] || erase "$entry"
done
cd .. && mv "$folder" "$draft" && erase "$draft"`)
	return nil, err
}
