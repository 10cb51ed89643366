//go:build bench

package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

// timeRestart returns how long a stopped server takes to say that it is ready.
func timeRestart(s *harness.Server) float64 {
	s.T.Helper()
	began := time.Now()
	s.Restart()
	request, err := http.NewRequestWithContext(s.T.Context(), http.MethodGet, s.URL+"/readyz", nil)
	harness.Must(s.T, err)
	response, err := http.DefaultClient.Do(request)
	harness.Must(s.T, err)
	if harness.Must(s.T, response.Body.Close()); response.StatusCode != http.StatusOK {
		s.T.Fatalf("/readyz gave %s", response.Status)
	}
	return time.Since(began).Seconds()
}

func TestBenchStartAndIdle(t *testing.T) {
	s := samples{}
	for range *rounds {
		for _, database := range databases {
			server := startOn(t, database)
			server.Kill()
			s.add(database, "restart", cost{seconds: timeRestart(server)})
			server.Kill()
			// The first start also makes the database.
			server.Data, server.Flags = t.TempDir(), flagsFor(t, database)
			took := timeRestart(server)
			time.Sleep(3 * time.Second)
			s.add(database, "first start", cost{seconds: took, mib: memory(server, "VmRSS")})
			server.Kill()
		}
	}
	row := table(t, "start to ready\tfirst\tafter kill -9\tunder 0.5 s\tidle\tunder 80 MiB")
	for _, database := range databases {
		first, again := s.median(database, "first start"), s.median(database, "restart")
		row("%s\t%.2f s\t%.2f s\t%s\t%.0f MiB\t%s", database, first.seconds, again.seconds,
			verdict(max(first.seconds, again.seconds) < 0.5), first.mib, verdict(first.mib < 80))
	}
}

const (
	storedStacks = 10_000
	// Each makes two events, so the stacks have a million between them.
	resourcesEach = 50
)

func storedName(i int) string { return fmt.Sprintf("s%05d", i) }

// fill deploys the stacks through the API, and returns their operations.
func fill(s *harness.Server) []string {
	s.T.Helper()
	spec := &belayv1.StackSpec{Source: &belayv1.StackSpec_Bundle{Bundle: &belayv1.Bundle{
		Files: []*belayv1.File{{Path: "t.yaml", Content: &belayv1.File_Text{Text: wide(resourcesEach).yaml(false)}}},
	}}}
	operations := make([]string, storedStacks)
	clients, ctx := errgroup.WithContext(s.T.Context())
	clients.SetLimit(16)
	for i := range storedStacks {
		clients.Go(func() error {
			started, err := s.Client.Stacks.CreateStack(ctx, &belayv1.CreateStackRequest{Stack: storedName(i), Spec: spec})
			if err != nil {
				return err
			}
			operations[i] = started.GetOperation().GetId()
			op, err := s.Client.Wait(ctx, operations[i])
			if err == nil && op.GetState() != belayv1.Operation_SUCCEEDED {
				err = fmt.Errorf("%s: %s", storedName(i), op.GetReason())
			}
			return err
		})
	}
	harness.Must(s.T, clients.Wait())
	return operations
}

// reading is a call about the stack numbered i, which must return so many rows.
type reading struct {
	name string
	rows int
	call func(ctx context.Context, i int) (rows int, err error)
}

func readings(s *harness.Server, operations []string) []reading {
	stacks, ops := s.Client.Stacks, s.Client.Operations
	listStacks := func(ctx context.Context, request *belayv1.ListStacksRequest) (int, error) {
		page, err := stacks.ListStacks(ctx, request)
		return len(page.GetStacks()), err
	}
	listOperations := func(ctx context.Context, request *belayv1.ListOperationsRequest) (int, error) {
		page, err := ops.ListOperations(ctx, request)
		return len(page.GetOperations()), err
	}
	return []reading{
		{"GetStack", 1, func(ctx context.Context, i int) (int, error) {
			_, err := stacks.GetStack(ctx, &belayv1.GetStackRequest{Stack: storedName(i)})
			return 1, err
		}},
		{"ListStacks", 100, func(ctx context.Context, _ int) (int, error) { return listStacks(ctx, &belayv1.ListStacksRequest{}) }},
		{"ListStacks by prefix", 100, func(ctx context.Context, i int) (int, error) {
			return listStacks(ctx, &belayv1.ListStacksRequest{NamePrefix: storedName(i)[:4]})
		}},
		{"ListStacks by rare statuses", 0, func(ctx context.Context, _ int) (int, error) {
			return listStacks(ctx, &belayv1.ListStacksRequest{Statuses: []belayv1.Stack_Status{belayv1.Stack_DELETE_FAILED,
				belayv1.Stack_CREATE_FAILED}})
		}},
		{"ListResources", resourcesEach, func(ctx context.Context, i int) (int, error) {
			page, err := stacks.ListResources(ctx, &belayv1.ListResourcesRequest{Stack: storedName(i)})
			return len(page.GetResources()), err
		}},
		{"ListStackEvents", 2 * resourcesEach, func(ctx context.Context, i int) (int, error) {
			page, err := stacks.ListStackEvents(ctx, &belayv1.ListStackEventsRequest{Stack: storedName(i), NewestFirst: i%2 == 0})
			return len(page.GetEvents()), err
		}},
		{"ListLeftovers", 0, func(ctx context.Context, _ int) (int, error) {
			page, err := stacks.ListLeftovers(ctx, &belayv1.ListLeftoversRequest{})
			return len(page.GetLeftovers()), err
		}},
		{"GetOperation", 1, func(ctx context.Context, i int) (int, error) {
			_, err := ops.GetOperation(ctx, &belayv1.GetOperationRequest{Id: operations[i]})
			return 1, err
		}},
		{"ListOperations", 100, func(ctx context.Context, _ int) (int, error) {
			return listOperations(ctx, &belayv1.ListOperationsRequest{})
		}},
		{"ListOperations of a stack", 1, func(ctx context.Context, i int) (int, error) {
			return listOperations(ctx, &belayv1.ListOperationsRequest{Stack: storedName(i)})
		}},
		{"ListOperations by rare state", 0, func(ctx context.Context, _ int) (int, error) {
			return listOperations(ctx, &belayv1.ListOperationsRequest{States: []belayv1.Operation_State{belayv1.Operation_FAILED}})
		}},
	}
}

// scans is how often Postgres has read one of the large tables from end to end.
// A connection reports its counts when it ends, so the server is stopped first.
func scans(s *harness.Server) (count int) {
	s.T.Helper()
	s.Kill()
	defer s.Restart()
	time.Sleep(time.Second)
	connection, err := pgx.Connect(s.T.Context(), s.Flags[slices.Index(s.Flags, "--database-url")+1])
	harness.Must(s.T, err)
	defer connection.Close(s.T.Context())
	harness.Must(s.T, connection.QueryRow(s.T.Context(),
		"SELECT sum(seq_scan) FROM pg_stat_user_tables WHERE relname IN ('stacks', 'resources', 'events', 'operations', 'revisions')").Scan(&count))
	return count
}

// SQLite keeps no count of scans. The store's own tests read its query plans.
func TestBenchReads(t *testing.T) {
	const calls = 1000
	row := table(t, "10,000 stacks, a million events\t\tmedian\tp99\tunder 50 ms")
	for _, database := range databases {
		s, scansBefore := startOn(t, database), 0
		operations := fill(s)
		if database == "Postgres" {
			scansBefore = scans(s)
		}
		for _, r := range readings(s, operations) {
			milliseconds := make([]float64, calls)
			for n := range milliseconds {
				began := time.Now()
				rows, err := r.call(t.Context(), rand.IntN(storedStacks))
				milliseconds[n] = time.Since(began).Seconds() * 1000
				if err != nil || rows != r.rows {
					t.Fatalf("%s gave %d rows, and should give %d: %v", r.name, rows, r.rows, err)
				}
			}
			p99 := percentile(milliseconds, 99)
			row("%s\t%s\t%.1f ms\t%.1f ms\t%s", database, r.name, percentile(milliseconds, 50), p99, verdict(p99 < 50))
		}
		if database == "Postgres" {
			scans := scans(s) - scansBefore
			row("%s\ttable scans\t%d\t\t%s", database, scans, verdict(scans == 0))
		}
		s.Kill()
		took := timeRestart(s)
		time.Sleep(3 * time.Second)
		row("%s\tstart to ready; idle memory\t%.2f s\t%.0f MiB\t", database, took, memory(s, "VmRSS"))
		s.Kill()
	}
}
