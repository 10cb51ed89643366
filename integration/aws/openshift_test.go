package aws

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/awsproxy"
	"github.com/belay-run/belay/integration/harness"
)

// openShift is a cluster of six stacks, each fed the outputs of those before it.
type openShift struct {
	*account
	// deployed holds the arguments of each stack's `up`, in order.
	deployed [][]string
	// registered counts the custom resources that have been created and not deleted.
	registered atomic.Int32
}

func deployOpenShift(t *testing.T) (*openShift, *harness.Server) {
	folder := corpus(t, "cloudformation/openshift-upi/upi/aws/cloudformation")
	c := &openShift{account: newAccount(t)}
	c.playTheFunctions()
	zone := c.Moto.Must(t, `route53 POST /2013-04-01/hostedzone <CreateHostedZoneRequest><Name>example.com</Name><CallerReference>public</CallerReference></CreateHostedZoneRequest>`).First("Id")
	image := c.Moto.Must(t, "ec2 DescribeImages").First("imageId")
	c.note()

	s := c.server()
	up := func(name, file string, parameters map[string]any) map[string]any {
		args := []string{name, "-f", folder + "/" + file, "--target", "aws"}
		for _, key := range slices.Sorted(maps.Keys(parameters)) {
			args = append(args, "-p", fmt.Sprint(key, "=", parameters[key]))
		}
		s.OK(slices.Concat([]string{"stack", "up", "--yes"}, args)...)
		c.deployed = append(c.deployed, args)
		return s.Outputs(name)
	}
	type with = map[string]any
	net := up("s1-vpc", "01_vpc.yaml", with{"AvailabilityZoneCount": 2})
	public, private := strings.Split(net["PublicSubnetIds"].(string), ","), strings.Split(net["PrivateSubnetIds"].(string), ",")
	infra := up("s2-infra", "02_cluster_infra.yaml", with{
		"ClusterName": "demo", "InfrastructureName": "demo-x1", "HostedZoneId": strings.TrimPrefix(zone, "/hostedzone/"),
		"PublicSubnets": net["PublicSubnetIds"], "PrivateSubnets": net["PrivateSubnetIds"], "VpcId": net["VpcId"],
	})
	security := up("s3-security", "03_cluster_security.yaml", with{"InfrastructureName": "demo-x1", "VpcId": net["VpcId"],
		"PrivateSubnets": net["PrivateSubnetIds"]})
	behindBalancers := func(own with) with {
		maps.Copy(own, with{
			"InfrastructureName": "demo-x1", "RhcosAmi": image, "MasterSecurityGroupId": security["MasterSecurityGroupId"],
			"RegisterNlbIpTargetsLambdaArn": infra["RegisterNlbIpTargetsLambda"],
			"ExternalApiTargetGroupArn":     infra["ExternalApiTargetGroupArn"],
			"InternalApiTargetGroupArn":     infra["InternalApiTargetGroupArn"],
			"InternalServiceTargetGroupArn": infra["InternalServiceTargetGroupArn"],
		})
		return own
	}
	up("s4-bootstrap", "04_cluster_bootstrap.yaml", behindBalancers(with{"PublicSubnet": public[0], "VpcId": net["VpcId"]}))
	up("s5-masters", "05_cluster_master_nodes.yaml", behindBalancers(with{
		"Master0Subnet": private[0], "Master1Subnet": private[1], "Master2Subnet": private[0],
		"MasterInstanceProfileName": security["MasterInstanceProfile"],
	}))
	up("s6-worker", "06_cluster_worker_node.yaml", with{
		"InfrastructureName": "demo-x1", "RhcosAmi": image, "Subnet": private[0],
		"WorkerSecurityGroupId": security["WorkerSecurityGroupId"], "WorkerInstanceProfileName": security["WorkerInstanceProfile"],
	})
	if registered := c.registered.Load(); registered != 14 {
		t.Fatalf("the functions were asked for %d things", registered)
	}
	return c, s
}

// playTheFunctions answers for the Lambda functions, which moto cannot run.
func (c *openShift) playTheFunctions() {
	c.Intercept("", awsproxy.Always, func(call *awsproxy.Call, next func() *awsproxy.Reply) *awsproxy.Reply {
		var request customRequest
		if call.Service != "lambda" || json.Unmarshal(call.Body, &request) != nil || request.ResponseURL == "" {
			return next()
		}
		c.registered.Add(map[string]int32{"Create": 1, "Delete": -1}[request.RequestType])
		response := fmt.Sprintf(`{"Status": "SUCCESS", "RequestId": %q, "PhysicalResourceId": %q}`, request.RequestID,
			request.LogicalResourceID)
		answer, err := http.NewRequestWithContext(c.t.Context(), http.MethodPut, request.ResponseURL, strings.NewReader(response))
		if err == nil {
			var reply *http.Response
			if reply, err = http.DefaultClient.Do(answer); err == nil {
				err = reply.Body.Close()
			}
		}
		if err != nil {
			c.t.Error(err)
		}
		return call.Refuse(http.StatusAccepted, "", "")
	})
}

func (c *openShift) destroy(s *harness.Server) {
	for _, args := range slices.Backward(c.deployed) {
		s.OK("stack", "destroy", args[0], "--yes")
	}
	if c.wantAsNoted(); c.registered.Load() != 0 {
		c.t.Errorf("%d custom resources were not deleted", c.registered.Load())
	}
}

func TestOpenShiftDeploysAndIsDestroyed(t *testing.T) {
	t.Parallel()
	c, s := deployOpenShift(t)
	c.destroy(s)
}

func TestOpenShiftIsRemovedByReapAlone(t *testing.T) {
	t.Parallel()
	c, former := deployOpenShift(t)
	former.Kill()
	reapAll(c.server(), 6, "--delete-unmarked")
	c.wantAsNoted()
}

func TestOpenShiftIsRecoveredAndThenUpdated(t *testing.T) {
	t.Parallel()
	c, former := deployOpenShift(t)
	former.Kill()
	s, end := c.server(), c.readsOnly()
	for i, lost := range orphans(s) {
		s.OK(slices.Concat([]string{"stack", "recover"}, c.deployed[i], identify(lost))...)
		if plan := harness.Get(s, &belayv1.Plan{}, "stack", "plan", lost.GetStackName()); !plan.GetNoChanges() {
			t.Fatalf("after the recovery of %s, the plan is %v", lost.GetStackName(), plan)
		}
	}
	end()
	s.OK("stack", "up", "s1-vpc", "-p", "AvailabilityZoneCount=3", "--yes")
	s.OK("stack", "up", "s4-bootstrap", "-p", "AllowedBootstrapSshCidr=10.9.0.0/16", "--yes")
	s.WantStatus("s4-bootstrap", belayv1.Stack_UPDATE_COMPLETE)
	c.destroy(s)
}
