package belay

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// maxBundleBytes stops a wrong path from being read into memory whole. The
// server has a limit of its own.
const maxBundleBytes = 64 << 20

// BundleOptions says where a [Bundler] may look for files.
type BundleOptions struct {
	// Root is the folder that paths in the bundle are relative to. It must hold
	// the entry file, and is that file's own folder if empty.
	Root string
	// URLs maps URL prefixes to local folders. A URL under a prefix is read
	// from its folder and never fetched. The longest prefix wins.
	URLs map[string]string
	// Environments are the local paths of Heat environment files. A later one wins.
	// If Root is empty, it is the nearest folder that holds these too.
	Environments []string
}

// Bundler gathers a template and the files it names.
//
// It does not parse templates. [Client.Validate] and [Client.Plan] send what it has, and it adds what
// the server reports missing. So the server can obtain any file under the root and the mapped folders,
// and no other: neither ".." nor a symbolic link leads out of them.
//
// A Bundler is not safe for concurrent use.
type Bundler struct {
	root         string
	urls         map[string]string
	entry        string
	environments []string
	files        map[string]*belayv1.File
	size         int
	// unreadable holds the cause for each file that was asked for in vain.
	unreadable map[string]error
}

// NewBundler starts a bundle with the root template at the given local path.
func NewBundler(entry string, options BundleOptions) (*Bundler, error) {
	b := &Bundler{
		root:       filepath.Dir(entry),
		urls:       maps.Clone(options.URLs),
		entry:      filepath.Base(entry),
		files:      map[string]*belayv1.File{},
		unreadable: map[string]error{},
	}
	if options.Root == "" && len(options.Environments) > 0 {
		options.Root = commonFolder(entry, options.Environments)
	}
	if options.Root != "" {
		inside, err := pathWithin(options.Root, entry)
		if err != nil {
			return nil, err
		}
		b.root = options.Root
		b.entry = inside
	}
	if err := b.addChosen(b.entry, entry); err != nil {
		return nil, fmt.Errorf("read the template: %w", err)
	}
	for _, environment := range options.Environments {
		name, err := pathWithin(b.root, environment)
		if err == nil {
			err = b.addChosen(name, environment)
		}
		if err != nil {
			return nil, fmt.Errorf("read the environment: %w", err)
		}
		b.environments = append(b.environments, name)
	}
	return b, nil
}

// addChosen reads a path that the caller chose. Unlike one that the server asks for, it may be a link or a pipe.
func (b *Bundler) addChosen(name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return b.add(name, file)
}

// commonFolder returns the nearest folder that holds all the files, or the
// entry's own if that would be the top of the file system.
func commonFolder(entry string, others []string) string {
	folder, _ := filepath.Abs(filepath.Dir(entry)) // pathWithin reports a failure
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if !slices.ContainsFunc(others, func(file string) bool { _, err := pathWithin(folder, file); return err != nil }) {
			return folder
		}
	}
	return filepath.Dir(entry)
}

// AddAll adds every file under the root, without asking a server which are
// needed. It leaves out files and folders whose names start with a dot.
func (b *Bundler) AddAll() error {
	return fs.WalkDir(os.DirFS(b.root), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err == nil && !hidden && !entry.IsDir() && b.files[name] == nil:
			err = b.load(name)
		}
		if err != nil {
			return fmt.Errorf("bundle %s: %w", b.root, err)
		}
		return nil
	})
}

// Bundle returns the files gathered so far, sorted by path.
func (b *Bundler) Bundle() *belayv1.Bundle {
	bundle := &belayv1.Bundle{Entry: b.entry, Environments: b.environments, MappedUrlPrefixes: slices.Sorted(maps.Keys(b.urls))}
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		bundle.Files = append(bundle.Files, b.files[name])
	}
	return bundle
}

// LocalPath returns where on this machine a file of the bundle is, such as the
// file of a diagnostic's place. A URL that is not mapped is returned as it is.
func (b *Bundler) LocalPath(name string) string {
	dir, relative, err := b.locate(name)
	if err != nil {
		return name
	}
	return filepath.Join(dir, relative)
}

// WhyMissing returns why a diagnostic's missing file could not be added, or
// nil if it was added or never asked for.
func (b *Bundler) WhyMissing(name string) error {
	return b.unreadable[name]
}

// addMissing adds the files that diagnostics ask for, and reports whether the
// bundle grew.
func (b *Bundler) addMissing(diagnostics []*belayv1.Diagnostic) bool {
	before := len(b.files)
	for _, diagnostic := range diagnostics {
		if name := diagnostic.GetMissingFile(); name != "" && b.files[name] == nil {
			b.unreadable[name] = b.load(name)
		}
	}
	return len(b.files) > before
}

// locate splits a bundle path into the folder it may not leave and the rest.
func (b *Bundler) locate(name string) (dir, relative string, err error) {
	longest := ""
	for prefix := range b.urls {
		if strings.HasPrefix(name, prefix) && len(prefix) > len(longest) {
			longest = prefix
		}
	}
	if longest == "" {
		if strings.Contains(name, "://") {
			return "", "", fmt.Errorf("no folder is mapped to %s", name)
		}
		return b.root, filepath.FromSlash(name), nil
	}
	rest, _, _ := strings.Cut(name[len(longest):], "?")
	rest, err = url.PathUnescape(rest)
	if err != nil {
		return "", "", fmt.Errorf("%s: %w", name, err)
	}
	return b.urls[longest], filepath.FromSlash(strings.TrimLeft(rest, "/")), nil
}

func (b *Bundler) load(name string) error {
	dir, relative, err := b.locate(name)
	if err != nil {
		return err
	}
	if !filepath.IsLocal(relative) {
		return fmt.Errorf("%s is outside the bundle's folder %s", name, dir)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	// Opening a pipe would block, so look first.
	info, err := root.Stat(relative)
	if err != nil {
		return fmt.Errorf("%s: %w", b.LocalPath(name), errors.Unwrap(err))
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", b.LocalPath(name))
	}
	file, err := root.Open(relative)
	if err != nil {
		return fmt.Errorf("%s: %w", b.LocalPath(name), errors.Unwrap(err))
	}
	defer file.Close()
	return b.add(name, file)
}

func (b *Bundler) add(name string, source io.Reader) error {
	content, err := io.ReadAll(io.LimitReader(source, int64(maxBundleBytes-b.size+1)))
	if err != nil {
		return err
	}
	if b.size+len(content) > maxBundleBytes {
		return fmt.Errorf("%s takes the bundle over %d MiB", b.LocalPath(name), maxBundleBytes>>20)
	}
	file := &belayv1.File{Path: name, Content: &belayv1.File_Data{Data: content}}
	if utf8.Valid(content) {
		file.Content = &belayv1.File_Text{Text: string(content)}
	}
	b.files[name] = file
	b.size += len(content)
	return nil
}

// pathWithin returns the bundle path of a file under root.
func pathWithin(root, file string) (string, error) {
	absoluteRoot, rootErr := filepath.Abs(root)
	absoluteFile, fileErr := filepath.Abs(file)
	if err := errors.Join(rootErr, fileErr); err != nil {
		return "", err
	}
	relative, err := filepath.Rel(absoluteRoot, absoluteFile)
	if err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("%s is outside the bundle's root %s; choose a root that holds it", file, root)
	}
	return filepath.ToSlash(relative), nil
}
