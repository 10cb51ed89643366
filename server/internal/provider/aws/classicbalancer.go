package aws

import (
	"context"
	"slices"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

type (
	classicListener struct {
		InstancePort, LoadBalancerPort               int32
		InstanceProtocol, Protocol, SSLCertificateID string
		PolicyNames                                  []string
	}
	cookiePolicy struct {
		PolicyName             string
		CookieName             *string
		CookieExpirationPeriod *int64
	}
)

var classicBalancerType = resource{
	name: "AWS::ElasticLoadBalancing::LoadBalancer",
	takes: []shapes{
		from[elb.CreateLoadBalancerInput]("AvailabilityZones LoadBalancerName Scheme SecurityGroups Subnets"),
		as[[]classicListener]("Listeners"),
		as[[]cookiePolicy]("AppCookieStickinessPolicy LBCookieStickinessPolicy"),
		as[types.AccessLog]("AccessLoggingPolicy"),
		as[types.ConnectionDraining]("ConnectionDrainingPolicy"),
		as[types.ConnectionSettings]("ConnectionSettings"),
		as[types.HealthCheck]("HealthCheck"),
		as[bool]("CrossZone"),
		as[[]string]("Instances"),
		tagsProperty,
	},
	gives:    "CanonicalHostedZoneName CanonicalHostedZoneNameID DNSName",
	volatile: "SourceSecurityGroup.GroupName SourceSecurityGroup.OwnerAlias",
	naming:   naming{property: "LoadBalancerName", limit: 32},
	check:    exactlyOne("AvailabilityZones", "Subnets"),
	// None of these can be added or taken away altogether.
	replaces: func(before, after value.Value) []string {
		return slices.DeleteFunc([]string{"AvailabilityZones", "HealthCheck", "SecurityGroups", "Subnets"}, func(name string) bool {
			return before.Get(name).IsNull() || !after.Get(name).IsNull()
		})
	},
	kind: marked{
		holder: byName,
		create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
			request := &elb.CreateLoadBalancerInput{}
			for _, listener := range asked.properties.Get("Listeners").Items() {
				request.Listeners = append(request.Listeners, *fill(&types.Listener{}, listener))
			}
			return &asked.name, errOf(c.elb.CreateLoadBalancer(ctx, fill(request, asked.properties)))
		},
		read: readClassicBalancer,
		retag: func(ctx context.Context, c *connection, found summary, change tagChange) error {
			return retag(ctx, change, c.elb.AddTags, c.elb.RemoveTags, args{"LoadBalancerNames": value.Strings(*found.id)})
		},
		list: func(ctx context.Context, c *connection) ([]string, error) {
			return drain(ctx, elb.NewDescribeLoadBalancersPaginator(c.elb, &elb.DescribeLoadBalancersInput{}), func(page *elb.DescribeLoadBalancersOutput) []string {
				return column(page.LoadBalancerDescriptions, func(balancer types.LoadBalancerDescription) *string { return balancer.LoadBalancerName })
			})
		},
		resets: args{
			"AccessLoggingPolicy": args{"Enabled": false}, "ConnectionDrainingPolicy": args{"Enabled": false},
			"ConnectionSettings": args{"IdleTimeout": 60}, "CrossZone": false,
		},
		configure: configureClassicBalancer,
		finishes:  true,
		delete: func(ctx context.Context, c *connection, _ provider.Object, found summary) error {
			return errOf(c.elb.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: found.id}))
		},
	},
}

func readClassicBalancer(ctx context.Context, c *connection, id string) (summary, error) {
	reply, err := c.elb.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerNames: []string{id}})
	if err != nil {
		return summary{}, err
	}
	balancer := first(reply.LoadBalancerDescriptions)
	tags, err := c.elb.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: []string{id}})
	return summary{
		id:           balancer.LoadBalancerName,
		tags:         tagMap(first(orZero(tags).TagDescriptions).Tags),
		descriptions: []any{args{"Instances": unreadable}, balancer}, // a scaling group adds its own
		state: outputs(args{
			"CanonicalHostedZoneName":        balancer.CanonicalHostedZoneName,
			"CanonicalHostedZoneNameID":      balancer.CanonicalHostedZoneNameID,
			"DNSName":                        balancer.DNSName,
			"SourceSecurityGroup.GroupName":  orZero(balancer.SourceSecurityGroup).GroupName,
			"SourceSecurityGroup.OwnerAlias": orZero(balancer.SourceSecurityGroup).OwnerAlias,
		}),
	}, err
}

func configureClassicBalancer(ctx context.Context, c *connection, object provider.Object, found summary) error {
	balancer, name, properties := described[types.LoadBalancerDescription](found), found.id, object.Properties
	// Zones are added first, since a load balancer cannot lose its last zone.
	addZones, removeZones := memberChanges(object, "AvailabilityZones", balancer.AvailabilityZones)
	return takeTurns(
		inTurn{len(addZones) > 0, func() error {
			return errOf(c.elb.EnableAvailabilityZonesForLoadBalancer(ctx, &elb.EnableAvailabilityZonesForLoadBalancerInput{LoadBalancerName: name, AvailabilityZones: addZones}))
		}},
		inTurn{len(removeZones) > 0, func() error {
			return errOf(c.elb.DisableAvailabilityZonesForLoadBalancer(ctx, &elb.DisableAvailabilityZonesForLoadBalancerInput{LoadBalancerName: name, AvailabilityZones: removeZones}))
		}},
		inTurn{true, func() error { return setClassicSubnets(ctx, c, object, balancer) }},
		inTurn{object.Changed("SecurityGroups") && properties.Get("SecurityGroups").Len() > 0, func() error {
			return errOf(c.elb.ApplySecurityGroupsToLoadBalancer(ctx, fill(&elb.ApplySecurityGroupsToLoadBalancerInput{LoadBalancerName: name}, properties)))
		}},
		inTurn{due(object, "HealthCheck") && !properties.Get("HealthCheck").IsNull(), func() error {
			return errOf(c.elb.ConfigureHealthCheck(ctx, fill(&elb.ConfigureHealthCheckInput{LoadBalancerName: name}, properties)))
		}},
		inTurn{due(object, "AccessLoggingPolicy", "ConnectionDrainingPolicy", "ConnectionSettings", "CrossZone"), func() error {
			return errOf(c.elb.ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{LoadBalancerName: name, LoadBalancerAttributes: &types.LoadBalancerAttributes{
				AccessLog:              bound[*types.AccessLog](properties.Get("AccessLoggingPolicy")),
				ConnectionDraining:     bound[*types.ConnectionDraining](properties.Get("ConnectionDrainingPolicy")),
				ConnectionSettings:     bound[*types.ConnectionSettings](properties.Get("ConnectionSettings")),
				CrossZoneLoadBalancing: &types.CrossZoneLoadBalancing{Enabled: flag(properties, "CrossZone")},
			}}))
		}},
		inTurn{object.Changed("Listeners"), func() error { return setClassicListeners(ctx, c, object, balancer) }},
		inTurn{due(object, "AppCookieStickinessPolicy", "LBCookieStickinessPolicy", "Listeners"), func() error { return setCookiePolicies(ctx, c, object, balancer) }},
		inTurn{due(object, "Instances"), func() error {
			one := func(id string) []types.Instance { return []types.Instance{{InstanceId: &id}} }
			return reconcile(object, "Instances", column(balancer.Instances, func(instance types.Instance) *string { return instance.InstanceId }),
				func(id string) error {
					return errOf(c.elb.RegisterInstancesWithLoadBalancer(ctx, &elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: name, Instances: one(id)}))
				},
				func(id string) error {
					return errOf(c.elb.DeregisterInstancesFromLoadBalancer(ctx, &elb.DeregisterInstancesFromLoadBalancerInput{LoadBalancerName: name, Instances: one(id)}))
				})
		}},
	)
}

// setClassicSubnets attaches first, unless a new subnet is in the zone of an old one.
func setClassicSubnets(ctx context.Context, c *connection, object provider.Object, balancer types.LoadBalancerDescription) error {
	add, remove := memberChanges(object, "Subnets", balancer.Subnets)
	attach := inTurn{len(add) > 0, func() error {
		return errOf(c.elb.AttachLoadBalancerToSubnets(ctx, &elb.AttachLoadBalancerToSubnetsInput{LoadBalancerName: &object.ID, Subnets: add}))
	}}
	detach := inTurn{len(remove) > 0, func() error {
		return errOf(c.elb.DetachLoadBalancerFromSubnets(ctx, &elb.DetachLoadBalancerFromSubnetsInput{LoadBalancerName: &object.ID, Subnets: remove}))
	}}
	const clash = "multiple subnets in the same az"
	err := takeTurns(attach, detach)
	if says(err, clash) && detach.due {
		err = takeTurns(detach, attach)
	}
	if says(err, clash) {
		return provider.Transient.Errorf("%w", classify(err)) // the old one takes a moment to let go
	}
	return err
}

// setClassicListeners replaces those that differ, since none can be changed.
func setClassicListeners(ctx context.Context, c *connection, object provider.Object, balancer types.LoadBalancerDescription) error {
	var missing []value.Value
	for _, listener := range object.Properties.Get("Listeners").Items() {
		for _, name := range given(listener, "InstanceProtocol", "Protocol") {
			listener = with(listener, args{name: strings.ToUpper(listener.Get(name).Text())}) // as AWS gives it back
		}
		missing = append(missing, listener)
	}
	ours := bound[[]classicListener](value.List(everListed(object, "Listeners")...))
	for _, description := range balancer.ListenerDescriptions {
		live := orZero(description.Listener)
		if i := slices.IndexFunc(missing, func(listener value.Value) bool { return agrees(listener, live) }); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else if slices.ContainsFunc(ours, func(listener classicListener) bool { return listener.LoadBalancerPort == live.LoadBalancerPort }) {
			if _, err := c.elb.DeleteLoadBalancerListeners(ctx,
				&elb.DeleteLoadBalancerListenersInput{LoadBalancerName: &object.ID, LoadBalancerPorts: []int32{live.LoadBalancerPort}}); err != nil {
				return err
			}
		}
	}
	return each(missing, func(listener value.Value) error {
		return errOf(c.elb.CreateLoadBalancerListeners(ctx,
			&elb.CreateLoadBalancerListenersInput{LoadBalancerName: &object.ID, Listeners: []types.Listener{*fill(&types.Listener{}, listener)}}))
	})
}

// setCookiePolicies makes them anew if any has changed. A policy can be neither
// changed nor, while a listener has it, deleted.
func setCookiePolicies(ctx context.Context, c *connection, object provider.Object, balancer types.LoadBalancerDescription) error {
	assign := func(keep bool) func() error {
		return func() error {
			ever := bound[[]classicListener](value.List(everListed(object, "Listeners")...))
			return each(bound[[]classicListener](object.Properties.Get("Listeners")), func(listener classicListener) error {
				if !slices.ContainsFunc(ever, func(other classicListener) bool {
					return other.LoadBalancerPort == listener.LoadBalancerPort && len(other.PolicyNames) > 0
				}) {
					return nil
				}
				request := &elb.SetLoadBalancerPoliciesOfListenerInput{LoadBalancerName: &object.ID, LoadBalancerPort: listener.LoadBalancerPort, PolicyNames: []string{}}
				if keep {
					request.PolicyNames = append(request.PolicyNames, listener.PolicyNames...)
				}
				return errOf(c.elb.SetLoadBalancerPoliciesOfListener(ctx, request))
			})
		}
	}
	existing := slices.Concat(
		column(orZero(balancer.Policies).AppCookieStickinessPolicies, func(policy types.AppCookieStickinessPolicy) *string { return policy.PolicyName }),
		column(orZero(balancer.Policies).LBCookieStickinessPolicies, func(policy types.LBCookieStickinessPolicy) *string { return policy.PolicyName }))
	changed := object.Changed("AppCookieStickinessPolicy", "LBCookieStickinessPolicy")
	steps := []inTurn{{changed, assign(false)}}
	for _, property := range []string{"AppCookieStickinessPolicy", "LBCookieStickinessPolicy"} {
		for _, name := range among(existing, column(everListed(object, property), func(policy value.Value) *string { return text(policy, "PolicyName") })) {
			steps = append(steps, inTurn{changed, func() error {
				return errOf(c.elb.DeleteLoadBalancerPolicy(ctx, &elb.DeleteLoadBalancerPolicyInput{LoadBalancerName: &object.ID, PolicyName: &name}))
			}})
		}
		for _, policy := range object.Properties.Get(property).Items() {
			steps = append(steps, inTurn{changed || !slices.Contains(existing, policy.Get("PolicyName").Text()), func() error {
				if property == "AppCookieStickinessPolicy" {
					return errOf(c.elb.CreateAppCookieStickinessPolicy(ctx, fill(&elb.CreateAppCookieStickinessPolicyInput{LoadBalancerName: &object.ID}, policy)))
				}
				return errOf(c.elb.CreateLBCookieStickinessPolicy(ctx, fill(&elb.CreateLBCookieStickinessPolicyInput{LoadBalancerName: &object.ID}, policy)))
			}})
		}
	}
	return takeTurns(append(steps, inTurn{true, assign(true)})...)
}
