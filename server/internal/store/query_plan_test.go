package store

import (
	"context"
	"database/sql"
	"strings"
	"testing"
	"time"

	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/server/internal/record"
)

// explainer notes SQLite's plan for each query. With no statistics, which a
// server never gathers, that does not depend on how much is stored.
type explainer struct {
	*sql.DB
	plan []string
}

func (e *explainer) QueryContext(ctx context.Context, query string, arguments ...any) (*sql.Rows, error) {
	var skipped int
	var step string
	err := Queries{sql: e.DB}.scan(ctx, "EXPLAIN QUERY PLAN "+query, arguments, []any{&skipped, &skipped, &skipped, &step}, func() error {
		e.plan = append(e.plan, step)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return e.DB.QueryContext(ctx, query, arguments...)
}

func TestAReadSeeksItsRowsInAnIndex(t *testing.T) {
	s, err := OpenMemory(t.Context(), firstKey)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	e := &explainer{DB: s.database.reader}
	q := Queries{client: ent.NewClient(ent.Driver(entsql.NewDriver(dialect.SQLite, entsql.Conn{ExecQuerier: e}))), sql: e, key: s.key, dialect: s.dialect}

	ctx, page := t.Context(), Page{Limit: 10, After: Position{Name: "m", ID: "m", Number: 5}}
	one, two := []string{"a"}, []string{"a", "b"}
	failing, listed := []record.Status{record.CreateFailed, record.DeleteFailed}, []record.Role{record.RoleStack, record.RoleDeployment}
	for _, c := range []struct {
		name string
		// by is what the index must narrow the search by. The project alone would be a scan of it.
		by   string
		read func()
	}{
		{"a stack by name", "live_name=?", func() { _, _ = q.StackNamed(ctx, "p", "a") }},
		{"the stacks of a name", "name=?", func() { _, _ = q.StackIDs(ctx, "p", "a") }},
		{"a stack by ID", "(id=?", func() { _, _ = q.Stack(ctx, "p", "a") }},
		{"stacks", "live_name>?", func() { _, _ = q.ListStacks(ctx, StackFilter{Project: "p", Roles: listed}, page) }},
		{"stacks by prefix", "name<?", func() { _, _ = q.ListStacks(ctx, StackFilter{Project: "p", NamePrefix: "a"}, page) }},
		{"stacks by status", "status=?", func() {
			_, _ = q.ListStacks(ctx, StackFilter{Project: "p", Statuses: failing[:1], Roles: listed}, page)
		}},
		{"stacks by statuses", "status=?", func() { _, _ = q.ListStacks(ctx, StackFilter{Project: "p", Statuses: failing, Roles: listed}, page) }},
		{"deployments", "role=?", func() {
			_, _ = q.ListStacks(ctx, StackFilter{Project: "p", Roles: []record.Role{record.RoleDeployment}}, page)
		}},
		{"stacks to retry", "retry_at>?", func() { _, _ = q.StacksToRetry(ctx, time.Now()) }},
		{"expired stacks", "expires_at>?", func() { _, _ = q.ExpiredStacks(ctx, time.Now()) }},
		{"all resources", "stack_id=?", func() { _, _ = q.Resources(ctx, "a") }},
		{"resources", "stack_id=? AND (path,id)>", func() { _, _ = q.ListResources(ctx, ResourceFilter{StackID: "a", Statuses: failing}, page) }},
		{"leftovers", "standing=?", func() { _, _ = q.ListLeftovers(ctx, LeftoverFilter{Project: "p"}, page) }},
		{"a stack's leftovers", "standing=?", func() { _, _ = q.ListLeftovers(ctx, LeftoverFilter{Project: "p", StackIDs: one}, page) }},
		{"a stack's events", "stack_id=? AND id>?", func() { _, _ = q.ListEvents(ctx, EventFilter{StackID: "a"}, page) }},
		{"its newest events", "stack_id=? AND id<?", func() { _, _ = q.ListEvents(ctx, EventFilter{StackID: "a", NewestFirst: true}, page) }},
		{"an operation's events", "operation_id=? AND sequence>?", func() { _, _ = q.OperationEvents(ctx, "a", 5, 10) }},
		{"an operation", "(id=?", func() { _, _ = q.Operation(ctx, "p", "a") }},
		{"operations", "project=? AND id<?", func() { _, _ = q.ListOperations(ctx, OperationFilter{Project: "p"}, page) }},
		{"a stack's operations", "stack_id=?", func() { _, _ = q.ListOperations(ctx, OperationFilter{Project: "p", StackIDs: one}, page) }},
		{"a name's operations", "stack_id=?", func() { _, _ = q.ListOperations(ctx, OperationFilter{Project: "p", StackIDs: two}, page) }},
		{"operations by states", "state=?", func() {
			_, _ = q.ListOperations(ctx, OperationFilter{Project: "p", States: []record.State{record.Queued, record.Running}}, page)
		}},
		{"unfinished operations", "state=?", func() { _, _ = q.UnfinishedOperations(ctx) }},
		{"a revision", "stack_id=? AND number=?", func() { _, _ = q.Revision(ctx, "a", 1) }},
		{"revisions", "stack_id=? AND number<?", func() { _, _ = q.ListRevisions(ctx, "a", page) }},
		{"exports", "project=? AND (name,scope)>(?,?)", func() { _, _ = q.ListExports(ctx, "p", "", page) }},
		{"apps", "latest=? AND name>?", func() { _, _ = q.ListApps(ctx, "p", page) }},
		{"jobs", "project=? AND id<?", func() { _, _ = q.ListJobs(ctx, JobFilter{Project: "p"}, page) }},
		{"a deployment's jobs", "stack_id=?", func() { _, _ = q.ListJobs(ctx, JobFilter{Project: "p", StackID: "a"}, page) }},
		{"a run's jobs", "stack_id=? AND run=?", func() { _, _ = q.ListJobs(ctx, JobFilter{Project: "p", StackID: "a", Run: 1}, page) }},
		{"alarms that are due", "due_at", func() { _, _ = q.AlarmsDue(ctx, time.Now()) }},
		{"a token", "hash=?", func() { _, _ = q.Token(ctx, "a") }},
		{"the audit trail", "project=?", func() { _, _ = q.ListAuditEntries(ctx, "p", "", page) }},
	} {
		e.plan = nil
		c.read()
		if plan := strings.Join(e.plan, "; "); strings.Contains(plan, "SCAN") || !strings.Contains(plan, c.by) {
			t.Errorf("%s should be sought by %s, but the plan is: %s", c.name, c.by, plan)
		}
	}
}
