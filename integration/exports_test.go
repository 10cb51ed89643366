package integration

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/services"
	belay "github.com/belay-run/belay/sdk/go"
)

// inRegion returns the same account in another region.
func inRegion(account services.Account, region string) services.Account {
	account.Region = region
	return account
}

// startInThreePlaces starts a server with the targets east and west of one account,
// and other, which is in another account.
func startInThreePlaces(t *testing.T) (s *server, east, west services.Account) {
	s, east = start(t), inRegion(services.MotoAccount(t), "us-east-1")
	west = inRegion(east, "us-west-2")
	s.addTarget("east", "aws", east.Settings())
	s.addTarget("west", "aws", west.Settings())
	s.addTarget("other", "aws", inRegion(services.MotoAccount(t), "eu-west-1").Settings())
	return s, east, west
}

const (
	exportsItsRegion = "Resources: {}\nOutputs: {Out: {Value: !Ref AWS::Region, Export: {Name: place}}}"
	importsThePlace  = "Resources: {}\nOutputs: {Got: {Value: !ImportValue place}}"
)

func TestANestedStackIsToldItsOwnTargetsPlace(t *testing.T) {
	t.Parallel()
	s, _, _ := startInThreePlaces(t)
	const whereabouts = `!Join [" ", [!Ref AWS::Region, !Select [0, !GetAZs ""], !Ref AWS::AccountId]]`
	file := write(t, "root.yaml", `
Resources:
  Far: {Type: AWS::CloudFormation::Stack, Metadata: {Belay: {Target: far}}, Properties: {TemplateURL: inner.yaml}}
  Near: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: inner.yaml}}
Outputs:
  Far: {Value: !GetAtt Far.Outputs.Place}
  Near: {Value: !GetAtt Near.Outputs.Place}
`, "inner.yaml", "Resources: {}\nOutputs: {Place: {Value: "+whereabouts+", Export: {Name: place}}}")
	s.ok("stack", "up", "s", "-f", file, "--target", "east", "--target", "far=other", "--yes")

	outputs := s.outputs("s")
	far, near := strings.Fields(outputs["Far"].(string)), strings.Fields(outputs["Near"].(string))
	if far[0] != "eu-west-1" || far[1] != "eu-west-1a" || near[0] != "us-east-1" || near[1] != "us-east-1a" || far[2] == near[2] {
		t.Errorf("the nested stacks were told %q and %q", far, near)
	}
	s.ok("stack", "up", "importer", "-f", template(t, importsThePlace), "--target", "other", "--yes")
	if got := s.outputs("importer")["Got"]; got != outputs["Far"] {
		t.Errorf("the import is %v", got)
	}
	// With two places and no default, any answer would be a guess.
	wantText(t, s.exits(2, "stack", "plan", "torn", "-f", template(t, exportsItsRegion), "--target", "a=east", "--target", "b=west").stderr,
		"could be on east or on west")
}

func TestExportsBelongToOneAccountAndRegion(t *testing.T) {
	t.Parallel()
	s, _, _ := startInThreePlaces(t)
	exporter, importer := template(t, exportsItsRegion), template(t, importsThePlace)
	s.ok("stack", "up", "east-out", "-f", exporter, "--target", "east", "--yes")
	for _, target := range []string{"west", "other"} {
		wantText(t, s.exits(2, "stack", "plan", "in", "-f", importer, "--target", target).stderr, "does not cross accounts or regions")
	}
	wantText(t, s.exits(2, "stack", "plan", "rival", "-f", exporter, "--target", "east").stderr, "east-out already exports")

	s.ok("stack", "up", "west-out", "-f", exporter, "--target", "west", "--yes")
	s.ok("stack", "up", "west-in", "-f", importer, "--target", "west", "--yes")
	if got := s.outputs("west-in")["Got"]; got != "us-west-2" {
		t.Errorf("the import is %v", got)
	}
	wantText(t, s.exits(2, "stack", "plan", "nowhere", "-f", importer).stderr, "exported in 2 accounts or regions")

	var listed []string
	for export, err := range belay.All(t.Context(), s.client.Stacks.ListExports, &belayv1.ListExportsRequest{PageSize: 1}, (*belayv1.ListExportsResponse).GetExports) {
		must(t, err)
		listed = append(listed, fmt.Sprint(path.Base(export.GetScope()), export.GetImportedBy()))
	}
	if want := []string{"us-east-1[]", "us-west-2[west-in]"}; !slices.Equal(listed, want) {
		t.Errorf("the exports are %q, and should be %q", listed, want)
	}
	wantText(t, s.exits(2, "stack", "destroy", "west-out", "--yes").stderr, "imported by west-in")
	s.ok("stack", "destroy", "east-out", "--yes")
}

func TestADeleteFirstCannotPullAnExportFromUnderItsImporter(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s := a.server()
	s.ok("stack", "up", "net", "--target", "aws", "-p", "Block=10.0.0.0/16", "--yes", "-f", template(t, `
Parameters: {Block: {Type: String}}
Resources: {Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: !Ref Block}}}
Outputs: {Id: {Value: !Ref Vpc, Export: {Name: place}}}`))
	s.ok("stack", "up", "app", "-f", template(t, importsThePlace), "--target", "aws", "--yes")
	a.note()

	change := []string{"stack", "up", "net", "-p", "Block=10.1.0.0/16", "--delete-first", "Vpc", "--yes"}
	wantText(t, s.exits(2, change...).stderr, `"place" is imported by app`, "deletes Vpc before it commits")
	a.wantAsNoted()
	s.ok("stack", "destroy", "app", "--yes")
	s.ok(change...)
}

func TestImportsCannotFormACycle(t *testing.T) {
	t.Parallel()
	s := start(t)
	link := func(exported, imported string) string {
		text := "Resources: {}\nOutputs:\n  Out: {Value: x, Export: {Name: " + exported + "}}\n"
		if imported != "" {
			text += "  In: {Value: !ImportValue " + imported + "}\n"
		}
		return template(t, text)
	}
	s.ok("stack", "up", "a", "-f", link("a", ""), "--yes")
	s.ok("stack", "up", "b", "-f", link("b", "a"), "--yes")
	s.ok("stack", "up", "c", "-f", link("c", "b"), "--yes")
	for _, other := range []string{"b", "c"} {
		wantText(t, s.exits(2, "stack", "up", "a", "-f", link("a", other), "--yes").stderr, "exported by "+other, "cycle")
	}
	for _, name := range []string{"c", "b", "a"} {
		s.ok("stack", "destroy", name, "--yes")
	}
}

func TestARestartCannotPullAnExportFromUnderItsImporter(t *testing.T) {
	t.Parallel()
	s := start(t, "--allow-local-exec")
	s.ok("stack", "up", "db", "--yes", "-f", template(t, `
Resources:
  Db: {Type: Belay::Local::Command, Properties: {Create: "echo x >>log; wc -l <log"}}
  Restarter: {Type: OS::Heat::HARestarter, Properties: {InstanceId: !Ref Db}}
  Cache: {Type: Belay::Local::Command, Properties: {Create: "true"}}
  Harmless: {Type: OS::Heat::HARestarter, Properties: {InstanceId: !Ref Cache}}
Outputs: {Url: {Value: {"Fn::Base64": !Sub "http://${Db.Stdout}/"}, Export: {Name: place}}}`))
	s.ok("stack", "up", "app", "-f", template(t, importsThePlace), "--yes")

	wantText(t, s.try("stack", "signal", "db", "Restarter", "--yes").String(), `"place", which is imported by app`)
	if log := read(t, s.local("log")); log != "x\n" {
		t.Errorf("the instance was made again: %q", log)
	}
	cache := s.resources("db")["Cache"].GetId()
	s.ok("stack", "signal", "db", "Harmless", "--yes")
	if s.resources("db")["Cache"].GetId() == cache {
		t.Error("an instance that no export depends on was not restarted")
	}
}

func TestAnImporterIsRememberedWhenARollbackChangesTheExport(t *testing.T) {
	t.Parallel()
	s := start(t, "--allow-local-exec")
	s.ok("stack", "up", "db", "--yes", "-p", "Fail=false", "-f", template(t, `
Parameters: {Fail: {Type: String}}
Resources:
  Db:
    Type: Belay::Local::Command
    Properties: {Create: "echo first", Update: "echo later", Environment: {FAIL: !Ref Fail}}
  Check: {Type: OS::Heat::TestResource, DependsOn: Db, Properties: {fail: !Ref Fail}}
Outputs: {Word: {Value: !GetAtt Db.Stdout, Export: {Name: place}}}`))
	s.ok("stack", "up", "app", "-f", template(t, importsThePlace), "--yes")
	s.exits(1, "stack", "up", "db", "-p", "Fail=true", "--yes")
	wantText(t, s.ok("stack", "exports"), "later", "app")
	wantText(t, s.exits(2, "stack", "destroy", "db", "--yes").stderr, "imported by app")
}
