package openstack

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// A label is a tag in Neutron and Octavia, and "key=value" of the metadata in
// Nova and Cinder.
const (
	// typeLabel holds an object's resource type, where several types share a collection.
	typeLabel = provider.TagPrefix + "type"
	// pieceLength is how many characters of a value go into one label. It keeps a label
	// within 255 characters, even if every character is escaped.
	pieceLength = 75
)

// A tag cannot hold a comma or a slash.
var (
	escapeTag   = strings.NewReplacer("%", "%25", ",", "%2C", "/", "%2F")
	unescapeTag = strings.NewReplacer("%25", "%", "%2C", ",", "%2F", "/")
)

func (at *collection) hasMetadata() bool { return at.service == nova || at.service == cinder }

func (at *collection) label(key, text string) string {
	if at.hasMetadata() {
		return key + "=" + text
	}
	return escapeTag.Replace(key + "=" + text)
}

// filterBy returns the query that narrows a list to objects whose key is text, as
// far as the API can. The caller must still check each result.
func (at *collection) filterBy(key, text string) url.Values {
	switch at {
	case flavors:
		return nil
	case servers:
		text = "^" + regexp.QuoteMeta(text) + "$"
	}
	return url.Values{key: {text}}
}

// markLabels returns a mark as labels. A long value continues under "key:2", "key:3" and so on.
func (at *collection) markLabels(mark provider.Mark) (labels []string) {
	for key, text := range mark.AsTags() {
		for i, piece := range slices.Collect(slices.Chunk([]rune(text), pieceLength)) {
			labels = append(labels, at.label(pieceKey(key, i), string(piece)))
		}
	}
	return labels
}

func pieceKey(key string, i int) string {
	if i == 0 {
		return key
	}
	return fmt.Sprintf("%s:%d", key, i+1)
}

func (at *collection) labelsOf(document value.Value) (labels []string) {
	if at.hasMetadata() {
		return metadataLabels(document.Get("metadata"))
	}
	for _, tag := range document.Get("tags").Items() {
		labels = append(labels, tag.Text())
	}
	return labels
}

func metadataLabels(metadata value.Value) (labels []string) {
	for key, entry := range metadata.Fields() {
		text := entry.Text()
		if !entry.IsScalar() {
			text = entry.JSON()
		}
		labels = append(labels, key+"="+text)
	}
	return labels
}

// labelled returns the value of a label, or "".
func (at *collection) labelled(document value.Value, key string) string {
	for _, label := range at.labelsOf(document) {
		if text, ok := strings.CutPrefix(label, key+"="); ok && at.hasMetadata() {
			return text
		} else if ok {
			return unescapeTag.Replace(text)
		}
	}
	return ""
}

// descriptionMark is the short mark that a new Neutron object carries as its description,
// until Finish has tagged it. Most clouds take no tags in a create.
func descriptionMark(mark provider.Mark) string {
	return fmt.Sprintf("belay %s %s %s", mark.Installation, mark.StackID, mark.Token)
}

func (at *collection) markOf(document value.Value) provider.Mark {
	tags := map[string]string{}
	for key := range (provider.Mark{Keep: true}).AsTags() {
		for i := 0; ; i++ {
			piece := at.labelled(document, pieceKey(key, i))
			tags[key] += piece
			if piece == "" {
				break
			}
		}
	}
	mark := provider.MarkOf(tags)
	if words := strings.Fields(document.Get("description").Text()); mark.Token == "" && len(words) == 4 && words[0] == "belay" {
		mark = provider.Mark{Installation: words[1], StackID: words[2], Token: words[3]}
	}
	return mark
}

// field returns labels as the API takes them.
func (at *collection) field(labels []string) (key string, content value.Value) {
	if !at.hasMetadata() {
		return "tags", value.Strings(slices.Compact(slices.Sorted(slices.Values(labels)))...)
	}
	metadata := map[string]value.Value{}
	for _, label := range labels {
		name, text, _ := strings.Cut(label, "=")
		metadata[name] = value.String(text)
	}
	return "metadata", value.Map(metadata)
}

// relabel removes the labels that are stale and adds the wanted ones. It keeps the labels that someone else has added.
func (c *connection) relabel(
	ctx context.Context, at *collection, id string, document value.Value, stale func(string) bool, wanted []string,
) error {
	_, before := at.field(at.labelsOf(document))
	key, after := at.field(append(slices.DeleteFunc(at.labelsOf(document), stale), wanted...))
	switch {
	case after.Equal(before):
		return nil
	case at.service == octavia:
		return c.put(ctx, at, id, wrap(key, after))
	}
	_, err := c.call(ctx, at.service, http.MethodPut, at.pathOf(id)+"/"+key, wrap(key, after))
	return err
}

func isMarkLabel(label string) bool { return strings.HasPrefix(label, provider.TagPrefix) }
