package heat

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

func (p *parser) repeat(n *document.Node) compiler.Binding {
	var optional []string
	if p.version >= pike {
		optional = []string{"permutations"}
	}
	operands, ok := p.named(n, []string{"for_each", "template"}, optional...)
	if !ok {
		return compiler.Invalid
	}
	r := repeater{written: n.Get("for_each"), overMaps: p.version >= newton}
	if permutations := n.Get("permutations"); permutations != nil {
		if permutations.Kind != document.Bool {
			p.Errorf(permutations, "permutations must be true or false.")
		}
		r.inStep = strings.EqualFold(permutations.Text, "false")
	}
	return compiler.Call(n, r.repeat, operands...)
}

// largeRepeat is the weight above which repeats run one at a time. A repeat's memory is reserved only once
// its result is complete, so several large ones at once could exhaust the server's.
const largeRepeat = 16 << 20

var largeRepeats sync.Mutex

type repeater struct {
	written          *document.Node // for_each
	overMaps, inStep bool
}

func (r repeater) repeat(arguments []value.Value) (value.Value, error) {
	forEach, body := arguments[0], arguments[1]
	if !forEach.Known() {
		return value.Unknown().SensitiveIf(value.List(arguments...).HasSensitive()), nil
	}
	if forEach.Kind() != value.KindMap || forEach.Len() == 0 {
		return value.Null(), errors.New("for_each must be a map of at least one placeholder to its list")
	}
	keys := keysAsWritten(r.written, forEach)
	lists, count, err := r.lists(forEach, keys)
	if err != nil {
		return value.Null(), err
	}
	copies := make([]value.Value, count)
	w := rewriter{keysToo: true, swaps: make([]swap, len(keys))}
	locked := false
	for i := range copies {
		if !locked && w.budget > largeRepeat {
			largeRepeats.Lock()
			locked = true
			defer largeRepeats.Unlock()
		}
		// The last list varies fastest.
		for at, rest := len(keys)-1, i; at >= 0; at-- {
			w.swaps[at] = swap{keys[at], lists[at][rest%len(lists[at])]}
			if !r.inStep {
				rest /= len(lists[at])
			}
		}
		copies[i], err = w.rewrite(body)
		if err != nil {
			return value.Null(), err
		}
	}
	return value.List(copies...), nil
}

// lists returns the items for each key, and how many copies they make.
func (r repeater) lists(forEach value.Value, keys []string) (lists [][]value.Value, count int, _ error) {
	count = 1
	for i, key := range keys {
		list := forEach.Get(key)
		if list.Kind() == value.KindMap && r.overMaps && !r.inStep {
			list = value.Strings(keysAsWritten(r.written.Get(key), list)...).SensitiveIf(list.IsSensitive())
		}
		switch {
		case list.Kind() != value.KindList && !list.IsNull():
			return nil, 0, compiler.MustBe("what is repeated over", "a list", list)
		case list.IsNull():
			return nil, 0, nil
		case !r.inStep || i == 0:
			count = min(count*list.Len(), compiler.MaxListItems+1)
		case list.Len() != count:
			return nil, 0, errors.New("without permutations, the lists must be of one length")
		}
		lists = append(lists, list.Items())
	}
	if count > compiler.MaxListItems {
		return nil, 0, compiler.ErrListTooLong
	}
	return lists, count, nil
}

type swap struct {
	placeholder string
	with        value.Value
}

// rewriter applies swaps, one after another, to each string in a value. What
// they do not touch keeps its unknowns and its sensitivity.
type rewriter struct {
	swaps   []swap
	keysToo bool
	budget  compiler.Budget
}

func (w *rewriter) rewrite(v value.Value) (_ value.Value, err error) {
	if err := w.budget.Spend(compiler.ValueWeight); err != nil {
		return v, err
	}
	switch v.Kind() {
	case value.KindString:
		return w.text(v)
	case value.KindList:
		items := slices.Clone(v.Items())
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = w.rewrite(items[i])
		}
		return value.List(items...).SensitiveIf(v.IsSensitive()), err
	case value.KindMap:
		fields := make(map[string]value.Value, v.Len())
		secret := v.IsSensitive()
		for _, name := range v.Keys() {
			key := value.String(name)
			if w.keysToo {
				key, err = w.text(key)
				if err != nil {
					return v, err
				}
			}
			fields[key.Text()], err = w.rewrite(v.Get(name))
			if err != nil {
				return v, err
			}
			secret = secret || key.IsSensitive()
		}
		return value.Map(fields).SensitiveIf(secret), nil
	default:
		return v, nil
	}
}

func (w *rewriter) text(v value.Value) (value.Value, error) {
	for _, s := range w.swaps {
		count := strings.Count(v.Text(), s.placeholder)
		size := len(v.Text()) + count*len(s.with.Text())
		switch err := w.budget.Spend(size + 1); {
		case err != nil:
			return v, err
		case count == 0:
			continue
		case s.with.Kind() != value.KindString:
			return v, fmt.Errorf("%w. Quote it", wantString("an item that is put into text", s.with))
		case size > compiler.MaxStringBytes:
			return v, compiler.ErrStringTooLong
		}
		replaced := value.String(strings.ReplaceAll(v.Text(), s.placeholder, s.with.Text()))
		if v.IsSensitive() || s.with.IsSensitive() {
			replaced = replaced.SensitiveBeyond(strings.ReplaceAll(v.Censored().Text(), s.placeholder, s.with.Censored().Text()))
		}
		v = replaced
	}
	return v, nil
}
