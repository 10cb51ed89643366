package record

import (
	"time"

	"github.com/belay-run/belay/server/internal/platform/remedy"
)

// AlarmState is what an alarm last found, named as in the API.
type AlarmState string

// The states.
const (
	AlarmOK          AlarmState = "OK"
	AlarmRaised      AlarmState = "ALARM"
	InsufficientData AlarmState = "INSUFFICIENT_DATA"
)

// AlarmRule is an alarm as its template declares it.
type AlarmRule struct {
	Name       string            `json:"name"`
	Metric     string            `json:"metric"`
	Dimensions map[string]string `json:"dimensions,omitempty"`
	Statistic  string            `json:"statistic"`
	Comparison string            `json:"comparison"`
	Threshold  float64           `json:"threshold"`
	Period     time.Duration     `json:"period"`
	// Periods is how many in a row must breach the threshold.
	Periods int `json:"periods"`
	// Actions holds the IDs of the rows to signal in each state.
	Actions map[AlarmState][]string `json:"actions,omitempty"`
}

// Alarm is the rule and the state of an alarm resource, whose row has its ID.
type Alarm struct {
	ID      string `json:"id"`
	Project string `json:"project"`
	StackID string `json:"stackId"`
	Path    string `json:"path"`
	AlarmRule

	State  AlarmState `json:"state"`
	Reason string     `json:"reason,omitempty"`
	// Remedies are the ways out that Reason speaks of.
	Remedies []remedy.Remedy `json:"remedies,omitempty"`
	Since    time.Time       `json:"since"`
	// Breaches counts the periods in a row that have breached the threshold.
	Breaches int `json:"breaches,omitempty"`
	// Due is when the current period ends.
	Due time.Time `json:"due"`
	// OperationID is the last operation that it started.
	OperationID string `json:"operationId,omitempty"`
	// Waiting is since when its actions have found the stack busy with another.
	Waiting time.Time `json:"waiting,omitzero"`
	// Readings are the latest, oldest first.
	Readings []Reading `json:"readings,omitempty"`
}

// Reading is the statistic of the period that ended at Time.
type Reading struct {
	Time  time.Time `json:"time"`
	Value float64   `json:"value"`
}

// Sample is one measurement.
type Sample struct {
	Metric     string
	Value      float64
	Dimensions map[string]string
	// Alarm, if set, is the name or the path of the only alarm that it is for.
	Alarm string
}
