package api

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"connectrpc.com/connect"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/belay-run/belay/server/internal/platform/memory"
)

const (
	// maxRequestValues is needed besides a limit on bytes, since a value can be sent in as little as two bytes.
	maxRequestValues = 1_000_000
	// bytesPerValue allows for a decoded value, and for the report that it is invalid.
	bytesPerValue = 1 << 10
	// maxRequestDepth is far more than a parameter's value may have, at three messages to a level.
	maxRequestDepth = 2000
)

// messageFormat is how the messages of a request are encoded.
type messageFormat struct {
	// input is nil if the path names no method.
	input protoreflect.MessageDescriptor
	// framed is set for gRPC, gRPC-Web and Connect's streams. Otherwise the body is one message.
	framed bool
	// compressed describes a body that is not framed. A frame has its own flag.
	compressed bool
	json       bool
	// streams is set if the client or the server streams.
	streams, clientStreams bool
}

func formatOf(r *http.Request) messageFormat {
	contentType, _, _ := strings.Cut(strings.ToLower(r.Header.Get("Content-Type")), ";")
	contentType = strings.TrimSpace(contentType)
	format := messageFormat{
		framed:     strings.HasPrefix(contentType, "application/grpc") || strings.HasPrefix(contentType, "application/connect+"),
		compressed: r.Header.Get("Content-Encoding") == "gzip",
		json:       strings.HasSuffix(contentType, "json"),
	}
	if r.Method == http.MethodGet {
		format.json = strings.HasPrefix(r.URL.Query().Get("encoding"), "json")
	}
	name := strings.ReplaceAll(strings.TrimPrefix(r.URL.Path, "/"), "/", ".")
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if method, ok := found.(protoreflect.MethodDescriptor); ok {
		format.input = method.Input()
		format.clientStreams = method.IsStreamingClient()
		format.streams = method.IsStreamingClient() || method.IsStreamingServer()
	}
	return format
}

// messageInURL returns the message of a GET. Connect reports one that is malformed.
func messageInURL(location *url.URL) (message []byte, compressed bool) {
	query := location.Query()
	message = []byte(query.Get("message"))
	if query.Get("base64") == "1" {
		message, _ = base64.RawURLEncoding.DecodeString(strings.TrimRight(string(message), "=\r\n"))
	}
	return message, query.Get("compression") == "gzip"
}

func inflate(message []byte) (io.Reader, error) {
	if len(message) == 0 {
		return http.NoBody, nil
	}
	return gzip.NewReader(bytes.NewReader(message))
}

func tooLarge(format string, args ...any) error {
	return connect.NewError(connect.CodeResourceExhausted, fmt.Errorf(format, args...))
}

// weigh estimates the memory that decoding a message and acting on it will take.
func (f messageFormat) weigh(message []byte) (int64, error) {
	var values int64
	if f.json {
		values = countJSONValues(message)
	} else if f.input != nil {
		values = countProtoValues(message, f.input, 0)
	}
	if values > maxRequestValues {
		return 0, tooLarge("the request has more than %d values, or nests them more than %d deep", maxRequestValues, maxRequestDepth)
	}
	perByte := int64(memory.PerTemplateByte)
	if f.streams {
		perByte = 1 // no stream carries a template
	}
	return max(perByte*int64(len(message)), bytesPerValue*values), nil
}

// countJSONValues stops at a syntax error, as the decoder will.
func countJSONValues(message []byte) (count int64) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(message), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for count <= maxRequestValues {
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		if decoder.StackDepth() > maxRequestDepth {
			return maxRequestValues + 1
		}
		container, position := decoder.StackIndex(decoder.StackDepth())
		isKey := container == '{' && position%2 == 1
		if !isKey && token.Kind() != '}' && token.Kind() != ']' {
			count++
		}
	}
	return count
}

// countProtoValues counts the messages, and the items of lists and maps. It stops at a
// malformed field, as the decoder will.
func countProtoValues(message []byte, descriptor protoreflect.MessageDescriptor, depth int) (count int64) {
	if depth > maxRequestDepth {
		return maxRequestValues + 1
	}
	for len(message) > 0 && count <= maxRequestValues {
		number, wireType, length := protowire.ConsumeField(message)
		if length < 0 {
			break
		}
		_, _, tagLength := protowire.ConsumeTag(message)
		var content []byte
		if wireType == protowire.BytesType {
			content, _ = protowire.ConsumeBytes(message[tagLength:])
		}
		message = message[length:]

		switch field := descriptor.Fields().ByNumber(number); {
		case field == nil:
		case field.Message() != nil:
			count += 1 + countProtoValues(content, field.Message(), depth+1)
		case field.IsPacked():
			count += max(1, int64(len(content)))
		case field.IsList():
			count++
		}
	}
	return count
}
