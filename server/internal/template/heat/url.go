package heat

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

var urlTexts = []string{"scheme", "username", "password", "host", "path", "fragment"}

func (p *parser) makeURL(n *document.Node) compiler.Binding {
	if _, ok := p.named(n, nil, append([]string{"port", "query"}, urlTexts...)...); !ok {
		return compiler.Invalid
	}
	return compiler.Call(n, compiler.Whole(func(arguments []value.Value) (value.Value, error) {
		return buildURL(arguments[0], n.Get("query"))
	}), p.Expr(n))
}

func buildURL(parts value.Value, writtenQuery *document.Node) (value.Value, error) {
	for _, key := range urlTexts {
		if part := parts.Get(key); !part.IsNull() && part.Kind() != value.KindString {
			return value.Null(), wantString("the "+key, part)
		}
	}
	authority, err := urlAuthority(parts)
	if err != nil {
		return value.Null(), err
	}
	query, err := urlQuery(parts.Get("query"), writtenQuery)
	if err != nil {
		return value.Null(), err
	}
	scheme := parts.Get("scheme").Text()
	address := quote(parts.Get("path").Text(), "/")
	if strings.Contains(scheme, ":") {
		return value.Null(), errors.New("the scheme holds a colon. Leave it out")
	}
	if authority != "" || slices.Contains([]string{"file", "ftp", "http", "https"}, scheme) {
		if address != "" && address[0] != '/' {
			address = "/" + address
		}
		address = "//" + authority + address
	}
	if scheme != "" {
		address = scheme + ":" + address
	}
	address += prefixed("?", query) + prefixed("#", quote(parts.Get("fragment").Text(), "/"))
	if len(address) > compiler.MaxStringBytes {
		return value.Null(), compiler.ErrStringTooLong
	}
	return value.String(address), nil
}

func urlAuthority(parts value.Value) (string, error) {
	authority := quote(parts.Get("host").Text(), ":")
	if host := parts.Get("host").Text(); strings.Contains(host, ":") {
		authority = "[" + quote(strings.Trim(host, "[]"), ":") + "]"
	}
	if user := quote(parts.Get("username").Text(), "") + prefixed(":", quote(parts.Get("password").Text(), "")); user != "" {
		authority = user + "@" + authority
	}
	if port := parts.Get("port"); !port.IsNull() {
		if number, ok := port.AsInt(); !ok || number < 1 || number > math.MaxUint16 {
			return "", fmt.Errorf("the port must be from 1 to 65535, not %v", port)
		}
		authority += ":" + port.Text()
	}
	return authority, nil
}

func urlQuery(query value.Value, written *document.Node) (string, error) {
	if !query.IsNull() && query.Kind() != value.KindMap {
		return "", compiler.MustBe("the query", "a map", query)
	}
	var pairs []string
	for _, key := range keysAsWritten(written, query) {
		v := query.Get(key)
		if !v.IsScalar() {
			return "", compiler.MustBe("a value in the query", "text", v)
		}
		pairs = append(pairs, quote(key, "/ ")+"="+quote(pythonText(v), "/ "))
	}
	return strings.ReplaceAll(strings.Join(pairs, "&"), " ", "+"), nil
}

// quote escapes all but the unreserved and the safe characters. The net/url
// package leaves more alone than Heat does.
func quote(text, safe string) string {
	var out []byte
	for _, c := range []byte(text) {
		if compiler.IsAlphanumeric(rune(c)) || strings.IndexByte("_.-~"+safe, c) >= 0 {
			out = append(out, c)
		} else {
			out = fmt.Appendf(out, "%%%02X", c)
		}
	}
	return string(out)
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
