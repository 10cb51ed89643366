package job

import (
	"regexp"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/template/value"
)

func TestALogIsMaskedWhereverItIsCut(t *testing.T) {
	// Capitals are secret, and nothing else is, but for the unfinished one at the end.
	const log = "a SESAME b SESAMESESAME c TOP\nSECRET d TOP\\nSECRET e SESAMEAL f SES"
	const want = "a # b # c # d # e # f SES"
	mask := newLogMask([]string{"SESAME", "TOP\nSECRET", "MEAL", ""})
	masks := regexp.MustCompile("(" + regexp.QuoteMeta(value.Mask) + ")+")
	read := func(offset, written int, last bool) (string, int) {
		before := min(offset, mask.reach)
		shown, used := mask.apply([]byte(log[offset-before:written]), before, last)
		return string(shown), offset + used
	}
	for first := range len(log) {
		for second := first; second < len(log); second++ {
			head, offset := read(0, first, false)
			middle, offset := read(offset, second, false)
			tail, offset := read(offset, len(log), true)
			if got := masks.ReplaceAllString(head+middle+tail, "#"); got != want || offset != len(log) {
				t.Fatalf("written up to %d and then %d, it reads %q up to %d", first, second, got, offset)
			}
		}
	}
	for offset := range len(log) {
		if got, _ := read(offset, len(log), true); !strings.HasSuffix(want, masks.ReplaceAllString(got, "#")) {
			t.Errorf("from offset %d it reads %q", offset, got)
		}
	}
}
