package deployment

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/template"
)

// Review says what a plan's list of changes does not: what becomes of results
// and reverts, or that a cluster which was asked for would not be moved to.
func (o owner) Review(p *stack.Proposal, revision *record.Revision) error {
	warn := func(format string, args ...any) {
		p.Warnings = append(p.Warnings, template.Place{}.Warningf(format, args...))
	}
	if err := o.reviewResults(p, revision.Consent.DeleteResults); err != nil {
		return err
	}
	for _, alias := range slices.Sorted(maps.Keys(revision.Targets)) {
		cluster := revision.Targets[alias]
		chosen := slices.ContainsFunc(o.targets, func(c stack.TargetChoice) bool {
			return c.Target == cluster.Target && cmp.Or(c.Alias, cluster.Kind) == alias
		})
		if !chosen || !hpc.IsCluster(cluster.Kind) {
			continue
		}
		switch use := o.useOf(cluster, p.Bindings); {
		case use.inPlace:
			warn("%s is the same login as the target that it replaces, so the workspaces stay where they are, whatever its base-dir.",
				cluster.Target)
		case use.gains, len(use.elsewhere) == 0 && use.holds:
		case o.installed != nil && o.installed.Targets[alias].Target != cluster.Target && !use.undecided:
			return refusal.Invalid.Errorf("field", "spec.targets",
				"nothing would move to %s, since nothing uses the alias %q%s. "+
					"To move a cluster's work, bind the target to the alias of that cluster.",
				cluster.Target, alias, o.whereabouts(use.elsewhere)).
				With(remedy.AliasTarget.OnTarget(cluster.Target))
		case !use.holds && !use.undecided:
			warn("nothing is deployed to %s%s.", cluster.Target, o.whereabouts(use.elsewhere))
		}
	}
	return nil
}

// use is what a plan makes of one cluster.
type use struct {
	// holds is set if the plan has something on the cluster, and gains if that was not on it before. inPlace is
	// set if what it gains does not move, because only the name of its target changes.
	holds, gains, inPlace bool
	// undecided is set if some resources are known only after apply.
	undecided bool
	// elsewhere names the other clusters that are used. A simulated one is "".
	elsewhere map[string]bool
}

func (o owner) useOf(cluster record.Binding, planned map[string]record.Binding) use {
	u := use{elsewhere: map[string]bool{}}
	for path, binding := range planned {
		switch was := o.placed[path]; {
		case binding.Kind == "":
			u.undecided = true
		case binding.Target == cluster.Target:
			u.holds = true
			u.gains = u.gains || was.Target != binding.Target
			u.inPlace = u.inPlace || was.Target != binding.Target && was.Kind == binding.Kind && was.Account == binding.Account
		case hpc.IsCluster(binding.Kind), binding.Kind == provider.Simulated:
			u.elsewhere[binding.Target] = true
		}
	}
	return u
}

// whereabouts returns a clause that says where the work is instead.
func (o owner) whereabouts(clusters map[string]bool) string {
	var places []string
	if clusters[""] {
		places = append(places, "simulated")
	}
	if o.installed != nil {
		for _, alias := range slices.Sorted(maps.Keys(o.installed.Targets)) {
			if name := o.installed.Targets[alias].Target; clusters[name] {
				places = append(places, fmt.Sprintf("on %s=%s", alias, name))
			}
		}
	}
	if len(places) == 0 {
		return ""
	}
	return ": the work is " + strings.Join(places, ", ")
}
