package alarm

import (
	"fmt"
	"math"
	"slices"

	"github.com/belay-run/belay/server/internal/record"
)

// Verdict is what one period makes of an alarm.
type Verdict struct {
	State    record.AlarmState
	Reason   string
	Breaches int
}

// Judge evaluates one period, given how many before it breached the threshold.
func Judge(rule record.AlarmRule, breaches int, values []float64) Verdict {
	figure, ok := statistic(rule.Statistic, values)
	if !ok {
		return Verdict{State: record.InsufficientData, Reason: "No sample came in the last period."}
	}
	found := fmt.Sprintf("%s of %s was %.9g, against a threshold of %g.", rule.Statistic, rule.Metric, figure, rule.Threshold)
	breached := map[string]bool{
		"GreaterThanThreshold": figure > rule.Threshold, "GreaterThanOrEqualToThreshold": figure >= rule.Threshold,
		"LessThanThreshold": figure < rule.Threshold, "LessThanOrEqualToThreshold": figure <= rule.Threshold,
	}[rule.Comparison]
	breaches++
	switch {
	case !breached:
		return Verdict{State: record.AlarmOK, Reason: found}
	case breaches < rule.Periods:
		return Verdict{
			State:    record.AlarmOK,
			Reason:   fmt.Sprintf("%s That is %d of %d periods.", found, breaches, rule.Periods),
			Breaches: breaches,
		}
	}
	return Verdict{State: record.AlarmRaised, Reason: found, Breaches: breaches}
}

// statistic computes the named statistic. A count and a sum exist even with no values, and a heartbeat alarm relies on that.
func statistic(name string, values []float64) (figure float64, ok bool) {
	var sum float64
	for _, v := range values {
		sum = min(max(sum+v, -math.MaxFloat64), math.MaxFloat64) // an infinity could not be stored
	}
	switch {
	case name == "SampleCount":
		return float64(len(values)), true
	case name == "Sum":
		return sum, true
	case len(values) == 0:
		return 0, false
	case name == "Minimum":
		return slices.Min(values), true
	case name == "Maximum":
		return slices.Max(values), true
	}
	return sum / float64(len(values)), true
}

// Matches reports whether a sample is for an alarm.
func Matches(a *record.Alarm, sample record.Sample) bool {
	if sample.Metric != a.Metric {
		return false
	}
	if sample.Alarm != "" {
		return sample.Alarm == a.Name || sample.Alarm == a.Path
	}
	for name, wanted := range a.Dimensions {
		if given, ok := sample.Dimensions[name]; !ok || given != wanted {
			return false
		}
	}
	return true
}
