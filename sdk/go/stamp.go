package belay

import (
	"context"
	"crypto/rand"
	"net/http"
	"reflect"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// stamp is the interceptor that adds the token, the project and a request ID.
type stamp struct {
	token   string
	project string
}

func (s stamp) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		s.authorize(request.Header())
		// Fill in a copy: the message is the caller's, who may send it again as a new request. The envelope
		// belongs to this call, but AnyRequest has no setter, hence the reflection.
		reflect.ValueOf(request).Elem().FieldByName("Msg").Set(reflect.ValueOf(s.filled(request.Any())))
		return next(ctx, request)
	}
}

func (s stamp) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return func(ctx context.Context, spec connect.Spec) connect.StreamingClientConn {
		conn := next(ctx, spec)
		s.authorize(conn.RequestHeader())
		return stampedStream{StreamingClientConn: conn, stamp: s}
	}
}

func (stamp) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return next
}

func (s stamp) authorize(header http.Header) {
	if s.token != "" {
		header.Set("Authorization", "Bearer "+s.token)
	}
}

// filled returns a copy of a request, with its blanks filled in.
func (s stamp) filled(request any) any {
	original, ok := request.(proto.Message)
	if !ok {
		return request
	}
	message := original.ProtoReflect().New()
	proto.Merge(message.Interface(), original)
	fillBlank(message, "project", s.project)
	fillBlank(message, "request_id", rand.Text())
	return message.Interface()
}

func fillBlank(message protoreflect.Message, name protoreflect.Name, text string) {
	if field := message.Descriptor().Fields().ByName(name); field != nil && !message.Has(field) {
		message.Set(field, protoreflect.ValueOfString(text))
	}
}

type stampedStream struct {
	connect.StreamingClientConn
	stamp stamp
}

func (s stampedStream) Send(request any) error {
	return s.StreamingClientConn.Send(s.stamp.filled(request))
}
