// Package web serves the console, which `make build` compiles into static/console.
package web

import (
	"bytes"
	"crypto/rand"
	"embed"
	"io/fs"
	"net/http"
	"strings"
)

//go:embed static
var embedded embed.FS

// policy allows only the server's own files and API. The editor and the
// component library write style elements, which carry the nonce.
const policy = "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-" + nonceMark + "'; img-src 'self' data:; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// nonceMark stands for the nonce, here and in index.html.
const nonceMark = "STYLE_NONCE"

const indexFile = "static/console/index.html"

// Built reports whether this binary has the console. One from `go install` does not.
func Built() bool {
	_, err := fs.Stat(embedded, indexFile)
	return err == nil
}

// Handler serves the console at every path that is not an asset's, so that any
// page can be linked to. If it was not built, the page says how to build it.
func Handler() http.Handler { return handler(embedded) }

func handler(files fs.FS) http.Handler {
	page, err := fs.ReadFile(files, indexFile)
	if err != nil {
		page, _ = fs.ReadFile(embedded, "static/unbuilt.html") // committed, so always there
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// To an RPC client, "not found" means a service that this server lacks.
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			http.NotFound(w, r)
			return
		}
		nonce := rand.Text()
		w.Header().Set("Content-Security-Policy", strings.Replace(policy, nonceMark, nonce, 1))
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		if strings.HasPrefix(r.URL.Path, "/assets/") {
			// An asset's name holds the hash of its content.
			w.Header().Set("Cache-Control", "max-age=31536000, immutable")
			http.ServeFileFS(w, r, files, "static/console"+r.URL.Path)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(bytes.ReplaceAll(page, []byte(nonceMark), []byte(nonce))) // fails only if the client has gone
	})
}
