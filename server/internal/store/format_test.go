package store

import (
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/record"
)

const storedFields = "testdata/stored_fields.txt"

var addFields = flag.Bool("add-fields", false, "add new fields to "+storedFields)

// fieldsOf lists the JSON path and the type of each leaf of a document.
func fieldsOf(path string, kind reflect.Type) (lines []string) {
	switch {
	case kind.Kind() == reflect.Pointer:
		return fieldsOf(path, kind.Elem())
	case kind.Implements(reflect.TypeFor[json.Marshaler]()):
		return []string{path + " " + kind.Name()}
	case kind == reflect.TypeFor[record.Options]():
		for _, options := range []record.Options{
			record.ChangeOptions{}, record.DestroyOptions{}, record.LeftoverOptions{}, record.RunOptions{},
			record.RecoverOptions{}, record.MoveOptions{}, record.MarkOptions{},
		} {
			lines = append(lines, fieldsOf(path, reflect.TypeOf(options))...)
		}
		return lines
	case kind.Kind() == reflect.Slice:
		return fieldsOf(path+"[]", kind.Elem())
	case kind.Kind() == reflect.Map:
		return fieldsOf(path+"{}", kind.Elem())
	case kind.Kind() != reflect.Struct:
		return []string{path + " " + kind.Kind().String()}
	}
	for field := range kind.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "-", !field.IsExported():
		case name == "" && field.Anonymous:
			lines = append(lines, fieldsOf(path, field.Type)...)
		default:
			lines = append(lines, fieldsOf(path+"."+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return lines
}

// Most of the record is JSON, which changes with its Go type and with no migration.
// A field that is renamed would be read as empty, and no fixture holds every field.
func TestNoStoredFieldIsRenamedOrRemoved(t *testing.T) {
	var current []string
	for _, document := range []any{
		record.Alarm{}, record.App{}, record.AuditEntry{}, record.Bundle{}, record.Event{}, record.Job{}, record.JobSpec{},
		record.Operation{}, record.Output{}, record.Resource{}, record.Revision{}, record.Signal{}, record.Stack{},
	} {
		current = append(current, fieldsOf(reflect.TypeOf(document).Name(), reflect.TypeOf(document))...)
	}
	content, err := os.ReadFile(storedFields)
	must(t, err)
	listed := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
	if *addFields {
		listed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, current))))
		must(t, os.WriteFile(storedFields, []byte(strings.Join(listed, "\n")+"\n"), 0o644))
	}
	for _, line := range listed {
		if !slices.Contains(current, line) {
			t.Errorf("users have stored %s, which would no longer be read", line)
		}
	}
	for _, line := range current {
		if !slices.Contains(listed, line) {
			t.Errorf("%s is new. Run `make fixtures`", line)
		}
	}
}
