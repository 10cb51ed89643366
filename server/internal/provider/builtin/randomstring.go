package builtin

import (
	"context"
	cryptorand "crypto/rand"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

func init() { register(randomStringType, randomString{}) }

var randomStringType = &provider.Type{
	Name: "OS::Heat::RandomString",
	Properties: map[string]provider.Property{
		"length":              {Kind: provider.Integer, Replaces: true, Default: value.Int(32)},
		"character_classes":   {Kind: provider.List, Replaces: true},
		"character_sequences": {Kind: provider.List, Replaces: true},
		"sequence":            {Kind: provider.String, Replaces: true},
		"salt":                {Kind: provider.String, Replaces: true},
	},
	Attributes: map[string]provider.Attribute{"value": {}},
	Check: func(properties value.Value) []provider.Problem {
		return readRecipe(properties).problems
	},
	Unmarked: true,
}

const (
	maxLength    = 512
	defaultClass = "lettersdigits"

	lowercase = "abcdefghijklmnopqrstuvwxyz"
	uppercase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits    = "0123456789"
)

var characterClasses = map[string]string{
	defaultClass: lowercase + uppercase + digits,
	"letters":    lowercase + uppercase,
	"lowercase":  lowercase,
	"uppercase":  uppercase,
	"digits":     digits,
	"hexdigits":  digits + "ABCDEF",
	"octdigits":  "01234567",
}

type randomString struct{ recorded }

func (randomString) Create(_ context.Context, object provider.Object) (*provider.Result, error) {
	recipe := readRecipe(object.Properties)
	if len(recipe.problems) > 0 {
		return nil, provider.Permanent.Errorf("%s: %s", recipe.problems[0].Property, recipe.problems[0].Message)
	}
	return &provider.Result{ID: object.Mark.Token, Memo: value.String(recipe.generate()).Sensitive()}, nil
}

func (randomString) Recover(object provider.Object, given string) (provider.Identity, error) {
	if given == "" {
		return provider.Identity{}, provider.NotFound.Errorf("a generated secret is kept nowhere but in the record")
	}
	return provider.Identity{ID: object.Mark.Token, Memo: value.String(given).Sensitive()}, nil
}

func (randomString) Read(_ context.Context, object provider.Object) (provider.State, error) {
	return readyUntilDeleted(object, provider.Outputs{
		Ref:        object.Memo,
		Attributes: map[string]value.Value{"value": object.Memo},
	})
}

// recipe is what a random string is made of. Unknown parts are left out.
type recipe struct {
	length   int64
	pools    []pool
	problems []provider.Problem
}

// pool is a set of characters, of which the string has at least min.
type pool struct {
	characters []rune
	min        int64
}

func readRecipe(properties value.Value) recipe {
	r := recipe{length: maxLength}
	if length := properties.Get("length"); !length.IsUnknown() {
		r.length, _ = length.AsInt()
		if r.length < 1 || r.length > maxLength {
			r.refuse("length", "must be from 1 to %d, but is %s.", maxLength, length)
			return r
		}
	}

	classes := properties.Get("character_classes")
	oldClass := properties.Get("sequence")
	// As in Heat, character_sequences add to the default class.
	if !oldClass.IsNull() || classes.IsNull() {
		r.addClass("sequence", oldClass, 1)
	}
	for _, entry := range classes.Items() {
		if class, atLeast, ok := r.readEntry("character_classes", "class", entry); ok {
			r.addClass("character_classes", class, atLeast)
		}
	}
	for _, entry := range properties.Get("character_sequences").Items() {
		sequence, atLeast, ok := r.readEntry("character_sequences", "sequence", entry)
		switch {
		case !ok || sequence.IsUnknown():
		case sequence.Text() == "":
			r.refuse("character_sequences", "each entry needs a sequence of characters, but one is %s.", entry)
		default:
			r.pools = append(r.pools, pool{[]rune(sequence.Text()), atLeast})
		}
	}

	var needed int64
	for _, pool := range r.pools {
		needed += pool.min
	}
	if needed > r.length {
		r.refuse("length", "is %s, but the minimums add up to %d. Raise it or lower them.", properties.Get("length"), needed)
	}
	if needed == 0 && len(r.problems) == 0 && properties.Known() {
		r.refuse("character_classes", "is empty, and there are no character_sequences to draw from.")
	}
	return r
}

// readEntry reads {key: ..., min: ...}.
func (r *recipe) readEntry(property, key string, entry value.Value) (characters value.Value, atLeast int64, ok bool) {
	if entry.IsUnknown() {
		return entry, 0, false
	}
	if !isMapOf(entry, key, "min") {
		r.refuse(property, "each entry must be a map of %s and min, but one is %s.", key, entry)
		return entry, 0, false
	}
	atLeast = 1
	if given := entry.Get("min"); !given.IsNull() && !given.IsUnknown() {
		atLeast, _ = given.AsInt()
		if atLeast < 1 || atLeast > maxLength {
			r.refuse(property, "min must be from 1 to %d, but is %s.", maxLength, given)
			return entry, 0, false
		}
	}
	return entry.Get(key), atLeast, true
}

func (r *recipe) addClass(property string, class value.Value, atLeast int64) {
	if class.IsNull() {
		class = value.String(defaultClass)
	}
	if characters, ok := characterClasses[class.Text()]; ok {
		r.pools = append(r.pools, pool{[]rune(characters), atLeast})
	} else if !class.IsUnknown() {
		r.refuse(property, "the class must be one of %s, but is %s.", choices(characterClasses), class)
	}
}

func (r *recipe) refuse(property, format string, args ...any) {
	r.problems = append(r.problems, provider.Problemf(property, format, args...))
}

func (r *recipe) generate() string {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:])           // it never fails
	random := rand.New(rand.NewChaCha8(seed)) //nolint:gosec // ChaCha8 is cryptographically strong.

	var text, all []rune
	for _, pool := range r.pools {
		for range pool.min {
			text = append(text, pool.characters[random.IntN(len(pool.characters))])
		}
		all = append(all, pool.characters...)
	}
	// A character that is in two pools must not be twice as likely.
	slices.Sort(all)
	all = slices.Compact(all)
	for int64(len(text)) < r.length {
		text = append(text, all[random.IntN(len(all))])
	}
	random.Shuffle(len(text), func(i, j int) { text[i], text[j] = text[j], text[i] })
	return string(text)
}

// isMapOf reports whether v is a map with no keys but the allowed ones.
func isMapOf(v value.Value, allowed ...string) bool {
	return v.Kind() == value.KindMap &&
		!slices.ContainsFunc(v.Keys(), func(key string) bool { return !slices.Contains(allowed, key) })
}

func choices[V any](table map[string]V) string {
	return strings.Join(slices.Sorted(maps.Keys(table)), ", ")
}
