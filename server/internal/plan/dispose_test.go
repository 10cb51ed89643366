package plan_test

import (
	"testing"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// A trait turns the row of a plain live object into something else.
type trait func(*record.Resource)

func standing(s record.Standing) trait   { return func(r *record.Resource) { r.Standing = s } }
func stage(s record.Stage) trait         { return func(r *record.Resource) { r.Stage = s } }
func policy(p template.Policy) trait     { return func(r *record.Resource) { r.DeletionPolicy = p } }
func uses(ids ...string) trait           { return func(r *record.Resource) { r.DependsOn = ids } }
func at(path string) trait               { return func(r *record.Resource) { r.Path = path } }
func neverReady(r *record.Resource)      { r.Object.WasReady = false }
func protectedByUser(r *record.Resource) { r.ProtectedByUser = true }
func borrowed(r *record.Resource)        { r.Imported, r.Borrowed = true, true }
func toRetain(r *record.Resource)        { r.Retain = true }
func markedToKeep(r *record.Resource)    { r.Object.Mark.Keep = true }

func rowWith(id string, traits ...trait) *record.Resource {
	row := &record.Resource{
		ID: id, Path: "Nest/A", Standing: record.Live, Stage: record.Ready, DeletionPolicy: template.Delete,
		Object: provider.Object{WasReady: true},
	}
	for _, apply := range traits {
		apply(row)
	}
	return row
}

func TestTheFateOfAnUnwantedObject(t *testing.T) {
	var (
		plain    = plan.Circumstances{}
		listed   = plan.Circumstances{RetainListed: []string{"Nest"}}
		results  = plan.Circumstances{KeptForResults: "It has results."}
		occupied = plan.Circumstances{Occupant: rowWith("job")}

		provisional, obsolete, leftover = standing(record.Provisional), standing(record.Obsolete), standing(record.Leftover)
	)
	for rule, c := range map[string]struct {
		traits        []trait
		circumstances plan.Circumstances
		want          plan.Fate
	}{
		"a plain object goes":                           {nil, plain, plan.Delete},
		"its policy retains it":                         {[]trait{policy(template.Retain)}, plain, plan.Retain},
		"but not if it never held anything":             {[]trait{policy(template.Retain), stage(record.Broken), neverReady}, plain, plan.Delete},
		"RetainExceptOnCreate retains a live object":    {[]trait{policy(template.RetainExceptOnCreate)}, plain, plan.Retain},
		"but not one that never committed":              {[]trait{policy(template.RetainExceptOnCreate), provisional}, plain, plan.Delete},
		"a replaced object goes by the commit's choice": {[]trait{policy(template.Retain), obsolete}, plain, plan.Delete},
		"which may be to retain it":                     {[]trait{obsolete, toRetain}, plain, plan.Retain},
		"listing a nest retains what is in it":          {nil, listed, plan.Retain},
		"a name that only starts alike does not":        {[]trait{at("Nested")}, listed, plan.Delete},
		"results are kept":                              {nil, results, plan.Retain},
		"a scan heeds the mark":                         {[]trait{stage(record.Found), markedToKeep}, plain, plan.Retain},
		"protection refuses":                            {[]trait{protectedByUser}, plain, plan.Refuse},
		"even where a policy would retain":              {[]trait{protectedByUser, policy(template.Retain)}, plain, plan.Refuse},
		"unless the user asks to retain":                {[]trait{protectedByUser}, listed, plan.Retain},
		"an import that never committed is undone":      {[]trait{borrowed, provisional, policy(template.Retain)}, listed, plan.Release},
		"what was never made is not listed":             {[]trait{stage(record.Rejected), neverReady}, listed, plan.Delete},
		"a retried leftover goes despite its policy":    {[]trait{leftover, policy(template.Retain)}, plain, plan.Delete},
		"a workspace waits for its job":                 {nil, occupied, plan.Postpone},
		"and a retry of it alone fails":                 {[]trait{leftover}, occupied, plan.GiveUp},
		"nothing is tried once time is up":              {nil, plan.Circumstances{OutOfTime: true}, plan.GiveUp},
	} {
		got := plan.Dispose(rowWith("a", c.traits...), c.circumstances)
		if got.Fate != c.want {
			t.Errorf("%s: got %+v, want the fate %d", rule, got, c.want)
		}
		if stays := got.Fate == plan.Retain; stays != (got.IfForced == record.Retained) || stays && got.Why == "" {
			t.Errorf("%s: exactly what is retained must stay so under force, and say why: %+v", rule, got)
		}
	}
}

func TestWhatWasToStayIsNotListedAsForcedWhenTimeIsUp(t *testing.T) {
	got := plan.Dispose(rowWith("a", policy(template.Retain)), plan.Circumstances{OutOfTime: true})
	if got.Fate != plan.GiveUp || got.IfForced != record.Retained {
		t.Errorf("got %+v", got)
	}
}
