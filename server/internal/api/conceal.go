package api

import (
	"context"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/inbox"
	"github.com/belay-run/belay/server/internal/state/auth"
)

// concealer masks signed URLs in every reply to a token that may not signal.
type concealer struct{}

func maySignal(ctx context.Context) bool { return auth.Holds(auth.TokenOf(ctx), record.Operator) }

func (concealer) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		if err == nil && !maySignal(ctx) {
			conceal(response.Any().(proto.Message).ProtoReflect())
		}
		return response, err
	}
}

func (concealer) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		if !maySignal(ctx) {
			conn = concealedStream{conn}
		}
		return next(ctx, conn)
	}
}

func (concealer) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

type concealedStream struct{ connect.StreamingHandlerConn }

func (s concealedStream) Send(message any) error {
	conceal(message.(proto.Message).ProtoReflect())
	return s.StreamingHandlerConn.Send(message)
}

func conceal(message protoreflect.Message) {
	message.Range(func(field protoreflect.FieldDescriptor, content protoreflect.Value) bool {
		switch {
		case field.IsList():
			for list, i := content.List(), 0; i < list.Len(); i++ {
				list.Set(i, concealed(list.Get(i)))
			}
		case field.IsMap():
			masked := message.NewField(field)
			content.Map().Range(func(key protoreflect.MapKey, item protoreflect.Value) bool {
				masked.Map().Set(concealed(key.Value()).MapKey(), concealed(item))
				return true
			})
			message.Set(field, masked)
		default:
			message.Set(field, concealed(content))
		}
		return true
	})
}

func concealed(item protoreflect.Value) protoreflect.Value {
	switch content := item.Interface().(type) {
	case string:
		return protoreflect.ValueOfString(inbox.Conceal(content))
	case protoreflect.Message:
		conceal(content)
	}
	return item
}
