package aws

import (
	"archive/zip"
	"bytes"
	_ "embed"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// CloudFormation packs a module with inline code, which answers custom resources.
var (
	//go:embed inline/cfnresponse.py
	pythonResponder string
	//go:embed inline/cfn-response.js
	nodeResponder string
)

func checkInlineCode(properties value.Value) []provider.Problem {
	if !properties.Get("Code").Get("ZipFile").IsScalar() {
		return nil
	}
	return scalarRule("Runtime", "one of Python or Node.js, since the code is inline", func(runtime string) bool {
		return strings.HasPrefix(runtime, "python") || strings.HasPrefix(runtime, "nodejs")
	})(properties)
}

// inlinePackage zips Code.ZipFile, or returns nil if there is none.
func inlinePackage(properties value.Value) []byte {
	code := properties.Get("Code").Get("ZipFile")
	if code.IsNull() {
		return nil
	}
	files := map[string]string{"index.js": code.Text(), "node_modules/cfn-response.js": nodeResponder}
	if strings.HasPrefix(properties.Get("Runtime").Text(), "python") {
		files = map[string]string{"index.py": code.Text(), "cfnresponse.py": pythonResponder}
	}
	// Writing to memory cannot fail.
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate}
		header.SetMode(0o644)
		file, _ := archive.CreateHeader(header)
		_, _ = io.WriteString(file, files[name])
	}
	_ = archive.Close()
	return packed.Bytes()
}
