package local_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/providertest"
	"github.com/belay-run/belay/server/internal/template/value"
)

func TestAnExistingPathIsNeverAdopted(t *testing.T) {
	for _, typeName := range []string{file, directory} {
		t.Run(typeName, func(t *testing.T) {
			d := newDisk(t)
			must(t, errors.Join(os.WriteFile(d.path("file"), nil, 0o644), os.Mkdir(d.path("empty"), 0o755), os.Symlink("nowhere", d.path("link"))))
			for _, name := range []string{"file", "empty", "link"} {
				wantError(t, d.Declare(t, typeName, props{"Path": name}).Call(t), provider.Foreign, "already exists")
			}
			if left := d.walk(t, true); len(left) != 3 || left["file"] != "" || left["empty"] != "/" {
				t.Errorf("the root holds %v, want only what was there", left)
			}
		})
	}
}

func TestWhatSomeoneReplacedIsForeign(t *testing.T) {
	for _, c := range []struct {
		rule, typeName string
		replace        func(path string) error
	}{
		{"a file renamed over ours", file, func(path string) error {
			return errors.Join(os.WriteFile(path+".new", nil, 0o644), os.Rename(path+".new", path))
		}},
		{"an identical file made after ours was deleted", file, func(path string) error {
			return errors.Join(os.Remove(path), os.WriteFile(path, nil, 0o644))
		}},
		{"a directory made after ours was deleted", directory, func(path string) error {
			return errors.Join(os.Remove(path), os.Mkdir(path, 0o755))
		}},
		{"a file where our directory was", directory, func(path string) error {
			return errors.Join(os.Remove(path), os.WriteFile(path, nil, 0o644))
		}},
	} {
		t.Run(c.rule, func(t *testing.T) {
			d := newDisk(t)
			r := d.Create(t, c.typeName, props{"Path": "x"})
			must(t, c.replace(d.path("x")))
			theirs := d.walk(t, false)

			_, err := r.Read(t)
			wantError(t, err, provider.Foreign, "someone has replaced it")
			for _, action := range []provider.Action{provider.Update, provider.Delete} {
				r.Intend(action)
				wantError(t, r.Call(t), provider.Foreign, "someone has replaced it")
			}
			d.want(t, theirs)
		})
	}
}

func TestAFileEditedInPlaceStaysOurs(t *testing.T) {
	d := newDisk(t)
	r := d.Create(t, file, props{"Path": "x", "Content": "ours"})
	must(t, os.WriteFile(d.path("x"), []byte("edited"), 0o644))

	r.Update(t, nil)
	d.want(t, map[string]string{"x": "edited"})
	r.Update(t, props{"Path": "x", "Content": "new"})
	d.want(t, map[string]string{"x": "new"})
	r.Delete(t)
	d.wantEmpty(t)
}

func TestModeIsExact(t *testing.T) {
	d := newDisk(t)
	r := d.Create(t, file, props{"Path": "x"})
	for mode, want := range map[any]os.FileMode{"0666": 0o666, 400: 0o400, "0o755": 0o755} {
		r.Update(t, props{"Path": "x", "Mode": mode})
		info, err := os.Stat(d.path("x"))
		if err != nil || info.Mode() != want {
			t.Errorf("Mode %v gave %v, %v", mode, info.Mode(), err)
		}
	}
}

func TestAReaderNeverSeesHalfAnUpdate(t *testing.T) {
	d := newDisk(t)
	const size = 1 << 18
	r := d.Create(t, file, props{"Path": "x", "Content": strings.Repeat("0", size)})
	done := make(chan struct{})
	var reader sync.WaitGroup
	reader.Go(func() {
		for {
			if content, err := os.ReadFile(d.path("x")); len(content) != size {
				t.Errorf("read %d bytes, %v", len(content), err)
				return
			}
			select {
			case <-done:
				return
			default:
			}
		}
	})
	defer reader.Wait()
	defer close(done)
	for i := range 10 {
		r.Update(t, props{"Path": "x", "Content": strings.Repeat(fmt.Sprint(i), size)})
	}
}

func TestSymbolicLinksAreNotFollowed(t *testing.T) {
	d := newDisk(t)
	outside := disk{root: t.TempDir()}
	must(t, errors.Join(os.Symlink(outside.root, d.path("out")), os.Symlink(".belay", d.path("marks"))))
	for _, name := range []string{"out/x", "out/deep/x", "marks/x"} {
		wantError(t, d.Declare(t, file, props{"Path": name}).Call(t), provider.Permanent, "symbolic link")
	}
	outside.wantEmpty(t)

	r := d.Create(t, file, props{"Path": "moved/x", "Content": "1"})
	must(t, errors.Join(os.Rename(d.path("moved"), outside.path("moved")), os.Symlink(outside.path("moved"), d.path("moved"))))
	r.Intend(provider.Delete)
	wantError(t, r.Call(t), provider.Foreign, "replaced")
	outside.want(t, map[string]string{"moved": "/", "moved/x": "1"})
}

func TestParentsGoWithTheLastThingInThem(t *testing.T) {
	d := newDisk(t)
	must(t, os.Mkdir(d.path("theirs"), 0o755))
	first := d.Create(t, file, props{"Path": "theirs/a/b/1"})
	second := d.Other().Create(t, file, props{"Path": "theirs/a/2"})

	first.Delete(t)
	d.want(t, map[string]string{"theirs": "/", "theirs/a": "/", "theirs/a/2": ""})
	second.Delete(t)
	d.want(t, map[string]string{"theirs": "/"})
}

func TestSiblingsShareParentsConcurrently(t *testing.T) {
	d := newDisk(t)
	var siblings sync.WaitGroup
	for i := range 20 {
		r := d.Declare(t, file, props{"Path": fmt.Sprint("a/b/", i)})
		siblings.Go(func() {
			created := r.Call(t)
			r.Intend(provider.Delete)
			if err := errors.Join(created, r.Call(t)); err != nil {
				t.Error(err)
			}
		})
	}
	siblings.Wait()
	d.wantEmpty(t)
}

func TestOnlyItsOwnStackTakesOverAParent(t *testing.T) {
	d := newDisk(t)
	inner := d.Create(t, file, props{"Path": "a/x"})
	wantError(t, d.Other().Declare(t, directory, props{"Path": "a"}).Call(t), provider.Foreign, "already exists")

	outer := d.Create(t, directory, props{"Path": "a"})
	inner.Delete(t)
	d.want(t, map[string]string{"a": "/"})
	outer.Delete(t)
	d.wantEmpty(t)
}

func TestADirectoryIsDeletedOnlyWhenEmpty(t *testing.T) {
	d := newDisk(t)
	r := d.Create(t, directory, props{"Path": "a"})
	must(t, os.WriteFile(d.path("a/results.csv"), []byte("1"), 0o644))
	r.Intend(provider.Delete)
	wantError(t, r.Call(t), provider.InUse, "holds results.csv")
	d.want(t, map[string]string{"a": "/", "a/results.csv": "1"})

	must(t, os.Remove(d.path("a/results.csv")))
	r.Delete(t)
	d.wantEmpty(t)
}

func TestWhatSomeoneDeletedLeavesNoBookkeeping(t *testing.T) {
	d := newDisk(t)
	r := d.Create(t, file, props{"Path": "a/x", "Content": "secret"})
	must(t, os.Remove(d.path("a/x")))
	_, err := r.Read(t)
	wantError(t, err, provider.NotFound, "does not exist")
	d.wantEmpty(t)
}

func TestAnImpossibleNameFailsAtOnce(t *testing.T) {
	d := newDisk(t)
	long := strings.Repeat("x", 300)
	for _, name := range []string{"a/" + long, "a/" + long + "/b"} {
		wantError(t, d.Declare(t, file, props{"Path": name}).Call(t), provider.Permanent, "too long")
	}
	d.wantEmpty(t)
}

func TestASecretPathIsNotTheID(t *testing.T) {
	d := newDisk(t)
	providertest.Conform(t, d.Stack, providertest.Case{
		Type:       file,
		Properties: props{"Path": value.String("hunter2").Sensitive()},
		Contents:   func(t testing.TB) any { return d.walk(t, false) },
	})
}
