package value_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/template/value"
)

var secret = value.String("hunter2").Sensitive()

func TestNoVerbPrintsASecret(t *testing.T) {
	t.Parallel()
	v := value.Of(map[string]any{"open": "shown", "list": []any{secret}})
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x"} {
		if got := fmt.Sprintf(verb, []any{v, &v}); strings.Contains(got, "hunter2") || strings.Contains(got, hex.EncodeToString([]byte("hunter2"))) {
			t.Errorf("%s prints %s", verb, got)
		}
	}
	if got, want := v.String(), `{"list":["****"],"open":"shown"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatIsTakenFromASecretIsSecret(t *testing.T) {
	t.Parallel()
	open := value.Of(map[string]any{"list": []any{"a", 1, true, ""}})
	closed := open.Sensitive()
	if !closed.Get("list").Items()[0].IsSensitive() || !closed.Fields()["list"].IsSensitive() || open.HasSensitive() {
		t.Error("the bit did not pass to the parts, or it reached the original")
	}
	if diff := cmp.Diff([]string{"a", "1"}, closed.Secrets()); diff != "" {
		t.Error(diff)
	}
}

func TestRedact(t *testing.T) {
	t.Parallel()
	got := value.Redact(`pass, password, "a\"b" and a"b`, []string{"pass", "password", `a"b`})
	if want := `****, ****, "****" and ****`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEquality(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		a, b             value.Value
		equal, identical bool
	}{
		{value.List(secret), value.List(secret), true, true},
		{value.List(secret), value.Strings("hunter2"), true, false},
		{value.Int(1), value.String("1"), false, false},
		{value.Unknown(), value.Unknown(), false, false},
		{value.Map(nil), value.Map(map[string]value.Value{}), true, true},
		{value.Map(nil), value.List(), false, false},
	} {
		if c.a.Equal(c.b) != c.equal || c.a.Identical(c.b) != c.identical {
			t.Errorf("%v and %v: want equal %v and identical %v", c.a, c.b, c.equal, c.identical)
		}
	}
}

func TestNumbers(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]bool{"0": true, "-1.10": true, "1E+3": true, "": false, "-": false, "01": false, "1.": false, "+1": false, "1e": false} {
		if _, ok := value.Number(text); ok != want {
			t.Errorf("Number(%q) is %v", text, ok)
		}
	}
	for text, want := range map[string]string{
		"010": "10 true", "2.0": "2 true", "9007199254740993": "9007199254740993 true", "2.5": "0 false", "1e30": "0 false", "NaN": "0 false",
	} {
		if got := fmt.Sprint(value.String(text).AsInt()); got != want {
			t.Errorf("AsInt(%q) is %s, want %s", text, got, want)
		}
	}
}

func TestTheStoredFormKeepsUnknowns(t *testing.T) {
	t.Parallel()
	stored, _ := json.Marshal(value.List(value.Unknown().Sensitive()))
	var back value.Value
	if err := json.Unmarshal(stored, &back); err != nil || back.Known() || !back.HasSensitive() {
		t.Errorf("%s reads back as %v (%v)", stored, back, err)
	}
}

// FuzzStoredForm proves that a user's data cannot pass for the stored form's marks.
func FuzzStoredForm(f *testing.F) {
	for _, seed := range []string{`{"$sensitive": 1}`, `{"$unknown": true, "$$": [1.10, null]}`, `"\u0000<\ud83d\ude00"`, `[] x`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := value.ParseJSON(text)
		if err != nil {
			return
		}
		v := value.List(parsed, parsed.Sensitive())
		stored, _ := v.MarshalJSON()
		var back value.Value
		if err := back.UnmarshalJSON(stored); (err != nil || !back.Identical(v)) && len(text) < 10_000 {
			t.Errorf("%s reads back as %s (%v)", stored, back.JSON(), err)
		}
	})
}
