package compiler

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Below reports whether a is less than b. It is false unless both are numbers.
func Below(a, b value.Value) bool {
	order, ok := CompareNumbers(a, b)
	return ok && order < 0
}

// CompareNumbers compares whole numbers exactly, even those a float cannot hold.
func CompareNumbers(a, b value.Value) (order int, ok bool) {
	i, aWhole := a.AsInt()
	if j, bWhole := b.AsInt(); aWhole && bWhole {
		return cmp.Compare(i, j), true
	}
	x, aNumber := a.AsFloat()
	y, bNumber := b.AsFloat()
	return cmp.Compare(x, y), aNumber && bNumber
}

var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// ConvertNumber converts text to a number, and keeps its spelling. A number that JSON cannot
// spell, such as an account ID with a leading zero, therefore stays a string.
func ConvertNumber(v value.Value) (value.Value, error) {
	text := strings.TrimSpace(v.Text())
	if _, finite := value.String(text).AsFloat(); !finite || !decimal.MatchString(text) {
		return v, fmt.Errorf("%v is not a number", v)
	}
	number, ok := value.Number(text)
	if !ok {
		number = value.String(text)
	}
	return number.SensitiveIf(v.IsSensitive()), nil
}

// Bounds reads a minimum and a maximum. One that is not written is null.
func (p *Parser) Bounds(lower, upper *document.Node) (least, most value.Value) {
	read := func(n *document.Node) value.Value {
		if n == nil {
			return value.Null()
		}
		bound, err := ConvertNumber(template.ValueOf(n))
		if err != nil {
			p.Errorf(n, "%v.", err)
			return value.Null()
		}
		return bound
	}
	least, most = read(lower), read(upper)
	if Below(most, least) {
		p.Errorf(upper, "%s is less than %s, so no value is allowed.", upper.Key, lower.Key)
	}
	return least, most
}
