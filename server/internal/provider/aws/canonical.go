package aws

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/template/value"
)

// unescaped undoes the URL encoding in which IAM returns documents.
func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil && strings.HasPrefix(text, "%") {
		return plain
	}
	return text
}

var accountRoot = regexp.MustCompile(`^arn:[a-z-]+:iam::(\d{12}):root$`)

// canonical is the same for JSON documents that differ only as AWS rewrites
// them: in order, in quoting, in lists of one, in defaults and in how an account
// or everyone is named.
func canonical(text string) string {
	parsed, err := value.ParseJSON(unescaped(text))
	if err != nil {
		return text
	}
	return normalize(parsed).JSON()
}

func normalize(v value.Value) value.Value {
	switch v.Kind() {
	case value.KindList:
		var items []value.Value
		for _, item := range v.Items() {
			items = append(items, normalize(item))
		}
		slices.SortFunc(items, func(a, b value.Value) int { return cmp.Compare(a.JSON(), b.JSON()) })
		items = slices.CompactFunc(items, value.Value.Equal)
		if len(items) == 1 {
			return items[0]
		}
		return value.List(items...)
	case value.KindMap:
		fields := v.Fields()
		for key, field := range fields {
			fields[key] = normalize(field)
			switch {
			case key == "Sid" && field.Text() == "",
				key == "Version" && (field.Text() == "2008-10-17" || field.Text() == "2012-10-17" && !strings.Contains(v.JSON(), "${")):
				delete(fields, key)
			case key == "Principal" && field.Text() == "*":
				fields[key] = value.Of(args{"AWS": "*"})
			}
		}
		return value.Map(fields)
	default:
		return value.String(accountRoot.ReplaceAllString(v.Text(), "$1"))
	}
}

// opaquePrincipal matches the names that AWS puts in a stored policy by itself: a
// CloudFront identity's for its canonical ID, and a unique ID for a deleted role or user.
var opaquePrincipal = regexp.MustCompile(`^(arn:[a-z-]+:iam::cloudfront:user/.*|A[IR][DO]A[A-Z0-9]{12,})$`)

// principalsRenamed reports whether two policies differ only in that AWS has given some
// principals opaque names. There is no way to tell whose names those are.
func principalsRenamed(asked, held string) bool {
	var askedFor, named []string
	askedPolicy, _ := value.ParseJSON(asked)
	heldPolicy, _ := value.ParseJSON(held)
	if !normalize(withoutPrincipals(askedPolicy, &askedFor)).Equal(normalize(withoutPrincipals(heldPolicy, &named))) {
		return false
	}
	added := without(named, askedFor)
	return len(added) > 0 && len(added) <= len(without(askedFor, named)) &&
		!slices.ContainsFunc(added, func(name string) bool { return !opaquePrincipal.MatchString(name) })
}

// deletedPrincipal matches the unique ID that stands for a deleted role or user.
var deletedPrincipal = regexp.MustCompile(`"A[IR][DO]A[A-Z0-9]{12,}"`)

// principalDeleted reports whether a stored policy names a deleted principal that it was
// not written with. It then grants nothing, even to a new role or user of the same name.
func principalDeleted(asked, held string) bool {
	return len(without(deletedPrincipal.FindAllString(held, -1), deletedPrincipal.FindAllString(asked, -1))) > 0
}

// withoutPrincipals moves the principals of a canonical policy to names.
func withoutPrincipals(policy value.Value, names *[]string) value.Value {
	var statements []value.Value
	for _, statement := range oneOrMore(policy.Get("Statement")) {
		for _, principals := range statement.Get("Principal").Fields() {
			for _, principal := range oneOrMore(principals) {
				*names = append(*names, principal.Text())
			}
		}
		statements = append(statements, with(statement, args{"Principal": nil}))
	}
	return with(policy, args{"Statement": value.List(statements...)})
}

func oneOrMore(v value.Value) []value.Value {
	if v.Kind() == value.KindList {
		return v.Items()
	}
	return []value.Value{v}
}
