package local_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/local"
	"github.com/belay-run/belay/server/internal/provider/providertest"
	"github.com/belay-run/belay/server/internal/template/value"
)

type props = providertest.Properties

const (
	command   = "Belay::Local::Command"
	directory = "Belay::Local::Directory"
	file      = "Belay::Local::File"
)

// disk is a stack with a root of its own.
type disk struct {
	providertest.Stack
	root string
}

func newDisk(t *testing.T) disk {
	t.Parallel()
	return openDisk(t, t.TempDir())
}

func openDisk(t *testing.T, root string) disk {
	return disk{providertest.NewStack(t, local.New(root, true), nil), root}
}

func (d disk) path(name string) string { return filepath.Join(d.root, name) }

// walk maps each path under the root to its content, or "/" for a directory.
func (d disk) walk(t testing.TB, bookkeeping bool) map[string]string {
	t.Helper()
	found := make(map[string]string)
	must(t, fs.WalkDir(os.DirFS(d.root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case name == ".belay" && !bookkeeping:
			return fs.SkipDir
		case name == ".belay":
		case entry.Type().IsRegular():
			var content []byte
			content, err = os.ReadFile(d.path(name))
			found[name] = string(content)
		default:
			found[name] = "/"
		}
		return err
	}))
	return found
}

// want checks what users see under the root.
func (d disk) want(t *testing.T, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, d.walk(t, false)); diff != "" {
		t.Errorf("root (-want +got):\n%s", diff)
	}
}

// wantEmpty checks that not even bookkeeping is left.
func (d disk) wantEmpty(t *testing.T) {
	t.Helper()
	if left := d.walk(t, true); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, class provider.Class, text string) {
	t.Helper()
	if !class.Is(err) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got class %d: %v; want class %d with %q", provider.ClassOf(err), err, class, text)
	}
}

func TestConformance(t *testing.T) {
	scripts := func(content string) props {
		return props{"Create": `echo "$C" >out`, "Update": `echo "$C" >out`, "Delete": "rm -f out", "Environment": props{"C": content}}
	}
	for _, c := range []providertest.Case{
		{Type: directory, Properties: props{"Path": "a/b/"}},
		{Type: file, Properties: props{"Path": "a/b/c", "Content": "1"}, Updated: props{"Path": "a/b/c", "Content": "2", "Mode": "600"}},
		{Type: command, Properties: scripts("1"), Updated: scripts("2")},
	} {
		t.Run(c.Type, func(t *testing.T) {
			d := newDisk(t)
			c.Contents = func(t testing.TB) any { return d.walk(t, false) }
			providertest.Conform(t, d.Stack, c)
			d.wantEmpty(t)
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		typeName   string
		properties props
		want       string
	}{
		{file, props{"Path": "/etc/motd"}, "is absolute"},
		{file, props{"Path": "a/../b"}, `contains ".."`},
		{directory, props{"Path": "./"}, "root itself"},
		{directory, props{"Path": ""}, "root itself"},
		{directory, props{"Path": "./.Belay/x"}, "keeps its marks"},
		{file, props{"Path": "a\x00"}, "NUL"},
		{file, props{"Path": "a", "Mode": "4755"}, "octal permissions"},
		{command, props{"Create": "x\x00"}, "NUL"},
		{command, props{"Create": ":", "Environment": props{"A=B": "c"}}, "cannot name a variable"},
		{command, props{"Create": ":", "Environment": props{"_belay_script": "c"}}, "cannot name a variable"},
		{command, props{"Create": ":", "Environment": props{"A": []any{}}}, "must be a string"},
	} {
		t.Run(fmt.Sprint(value.Of(c.properties)), func(t *testing.T) {
			_, problems := newDisk(t).Type(t, c.typeName).Prepare(value.Of(c.properties))
			if len(problems) != 1 || !strings.Contains(problems[0].Message, c.want) {
				t.Errorf("got %v, want one problem with %q", problems, c.want)
			}
		})
	}
}
