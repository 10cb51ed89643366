package builtin

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"mime"
	mimepart "mime/multipart"
	"net/mail"
	"net/textproto"
	"path"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

func renderCloudConfig(properties value.Value) (value.Value, error) {
	text, err := yaml.Marshal(yamlOf(properties.Get("cloud_config")))
	return value.String("#cloud-config\n" + string(text)), err
}

// yamlOf quotes all text but plain words. cloud-init reads YAML 1.1, which would
// take no for a boolean and 0644 for a number.
func yamlOf(v value.Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: v.Text()}
	switch v.Kind() {
	case value.KindNull:
		node.Value = "null"
	case value.KindString:
		node.Tag = "!!str"
		if !isPlainWord(node.Value) {
			node.Style = yaml.DoubleQuotedStyle
		}
	case value.KindList:
		node.Kind = yaml.SequenceNode
		for _, item := range v.Items() {
			node.Content = append(node.Content, yamlOf(item))
		}
	case value.KindMap:
		node.Kind = yaml.MappingNode
		for _, key := range v.Keys() {
			node.Content = append(node.Content, yamlOf(value.String(key)), yamlOf(v.Get(key)))
		}
	default:
	}
	return node
}

func isPlainWord(text string) bool {
	_, isBoolean := toBoolean(value.String(text))
	return !isBoolean && text != "" && text != "null" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz_") == ""
}

func checkParts(properties value.Value) []provider.Problem {
	return provider.CheckEntries(properties, "parts", []string{"config"}, "filename", "type", "subtype")
}

type part struct {
	header textproto.MIMEHeader
	text   string
}

func renderMultipart(properties value.Value) (value.Value, error) {
	var parts []part
	for i, given := range properties.Get("parts").Items() {
		more, err := partsOf(given)
		if err != nil {
			return value.Null(), fmt.Errorf("part %d %w", i+1, err)
		}
		parts = append(parts, more...)
	}
	// The boundary is a hash of the content, so the content cannot contain it, and it is the same each time.
	digest := sha256.Sum256([]byte(properties.Get("parts").JSON()))
	boundary := hex.EncodeToString(digest[:16])
	var document strings.Builder
	fmt.Fprintf(&document, "Content-Type: multipart/mixed; boundary=%q\r\nMIME-Version: 1.0\r\n\r\n", boundary)
	writer := mimepart.NewWriter(&document)
	err := writer.SetBoundary(boundary)
	for _, p := range parts {
		body, _ := writer.CreatePart(p.header) // it writes to memory
		_, _ = io.WriteString(body, p.text)
	}
	err = errors.Join(err, writer.Close())
	return value.String(document.String()), err
}

func partsOf(given value.Value) ([]part, error) {
	text := given.Get("config").Text()
	filename := given.Get("filename").Text()
	switch kind := cmp.Or(given.Get("type").Text(), "text"); {
	case !given.Get("config").IsScalar():
		return nil, errors.New("needs text as its config")
	case kind == "multipart":
		parts, err := split(text)
		if err != nil {
			return nil, errors.New("has the type multipart, but is no multipart document")
		}
		return parts, nil
	case kind != "text":
		return nil, errors.New("must have the type text or multipart")
	}
	subtype := cmp.Or(given.Get("subtype").Text(), strings.TrimSuffix(filename, path.Ext(filename)), "plain")
	contentType := mime.FormatMediaType("text/"+subtype, map[string]string{"charset": "utf-8"})
	if contentType == "" {
		return nil, errors.New("has a subtype, or a filename in place of one, that is not one word")
	}
	header := textproto.MIMEHeader{"Content-Type": {contentType}}
	if filename != "" {
		header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filename}))
	}
	return []part{{header, text}}, nil
}

func split(document string) (parts []part, err error) {
	message, err := mail.ReadMessage(strings.NewReader(document))
	if err != nil {
		return nil, err
	}
	_, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	for reader := mimepart.NewReader(message.Body, parameters["boundary"]); err == nil; {
		var next *mimepart.Part
		next, err = reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the document broke off
			return parts, nil
		}
		if err == nil {
			var text []byte
			text, err = io.ReadAll(next)
			parts = append(parts, part{next.Header, string(text)})
		}
	}
	return nil, err
}
