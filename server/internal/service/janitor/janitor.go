// Package janitor removes what has failed, grown old or fallen out of use: on
// request in a sweep, and unattended when a time to live ends.
package janitor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/app"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/state/results"
	"github.com/belay-run/belay/server/internal/store"
)

// stuckAfter is how long an operation may go without an event.
const stuckAfter = time.Hour

// Janitor removes stacks and apps.
type Janitor struct {
	Stacks *stack.Service
	Apps   app.Service
}

// New returns the janitor of a service's stacks, and of the apps beside them.
func New(stacks *stack.Service) Janitor {
	return Janitor{Stacks: stacks, Apps: app.Service{Store: stacks.Store, Sources: stacks.Sources}}
}

// Criteria says what to sweep. With nothing set it is Failed.
type Criteria struct {
	Failed, UnusedApps bool
	// OlderThan narrows the other two. Alone, it selects stacks of any status.
	OlderThan     *time.Duration
	DeleteResults bool
}

// KindApp is the kind of a candidate that is no stack.
const KindApp record.Role = "APP"

// Candidate is something that meets the criteria.
type Candidate struct {
	// ID changes when the candidate does, so a confirmation covers only what was shown.
	ID                 string
	Kind               record.Role
	Name               string
	Reason, SkipReason string
	// Remedies are the ways out that SkipReason speaks of.
	Remedies []remedy.Remedy
	// Kept are the workspaces that stay, since they hold results.
	Kept      []*record.Resource
	Operation *record.Operation

	stack         *record.Stack
	app           *record.App
	deleteResults bool
}

// Find lists the candidates as of a time: stacks by name, then apps.
func (j Janitor) Find(ctx context.Context, project string, criteria Criteria, now time.Time) (found []*Candidate, err error) {
	criteria.Failed = criteria.Failed || criteria.OlderThan == nil && !criteria.UnusedApps
	st := j.Stacks.Store
	for page := (store.Page{Limit: 500}); criteria.Failed || !criteria.UnusedApps; {
		stacks, err := st.ListStacks(ctx, store.StackFilter{Project: project}, page)
		if err != nil {
			return nil, err
		}
		if len(stacks) == 0 {
			break
		}
		for _, s := range stacks {
			candidate, err := j.assess(ctx, s, criteria, now)
			if err != nil {
				return nil, err
			}
			page.After = store.Position{Name: s.Name, ID: s.ID}
			if candidate != nil {
				found = append(found, candidate)
			}
		}
	}
	if !criteria.UnusedApps {
		return found, nil
	}
	apps, err := j.unusedApps(ctx, project, criteria, now)
	return append(found, apps...), err
}

func (c Criteria) oldEnough(changed, now time.Time) bool {
	return c.OlderThan == nil || now.Sub(changed) >= *c.OlderThan
}

func (j Janitor) unusedApps(ctx context.Context, project string, criteria Criteria, now time.Time) (found []*Candidate, err error) {
	for page := (store.Page{Limit: 500}); ; {
		apps, err := j.Stacks.Store.ListApps(ctx, project, page)
		if err != nil || len(apps) == 0 {
			return found, err
		}
		for _, a := range apps {
			users, err := j.Stacks.Store.AppUsers(ctx, project, a.Name)
			if err != nil {
				return nil, err
			}
			page.After.Name = a.Name
			if len(users) == 0 && criteria.oldEnough(a.CreatedAt, now) {
				found = append(found, &Candidate{
					ID:     a.Name + "@" + strconv.Itoa(a.Version),
					Kind:   KindApp,
					Name:   a.Name,
					Reason: "it has no deployment",
					app:    a,
				})
			}
		}
	}
}

// assess returns a stack as a candidate, or nil if it does not meet the criteria.
func (j Janitor) assess(ctx context.Context, s *record.Stack, criteria Criteria, now time.Time) (*Candidate, error) {
	if !criteria.oldEnough(s.UpdatedAt, now) {
		return nil, nil
	}
	holder, stuck, err := j.holderOf(ctx, s, now)
	if err != nil {
		return nil, err
	}
	failed := strings.HasSuffix(string(s.Status), "_FAILED") || s.Status == record.RollbackComplete
	reason := "it was last changed or run on " + s.UpdatedAt.UTC().Format(time.DateOnly)
	switch {
	case stuck:
		reason = fmt.Sprintf("it has been %s with no progress for over an hour", s.Status)
	case failed:
		reason = "it is " + string(s.Status)
	case criteria.Failed:
		return nil, nil
	}
	candidate, err := j.candidate(ctx, s, holder, stuck, criteria.DeleteResults)
	if err != nil {
		return nil, err
	}
	serving := s.Committed > 0 && s.Status != record.DeleteFailed && s.Status != record.DeleteInProgress
	candidate.Reason = reason
	if criteria.Failed && serving && candidate.SkipReason == "" {
		candidate.SkipReason = "only an update failed, and what it had before may still be in use"
	}
	return candidate, nil
}

func (j Janitor) holderOf(ctx context.Context, s *record.Stack, now time.Time) (holder *record.Operation, stuck bool, err error) {
	if s.Holder == "" {
		return nil, false, nil
	}
	holder, err = j.Stacks.Store.Operation(ctx, s.Project, s.Holder)
	if err != nil {
		return nil, false, err
	}
	last, err := j.Stacks.Store.OperationEvents(ctx, holder.ID, holder.Sequence-1, 1)
	heard := holder.CreatedAt
	if len(last) > 0 {
		heard = last[0].Time
	}
	// A run that is silent for days is only waiting in a queue.
	return holder, holder.Kind != record.KindRun && now.Sub(heard) > stuckAfter, err
}

// candidate says which workspaces removing a stack would keep, or why the stack must not be removed.
func (j Janitor) candidate(ctx context.Context, s *record.Stack, holder *record.Operation, stuck, deleteResults bool) (*Candidate, error) {
	c := &Candidate{
		ID:            s.ID + "." + strconv.Itoa(s.Serial),
		Kind:          cmp.Or(s.Role, record.RoleStack),
		Name:          s.Name,
		stack:         s,
		deleteResults: deleteResults,
	}
	if s.Role == record.RoleJob {
		c.Name = strings.TrimPrefix(s.Name, "job-")
	}
	switch {
	case s.Protected:
		c.SkipReason = "it is protected"
	case s.Held().OperationID != "":
		c.SkipReason = "its operation is held since a restore"
	case holder != nil && holder.Kind == record.KindRun:
		c.SkipReason = "it has live jobs"
	case holder != nil && !stuck && !holder.Background():
		c.SkipReason = "an operation is at work on it"
	}
	if c.SkipReason != "" {
		return c, nil
	}
	rows, err := j.Stacks.Store.Resources(ctx, s.ID)
	if i := slices.IndexFunc(rows, func(row *record.Resource) bool { return row.Guarded() && row.Standing != record.Leftover }); i >= 0 {
		c.SkipReason = "its resource " + rows[i].Path + " is protected"
	}
	if err != nil || c.SkipReason != "" || deleteResults {
		return c, err
	}
	used, err := results.Find(ctx, j.Stacks.Store.Queries, s, rows)
	c.Kept = slices.DeleteFunc(rows, func(row *record.Resource) bool { return !used.Holds(row) || row.Standing == record.Leftover })
	return c, err
}

// Sweep removes those of the named candidates that still qualify, and goes on
// past any that is refused. It returns one candidate for each ID.
func (j Janitor) Sweep(ctx context.Context, project string, criteria Criteria, ids []string, force bool) ([]*Candidate, error) {
	found, err := j.Find(ctx, project, criteria, time.Now())
	if err != nil {
		return nil, err
	}
	byID := make(map[string]*Candidate, len(found))
	for _, c := range found {
		byID[c.ID] = c
	}
	swept := make([]*Candidate, len(ids))
	for i, id := range ids {
		c := cmp.Or(byID[id], &Candidate{ID: id, SkipReason: "it has changed, or is gone"})
		swept[i] = c
		if c.SkipReason != "" {
			continue
		}
		if err := j.remove(ctx, c, force, nil); store.Unavailable(err) {
			return nil, err
		} else if err != nil {
			c.SkipReason = strings.TrimSuffix(err.Error(), ".")
			c.Remedies = remedy.Of(err)
		}
	}
	return swept, nil
}

// remove deletes an app, or starts to destroy a stack. The function also, unless it
// is nil, runs in the transaction that starts the destroy.
func (j Janitor) remove(ctx context.Context, c *Candidate, force bool, also func(*record.Stack) error) (err error) {
	if c.app != nil {
		return j.Apps.Delete(ctx, store.Request{Project: c.app.Project}, c.app.Name, c.app.Version)
	}
	options := record.DestroyOptions{Force: force, DeleteResults: c.deleteResults}
	request := store.Request{Project: c.stack.Project}
	c.Operation, err = j.Stacks.DestroyIf(ctx, request, c.stack.ID, options, func(current *record.Stack) error {
		// A destroy pre-empts any operation, so refuse if one has begun since the stack was assessed.
		if current.Serial != c.stack.Serial {
			return refusal.StalePlan.Errorf("stack", current.Name, "it has just been changed or run.")
		}
		if also == nil {
			return nil
		}
		return also(current)
	})
	return err
}
