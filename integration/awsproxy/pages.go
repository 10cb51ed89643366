package awsproxy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// paged names the list in the reply of each action that AWS pages.
var paged = map[string]string{
	"DescribeAlarms":               "MetricAlarms",
	"DescribeAutoScalingGroups":    "AutoScalingGroups",
	"DescribeInstances":            "reservationSet",
	"DescribeInternetGateways":     "internetGatewaySet",
	"DescribeLaunchConfigurations": "LaunchConfigurations",
	"DescribeLaunchTemplates":      "launchTemplates",
	"DescribeListeners":            "Listeners",
	"DescribeNatGateways":          "natGatewaySet",
	"DescribeNetworkAcls":          "networkAclSet",
	"DescribePolicies":             "ScalingPolicies",
	"DescribeRouteTables":          "routeTableSet",
	"DescribeRules":                "Rules",
	"DescribeSecurityGroupRules":   "securityGroupRuleSet",
	"DescribeSecurityGroups":       "securityGroupInfo",
	"DescribeSubnets":              "subnetSet",
	"DescribeTags":                 "tagSet",
	"DescribeTargetGroups":         "TargetGroups",
	"DescribeVolumes":              "volumeSet",
	"DescribeVpcEndpoints":         "vpcEndpointSet",
	"DescribeVpcs":                 "vpcSet",
	"ListAccessKeys":               "AccessKeyMetadata",
	"ListAttachedRolePolicies":     "AttachedPolicies",
	"ListInstanceProfiles":         "InstanceProfiles",
	"ListPolicies":                 "Policies",
	"ListRolePolicies":             "PolicyNames",
	"ListRoles":                    "Roles",
	"ListSubscriptionsByTopic":     "Subscriptions",
	"ListTopics":                   "Topics",
	"ListUsers":                    "Users",
}

// tokenElements names the next page's token where that is not NextToken.
var tokenElements = map[string]string{"ec2": "nextToken", "elasticloadbalancing": "NextMarker", "iam": "Marker"}

// Page returns the number of the page that a call asks for, from 1.
func (c *Call) Page() int {
	token := cmp.Or(c.Form.Get("NextToken"), c.Form.Get("Marker"))
	_, number, _ := strings.Cut(token, "-page-")
	page, _ := strconv.Atoi(number)
	return max(page, 1)
}

// paginate splits a listing into three pages, of which the second is empty. The
// smaller half goes on page one, so a lone item is on page three.
func (p *Proxy) paginate(call *Call, next func() *Reply) *Reply {
	if reply, ok := p.pages[cmp.Or(call.Form.Get("NextToken"), call.Form.Get("Marker"))]; ok {
		return reply
	}
	reply := next()
	// The load balancing API does not page a request for names.
	if paged[call.Action] == "" || call.Form == nil || call.Form.Has("Names.member.1") || !reply.succeeded() {
		return reply
	}
	root := parse(reply.body)
	result := cmp.Or(append(root.All(call.Action+"Result"), root)...)
	list := result.child(paged[call.Action])
	tokenElement := cmp.Or(tokenElements[call.Service], "NextToken")
	items := list.Children
	others := slices.DeleteFunc(result.Children, func(child *Node) bool { return child.XMLName.Local == "IsTruncated" })
	if len(items) == 0 || strings.TrimSpace(element("", others...).child(tokenElement).Text) != "" {
		return reply // moto has paged it already
	}
	others = slices.DeleteFunc(others, func(child *Node) bool { return child.XMLName.Local == tokenElement })
	listing := strconv.Itoa(len(p.pages)) + "-page-"
	for i, page := range [][]*Node{items[:len(items)/2], nil, items[len(items)/2:]} {
		list.Text = ""
		list.Children = page
		result.Children = slices.Clone(others)
		if i < 2 {
			result.Children = append(result.Children, leaf(tokenElement, listing+strconv.Itoa(i+2)), leaf("IsTruncated", "true"))
		}
		p.pages[listing+strconv.Itoa(i+1)] = reply.withBody(root.encode())
	}
	return p.pages[listing+"1"]
}
