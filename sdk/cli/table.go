package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

// table lines up rows in columns. Unlike text/tabwriter, it does not count a
// colour as width, and counts two columns for a wide character.
type table struct {
	indent string
	rows   [][]styled
}

func newTable(headings ...string) *table {
	row := make([]styled, len(headings))
	for i, heading := range headings {
		row[i] = bold.of(heading)
	}
	return &table{rows: [][]styled{row}}
}

// add appends a row. A cell is styled text, or anything that fmt can print.
func (t *table) add(cells ...any) {
	row := make([]styled, len(cells))
	for i, cell := range cells {
		text, ok := cell.(styled)
		if !ok {
			text = plain.of(fmt.Sprint(cell))
		}
		row[i] = text.style.of(escapeControls(oneLine(text.text)))
	}
	for len(row) > 0 && row[len(row)-1].text == "" {
		row = row[:len(row)-1]
	}
	t.rows = append(t.rows, row)
}

// addField appends a label and its value, unless the value is empty.
func (t *table) addField(label string, value any) {
	if value != "" && value != plain.of("") {
		t.add(bold.of(label), value)
	}
}

func (p *printer) table(t *table) {
	widths := map[int]int{}
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(cell.text))
		}
	}
	for _, row := range t.rows {
		gap := t.indent
		for i, cell := range row {
			p.printf("%s%s", gap, cell)
			if i < len(row)-1 {
				gap = strings.Repeat(" ", widths[i]-runewidth.StringWidth(cell.text)+2)
			}
		}
		p.printf("\n")
	}
}

// section prints a map under a title, sorted by key, unless it is empty.
func (p *printer) section(title string, entries map[string]string) {
	if len(entries) == 0 {
		return
	}
	p.printf("\n%s\n", bold.of(title))
	t := &table{indent: "  "}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		t.add(key, entries[key])
	}
	p.table(t)
}

// printList prints a table with headings. If it has no rows, the user is told
// so on standard error, and a pipe gets nothing.
func (a *app) printList(t *table, things string) {
	if len(t.rows) == 1 {
		a.stderr.printf("No %s.\n", things)
		return
	}
	a.stdout.table(t)
}
