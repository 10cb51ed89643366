package heat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/compiler"
)

// The keys that give a template's version.
const (
	hotKey  = "heat_template_version"
	heatKey = "HeatTemplateFormatVersion"
	awsKey  = "AWSTemplateFormatVersion"
)

// HOT's versions. As dates, they compare in order.
const (
	icehouse = "2013-05-23"
	juno     = "2014-10-16"
	kilo     = "2015-04-30"
	liberty  = "2015-10-15"
	mitaka   = "2016-04-08"
	newton   = "2016-10-14"
	ocata    = "2017-02-24"
	pike     = "2017-09-01"
	queens   = "2018-03-02"
	rocky    = "2018-08-31"
	wallaby  = "2021-04-16"
)

var (
	versions = []string{icehouse, juno, kilo, liberty, mitaka, newton, ocata, pike, queens, rocky, wallaby}
	releases = map[string]string{"newton": newton, "ocata": ocata, "pike": pike, "queens": queens, "rocky": rocky, "wallaby": wallaby}
)

// language is one version of one spelling.
type language struct {
	// version is empty in the CloudFormation spelling.
	version    string
	conditions bool
}

// Declares reports whether a document says that it is Heat's. One that has only
// AWS's version key may be Heat's too.
func Declares(root *document.Node) bool { return isHOT(root) || root.Get(heatKey) != nil }

func isHOT(root *document.Node) bool {
	return root.Get(hotKey) != nil || root.Get("resources") != nil && root.Get("Resources") == nil && root.Get(awsKey) == nil
}

func languageOf(source compiler.Source) (_ language, ok bool) {
	root := source.Root
	if !isHOT(root) {
		for key, only := range map[string]string{heatKey: "2012-12-12", awsKey: "2010-09-09"} {
			if n := root.Get(key); n != nil && n.Text != only {
				source.Errorf(n, "the only %s is %s.", key, only)
			}
		}
		if root.Get("Resources") == nil && root.Get(heatKey) == nil && root.Get(awsKey) == nil {
			source.Errorf(root, "this is not a template: it has none of %s, %s and %s.", hotKey, heatKey, awsKey)
			return language{}, false
		}
		return language{conditions: root.Get(heatKey) == nil}, true
	}
	n := root.Get(hotKey)
	if n == nil {
		source.Errorf(root, `a HOT template needs a version. Add "%s: %s", or write Resources for CloudFormation.`, hotKey, wallaby)
		return language{}, false
	}
	version := cmp.Or(releases[n.Text], n.Text)
	ok = slices.Contains(versions, version)
	if !ok {
		source.Errorf(n, "there is no version %q of HOT. Use one of %s, or a release's name from newton on.",
			n.Text, strings.Join(versions, ", "))
	}
	return language{version: version, conditions: version >= newton}, ok
}

func (l language) hot() bool { return l.version != "" }

func (l language) choose(hot, cloudFormation string) string {
	if l.hot() {
		return hot
	}
	return cloudFormation
}

// spell takes a key as HOT spells it: "depends_on" may become "DependsOn".
func (l language) spell(key string) string {
	if l.hot() {
		return key
	}
	var camel strings.Builder
	for word := range strings.SplitSeq(key, "_") {
		camel.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return camel.String()
}

func (l language) get(n *document.Node, key string) *document.Node { return n.Get(l.spell(key)) }

func (l language) spellAll(keys ...string) []string {
	spelt := make([]string, len(keys))
	for i, key := range keys {
		spelt[i] = l.spell(key)
	}
	return spelt
}

func (l language) withCondition(keys ...string) []string {
	if l.conditions {
		keys = append(keys, "condition")
	}
	return l.spellAll(keys...)
}

func (l language) sections() []string {
	sections := l.spellAll("description", "parameters", "resources", "outputs")
	if l.conditions {
		sections = append(sections, l.spell("conditions"))
	}
	if l.hot() {
		return append(sections, "parameter_groups", hotKey)
	}
	return append(sections, "Mappings", heatKey, awsKey)
}

func (l language) deletionPolicies() []string {
	policies := []string{"Delete", "Retain", "Snapshot"}
	if l.version >= newton {
		return append(policies, "delete", "retain", "snapshot")
	}
	return policies
}
