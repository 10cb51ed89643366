package heat

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// maxSearchSteps bounds placeholders times bytes of text, for one call.
const maxSearchSteps = 1 << 28

var errSearchTooLong = errors.New("there are too many placeholders for so much text. Use fewer, or split the text")

func wantString(what string, v value.Value) error {
	if v.Kind() != value.KindString {
		return compiler.MustBe(what, "a string", v)
	}
	return nil
}

// joiner is list_join. From liberty on it turns collections into JSON.
type joiner struct{ collections bool }

func (j joiner) join(arguments []value.Value) (value.Value, error) {
	if err := wantString("the delimiter", arguments[0]); err != nil {
		return value.Null(), err
	}
	var texts []value.Value
	for _, list := range arguments[1:] {
		if list.Kind() != value.KindList && !isEmpty(list) {
			return value.Null(), compiler.MustBe("what is joined", "a list", list)
		}
		for _, item := range list.Items() {
			switch {
			case item.IsNull():
				item = value.String("")
			case j.collections && compiler.IsCollection(item):
				item = value.String(pythonJSON(item))
			case item.Kind() != value.KindString:
				return value.Null(), fmt.Errorf("%w. Quote it, or put it in with a replacement", wantString("an item to join", item))
			}
			texts = append(texts, item)
		}
	}
	return compiler.JoinTexts(arguments[0].Text(), texts)
}

func (p *parser) strReplace(n *document.Node) compiler.Binding {
	operands, ok := p.named(n, []string{"params", "template"})
	if !ok {
		return compiler.Invalid
	}
	r := replacer{collections: p.version >= liberty, allUsed: n.Key != "str_replace", noneEmpty: n.Key == "str_replace_vstrict"}
	return compiler.Call(n, compiler.Whole(r.replace), operands...)
}

// replacer is str_replace and its stricter forms.
type replacer struct{ collections, allUsed, noneEmpty bool }

type placeholder struct {
	key  value.Value // sensitive if its map is
	text string
	used bool
}

func (r replacer) replace(arguments []value.Value) (value.Value, error) {
	parameters, text := arguments[0], arguments[1]
	if err := wantString("the template", text); err != nil {
		return value.Null(), err
	}
	placeholders, err := r.placeholders(parameters)
	if err != nil {
		return value.Null(), err
	}
	if len(placeholders)*len(text.Text()) > maxSearchSteps {
		return value.Null(), errSearchTooLong
	}
	var out strings.Builder
	substitute(&out, text.Text(), placeholders)
	if out.Len() > compiler.MaxStringBytes {
		return value.Null(), compiler.ErrStringTooLong
	}
	if at := slices.IndexFunc(placeholders, func(p placeholder) bool { return !p.used }); r.allUsed && at >= 0 {
		return value.Null(), fmt.Errorf("the template has no placeholder %v. Add it, or remove it from params", placeholders[at].key)
	}
	return value.String(out.String()), nil
}

// placeholders returns the longest first.
func (r replacer) placeholders(parameters value.Value) (all []placeholder, _ error) {
	if parameters.Kind() != value.KindMap {
		return nil, compiler.MustBe("the placeholders", "a map", parameters)
	}
	for _, name := range parameters.Keys() {
		key := value.String(name).SensitiveIf(parameters.IsSensitive())
		v := parameters.Get(name)
		switch {
		case name == "":
			return nil, errors.New("a placeholder is empty. Name it")
		case r.noneEmpty && isEmpty(v):
			return nil, fmt.Errorf("the value for %v is empty, which str_replace_vstrict does not allow", key)
		case !compiler.IsCollection(v):
			all = append(all, placeholder{key: key, text: pythonText(v)})
		case r.collections:
			all = append(all, placeholder{key: key, text: pythonJSON(v)})
		default:
			return nil, fmt.Errorf("the value for %v is %s, which needs HOT %s or later", key, v.Kind(), liberty)
		}
	}
	slices.SortStableFunc(all, func(a, b placeholder) int {
		return cmp.Compare(utf8.RuneCountInString(b.key.Text()), utf8.RuneCountInString(a.key.Text()))
	})
	return all, nil
}

// substitute looks for each placeholder only in what the earlier ones left, so
// inserted text is never searched. It stops once out is too long.
func substitute(out *strings.Builder, text string, placeholders []placeholder) {
	for i := 0; i < len(placeholders) && text != ""; i++ {
		for p := &placeholders[i]; out.Len() <= compiler.MaxStringBytes; {
			before, after, found := strings.Cut(text, p.key.Text())
			if !found {
				break
			}
			substitute(out, before, placeholders[i+1:])
			out.WriteString(p.text)
			text = after
			p.used = true
		}
	}
	out.WriteString(text)
}

func splitText(arguments []value.Value) (value.Value, error) {
	if arguments[1].IsNull() {
		return value.Null(), nil
	}
	parts, err := compiler.Split(arguments)
	if err != nil || len(arguments) == 2 {
		return parts, err
	}
	part, found := pythonItem(parts, arguments[2])
	if !found {
		return part, fmt.Errorf("there is no part %v among %v. Parts count from 0",
			arguments[2], value.Int(int64(parts.Len())).SensitiveIf(arguments[1].IsSensitive()))
	}
	return part, nil
}

// unencoded is Heat's Fn::Base64, which leaves encoding to whatever takes the text.
func unencoded(arguments []value.Value) (value.Value, error) {
	return arguments[0], wantString("what is encoded", arguments[0])
}

var digests = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	"sha3_224": func() hash.Hash { return sha3.New224() }, "sha3_256": func() hash.Hash { return sha3.New256() },
	"sha3_384": func() hash.Hash { return sha3.New384() }, "sha3_512": func() hash.Hash { return sha3.New512() },
}

// digest hashes the text as Latin-1, which is what Heat does.
func digest(arguments []value.Value) (value.Value, error) {
	newHash := digests[strings.ToLower(arguments[0].Text())]
	if newHash == nil {
		known := strings.Join(slices.Sorted(maps.Keys(digests)), ", ")
		return value.Null(), fmt.Errorf("the algorithm must be one of %s, not %v", known, arguments[0])
	}
	if err := wantString("what is hashed", arguments[1]); err != nil {
		return value.Null(), err
	}
	var latin1 []byte
	for _, c := range arguments[1].Text() {
		if c > unicode.MaxLatin1 {
			return value.Null(), errors.New("what is hashed has a character outside Latin-1, for which Heat defines no digest")
		}
		latin1 = append(latin1, byte(c))
	}
	h := newHash()
	h.Write(latin1)
	return value.String(hex.EncodeToString(h.Sum(nil))), nil
}
