package heat

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/value"
)

// formats are the custom constraints that need no cloud.
var formats = map[string]func(string) bool{
	"ip_addr":    isAddress,
	"net_cidr":   isBlock,
	"ip_or_cidr": func(text string) bool { return isAddress(text) || isBlock(text) },
	"mac_addr":   func(text string) bool { address, _ := net.ParseMAC(text); return len(address) == 6 },
}

// uncheckedFormats are the custom constraints that need no cloud but that
// Belay does not check. Whatever takes the value does.
var uncheckedFormats = []string{
	"cron_expression", "dns_domain", "dns_name", "expiration", "iso_8601", "json_string", "rel_dns_name", "test_constr", "timezone",
}

func isAddress(text string) bool { _, err := netip.ParseAddr(text); return err == nil }
func isBlock(text string) bool   { _, err := netip.ParsePrefix(text); return err == nil }

// objectConstraint is a constraint such as nova.flavor: the value must name an object.
type objectConstraint struct{ objectType, description string }

func (p *parser) custom(d *parameter, n *document.Node, description string) rule {
	name := p.Text(n)
	switch {
	case formats[name] != nil:
		return func(v value.Value, _ *compiler.Matcher) (string, error) {
			if slices.ContainsFunc(compiler.Members(v), func(member value.Value) bool { return !formats[name](member.Text()) }) {
				return "is not a valid " + name, nil
			}
			return "", nil
		}
	case strings.Contains(name, "."):
		d.objects = append(d.objects, objectConstraint{name, description})
	case slices.Contains(uncheckedFormats, name):
		p.Warningf(n, "Belay does not check %s, so a bad value is found only where it is used.", name)
	default:
		p.Errorf(n, "there is no custom constraint %q.%s", name, p.Suggest(name, compiler.KeysOf(formats)))
	}
	return nil
}

// checkObjects reports each value that names no object. It accepts an empty value, which is how templates say "none".
func (d *parameter) checkObjects(b *compiler.Binder, argument value.Value) value.Value {
	for _, object := range d.objects {
		for _, name := range compiler.Members(argument) {
			query := fact.Query{Kind: fact.Object, Type: object.objectType, Key: name.Text()}
			if query.Key != "" && b.LookUp(d.Node, query, name.IsSensitive()).IsNull() {
				b.KeyErrorf(d.Node, "there is no %s %v%s.", object.objectType, name, explain(object.description))
			}
		}
	}
	return argument
}
