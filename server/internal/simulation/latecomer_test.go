package simulation

import (
	"fmt"
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/record"
)

func TestADestroyFindsWhatACreateMadeTooLate(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.times(1, "create Db", late)
		op, err := s.begin(resources("Net Thing", "Db Thing {Parent: !Ref Net}"))
		must(t, err)
		s.settle()
		s.wantCloud("Db#1 → Net#1", "Db#2 → Net#1", "Net#1")
		if rows := s.rows(op.StackID); len(rows) != 2 {
			t.Fatalf("the first Db should have been missed, but the record has %d rows", len(rows))
		}

		time.Sleep(time.Hour)
		s.mend()
		wantText(t, fmt.Sprint(s.destroy(record.DeleteComplete, record.DestroyOptions{}).Warnings), "Db#1 was made late")
		s.wantCloud()
	})
}
