package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
)

var built = fstest.MapFS{
	"static/console/index.html":    {Data: []byte(nonceMark)},
	"static/console/assets/app.js": {Data: []byte("run()")},
}

func ask(t *testing.T, files fstest.MapFS, method, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler(files).ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), method, path, nil))
	return response
}

func TestEachPageHasANonceOfItsOwn(t *testing.T) {
	first, second := ask(t, built, http.MethodGet, "/stacks/site"), ask(t, built, http.MethodGet, "/")
	nonce, sent := first.Body.String(), first.Header().Get("Content-Security-Policy")
	if nonce == second.Body.String() || !strings.Contains(sent, "'nonce-"+nonce+"'") || strings.Contains(sent, "unsafe") {
		t.Errorf("nonces %q and %q, under the policy %q", nonce, second.Body, sent)
	}
}

func TestOnlyPagesFallBackToTheConsole(t *testing.T) {
	if got := ask(t, built, http.MethodGet, "/assets/app.js").Body.String(); got != "run()" {
		t.Errorf("the asset is %q", got)
	}
	for path, method := range map[string]string{"/assets/old.js": http.MethodGet, "/belay.v9.NewService/Call": http.MethodPost} {
		if got := ask(t, built, method, path).Code; got != http.StatusNotFound {
			t.Errorf("%s %s gave %d", method, path, got)
		}
	}
}

func TestABinaryWithoutTheConsoleSaysHowToGetIt(t *testing.T) {
	if got := ask(t, nil, http.MethodGet, "/").Body.String(); !strings.Contains(got, "make build") {
		t.Errorf("the page is %q", got)
	}
}
