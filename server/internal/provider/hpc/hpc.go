// Package hpc deploys workspaces and jobs to clusters: the targets of kind slurm
// and shell.
//
// Creating a job resource only prepares it. A run submits it, through the same
// connection's [scheduler.Cluster].
package hpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
	"github.com/belay-run/belay/server/internal/template/value"
)

// The types.
const (
	WorkspaceType = "Belay::HPC::Workspace"
	JobType       = "Belay::HPC::Job"
)

var types = []*provider.Type{jobType, workspaceType}

// Providers returns the kinds slurm and shell, and their simulation. Unless
// allowLocalExec is set, a target must have a host.
func Providers(allowLocalExec bool) []provider.Provider {
	return []provider.Provider{kind{scheduler.Slurm, allowLocalExec}, kind{scheduler.Shell, allowLocalExec}, simulation{}}
}

// IsCluster reports whether targets of a kind run jobs.
func IsCluster(kind string) bool {
	return kind == scheduler.Slurm.Name() || kind == scheduler.Shell.Name()
}

type kind struct {
	scheduler      scheduler.Scheduler
	allowLocalExec bool
}

func (k kind) Kind() string               { return k.scheduler.Name() }
func (kind) Types() provider.Types        { return provider.Declare(types...) }
func (kind) Settings() []provider.Setting { return settings }

// Connection is an open cluster.
type Connection struct {
	// Cluster runs the jobs.
	Cluster *scheduler.Cluster
	// loginNode runs bootstraps and reverts.
	loginNode *scheduler.Cluster
	baseDir   string
	account   string
}

// localAccount is the account of a target with no host.
const localAccount = "local"

// Account is the user and the host. It makes no connection, so a resource that never
// reached the cluster can be removed while the cluster is unreachable.
func (c *Connection) Account(context.Context) (string, error) {
	if c.account == "" {
		return "", classify(errNoLogin)
	}
	return c.account, nil
}

// Traits limits how many local shells run at once. Over SSH, calls also queue for a session.
func (c *Connection) Traits() provider.Traits {
	return provider.Traits{Concurrency: 16, OnOwnDisk: c.account == localAccount}
}

// Handler implements provider.Connection.
func (c *Connection) Handler(typeName string) provider.Handler {
	if typeName == JobType {
		return job{c}
	}
	return workspace{c}
}

// Check connects, and says what is wrong or describes the cluster.
func (c *Connection) Check(ctx context.Context) (scheduler.Report, error) {
	return c.Cluster.Check(ctx, c.baseDir)
}

// The exit codes by which this package's scripts classify their failures.
const (
	exitNotFound  = 44
	exitForeign   = 43
	exitUnmounted = 45
)

// run runs a script, and classifies its failure.
func (c *Connection) run(ctx context.Context, script string) (string, error) {
	result, err := c.Cluster.Host.Run(ctx, script)
	if err != nil || result.Code == 0 {
		return result.Stdout, classify(err)
	}
	class := provider.Permanent
	var remedies []remedy.Remedy
	switch {
	case result.Code == exitUnmounted:
		remedies = append(remedies, remedy.ForceDestroy.Remedy())
	case result.Code == exitNotFound:
		class = provider.NotFound
	case result.Code == exitForeign:
		class = provider.Foreign
	case result.Code > 128:
		class = provider.Unsure // killed by a signal, so it may have done part of its work
	}
	if said := host.Excerpt(result.Stderr); said != "" {
		return "", remedy.Attach(class.Errorf("%s", said), remedies...)
	}
	return "", class.Errorf("a command on the cluster failed with exit code %d", result.Code)
}

// longOutage is about as long as the engine retries a call. An outage that has lasted longer is
// reported as permanent, so that each resource of a chain does not wait as long again.
const longOutage = 20 * time.Second

func classify(err error) error {
	if unsent, ok := errors.AsType[*host.ConnectError](err); ok {
		if unsent.Refused || unsent.Outage > longOutage {
			return provider.Permanent.Errorf("%w", err)
		}
		return provider.Transient.Errorf("%w", err)
	}
	if _, ok := errors.AsType[*scheduler.CommandError](err); ok {
		return provider.Permanent.Errorf("%w", err)
	}
	return err
}

// prelude defines the shell functions that the scripts share:
//
//	ours FILE TOKEN WHAT   ends the script unless the mark in FILE holds the token
//	put FILE TEXT          writes a file atomically
//	mounted FOLDER MOUNT   ends the script unless the folder is on the file system that mount_of
//	                       once named, since an empty mount point is no proof of a deletion
var prelude = fmt.Sprintf(`fail() { code=$1; shift; printf '%%s\n' "$*" >&2; exit "$code"; }
gone() { fail %d "$1 does not exist"; }
foreign() { fail %d "$1 does not carry this stack's mark"; }
ours() {
  [ -f "$1" ] || foreign "$3"
  read -r line <"$1" || exit
  case $line in *"\"token\":\"$2\""*) ;; *) foreign "$3" ;; esac
}
mount_of() { LC_ALL=C df -P "$1" 2>/dev/null | sed -n '2s/^[^%%]*[0-9]%% *//p'; }
mounted() {
  [ -d "$1" ] || fail 1 "the base folder $1 is missing. Mount it, or make it again if it was removed"
  [ -z "$2" ] || [ "$(mount_of "$1")" = "$2" ] || fail %d "the base folder $1 was on the file system at $2, and now is not. `+
	`Mount it, or force the destroy if it is gone for good"
}
put() { printf '%%s\n' "$2" >"$1.new" && mv -f "$1.new" "$1" || exit; }
erase() { rm -rf "$@" 2>/dev/null || { find "$@" -type d ! -perm -700 -exec chmod u+rwx {} \; 2>/dev/null; rm -rf "$@"; } || exit; }
`, exitNotFound, exitForeign, exitUnmounted)

// identityOf is the identity of an object whose memo is what `mount_of` printed.
func identityOf(id, mount string) provider.Identity {
	return provider.Identity{ID: id, Memo: value.String(strings.TrimSuffix(mount, "\n"))}
}

func markText(mark provider.Mark) string {
	text, _ := json.Marshal(mark) // it holds only strings and a boolean
	return string(text)
}

// parseMark returns the empty mark if the text is not a mark.
func parseMark(text string) (mark provider.Mark) {
	line, _, _ := strings.Cut(text, "\n")
	if json.Unmarshal([]byte(line), &mark) != nil {
		return provider.Mark{}
	}
	return mark
}
