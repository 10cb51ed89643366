package cloudformation

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

var (
	deletionPolicies = []string{"Delete", "Retain", "RetainExceptOnCreate", "Snapshot"}
	replacePolicies  = []string{"Delete", "Retain", "Snapshot"}
	updatePolicyKeys = []string{
		"AutoScalingInstanceRefresh", "AutoScalingReplacingUpdate", "AutoScalingRollingUpdate", "AutoScalingScheduledAction",
		"CodeDeployLambdaAliasUpdate", "EnableVersionUpgrade", "StartAfterUpdate", "StopBeforeUpdate", "UseOnlineResharding",
	}
)

// defaultDeletionPolicy keeps CloudFormation's one exception, on which the
// owner of a database may be relying.
func defaultDeletionPolicy(r *template.Resource) template.Policy {
	_, inCluster := r.PropertyPlaces["DBClusterIdentifier"]
	if r.Type == "AWS::RDS::DBCluster" || r.Type == "AWS::RDS::DBInstance" && !inCluster {
		return template.Snapshot
	}
	return template.Delete
}

func (b *binder) policy(e *expr, s *scope, fallback template.Policy, allowed []string) template.Policy {
	if e == nil {
		return fallback
	}
	for _, branch := range branches(e.node) {
		// A typo in a branch not taken today would be found on the worst day.
		if b.checking && branch != e.node && s == nil && branch.IsScalar() {
			b.checkPolicy(branch, branch.Text, allowed)
		}
	}
	v := b.settle(e, s, e.node.Key)
	if v.IsNull() && e.literal == nil {
		return fallback
	}
	name, known := b.name(e.node, v, e.node.Key)
	if !known || !b.checkPolicy(e.node, name, allowed) || name == "Delete" {
		return template.Delete
	}
	return template.Policy(name)
}

func (b *binder) checkPolicy(n *document.Node, name string, allowed []string) bool {
	ok := slices.Contains(allowed, name)
	if !ok {
		b.errorf(n, "%q is not one of %s.%s", name, strings.Join(allowed, ", "), b.suggest(name, among(allowed...)))
	}
	return ok
}

// policyBlock parses a CreationPolicy or an UpdatePolicy.
func (p *parser) policyBlock(n *document.Node, keys ...string) *expr {
	for _, branch := range branches(n) {
		p.record(branch, "this policy", "key", keys...)
	}
	return p.expr(n)
}

func (b *binder) bindPolicyBlock(e *expr, s *scope) template.Expr {
	if e == nil {
		return nil
	}
	t := b.bind(e, s)
	if v, ok := settled(t); ok && v.Kind() == value.KindNull {
		return nil
	}
	return publish(t)
}
