package plan

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

const waitConditionType = "AWS::CloudFormation::WaitCondition"

// readPolicies reads a resource's CreationPolicy and UpdatePolicy, and refuses
// what they ask for and would not get.
func (s *Scope) readPolicies(d *Desired) error {
	var policies [2]value.Value
	for i, policy := range []template.Expr{d.Resource.CreationPolicy, d.Resource.UpdatePolicy} {
		if policy == nil {
			continue
		}
		var err error
		if policies[i], err = policy.Eval(s); err != nil {
			return err
		}
	}
	creation, update := policies[0], policies[1]
	d.updatePolicy = update
	if update.Len() > 0 && !d.Type.TakesUpdatePolicy && groupForms[d.Type.Name].rollingPolicy == "" {
		return fmt.Errorf("Belay does not support UpdatePolicy on %s. Remove it", d.ShownType())
	}
	if creation.Len() > 0 && IsNest(d.Type.Name) {
		return fmt.Errorf("Belay does not support CreationPolicy on %s. Remove it", d.ShownType())
	}
	if err := d.readCreationPolicy(creation); err != nil {
		return err
	}
	if d.Type.Name == waitConditionType && d.Spec.Properties.Get("Handle").IsNull() && d.Resource.CreationPolicy == nil {
		return errors.New("it would wait for nothing. Give it a Handle and a Timeout, or a CreationPolicy")
	}
	return s.readGroup(d, update)
}

func (d *Desired) readCreationPolicy(policy value.Value) error {
	signal, share := policy.Get("ResourceSignal"), policy.Get("AutoScalingCreationPolicy")
	count, countErr := wholeNumber(signal, "Count", 1, 0, maxGroupSize)
	percent, percentErr := wholeNumber(share, "MinSuccessfulInstancesPercent", 100, 0, 100)
	timeout, timeoutErr := duration(signal, "Timeout", 5*time.Minute, 12*time.Hour)
	if !signal.IsNull() {
		// CloudFormation rounds the number that must succeed to the nearest.
		d.Expects = record.Expectation{Count: count, Tolerated: count - (count*percent+50)/100, Timeout: timeout}
	}
	return cmp.Or(onlyKeys(policy, "CreationPolicy", "ResourceSignal", "AutoScalingCreationPolicy"), onlyKeys(signal, "ResourceSignal", "Count", "Timeout"),
		onlyKeys(share, "AutoScalingCreationPolicy", "MinSuccessfulInstancesPercent"), countErr, percentErr, timeoutErr)
}

// warnOfSignals tells whoever is about to create a resource what it will wait for.
func (p *planner) warnOfSignals(d *Desired) {
	if d.Expects.Count > 0 {
		p.problems = append(p.problems, d.Resource.Place.Warningf(
			"its CreationPolicy waits %s for a signal, and cfn-signal reaches only AWS's own service. "+
				"Send it with `belay stack signal %s %s` (%d needed), or pass --skip-signals.", d.Expects.Timeout, d.Spec.Mark.StackName, d.Path, d.Expects.Count))
	}
}

// externalize turns a resource with an external ID into one that is only read.
func (s *Scope) externalize(d *Desired) template.Expr {
	if d.Resource.ExternalID == "" || IsNest(d.Resource.Type) {
		return d.Resource.Properties
	}
	resource := *d.Resource
	served, _ := s.Source.Types.Type(provider.External(resource.Type))
	resource.WrittenType = d.ShownType()
	d.Resource, d.Type, d.DeletionPolicy, d.UpdateReplacePolicy = &resource, served.Type, template.Delete, template.Delete
	return template.Constant{Value: value.Map(map[string]value.Value{provider.ExternalID: value.String(resource.ExternalID)})}
}

// checkExternal refuses to refer to an object that the same change would delete.
func (p *planner) checkExternal(d *Desired) {
	if d.Resource.ExternalID == "" {
		return
	}
	for _, row := range p.rows.At(d.Path) {
		if row.Object.ID == d.Resource.ExternalID && !provider.IsExternal(row.Type) {
			p.problems = append(p.problems, d.Resource.Place.Errorf(
				"this stack made %s, and would delete it. Remove the resource with the deletion policy Retain first, then refer to it by external_id.", row.Object.ID))
		}
	}
}

// wholeNumber returns fallback for a setting that is absent or unknown.
func wholeNumber(settings value.Value, key string, fallback, least, most int) (int, error) {
	given := settings.Get(key)
	if given.IsNull() || given.IsUnknown() {
		return fallback, nil
	}
	n, ok := given.AsInt()
	if !ok || n < int64(least) || n > int64(most) {
		return fallback, fmt.Errorf("%s must be a whole number from %d to %d, but is %s", key, least, most, given)
	}
	return int(n), nil
}

var isoDuration = regexp.MustCompile(`^PT(?:(\d{1,6})H)?(?:(\d{1,6})M)?(?:(\d{1,6})S)?$`)

// duration takes seconds, or the form PT1H30M.
func duration(settings value.Value, key string, fallback, most time.Duration) (time.Duration, error) {
	given := settings.Get(key)
	if given.IsNull() || given.IsUnknown() {
		return fallback, nil
	}
	total, ok := given.AsFloat()
	if parts := isoDuration.FindStringSubmatch(given.Text()); parts != nil && given.Text() != "PT" {
		for _, part := range parts[1:] {
			n, _ := strconv.Atoi(part) // 0 if absent
			total, ok = total*60+float64(n), true
		}
	}
	if !ok || total < 0 || total > most.Seconds() {
		return fallback, fmt.Errorf("%s must be a time of at most %s, such as PT5M, but is %s", key, most, given)
	}
	return seconds(value.Float(total)), nil
}

func seconds(v value.Value) time.Duration {
	n, _ := v.AsFloat()
	return time.Duration(n * float64(time.Second))
}
