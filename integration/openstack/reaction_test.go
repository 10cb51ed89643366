package openstack

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/openstackmock"
)

// tiny is a server with further properties.
func tiny(properties string) string {
	return "{type: OS::Nova::Server, properties: {image: cirros, flavor: m1.tiny, " + properties + "}}"
}

// scaled is a group of servers, and policies that change its size by one.
var scaled = `
  group: {type: OS::Heat::AutoScalingGroup, properties: {min_size: 1, max_size: 9, desired_capacity: 2, resource: ` + tiny("") + `}}
  grow: {type: OS::Heat::ScalingPolicy, properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: change_in_capacity, scaling_adjustment: 1}}
  shrink: {type: OS::Heat::ScalingPolicy, properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: change_in_capacity, scaling_adjustment: -1}}`

// healed is a server with a restarter.
var healed = `
  db: ` + tiny("name: db") + `
  restarter: {type: OS::Heat::HARestarter, properties: {InstanceId: {get_resource: db}}}`

// deployOnMock starts a server with the stack "s", made of a template and further files.
func deployOnMock(t *testing.T, text string, files ...string) (*harness.Server, harness.MockCloud) {
	t.Helper()
	s := harness.Start(t)
	cloud := harness.StartMockCloud(s)
	s.OK("stack", "up", "s", "--yes", "--target", "cloud", "-f", harness.Write(t, append([]string{"stack.yaml", text}, files...)...))
	return s, cloud
}

// react signals a resource of the stack "s", and returns the operation's reason and warnings, and the resources that it replaced.
func react(s *harness.Server, resource string, want belayv1.Operation_State) (reason string, replaced []string) {
	s.T.Helper()
	before := s.Resources("s")
	op := s.Await(s.Begin("stack", "signal", "s", resource), want)
	for name, now := range s.Resources("s") {
		if old := before[name]; old != nil && old.GetPhysicalId() != now.GetPhysicalId() {
			replaced = append(replaced, name)
		}
	}
	slices.Sort(replaced)
	reason = op.GetReason()
	for _, warning := range op.GetWarnings() {
		reason += "\n" + warning.GetLogicalId() + ": " + warning.GetMessage()
	}
	return reason, replaced
}

func TestAlarmThatKeepsFiringStarvesNoOther(t *testing.T) {
	t.Parallel()
	alarm := func(period int, action string) string {
		return fmt.Sprintf("{type: Belay::Alarm, properties: {MetricName: Beat, Statistic: SampleCount, Period: %d, Threshold: 1, "+
			"ComparisonOperator: LessThanThreshold, Dimensions: [{Name: For, Value: %s}], AlarmActions: [get_resource: %[2]s]}}", period,
			action)
	}
	// Each resize outlasts a period of the first alarm, so the stack is hardly ever free.
	s, cloud := deployOnMock(t, harness.HOT(healed+`
  group: {type: OS::Heat::AutoScalingGroup, properties: {min_size: 0, max_size: 999, resource: {type: OS::Heat::TestResource, properties: {wait_secs: 1.5}}}}
  grow: {type: OS::Heat::ScalingPolicy, properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: change_in_capacity, scaling_adjustment: 1}}
  eager: `+alarm(1, "grow")+`
  heartbeat: `+alarm(5, "restarter")))
	harness.Eventually(t, "the silent server to be replaced", func() bool { return cloud.Requests(createServer) > 1 })
	resizes := len(operations(s, belayv1.Operation_SCALE))
	if resizes < 2 || resizes > 6 {
		t.Errorf("the restart came after %d resizes, and should have had its turn after a few", resizes)
	}
	harness.Eventually(t, "the group to grow again", func() bool { return len(operations(s, belayv1.Operation_SCALE)) > resizes })
}

func TestResizeLeavesWhatItWouldHaveToReplace(t *testing.T) {
	t.Parallel()
	members := "{list_join: [' ', {get_attr: [group, refs]}]}"
	s, cloud := deployOnMock(t, harness.HOT(scaled+`
  proxy: `+tiny("user_data: "+members+", metadata: {members: "+members+"}")+`
  trap: {type: OS::Heat::TestResource, properties: {fail: {get_param: fail}}}
parameters: {fail: {type: boolean, default: false}}`))
	proxy := func() openstackmock.Object {
		servers := cloud.Contents()["servers"]
		return servers[slices.IndexFunc(servers, func(o openstackmock.Object) bool { return o.Text("user_data") != "" })]
	}
	first := proxy().Text("id")

	reason, replaced := react(s, "grow", belayv1.Operation_SUCCEEDED)
	harness.WantText(t, reason, "proxy: It was not brought up to date", "user_data")
	harness.WantText(t, proxy().Text("metadata"), s.Resources("s")["group/2"].GetPhysicalId())
	if len(replaced) > 0 || len(servers(cloud)) != 4 {
		t.Errorf("it replaced %v, and there are the servers %v", replaced, servers(cloud))
	}

	// Neither a resize nor an update that fails may replace it on the way back.
	cloud.SetQuota("servers", 4)
	react(s, "grow", belayv1.Operation_FAILED)
	s.WantStatus("s", belayv1.Stack_UPDATE_ROLLBACK_COMPLETE)
	cloud.SetQuota("servers", 9)
	s.Exits(1, "stack", "up", "s", "--yes", "-p", "fail=true")
	s.WantStatus("s", belayv1.Stack_UPDATE_ROLLBACK_COMPLETE)
	if now := proxy().Text("id"); now != first || len(servers(cloud)) != 4 {
		t.Errorf("the proxy %s is now %s, among %v", first, now, servers(cloud))
	}

	s.OK("stack", "up", "s", "--yes")
	if now := proxy(); now.Text("id") == first || len(strings.Fields(now.Text("user_data"))) != 3 {
		t.Errorf("after an update the proxy is %v", now)
	}
}

func TestRestartInANestedTemplateReachesItsUsers(t *testing.T) {
	t.Parallel()
	s, cloud := deployOnMock(t, harness.HOT(`
  inner: {type: inner.yaml}
  app: `+tiny("user_data: {get_attr: [inner, id]}")+`
  balancer: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: private-subnet}}
  pool: {type: OS::Octavia::Pool, properties: {loadbalancer: {get_resource: balancer}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}}
  member: {type: OS::Octavia::PoolMember, properties: {pool: {get_resource: pool}, address: {get_attr: [inner, address]}, protocol_port: 80}}`),
		"inner.yaml", harness.HOT(healed+"\noutputs: {id: {value: {get_resource: db}}, address: {value: {get_attr: [db, first_address]}}}"))
	// The new server is to get another address.
	cloud.Seed("ports", openstackmock.Object{
		"network_id": values(cloud, "ports", "network_id")[0],
		"fixed_ips":  []any{openstackmock.Object{"ip_address": values(cloud, "members", "address")[0]}},
	})
	reason, replaced := react(s, "inner/restarter", belayv1.Operation_SUCCEEDED)
	harness.WantText(t, reason, "app: It was not brought up to date")
	address := s.Resources("s")["inner/db"].GetAttributes().AsMap()["first_address"]
	if members := values(cloud, "members", "address"); !slices.Equal(replaced, []string{"inner/db", "member"}) || len(members) != 1 ||
		members[0] != address {
		t.Errorf("it replaced %v. The server is at %s, and the members at %v", replaced, address, members)
	}
}

func TestHealingGoesOnAfterAFailedRestart(t *testing.T) {
	t.Parallel()
	s, cloud := deployOnMock(t, harness.HOT(healed))
	cloud.SetQuota("servers", 0)
	react(s, "restarter", belayv1.Operation_FAILED)
	s.WantStatus("s", belayv1.Stack_UPDATE_ROLLBACK_FAILED)
	awaitServers(cloud, 0)

	cloud.SetQuota("servers", 1)
	react(s, "restarter", belayv1.Operation_SUCCEEDED)
	s.WantStatus("s", belayv1.Stack_UPDATE_COMPLETE)
	if _, replaced := react(s, "restarter", belayv1.Operation_SUCCEEDED); !slices.Equal(replaced, []string{"db"}) {
		t.Errorf("the next restart replaced %v", replaced)
	}
}

func TestScalingGoesOnAfterAFailedCleanUpButNotAHeldUpdate(t *testing.T) {
	t.Parallel()
	s, cloud := deployOnMock(t, harness.HOT(scaled+"\n  disk: {type: OS::Cinder::Volume, properties: {size: 1}}"))
	cloud.Edit("volumes", values(cloud, "volumes", "id")[0], openstackmock.Object{"status": "maintenance"})
	s.Exits(1, "stack", "up", "s", "--yes", "-f", harness.Template(t, harness.HOT(scaled)))
	s.WantStatus("s", belayv1.Stack_UPDATE_CLEANUP_FAILED)
	react(s, "grow", belayv1.Operation_FAILED) // its own clean-up tries the volume again
	if stack := s.WantStatus("s", belayv1.Stack_UPDATE_CLEANUP_FAILED); len(servers(cloud)) != 3 || stack.GetRetryTime() == nil {
		t.Errorf("there are the servers %v, and the retry is at %v", servers(cloud), stack.GetRetryTime())
	}

	s.Exits(1, "stack", "up", "s", "--yes", "--on-failure", "hold", "-f", harness.Template(t,
		harness.HOT(scaled+"\n  trap: {type: OS::Heat::TestResource, properties: {fail: true}}")))
	harness.WantText(t, s.Try("stack", "signal", "s", "grow", "--yes").String(), "the stack is UPDATE_FAILED")
}

func TestRestartSparesWhatALastingObjectUses(t *testing.T) {
	t.Parallel()
	s, cloud := deployOnMock(t, harness.HOT(`
  db: `+tiny("networks: [network: private]")+`
  restarter: {type: OS::Heat::HARestarter, properties: {InstanceId: {get_resource: db}}}
  net: {type: OS::Neutron::Net, depends_on: db}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.0.0.0/24}}
  balancer: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: {get_resource: subnet}}}
  rules: {type: OS::Neutron::SecurityGroup, depends_on: db}
  kept: {type: OS::Neutron::Port, deletion_policy: Retain, properties: {network: private, security_groups: [get_resource: rules]}}
  app: `+tiny("networks: [network: private], user_data: {get_resource: db}")+`
  address: {type: OS::Neutron::FloatingIP, properties: {floating_network: public, port_id: {get_attr: [app, addresses, private, 0, port]}}}`))
	if _, replaced := react(s, "restarter", belayv1.Operation_SUCCEEDED); !slices.Equal(replaced, []string{"app", "db"}) {
		t.Errorf("it replaced %v", replaced)
	}
	if port := values(cloud, "floatingips", "port_id")[0]; !slices.Contains(values(cloud, "ports", "id"), port) {
		t.Errorf("the address leads to %q", port)
	}
}

func TestNamingAMemberDoesNotBlockAScaleDown(t *testing.T) {
	t.Parallel()
	s, cloud := deployOnMock(t, harness.HOT(scaled+`
  note: {type: OS::Heat::Value, properties: {value: {get_attr: [group, resource.1.first_address]}}}
  inner: {type: inner.yaml, properties: {members: {get_attr: [group, refs]}}}
outputs:
  second: {value: {get_attr: [group, resource.1]}}
  split: {value: {str_split: [",", {list_join: [",", {get_attr: [group, refs]}]}, 1]}}`),
		"inner.yaml", "heat_template_version: wallaby\nparameters: {members: {type: comma_delimited_list, constraints: [length: {min: 2}]}}")
	if outputs := s.Outputs("s"); outputs["second"] == nil || outputs["second"] != outputs["split"] {
		t.Fatalf("outputs = %v", outputs)
	}
	reason, _ := react(s, "shrink", belayv1.Operation_SUCCEEDED)
	harness.WantText(t, reason, "note: It was not brought up to date", "inner: It was not brought up to date", "An output is null", "split")
	if outputs := s.Outputs("s"); len(servers(cloud)) != 1 || len(outputs) != 2 || outputs["second"] != nil || outputs["split"] != nil {
		t.Errorf("there are the servers %v, and the outputs %v", servers(cloud), outputs)
	}
	if reason, _ = react(s, "grow", belayv1.Operation_SUCCEEDED); strings.Contains(reason, "up to date") || s.Outputs("s")["split"] == nil {
		t.Errorf("growing again left the outputs %v, and said: %s", s.Outputs("s"), reason)
	}
}

func TestResourceGroupCountComesFromAnAttribute(t *testing.T) {
	t.Parallel()
	s, _ := deployOnMock(t, harness.HOT(scaled+`
  twins:
    type: OS::Heat::ResourceGroup
    update_policy: {batch_create: {max_batch_size: 1}}
    properties:
      count: {get_attr: [group, current_size]}
      removal_policies: [resource_list: [1]]
      removal_policies_mode: update
      resource_def: {type: twin.yaml, properties: {name: twin%index%}}
  source: {type: OS::Heat::TestResource, properties: {value: {get_param: count}}}
  late: {type: OS::Heat::ResourceGroup, properties: {count: {get_attr: [source, output]}, resource_def: {type: OS::Heat::Value, properties: {value: v%index%}}}}
parameters: {count: {type: string, default: "1"}}
outputs: {names: {value: [{get_attr: [twins, name]}, {get_attr: [late, attributes, value]}]}}`),
		"twin.yaml", "heat_template_version: wallaby\nparameters: {name: {type: string}}\noutputs: {name: {value: {get_param: name}}}")
	want := func(names string) {
		t.Helper()
		if got := fmt.Sprint(s.Outputs("s")["names"]); got != names {
			t.Errorf("names = %s, want %s", got, names)
		}
	}
	want("[[twin0 twin2] map[0:v0]]")
	if plan := harness.Get(s, &belayv1.Plan{}, "stack", "plan", "s"); !plan.GetNoChanges() {
		t.Errorf("a second plan has changes: %v", plan.GetChanges())
	}
	react(s, "grow", belayv1.Operation_SUCCEEDED)
	s.OK("stack", "up", "s", "--yes", "-p", "count=2")
	want("[[twin0 twin2 twin3] map[0:v0 1:v1]]")
	harness.WantText(t, s.Exits(2, "stack", "up", "s", "--yes", "-p", "count=many").Stderr, "late", "must be a whole number")
	s.OK("stack", "up", "s", "--yes", "-p", "count=0")
	want("[[twin0 twin2 twin3] map[]]")
	if left := s.Resources("s")["late/0"]; left != nil {
		t.Errorf("a member is left: %v", left)
	}
}

func TestScalingGroupOfGroups(t *testing.T) {
	t.Parallel()
	s, _ := deployOnMock(t, harness.HOT(`
  outer:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 1
      max_size: 2
      resource:
        type: OS::Heat::ResourceGroup
        properties:
          count: 2
          resource_def: {type: OS::Heat::AutoScalingGroup, properties: {min_size: 1, max_size: 1, resource: {type: leaf.yaml, properties: {name: n%index%}}}}
  grow: {type: OS::Heat::ScalingPolicy, properties: {auto_scaling_group_id: {get_resource: outer}, adjustment_type: exact_capacity, scaling_adjustment: 2}}
outputs: {names: {value: {get_attr: [outer, outputs_list, outputs_list, name]}}}`),
		"leaf.yaml", "heat_template_version: wallaby\nparameters: {name: {type: string}}\noutputs: {name: {value: {get_param: name}}}")
	react(s, "grow", belayv1.Operation_SUCCEEDED)
	if names := fmt.Sprint(s.Outputs("s")["names"]); names != "[[[n0] [n1]] [[n0] [n1]]]" {
		t.Errorf("names = %s", names)
	}
	if shown := s.Resources("s")["outer/1"].GetType(); shown != "OS::Heat::ResourceGroup" {
		t.Errorf("a member's type is shown as %s", shown)
	}
}
