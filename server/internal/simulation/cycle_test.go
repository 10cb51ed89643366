package simulation

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/value"
)

// importAnyway records that a stack imports a name, as an earlier version would have allowed.
func (s *script) importAnyway(stackName, exportName string) {
	importer := s.stack(stackName)
	must(s.t, s.Store.Change(s.ctx, project, func(tx *store.Tx) error {
		revision, err := tx.Revision(s.ctx, importer.ID, importer.Committed)
		if err != nil {
			return err
		}
		revision.AliasedFacts = false
		revision.Facts = append(revision.Facts, record.Fact{Query: fact.Query{Kind: fact.Export, Key: exportName}, Answer: value.String("x")})
		return errors.Join(tx.PutRevision(s.ctx, revision), tx.AddUsage(s.ctx, project, revision))
	}))
}

func TestACycleOfImportsThatExistsCanBeDestroyed(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		for _, name := range []string{"a", "b", "outside"} {
			text := "Resources: {}\nOutputs: {Out: {Value: x, Export: {Name: " + name + "}}}"
			s.up(record.CreateComplete, text, func(a *stack.Application) { a.Stack = name })
		}
		s.importAnyway("a", "b")
		s.importAnyway("b", "a")
		s.importAnyway("outside", "a")
		destroy := func(name string) (*record.Operation, error) {
			return s.Destroy(s.ctx, request, name, record.DestroyOptions{})
		}

		if _, err := destroy("a"); !refusal.InUse.Is(err) || !strings.Contains(err.Error(), "imported by outside.") {
			t.Fatalf("a stack outside the cycle should block the destroy, which gave %v", err)
		}
		s.ends(record.DeleteComplete)(destroy("outside"))
		wantText(t, fmt.Sprint(s.ends(record.DeleteComplete)(destroy("a")).Warnings), "The stack b still imports from this one")
		s.ends(record.DeleteComplete)(destroy("b"))
	})
}
