package record

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Signal is a message to a resource. One with the ID of an earlier one overwrites it.
type Signal struct {
	ID     string      `json:"id"`
	Failed bool        `json:"failed,omitempty"`
	Reason string      `json:"reason,omitempty"`
	Data   value.Value `json:"data,omitzero"`
	// PhysicalID is what a custom resource's provider calls its object.
	PhysicalID string    `json:"physicalId,omitempty"`
	Time       time.Time `json:"time"`
}

// Expectation is the signals that a resource's CreationPolicy waits for.
type Expectation struct {
	Count int `json:"count"`
	// Tolerated is how many of Count may be failures, or may never come.
	Tolerated int           `json:"tolerated,omitempty"`
	Timeout   time.Duration `json:"timeout"`
}

// Judge says how a wait that began at start stands. A signal counts if it came
// in time, however late it is looked at, so a restart fails no wait.
func (expected Expectation) Judge(signals []Signal, start, now time.Time) (phase provider.Phase, reason string) {
	deadline := start.Add(expected.Timeout)
	var successes int
	var failures []string
	for _, signal := range signals {
		switch {
		case signal.Time.After(deadline):
		case signal.Failed && signal.Reason == "":
			failures = append(failures, "no reason from "+signal.ID)
		case signal.Failed:
			failures = append(failures, signal.Reason)
		default:
			successes++
		}
	}
	enough := successes >= expected.Count-expected.Tolerated
	switch late := now.After(deadline); {
	case len(failures) > expected.Tolerated:
		return provider.Failed, "it was sent FAILURE: " + strings.Join(failures, ";")
	case enough && (late || successes+len(failures) >= expected.Count):
		return provider.Ready, ""
	case late:
		return provider.Failed, fmt.Sprintf(
			"it timed out after %s, with %d of %d signals received", expected.Timeout, successes, expected.Count)
	}
	return provider.Pending, ""
}

// Reaction is what a signal or an alarm asks of a stack. Its operation applies
// the committed revision again, with these differences.
type Reaction struct {
	// Resizes are by the path of the group.
	Resizes map[string]Resize `json:"resizes,omitempty"`
	// Restart holds the IDs of the rows to delete first, so that they are made anew.
	Restart []string `json:"restart,omitempty"`
}

// Resize is a group's next size, and the cooldown that follows it.
type Resize struct {
	Size     int           `json:"size"`
	Cooldown time.Duration `json:"cooldown,omitempty"`
}

// Membership is what the row of a scaling group remembers. It becomes live at a
// commit like the rest of the row, so a rollback finds the size to go back to.
type Membership struct {
	// Members are numbers, oldest first. Next has never been a member.
	Members []int `json:"members"`
	Next    int   `json:"next"`

	Min      int           `json:"min"`
	Max      int           `json:"max"`
	Desired  *int          `json:"desired,omitempty"`
	Cooldown time.Duration `json:"cooldown,omitempty"`
	// CoolsUntil is when policies may act again.
	CoolsUntil time.Time `json:"coolsUntil,omitzero"`
	// Definition is a digest of what the members are made from.
	Definition string `json:"definition"`
}
