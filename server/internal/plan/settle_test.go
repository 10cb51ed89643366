package plan_test

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

func TestWhatTheEndOfAPassMakesOfEachRow(t *testing.T) {
	provisional, retain := standing(record.Provisional), policy(template.Retain)
	replacement := []*record.Resource{rowWith("old"), rowWith("new", provisional)}
	choose := func(id string) plan.Selection { return plan.Selection{"Nest/A": {ID: id}} }
	for rule, c := range map[string]struct {
		rows      []*record.Resource
		selection plan.Selection
		verdict   plan.Verdict
		want      string
	}{
		"a commit swaps old and new": {replacement, choose("new"), plan.Committed, "old obsolete, new live"},
		"a rollback drops the new":   {replacement, choose("old"), plan.RolledBack, "old live, new obsolete"},
		"UpdateReplacePolicy retains the replaced": {
			replacement, plan.Selection{"Nest/A": {ID: "new", RetainReplaced: true}}, plan.Committed, "old obsolete retained, new live",
		},
		"DeletionPolicy does not": {
			[]*record.Resource{rowWith("old", retain), rowWith("new", provisional)}, choose("new"), plan.Committed, "old obsolete, new live",
		},
		"but it retains the removed":                           {[]*record.Resource{rowWith("old", retain)}, nil, plan.Committed, "old obsolete retained"},
		"a failed rollback leaves alone what it did not reach": {replacement, nil, plan.PartlyRolledBack, "old live, new obsolete"},
		"a rollback keeps a retained new object on record, with what it uses": {
			[]*record.Resource{
				rowWith("vpc", provisional, at("Vpc")), rowWith("db", provisional, at("Db"), retain, uses("vpc")), rowWith("app", provisional, at("App"), uses("db")),
			},
			nil, plan.RolledBack, "vpc provisional, db provisional, app obsolete",
		},
	} {
		t.Run(rule, func(t *testing.T) {
			changes := map[string]plan.Settlement{}
			for _, settled := range plan.Settle(c.rows, c.selection, c.verdict) {
				changes[settled.ID] = settled
			}
			var got []string
			for _, row := range c.rows {
				if settled, changed := changes[row.ID]; changed {
					row = settled.Apply(row)
				}
				line := row.ID + " " + string(row.Standing)
				if row.Retain && row.Standing == record.Obsolete {
					line += " retained"
				}
				got = append(got, line)
			}
			if got := strings.Join(got, ", "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
