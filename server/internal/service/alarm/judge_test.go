package alarm_test

import (
	"testing"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/alarm"
)

func TestStatisticsAndComparisons(t *testing.T) {
	t.Parallel()
	for statistic, figure := range map[string]float64{"Average": 3, "Minimum": 1, "Maximum": 6, "Sum": 9, "SampleCount": 3} {
		// Whether it breaches a threshold just below the figure, at it, and just above.
		for comparison, breaches := range map[string][3]bool{
			"GreaterThanThreshold": {true, false, false}, "GreaterThanOrEqualToThreshold": {true, true, false},
			"LessThanThreshold": {false, false, true}, "LessThanOrEqualToThreshold": {false, true, true},
		} {
			for i, want := range breaches {
				rule := record.AlarmRule{Statistic: statistic, Comparison: comparison, Threshold: figure + float64(i-1)/2, Periods: 1}
				if got := alarm.Judge(rule, 0, []float64{2, 6, 1}); (got.State == record.AlarmRaised) != want {
					t.Errorf("%s %s %g gave %+v", statistic, comparison, rule.Threshold, got)
				}
			}
		}
	}
}

func TestOnlyACountAndASumJudgeSilence(t *testing.T) {
	t.Parallel()
	for statistic, want := range map[string]record.AlarmState{
		"Average": record.InsufficientData, "Minimum": record.InsufficientData, "Maximum": record.InsufficientData,
		"Sum": record.AlarmRaised, "SampleCount": record.AlarmRaised,
	} {
		if got := alarm.Judge(record.AlarmRule{Statistic: statistic, Comparison: "LessThanThreshold", Threshold: 1, Periods: 1}, 0, nil); got.State != want {
			t.Errorf("%s gave %+v", statistic, got)
		}
	}
}

func TestBreachesMustComeInARow(t *testing.T) {
	t.Parallel()
	rule := record.AlarmRule{Statistic: "Maximum", Comparison: "GreaterThanThreshold", Threshold: 5, Periods: 2}
	var verdict alarm.Verdict
	for i, values := range [][]float64{{9}, {1}, {9}, nil, {9}, {9}, {9}} {
		if verdict = alarm.Judge(rule, verdict.Breaches, values); (verdict.State == record.AlarmRaised) != (i >= 5) {
			t.Errorf("period %d gave %+v", i, verdict)
		}
	}
}

func TestMatches(t *testing.T) {
	t.Parallel()
	a := &record.Alarm{Path: "high", AlarmRule: record.AlarmRule{Name: "web-high", Metric: "Load", Dimensions: map[string]string{"Group": "a"}}}
	for _, c := range []struct {
		rule   string
		sample record.Sample
		want   bool
	}{
		{"it may have more dimensions", record.Sample{Metric: "Load", Dimensions: map[string]string{"Group": "a", "Host": "x"}}, true},
		{"it may not lack one", record.Sample{Metric: "Load"}, false},
		{"nor differ in one", record.Sample{Metric: "Load", Dimensions: map[string]string{"Group": "b"}}, false},
		{"unless it names the alarm", record.Sample{Metric: "Load", Alarm: "web-high"}, true},
		{"one for another alarm is not for this", record.Sample{Metric: "Load", Alarm: "low", Dimensions: map[string]string{"Group": "a"}}, false},
		{"the metric always counts", record.Sample{Metric: "Disk", Alarm: "high"}, false},
	} {
		if got := alarm.Matches(a, c.sample); got != c.want {
			t.Errorf("%s: got %t", c.rule, got)
		}
	}
}
