package cli

import (
	"strings"
	"testing"
)

func TestColumnsLineUpAfterWideAndCombiningCharacters(t *testing.T) {
	rows := &table{}
	rows.add("東京", "a")
	rows.add("Cafe\u0301", "b")
	rows.add("Bonn", "c")
	var shown strings.Builder
	p := newPrinter(&shown)
	p.table(rows)
	if err := p.buffer.Flush(); err != nil {
		t.Fatal(err)
	}
	if want := "東京  a\nCafe\u0301  b\nBonn  c\n"; shown.String() != want {
		t.Errorf("got\n%swant\n%s", shown.String(), want)
	}
}
