package template_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/template"
)

func TestOrder(t *testing.T) {
	t.Parallel()
	for outline, want := range map[string]string{
		"A B C":             "A B C",
		"C<A,B B<A A":       "A B C",
		"A<Gone":            "A",
		"A<A":               "[A -> A]",
		"X<A A<B B<C C<A,B": "[A -> B -> C -> A]",
		"A<B B<A C<D,A D<C": "[A -> B -> A C -> D -> C]",
	} {
		var resources []*template.Resource
		for word := range strings.FieldsSeq(outline) {
			id, needs, _ := strings.Cut(word, "<")
			resources = append(resources, &template.Resource{ID: id, DependsOn: strings.Split(needs, ",")})
		}
		ordered, cycles := template.Order(resources)
		got := fmt.Sprint(cycles)
		if cycles == nil {
			var ids []string
			for _, resource := range ordered {
				ids = append(ids, resource.ID)
			}
			got = strings.Join(ids, " ")
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", outline, got, want)
		}
	}
}

func TestDidYouMean(t *testing.T) {
	t.Parallel()
	candidates := []string{"Vpc", "Subnet", "SubnetB", "SubnetA", "X"}
	for name, want := range map[string]string{"Vcp": "Vpc", "SUBNET": "Subnet", "SubnetAB": "SubnetA", "Gateway": "", "Y": "", "": ""} {
		if want != "" {
			want = fmt.Sprintf(" Did you mean %q?", want)
		}
		if got := template.DidYouMean(name, candidates); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func TestDiagnosticsReadInTheOrderOfTheFile(t *testing.T) {
	t.Parallel()
	early, late := template.Place{File: "f", Line: 2, Column: 1, Path: "A"}, template.Place{File: "f", Line: 10, Column: 3}
	all := template.Diagnostics{late.Errorf("b."), early.Warningf("w."), early.Errorf("a."), late.Errorf("b."), template.Place{}.Errorf("c.")}.Sorted()
	if got, want := all.Error(), "c.\nf:2:1: A: a.\nf:10:3: b."; got != want || len(all) != 4 {
		t.Errorf("got %d, which read %q", len(all), got)
	}
	if !all.Failed() || (template.Diagnostics{early.Warningf("w.")}).Failed() {
		t.Error("errors fail, and warnings do not")
	}
}
