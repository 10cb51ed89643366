package belay

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func writeTree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func newBundler(t *testing.T, entry string, options BundleOptions) *Bundler {
	t.Helper()
	bundler, err := NewBundler(entry, options)
	if err != nil {
		t.Fatal(err)
	}
	return bundler
}

func paths(bundle *belayv1.Bundle) []string {
	var all []string
	for _, file := range bundle.GetFiles() {
		all = append(all, file.GetPath())
	}
	return all
}

// missingFiles reads each word of a file as the path of another.
func missingFiles(bundle *belayv1.Bundle) []*belayv1.Diagnostic {
	var diagnostics []*belayv1.Diagnostic
	for _, file := range bundle.GetFiles() {
		for name := range strings.FieldsSeq(file.GetText()) {
			if !slices.Contains(paths(bundle), name) {
				diagnostics = append(diagnostics, &belayv1.Diagnostic{MissingFile: name})
			}
		}
	}
	return diagnostics
}

func TestABundleGrowsByWhatTheServerAsksForAndNoMore(t *testing.T) {
	t.Parallel()
	dir := writeTree(t, map[string]string{
		"app/stacks/root.yaml": "parts/a.yaml",
		"app/parts/a.yaml":     "stacks/root.yaml https://t.example/v2/my%20b.yaml?versionId=1",
		"app/unused.yaml":      "",
		"v2/my b.yaml":         "",
	})
	bundler := newBundler(t, filepath.Join(dir, "app/stacks/root.yaml"), BundleOptions{
		Root: filepath.Join(dir, "app"),
		URLs: map[string]string{"https://t.example/": filepath.Join(dir, "wrong"), "https://t.example/v2": filepath.Join(dir, "v2")},
	})
	result, err := (&script{validate: missingFiles}).serve(t, Config{}).Validate(t.Context(), nil, bundler)
	if err != nil || !result.GetValid() {
		t.Fatalf("got %v, %v", result, err)
	}
	want := []string{"https://t.example/v2/my%20b.yaml?versionId=1", "parts/a.yaml", "stacks/root.yaml"}
	if diff := cmp.Diff(want, paths(bundler.Bundle())); diff != "" {
		t.Error(diff)
	}
	if got := bundler.Bundle(); got.GetEntry() != "stacks/root.yaml" || len(got.GetMappedUrlPrefixes()) != 2 {
		t.Errorf("entry %q, prefixes %q", got.GetEntry(), got.GetMappedUrlPrefixes())
	}
}

func TestABundleNeverLeavesItsFolders(t *testing.T) {
	t.Parallel()
	dir := writeTree(t, map[string]string{"private.txt": "", "app/parts/a.yaml": "", "app/root.yaml": ""})
	app := filepath.Join(dir, "app")
	if err := os.Symlink("../private.txt", filepath.Join(app, "link")); err != nil {
		t.Fatal(err)
	}
	for name, cause := range map[string]string{
		"../private.txt":                       "outside",
		filepath.Join(dir, "private.txt"):      "outside",
		"https://t.example/%2e%2e/private.txt": "outside",
		"link":                                 "escapes",
		"https://other.example/a.yaml":         "no folder is mapped",
		"parts":                                "not a regular file",
		"absent.yaml":                          "no such file",
	} {
		bundler := newBundler(t, filepath.Join(app, "root.yaml"), BundleOptions{URLs: map[string]string{"https://t.example/": app}})
		client := (&script{validate: func(*belayv1.Bundle) []*belayv1.Diagnostic {
			return []*belayv1.Diagnostic{{MissingFile: name}}
		}}).serve(t, Config{})
		if _, err := client.Validate(t.Context(), nil, bundler); err != nil {
			t.Fatal(err)
		}
		if why := bundler.WhyMissing(name); len(paths(bundler.Bundle())) != 1 || why == nil || !strings.Contains(why.Error(), cause) {
			t.Errorf("%s: the bundle has %q, because %v; want %q", name, paths(bundler.Bundle()), why, cause)
		}
	}
}

func TestPlanAddsFilesNamedByErrorsAndByWarnings(t *testing.T) {
	t.Parallel()
	dir := writeTree(t, map[string]string{"root.yaml": "a.yaml", "a.yaml": "b.yaml", "b.yaml": ""})
	client := (&script{plan: func(bundle *belayv1.Bundle) (*belayv1.Plan, error) {
		if len(bundle.GetFiles()) == 1 {
			return nil, withDetail(t, connect.CodeInvalidArgument, &belayv1.InvalidTemplate{Diagnostics: missingFiles(bundle)})
		}
		return &belayv1.Plan{Warnings: missingFiles(bundle)}, nil
	}}).serve(t, Config{})

	plan, spec, err := client.Plan(t.Context(), &belayv1.PlanStackRequest{Stack: "net"}, newBundler(t, filepath.Join(dir, "root.yaml"), BundleOptions{}))
	if err != nil || len(plan.GetWarnings()) != 0 {
		t.Fatalf("got %v, %v", plan, err)
	}
	if diff := cmp.Diff([]string{"a.yaml", "b.yaml", "root.yaml"}, paths(spec.GetBundle())); diff != "" {
		t.Error(diff)
	}
}

func TestAddAllTakesBinaryFilesButNotHiddenOnes(t *testing.T) {
	t.Parallel()
	dir := writeTree(t, map[string]string{"root.yaml": "", "parts/logo.png": "\x89PNG", ".env": "", ".git/config": ""})
	bundler := newBundler(t, filepath.Join(dir, "root.yaml"), BundleOptions{})
	if err := bundler.AddAll(); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"parts/logo.png", "root.yaml"}, paths(bundler.Bundle())); diff != "" {
		t.Fatal(diff)
	}
	if got := string(bundler.Bundle().GetFiles()[0].GetData()); got != "\x89PNG" {
		t.Errorf("the image is %q", got)
	}
}
