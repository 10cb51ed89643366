package heat

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/reach"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
)

// awsNamed are the AWS types that Heat has versions of. Here those are called
// Heat::EC2::Instance and so on, since their properties are not quite AWS's.
var awsNamed = []string{
	"AWS::AutoScaling::AutoScalingGroup", "AWS::AutoScaling::LaunchConfiguration", "AWS::AutoScaling::ScalingPolicy",
	"AWS::EC2::EIP", "AWS::EC2::EIPAssociation", "AWS::EC2::Instance", "AWS::EC2::SecurityGroup",
	"AWS::EC2::Volume", "AWS::EC2::VolumeAttachment",
	"AWS::ElasticLoadBalancing::LoadBalancer", "AWS::IAM::AccessKey", "AWS::IAM::User",
}

const alarmType = "OS::Heat::CWLiteAlarm"

func (all aliases) addAWSNamed() {
	for _, name := range awsNamed {
		all[name] = template.Mention{Name: "Heat" + strings.TrimPrefix(name, "AWS")}
	}
	all["AWS::CloudWatch::Alarm"] = template.Mention{Name: alarmType}
}

// implyDependencies adds the order that Neutron needs and Heat's templates leave
// unsaid: what is put on a network comes after its subnets, and a floating IP
// after the routers' interfaces. It adds no edge that would close a cycle.
func implyDependencies(resources []*template.Resource) {
	byID := make(map[string]*template.Resource, len(resources))
	byType := map[string][]*template.Resource{}
	for _, r := range resources {
		byID[r.ID] = r
		byType[r.Type] = append(byType[r.Type], r)
	}
	order := func(first *template.Resource, waits func(*template.Resource) bool, types ...string) {
		before := ancestors(first, byID)
		for _, typeName := range types {
			for _, r := range byType[typeName] {
				if !before[r.ID] && r.ExternalID == "" && waits(r) {
					r.DependsOn = compiler.SortedSet(append(r.DependsOn, first.ID))
				}
			}
		}
	}
	for _, subnet := range byType["OS::Neutron::Subnet"] {
		order(subnet, func(r *template.Resource) bool {
			return slices.ContainsFunc(subnet.DependsOn, func(id string) bool {
				return byID[id] != nil && byID[id].Type == "OS::Neutron::Net" && slices.Contains(r.DependsOn, id)
			})
		}, "OS::Neutron::Port", "OS::Nova::Server", scalingGroupType, stackType, placeholderType, template.ExpandedType)
	}
	for _, link := range byType["OS::Neutron::RouterInterface"] {
		order(link, func(*template.Resource) bool { return true },
			"OS::Neutron::FloatingIP", "OS::Neutron::FloatingIPAssociation", "Heat::EC2::EIP", "Heat::EC2::EIPAssociation")
	}
}

func ancestors(r *template.Resource, byID map[string]*template.Resource) map[string]bool {
	found := map[string]bool{}
	reach.From(r.DependsOn, func(id string) []string {
		if byID[id] == nil {
			return nil
		}
		found[id] = true
		return byID[id].DependsOn
	})
	return found
}
