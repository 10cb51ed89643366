package operating

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
	belay "github.com/belay-run/belay/sdk/go"
)

var loadStacks = flag.Int64("load-stacks", 250, "how many stacks the load test makes and destroys")

const (
	loadClients       = 50
	watchersPerClient = 4
	// Of so many stacks, one fails at its last resource and is rolled back.
	failEvery = 10

	loadTemplate = `
heat_template_version: wallaby
resources:
  net: {type: OS::Neutron::Net}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.0.0.0/24}}
  check: {type: OS::Heat::TestResource, depends_on: subnet, properties: {fail: %t}}
`
)

// load is clients that each run one operation at a time, with watchers of its own.
type load struct {
	t          *testing.T
	clients    []*belay.Client
	transports []*http.Transport

	settled, reconnects atomic.Int64
	mu                  sync.Mutex
	seen                map[string][]*belayv1.Event // by operation
	waits               []time.Duration
}

func newLoad(t *testing.T, replicas []*harness.Server) *load {
	l := &load{t: t, seen: map[string][]*belayv1.Event{}}
	var next atomic.Int64
	for range loadClients {
		// As a load balancer would, it gives each connection to the next replica that takes it.
		transport := &http.Transport{MaxIdleConnsPerHost: watchersPerClient + 1,
			DialContext: func(ctx context.Context, network, _ string) (conn net.Conn, err error) {
				for i, first := 0, int(next.Add(1)); i < len(replicas) && conn == nil; i++ {
					conn, err = new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(replicas[(first+i)%len(replicas)].URL,
						"http://"))
				}
				return conn, err
			}}
		client, err := belay.New(belay.Config{Server: replicas[0].URL, Token: replicas[0].Token, RetryFor: harness.Patience,
			HTTPClient: &http.Client{Transport: transport}})
		harness.Must(t, err)
		l.clients, l.transports = append(l.clients, client), append(l.transports, transport)
	}
	return l
}

// each starts an operation on every stack, and returns once all have ended as they should.
func (l *load) each(begin func(ctx context.Context, c *belay.Client, n int) (*belayv1.Operation, belayv1.Operation_State, error)) {
	ctx, cancel := context.WithTimeout(l.t.Context(), 10*harness.Patience)
	defer cancel()
	var clients sync.WaitGroup
	for first, client := range l.clients {
		clients.Go(func() {
			for n := first; n < int(*loadStacks) && ctx.Err() == nil; n += loadClients {
				began := time.Now()
				op, want, err := begin(ctx, client, n)
				if err != nil {
					l.t.Errorf("stack %d: %v", n, err)
					continue
				}
				var watchers sync.WaitGroup
				for range watchersPerClient {
					watchers.Go(func() { l.watch(ctx, client, op, want) })
				}
				watchers.Wait()
				l.settled.Add(1)
				l.mu.Lock()
				l.waits = append(l.waits, time.Since(began))
				l.mu.Unlock()
			}
		})
	}
	clients.Wait()
}

// await returns once so many operations have ended, however slowly they do.
func (l *load) await(count int64) {
	for settled := l.settled.Load(); settled < count; settled = l.settled.Load() {
		harness.Eventually(l.t, "another operation to end", func() bool { return l.settled.Load() > settled })
	}
}

func sameEvents(a, b []*belayv1.Event) bool {
	return slices.EqualFunc(a, b, func(a, b *belayv1.Event) bool { return proto.Equal(a, b) })
}

func (l *load) watch(ctx context.Context, client *belay.Client, op *belayv1.Operation, want belayv1.Operation_State) {
	var events []*belayv1.Event
	id := op.GetId()
	for message, err := range client.Watch(ctx, id, belay.WatchOptions{OnDisconnect: func(error) { l.reconnects.Add(1) }}) {
		if err != nil {
			l.t.Errorf("watching %s: %v", op.GetStackName(), err)
			return
		}
		if events = append(events, message.GetEvents()...); message.GetOperation() != nil {
			op = message.GetOperation()
		}
	}
	if op.GetState() != want {
		l.t.Errorf("the %s of %s is %s, and should be %s. %s", op.GetKind(), op.GetStackName(), op.GetState(), want, op.GetReason())
	}
	for i, event := range events {
		if event.GetSequence() != int64(i+1) {
			l.t.Errorf("a watcher of %s got event %d in place of %d", op.GetStackName(), event.GetSequence(), i+1)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if other, watched := l.seen[id]; watched && !sameEvents(events, other) {
		l.t.Errorf("two watchers of %s saw different events", op.GetStackName())
	}
	l.seen[id] = events
}

// Not parallel, since it takes all the processors that there are.
func TestUnderLoadAKilledReplicaAndADatabaseRestartLoseNothing(t *testing.T) {
	database, crash := services.RestartablePostgres(t)
	var replicas []*harness.Server
	for range 3 {
		key := []string{"BELAY_SECRET_KEY=" + strings.Repeat("5a", 32)}
		replicas = append(replicas, harness.StartPlain(t, t.TempDir(), key, "--database-url", database, "--metrics-listen", "127.0.0.1:0"))
	}
	s, victim, survivors := replicas[0], replicas[2], replicas[:2]
	cloud := harness.StartMockCloud(s)
	idle, l, began := metric(s, "go_goroutines"), newLoad(t, replicas), time.Now()

	var creating sync.WaitGroup
	t.Cleanup(creating.Wait)
	creating.Go(func() {
		l.each(func(ctx context.Context, c *belay.Client, n int) (*belayv1.Operation, belayv1.Operation_State, error) {
			spec, want := harness.SpecOf(fmt.Sprintf(loadTemplate, n%failEvery == 0)), belayv1.Operation_SUCCEEDED
			if spec.Targets = []*belayv1.TargetBinding{{Target: "cloud"}}; n%failEvery == 0 {
				want = belayv1.Operation_FAILED
			}
			created, err := c.Stacks.CreateStack(ctx, &belayv1.CreateStackRequest{Stack: fmt.Sprint("s", n), Spec: spec})
			return created.GetOperation(), want, err
		})
	})
	l.await(*loadStacks / 3)
	harness.Eventually(t, "work on the victim", func() bool { return metric(victim, "belay_operations_running") >= 3 })
	victim.Kill()
	t.Logf("killed a replica after %s", time.Since(began))
	l.await(*loadStacks / 2)
	restart, atCrash := crash(), l.settled.Load()
	harness.Send(t, http.MethodGet, s.URL+"/readyz", "", http.StatusServiceUnavailable)
	harness.Send(t, http.MethodGet, s.URL+"/healthz", "", http.StatusOK)
	time.Sleep(time.Second)
	restart()
	creating.Wait()
	created := time.Since(began)
	t.Logf("created in %s", created)
	takeovers := metric(survivors[0], "belay_takeovers_total") + metric(survivors[1], "belay_takeovers_total")
	if atCrash == *loadStacks || takeovers == 0 || l.reconnects.Load() == 0 {
		t.Errorf("the faults missed the work: %d stacks were done at the crash, with %v takeovers and %d reconnections", atCrash, takeovers,
			l.reconnects.Load())
	}
	for _, kind := range []string{"networks", "subnets"} {
		if count, want := len(cloud.Contents()[kind]), int(*loadStacks-(*loadStacks+failEvery-1)/failEvery); count != want {
			t.Errorf("the cloud has %d %s, and should have %d", count, kind, want)
		}
	}

	l.each(func(ctx context.Context, c *belay.Client, n int) (*belayv1.Operation, belayv1.Operation_State, error) {
		destroyed, err := c.Stacks.DestroyStack(ctx, &belayv1.DestroyStackRequest{Stack: fmt.Sprint("s", n)})
		return destroyed.GetOperation(), belayv1.Operation_SUCCEEDED, err
	})
	destroyed := time.Since(began) - created
	cloud.WantEmpty()
	events := l.wantRecordAsWatched(s)
	wantNothingLeftIn(t, database, len(survivors))

	for _, transport := range l.transports {
		transport.CloseIdleConnections()
	}
	for _, replica := range survivors {
		// The pools keep some connections to the database and the cloud, which have goroutines too.
		harness.Eventually(t, "the goroutines to end", func() bool { return metric(replica, "go_goroutines") < idle+100 })
		t.Logf("a survivor has %v goroutines (%v at the start), %v files open and %.0f MiB resident, after %.0f s of processor time",
			metric(replica, "go_goroutines"), idle, metric(replica, "process_open_fds"),
			metric(replica, "process_resident_memory_bytes")/(1<<20), metric(replica, "process_cpu_seconds_total"))
	}
	slices.Sort(l.waits)
	t.Logf("destroyed in %s; %d operations, %d events, %v takeovers, %d reconnections; an operation took %s at the median and %s at most",
		destroyed, len(l.seen), events, takeovers, l.reconnects.Load(), l.waits[len(l.waits)/2], l.waits[len(l.waits)-1])
}

// wantRecordAsWatched checks that there is no operation or event but those that the watchers saw.
func (l *load) wantRecordAsWatched(s *harness.Server) (events int) {
	operations := harness.Get(s, &belayv1.ListOperationsResponse{}, "operation", "list", "--last", "0").GetOperations()
	if len(operations) != 2*int(*loadStacks) || len(l.seen) != len(operations) {
		l.t.Errorf("%d operations are on record, and %d were watched", len(operations), len(l.seen))
	}
	for _, op := range operations {
		stored := s.Events(op.GetId())
		if events += len(stored); !op.GetDone() || len(stored) == 0 || !sameEvents(stored, l.seen[op.GetId()]) {
			l.t.Errorf("the %s of %s has the events %v, and its watchers saw %v", op.GetKind(), op.GetStackName(), stored,
				l.seen[op.GetId()])
		}
	}
	return events
}

func wantNothingLeftIn(t *testing.T, database string, replicas int) {
	connection, err := pgx.Connect(t.Context(), database)
	harness.Must(t, err)
	defer connection.Close(t.Context())
	// Each fault can move only what is in flight. More would be slow replicas taken for dead ones.
	var moves int
	if harness.Must(t, connection.QueryRow(t.Context(), "SELECT sum(epoch)::bigint FROM operations").Scan(&moves)); moves > 3*loadClients {
		t.Errorf("operations changed hands %d times", moves)
	}
	for query, want := range map[string]int{
		"resources": 0, "usages": 0, "stacks WHERE status <> 'DELETE_COMPLETE'": 0, "replicas": replicas,
		"river_job WHERE finalized_at IS NULL": 0, "pg_stat_activity WHERE state LIKE 'idle in transaction%'": 0,
	} {
		harness.Eventually(t, fmt.Sprint(want, " rows in ", query), func() bool {
			var count int
			harness.Must(t, connection.QueryRow(t.Context(), "SELECT count(*) FROM "+query).Scan(&count))
			return count == want
		})
	}
}
