package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
)

// forbid returns shell text that keeps a job from being submitted or started.
func forbid(ref Ref) string {
	return fmt.Sprintf("[ -d %s ] && mkdir -p %s && true >>%[2]s/cancelled\n", shell.Quote(ref.GroupFolder()), shell.Quote(ref.folder()))
}

// kill cancels what the findings say must not go on, with one command for each cluster.
func (c *Cluster) kill(ctx context.Context, findings []finding) (failures error) {
	idsByCluster := map[string][]string{}
	for _, found := range findings {
		if len(found.kill) > 0 {
			idsByCluster[found.cluster] = append(idsByCluster[found.cluster], found.kill...)
		}
	}
	for _, cluster := range slices.Sorted(maps.Keys(idsByCluster)) {
		ids := idsByCluster[cluster]
		if _, err := c.Exec(ctx, c.Scheduler.on(cluster).cancel(ids)); err != nil {
			failures = errors.Join(failures, fmt.Errorf("cancel job %s: %w", strings.Join(ids, ", "), err))
		}
	}
	return failures
}

// Selection picks the jobs of a group whose tokens start with Prefix, but for
// the one whose token is Except.
type Selection struct{ Workspace, Group, Prefix, Except string }

func (s Selection) picks(key string) bool {
	group, token, _ := strings.Cut(key, "/")
	return group == s.Group && strings.HasPrefix(token, s.Prefix) && token != s.Except
}

// Stop cancels the selected jobs and returns how many have yet to end. Call it
// until that is none. It needs no list of the jobs, and finds those of a group
// even if their workspace has been removed.
func (c *Cluster) Stop(ctx context.Context, selected Selection) (live int, err error) {
	group := shell.Quote(Ref{Workspace: selected.Workspace, Group: selected.Group}.GroupFolder())
	calls := fmt.Sprintf(`for folder in %s/%s*; do
  [ -d "$folder" ] && [ "${folder##*/}" != %s ] || continue
  true >>"$folder/cancelled"
  records "$folder" "%s/${folder##*/}"
done
`, group, selected.Prefix, shell.Quote(selected.Except), selected.Group)

	// Most jobs ended long ago, and the scheduler need not be asked about them.
	result, err := c.Host.Run(ctx, readRecords+calls+"[ -d "+group+" ]")
	if err != nil {
		return 0, err
	}
	open := slices.ContainsFunc(slices.Collect(maps.Values(parseRecords(result.Stdout))), func(r *records) bool {
		return r.hooksRunning || r.tries > 1 || r.tries == 1 && !r.complete()
	})
	if !open && result.Code == 0 {
		return 0, nil
	}

	seen, err := c.survey(ctx, calls)
	if err != nil {
		return 0, err
	}
	if seen.queueFault != "" {
		return 0, fmt.Errorf("look for live jobs: %s", seen.queueFault)
	}
	keys := slices.Collect(maps.Keys(seen.records))
	for key := range seen.queue {
		if selected.picks(key) && seen.records[key] == nil {
			keys = append(keys, key)
		}
	}
	var findings []finding
	for _, key := range keys {
		e := seen.evidenceFor(key)
		e.cancelled = true
		found := judge(Status{}, e, c.options.Timeouts)
		findings = append(findings, found)
		if !found.Done() || len(found.kill) > 0 {
			live++
		}
	}
	return live, c.kill(ctx, findings)
}
