package aws

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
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
func startInThreePlaces(t *testing.T) (s *harness.Server, east, west services.Account) {
	s, east = harness.Start(t), inRegion(services.MotoAccount(t), "us-east-1")
	west = inRegion(east, "us-west-2")
	s.AddTarget("east", "aws", east.Settings())
	s.AddTarget("west", "aws", west.Settings())
	s.AddTarget("other", "aws", inRegion(services.MotoAccount(t), "eu-west-1").Settings())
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
	file := harness.Write(t, "root.yaml", `
Resources:
  Far: {Type: AWS::CloudFormation::Stack, Metadata: {Belay: {Target: far}}, Properties: {TemplateURL: inner.yaml}}
  Near: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: inner.yaml}}
Outputs:
  Far: {Value: !GetAtt Far.Outputs.Place}
  Near: {Value: !GetAtt Near.Outputs.Place}
`, "inner.yaml", "Resources: {}\nOutputs: {Place: {Value: "+whereabouts+", Export: {Name: place}}}")
	s.OK("stack", "up", "s", "-f", file, "--target", "east", "--target", "far=other", "--yes")

	outputs := s.Outputs("s")
	far, near := strings.Fields(outputs["Far"].(string)), strings.Fields(outputs["Near"].(string))
	if far[0] != "eu-west-1" || far[1] != "eu-west-1a" || near[0] != "us-east-1" || near[1] != "us-east-1a" || far[2] == near[2] {
		t.Errorf("the nested stacks were told %q and %q", far, near)
	}
	s.OK("stack", "up", "importer", "-f", harness.Template(t, importsThePlace), "--target", "other", "--yes")
	if got := s.Outputs("importer")["Got"]; got != outputs["Far"] {
		t.Errorf("the import is %v", got)
	}
	// With two places and no default, any answer would be a guess.
	harness.WantText(t, s.Exits(2, "stack", "plan", "torn", "-f", harness.Template(t, exportsItsRegion), "--target", "a=east",
		"--target", "b=west").Stderr,
		"could be on east or on west")
}

func TestExportsBelongToOneAccountAndRegion(t *testing.T) {
	t.Parallel()
	s, _, _ := startInThreePlaces(t)
	exporter, importer := harness.Template(t, exportsItsRegion), harness.Template(t, importsThePlace)
	s.OK("stack", "up", "east-out", "-f", exporter, "--target", "east", "--yes")
	for _, target := range []string{"west", "other"} {
		harness.WantText(t, s.Exits(2, "stack", "plan", "in", "-f", importer, "--target", target).Stderr,
			"does not cross accounts or regions")
	}
	harness.WantText(t, s.Exits(2, "stack", "plan", "rival", "-f", exporter, "--target", "east").Stderr, "east-out already exports")

	s.OK("stack", "up", "west-out", "-f", exporter, "--target", "west", "--yes")
	s.OK("stack", "up", "west-in", "-f", importer, "--target", "west", "--yes")
	if got := s.Outputs("west-in")["Got"]; got != "us-west-2" {
		t.Errorf("the import is %v", got)
	}
	harness.WantText(t, s.Exits(2, "stack", "plan", "nowhere", "-f", importer).Stderr, "exported in 2 accounts or regions")

	var listed []string
	for export, err := range belay.All(t.Context(), s.Client.Stacks.ListExports, &belayv1.ListExportsRequest{PageSize: 1},
		(*belayv1.ListExportsResponse).GetExports) {
		harness.Must(t, err)
		listed = append(listed, fmt.Sprint(path.Base(export.GetScope()), export.GetImportedBy()))
	}
	if want := []string{"us-east-1[]", "us-west-2[west-in]"}; !slices.Equal(listed, want) {
		t.Errorf("the exports are %q, and should be %q", listed, want)
	}
	harness.WantText(t, s.Exits(2, "stack", "destroy", "west-out", "--yes").Stderr, "imported by west-in")
	s.OK("stack", "destroy", "east-out", "--yes")
}

func TestADeleteFirstCannotPullAnExportFromUnderItsImporter(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s := a.server()
	s.OK("stack", "up", "net", "--target", "aws", "-p", "Block=10.0.0.0/16", "--yes", "-f", harness.Template(t, `
Parameters: {Block: {Type: String}}
Resources: {Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: !Ref Block}}}
Outputs: {Id: {Value: !Ref Vpc, Export: {Name: place}}}`))
	s.OK("stack", "up", "app", "-f", harness.Template(t, importsThePlace), "--target", "aws", "--yes")
	a.note()

	change := []string{"stack", "up", "net", "-p", "Block=10.1.0.0/16", "--delete-first", "Vpc", "--yes"}
	harness.WantText(t, s.Exits(2, change...).Stderr, `"place" is imported by app`, "deletes Vpc before it commits")
	a.wantAsNoted()
	s.OK("stack", "destroy", "app", "--yes")
	s.OK(change...)
}

func TestImportsCannotFormACycle(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	link := func(exported, imported string) string {
		text := "Resources: {}\nOutputs:\n  Out: {Value: x, Export: {Name: " + exported + "}}\n"
		if imported != "" {
			text += "  In: {Value: !ImportValue " + imported + "}\n"
		}
		return harness.Template(t, text)
	}
	s.OK("stack", "up", "a", "-f", link("a", ""), "--yes")
	s.OK("stack", "up", "b", "-f", link("b", "a"), "--yes")
	s.OK("stack", "up", "c", "-f", link("c", "b"), "--yes")
	for _, other := range []string{"b", "c"} {
		harness.WantText(t, s.Exits(2, "stack", "up", "a", "-f", link("a", other), "--yes").Stderr, "exported by "+other, "cycle")
	}
	for _, name := range []string{"c", "b", "a"} {
		s.OK("stack", "destroy", name, "--yes")
	}
}

func TestARestartCannotPullAnExportFromUnderItsImporter(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--allow-local-exec")
	s.OK("stack", "up", "db", "--yes", "-f", harness.Template(t, `
Resources:
  Db: {Type: Belay::Local::Command, Properties: {Create: "echo x >>log; wc -l <log"}}
  Restarter: {Type: OS::Heat::HARestarter, Properties: {InstanceId: !Ref Db}}
  Cache: {Type: Belay::Local::Command, Properties: {Create: "true"}}
  Harmless: {Type: OS::Heat::HARestarter, Properties: {InstanceId: !Ref Cache}}
Outputs: {Url: {Value: {"Fn::Base64": !Sub "http://${Db.Stdout}/"}, Export: {Name: place}}}`))
	s.OK("stack", "up", "app", "-f", harness.Template(t, importsThePlace), "--yes")

	harness.WantText(t, s.Try("stack", "signal", "db", "Restarter", "--yes").String(), `"place", which is imported by app`)
	if log := harness.Read(t, s.Local("log")); log != "x\n" {
		t.Errorf("the instance was made again: %q", log)
	}
	cache := s.Resources("db")["Cache"].GetId()
	s.OK("stack", "signal", "db", "Harmless", "--yes")
	if s.Resources("db")["Cache"].GetId() == cache {
		t.Error("an instance that no export depends on was not restarted")
	}
}

func TestAnImporterIsRememberedWhenARollbackChangesTheExport(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--allow-local-exec")
	s.OK("stack", "up", "db", "--yes", "-p", "Fail=false", "-f", harness.Template(t, `
Parameters: {Fail: {Type: String}}
Resources:
  Db:
    Type: Belay::Local::Command
    Properties: {Create: "echo first", Update: "echo later", Environment: {FAIL: !Ref Fail}}
  Check: {Type: OS::Heat::TestResource, DependsOn: Db, Properties: {fail: !Ref Fail}}
Outputs: {Word: {Value: !GetAtt Db.Stdout, Export: {Name: place}}}`))
	s.OK("stack", "up", "app", "-f", harness.Template(t, importsThePlace), "--yes")
	s.Exits(1, "stack", "up", "db", "-p", "Fail=true", "--yes")
	harness.WantText(t, s.OK("stack", "exports"), "later", "app")
	harness.WantText(t, s.Exits(2, "stack", "destroy", "db", "--yes").Stderr, "imported by app")
}
