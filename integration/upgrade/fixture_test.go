package upgrade

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
)

// A fixture is an archive of a populated database, a backup of it, its tokens, and
// what the API said of it. Once its schema is released it is never made again.
const (
	fixtures        = "testdata"
	fixtureURL      = "http://127.0.0.1:1"
	fixturePassword = "made-up-password"
)

var fixtureEnv = []string{"BELAY_SECRET_KEY=" + strings.Repeat("f1", 32), "BELAY_PUBLIC_URL=" + fixtureURL}

// exchange is a request and its reply, in JSON.
type exchange struct {
	Method  string         `json:"method"`
	Request string         `json:"request"`
	Reply   map[string]any `json:"reply"`
}

func currentFixture(t *testing.T, dialect string) string {
	migrations, err := filepath.Glob("../../ent/migrations/" + dialect + "/*.sql")
	harness.Must(t, err)
	return filepath.Join(fixtures, fmt.Sprintf("schema-%d-%s.zip", len(migrations), dialect))
}

func signedURL(s *harness.Server, stack string) string {
	return strings.Replace(s.Outputs(stack)["Url"].(string), fixtureURL, s.URL, 1)
}

// narrowed returns got without the fields that want lacks, which a later version may add.
func narrowed(got, want any) any {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		kept := map[string]any{}
		for name := range want {
			kept[name] = narrowed(fields[name], want[name])
		}
		return kept
	case string:
		// Postgres keeps a time to the microsecond.
		then, notTime := time.Parse(time.RFC3339, want)
		if now, _ := time.Parse(time.RFC3339, fmt.Sprint(got)); notTime == nil && now.Sub(then).Abs() < time.Microsecond {
			return want
		}
	case []any:
		items, _ := got.([]any)
		for i := range min(len(items), len(want)) {
			items[i] = narrowed(items[i], want[i])
		}
	}
	return got
}

func unpack(t *testing.T, fixture string) (data string) {
	archive, err := zip.OpenReader(fixture)
	harness.Must(t, err)
	defer archive.Close()
	data = t.TempDir()
	harness.Must(t, os.CopyFS(data, archive))
	return data
}

func TestEveryEarlierDatabaseAndBackupOpensWhole(t *testing.T) {
	t.Parallel()
	all, err := filepath.Glob(fixtures + "/*.zip")
	harness.Must(t, err)
	if !slices.Contains(all, currentFixture(t, "sqlite")) || !slices.Contains(all, currentFixture(t, "postgres")) {
		t.Fatal("the current schema has no fixtures. Run `make fixtures`")
	}
	for _, fixture := range all {
		onPostgres := strings.HasSuffix(fixture, "postgres.zip")
		t.Run(filepath.Base(fixture)+"/in place", func(t *testing.T) {
			data, flags := unpack(t, fixture), []string{}
			if onPostgres {
				flags = []string{"--database-url", services.Postgres(t)}
				connection, err := pgx.Connect(t.Context(), flags[1])
				harness.Must(t, err)
				_, err = connection.Exec(t.Context(), harness.Read(t, filepath.Join(data, "postgres.sql")))
				harness.Must(t, err)
				harness.Must(t, connection.Close(t.Context()))
			}
			wantFixtureWhole(harness.StartIn(t, data, fixtureEnv, flags...), false)
		})
		t.Run(filepath.Base(fixture)+"/restored to the other dialect", func(t *testing.T) {
			data, flags := unpack(t, fixture), []string{}
			if !onPostgres {
				flags = []string{"--database-url", services.Postgres(t)}
			}
			if r := harness.Execute(t, fixtureEnv, append([]string{"restore", filepath.Join(data, "backup.zip"), "--data", data},
				flags...)...); r.Code != 0 {
				t.Fatal(r)
			}
			wantFixtureWhole(harness.StartIn(t, data, fixtureEnv, flags...), true)
		})
	}
}

func wantFixtureWhole(s *harness.Server, restored bool) {
	t := s.T
	var exchanges []exchange
	if harness.Must(t, json.Unmarshal([]byte(harness.Read(t, filepath.Join(s.Data, "replies.json"))), &exchanges)); len(exchanges) == 0 {
		t.Fatal("the fixture has no replies")
	}
	for _, e := range exchanges {
		got := s.Ask(e.Method, e.Request)
		if diff := cmp.Diff(any(e.Reply), narrowed(got, e.Reply)); diff != "" || got["code"] != nil {
			t.Errorf("%s %s has changed: %v\n%s", e.Method, e.Request, got["message"], diff)
		}
	}
	holder := func(name string) *harness.Server {
		return &harness.Server{T: t, URL: s.URL, Token: harness.Read(t, filepath.Join(s.Data, name+".token"))}
	}
	ada, busy := holder("ada"), holder("busy")
	if restored {
		harness.WantText(t, ada.Exits(2, "stack", "list").Stderr, "suspended")
		s.OK("token", "reinstate", "--all", "--all-projects", "--yes")
	}
	holder("gone").Exits(2, "stack", "list")
	harness.Send(t, http.MethodPut, signedURL(s, "web"), harness.SignalBody("SUCCESS", "second", "data"), http.StatusOK)
	busy.Exits(0, "stack", "cancel", "unfinished", "--yes")
	busy.WantStatus("unfinished", belayv1.Stack_ROLLBACK_COMPLETE)

	if plan := harness.Get(ada, &belayv1.Plan{}, "stack", "plan", "web"); !plan.GetNoChanges() {
		t.Errorf("an untouched stack would change: %v", plan)
	}
	salt := ada.OK("stack", "outputs", "web", "Salt", "--reveal")
	ada.OK("stack", "up", "web", "-p", "Title=third", "--yes")
	harness.WantText(t, ada.OK("stack", "outputs", "web", "--reveal"), "third", "admin:"+fixturePassword, strings.TrimSpace(salt))
	ada.OK("stack", "rollback", "held", "--yes")
	ada.OK("deployment", "run", "pi", "--yes")
	ada.OK("deployment", "destroy", "pi", "--yes")
	harness.WantText(t, ada.Exits(2, "stack", "destroy", "web", "--yes").Stderr, "importer")
	harness.WantText(t, ada.Exits(2, "stack", "destroy", "protected", "--yes").Stderr, "protected")
	for _, name := range []string{"importer", "web", "held", "restored", "failed", "stuck"} {
		ada.OK("stack", "destroy", name, "--yes")
	}
	var left []string
	for _, stack := range harness.Get(ada, &belayv1.ListStacksResponse{}, "stack", "list").GetStacks() {
		left = append(left, stack.GetName())
	}
	if !slices.Equal(left, []string{"aws", "openstack", "protected", "shell"}) {
		t.Errorf("the stacks left are %v", left)
	}
}
