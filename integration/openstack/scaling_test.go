package openstack

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
)

const (
	farm = `
heat_template_version: wallaby
parameters: {cooldown: {type: number, default: 600}}
resources:
  balancer: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: private-subnet}}
  listener: {type: OS::Octavia::Listener, properties: {loadbalancer: {get_resource: balancer}, protocol: HTTP, protocol_port: 80}}
  pool: {type: OS::Octavia::Pool, properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}}
  group:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 1
      max_size: 9
      resource: {type: member.yaml, properties: {pool: {get_resource: pool}}}
  grow:
    type: OS::Heat::ScalingPolicy
    properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: change_in_capacity, scaling_adjustment: 2, cooldown: {get_param: cooldown}}
  high:
    type: Belay::Alarm
    properties:
      {MetricName: Load, Statistic: Average, Period: 1, EvaluationPeriods: 2, Threshold: 0.8, ComparisonOperator: GreaterThanThreshold,
       AlarmActions: [get_resource: grow]}
outputs:
  addresses: {value: {get_attr: [group, outputs_list, address]}}
  size: {value: {get_attr: [group, current_size]}}
  webhook: {value: {get_attr: [grow, alarm_url]}}
  metrics: {value: {get_attr: [high, MetricsUrl]}}
`
	farmMember = `
heat_template_version: wallaby
parameters: {pool: {type: string}}
resources:
  server: {type: OS::Nova::Server, properties: {image: cirros, flavor: m1.tiny, networks: [network: private]}}
  member: {type: OS::Octavia::PoolMember, properties: {pool: {get_param: pool}, address: {get_attr: [server, first_address]}, protocol_port: 80}}
outputs:
  address: {value: {get_attr: [server, first_address]}}
`
)

func deployFarm(s *harness.Server) {
	s.T.Helper()
	s.OK("stack", "up", "farm", "--yes", "--target", "cloud", "-f", harness.Write(s.T, "farm.yaml", farm, "member.yaml", farmMember))
}

// keepPushing sends a sample ten times a second, until stop is called. The server may be down at times.
func keepPushing(s *harness.Server, stack string, sample *belayv1.Sample) (stop func()) {
	ctx, cancel := context.WithCancel(s.T.Context())
	client := s.Client
	var pusher sync.WaitGroup
	pusher.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			_, _ = client.Alarms.PushSamples(ctx, &belayv1.PushSamplesRequest{Stack: stack, Samples: []*belayv1.Sample{sample}})
		}
	})
	stop = func() { cancel(); pusher.Wait() }
	s.T.Cleanup(stop)
	return stop
}

// operations returns the IDs of those of a kind.
func operations(s *harness.Server, kind belayv1.Operation_Kind) (ids []string) {
	s.T.Helper()
	listed, err := s.Client.Operations.ListOperations(s.T.Context(), &belayv1.ListOperationsRequest{})
	harness.Must(s.T, err)
	for _, op := range listed.GetOperations() {
		if op.GetKind() == kind {
			ids = append(ids, op.GetId())
		}
	}
	return ids
}

// awaitAlarm waits until a stack's first alarm gives a reason.
func awaitAlarm(s *harness.Server, stack string, state belayv1.Alarm_State, reason string) {
	s.T.Helper()
	harness.Eventually(s.T, "the alarm to be "+state.String()+" and say "+reason, func() bool {
		listed, err := s.Client.Alarms.ListAlarms(s.T.Context(), &belayv1.ListAlarmsRequest{Stack: stack})
		harness.Must(s.T, err)
		alarm := listed.GetAlarms()[0]
		return alarm.GetState() == state && strings.Contains(alarm.GetStateReason(), reason)
	})
}

// wantFarm checks that the servers, the balancer and the outputs all agree.
func wantFarm(s *harness.Server, cloud harness.MockCloud, size int) {
	s.T.Helper()
	var addresses []string
	outputs := s.Outputs("farm")
	for _, address := range outputs["addresses"].([]any) {
		addresses = append(addresses, address.(string))
	}
	slices.Sort(addresses)
	members := values(cloud, "members", "address")
	servers := slices.DeleteFunc(values(cloud, "servers", "name"), func(name string) bool { return !strings.HasPrefix(name, "farm-") })
	if len(servers) != size || outputs["size"] != float64(size) || len(members) != size || !slices.Equal(members, addresses) {
		s.T.Fatalf("the size should be %d, but there are the servers %v, the members %v and the outputs %v", size, servers, members,
			outputs)
	}
}

func TestLoadGrowsTheGroupOnceThroughACrash(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, func(t *testing.T, flags ...string) {
		s := harness.Start(t, flags...)
		cloud := harness.StartMockCloud(s)
		deployFarm(s)
		wantFarm(s, cloud, 1)
		harness.Send(t, "POST", s.Outputs("farm")["metrics"].(string), `{"value": 0.2}`, 200)
		stop := keepPushing(s, "farm", &belayv1.Sample{Metric: "Load", Value: 0.2})
		awaitAlarm(s, "farm", belayv1.Alarm_OK, "was 0.2")
		stop()

		cloud.Hold("build", true)
		keepPushing(s, "farm", &belayv1.Sample{Metric: "Load", Value: 0.9})
		awaitServers(cloud, 3)
		s.Kill()
		cloud.Hold("build", false)
		s.Restart()
		s.Await(operations(s, belayv1.Operation_SCALE)[0], belayv1.Operation_SUCCEEDED)
		wantFarm(s, cloud, 3)

		awaitAlarm(s, "farm", belayv1.Alarm_ALARM, "cooldown")
		harness.WantText(t, harness.Send(t, "POST", s.Outputs("farm")["webhook"].(string), "", 200), "cooldown")
		if resizes, creates := len(operations(s, belayv1.Operation_SCALE)), cloud.Requests(createServer); resizes != 1 || creates != 3 {
			t.Errorf("there were %d resizes and %d creates of a server", resizes, creates)
		}
		// An update leaves the size that the policy chose.
		s.OK("stack", "up", "farm", "--yes", "-p", "cooldown=601")
		wantFarm(s, cloud, 3)
		s.OK("stack", "destroy", "farm", "--yes")
		cloud.WantEmpty()
	})
}

func TestAlarmActsOnceAcrossReplicas(t *testing.T) {
	t.Parallel()
	database, key := services.Postgres(t), []string{"BELAY_SECRET_KEY=" + strings.Repeat("ab", 32)}
	s, other := harness.StartIn(t, t.TempDir(), key, "--database-url", database), harness.StartIn(t, t.TempDir(), key,
		"--database-url", database)
	cloud := harness.StartMockCloud(s)
	deployFarm(s)
	keepPushing(other, "farm", &belayv1.Sample{Metric: "Load", Value: 0.9})
	awaitAlarm(s, "farm", belayv1.Alarm_ALARM, "cooldown")
	wantFarm(s, cloud, 3)
	if resizes := operations(s, belayv1.Operation_SCALE); len(resizes) != 1 {
		t.Errorf("resizes = %v", resizes)
	}
}

func TestDestroyDuringAnAlarmActionLeavesNothing(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	cloud := harness.StartMockCloud(s)
	deployFarm(s)
	webhook := s.Outputs("farm")["webhook"].(string)
	cloud.Hold("build", true)
	resize := s.Begin("alarm", "set", "farm", "high", "alarm")
	awaitServers(cloud, 3)
	harness.WantText(t, harness.Send(t, "POST", webhook, "", 200), "the stack is UPDATE_IN_PROGRESS")

	id := s.Stack("farm").GetId()
	s.OK("stack", "destroy", "farm", "--yes")
	s.Await(resize, belayv1.Operation_CANCELLED)
	cloud.WantEmpty()
	harness.Send(t, "POST", webhook, "", 403)
	if alarms := harness.Get(s, &belayv1.ListAlarmsResponse{}, "alarm", "list", id).GetAlarms(); len(alarms) > 0 {
		t.Errorf("alarms = %v", alarms)
	}
}

func TestFailedResizeRollsBackAndStartsNoCooldown(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	cloud := harness.StartMockCloud(s)
	deployFarm(s)
	cloud.SetQuota("servers", 2)
	harness.WantText(t, s.Exits(1, "stack", "signal", "farm", "grow", "--yes").Stderr, "Quota exceeded")
	wantFarm(s, cloud, 1)
	cloud.SetQuota("servers", 9)
	s.OK("stack", "signal", "farm", "grow", "--yes")
	wantFarm(s, cloud, 3)
}

const rolling = `
heat_template_version: wallaby
parameters:
  value: {type: string, default: a}
  fail: {type: boolean, default: false}
  max: {type: number, default: 9}
  in_service: {type: number, default: 0}
resources:
  group:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 1
      max_size: {get_param: max}
      rolling_updates: {max_batch_size: 2, min_in_service: {get_param: in_service}, pause_time: 0.3}
      resource: {type: OS::Heat::TestResource, properties: {value: {get_param: value}, fail: {get_param: fail}, wait_secs: 0.1}}
  four: {type: OS::Heat::ScalingPolicy, properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: exact_capacity, scaling_adjustment: 4}}
outputs:
  values: {value: {get_attr: [group, outputs, output]}}
`

func TestRollingUpdateGoesInBatchesAndRollsBack(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.OK("stack", "up", "r", "--yes", "-f", harness.Template(t, rolling))
	s.OK("stack", "signal", "r", "four", "--yes")
	wantValues := func(want string) {
		t.Helper()
		harness.WantText(t, strings.Join(strings.Fields(s.OK("stack", "outputs", "r", "-o", "json")), ""), want)
	}
	// history gives the members' events of a phase, as "0:UPDATE_COMPLETE", with their times.
	history := func(op string, phase belayv1.Operation_Phase) (order []string, times map[string]time.Time) {
		times = map[string]time.Time{}
		for _, event := range s.Events(op) {
			if member, ok := strings.CutPrefix(event.GetResource().GetLogicalId(), "group/"); ok && event.GetPhase() == phase {
				name := member + ":" + event.GetResource().GetStatus().String()
				order, times[name] = append(order, name), event.GetTime().AsTime()
			}
		}
		return order, times
	}

	op := s.Begin("stack", "up", "r", "-p", "value=b", "-p", "in_service=3")
	s.Await(op, belayv1.Operation_SUCCEEDED)
	order, at := history(op, belayv1.Operation_APPLYING)
	if len(order) != 10 || order[1] != "spare0:CREATE_COMPLETE" ||
		at["2:UPDATE_IN_PROGRESS"].Sub(at["1:UPDATE_COMPLETE"]) < 300*time.Millisecond ||
		at["1:UPDATE_IN_PROGRESS"].After(at["0:UPDATE_COMPLETE"]) {
		t.Errorf("a spare, then 0 and 1, a pause, and 2 and 3 should have changed: %v", at)
	}
	if _, left := s.Resources("r")["group/spare0"]; left {
		t.Error("the spare member is still there")
	}
	wantValues(`{"0":"b","1":"b","2":"b","3":"b"}`)

	op = s.Begin("stack", "up", "r", "-p", "value=c", "-p", "fail=true", "-p", "in_service=0")
	s.Await(op, belayv1.Operation_FAILED)
	if order, _ = history(op, belayv1.Operation_APPLYING); len(order) == 0 || slices.Contains(order, "2:UPDATE_IN_PROGRESS") {
		t.Errorf("the first batch should have failed, and stopped the second: %v", order)
	}
	s.WantStatus("r", belayv1.Stack_UPDATE_ROLLBACK_COMPLETE)
	wantValues(`{"0":"b","1":"b","2":"b","3":"b"}`)

	s.OK("stack", "up", "r", "--yes", "-p", "max=2")
	wantValues(`{"2":"b","3":"b"}`)
}

func TestResourceGroupGoesInBatches(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	file := harness.Template(t, `
heat_template_version: wallaby
parameters: {value: {type: string}}
resources:
  g:
    type: OS::Heat::ResourceGroup
    update_policy: {batch_create: {max_batch_size: 2}, rolling_update: {max_batch_size: 3, min_in_service: 3, pause_time: 0.2}}
    properties: {count: 4, resource_def: {type: OS::Heat::TestResource, properties: {value: {get_param: value}, wait_secs: 0.1}}}
`)
	for _, c := range []struct {
		value  string
		atOnce int
		least  time.Duration
	}{{"created", 2, 200 * time.Millisecond}, {"updated", 1, time.Second}} {
		op := s.Await(s.Begin("stack", "up", "g", "-f", file, "-p", "value="+c.value), belayv1.Operation_SUCCEEDED)
		running, most := 0, 0
		for _, event := range s.Events(op.GetId()) {
			if change := event.GetResource(); !strings.HasPrefix(change.GetLogicalId(), "g.") {
				continue
			} else if running--; strings.HasSuffix(change.GetStatus().String(), "IN_PROGRESS") {
				running += 2
			}
			most = max(most, running)
		}
		if took := op.GetEndTime().AsTime().Sub(op.GetCreateTime().AsTime()); most != c.atOnce || took < c.least {
			t.Errorf("%d members were %s at once, in %s", most, c.value, took)
		}
	}
	if edges := s.Resources("g")["g.3"].GetDependsOn(); len(edges) > 0 {
		t.Errorf("a member depends on %v", edges)
	}
}
