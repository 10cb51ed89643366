package api

import (
	"cmp"
	"context"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/store"
)

// normalizer does for every request what its handler may then take for granted:
// the project is named and exists, the token may make the call there, and no name
// holds what a database cannot.
type normalizer struct{ store *store.Store }

func (n normalizer) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		if err := n.normalize(ctx, request.Spec().Procedure, request.Any()); err != nil {
			return nil, err
		}
		return next(ctx, request)
	}
}

func (n normalizer) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		return next(ctx, inspectedStream{conn, func(message any) error { return n.normalize(ctx, conn.Spec().Procedure, message) }})
	}
}

func (normalizer) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

// inspectedStream passes each message that it receives to a function.
type inspectedStream struct {
	connect.StreamingHandlerConn
	inspect func(any) error
}

func (s inspectedStream) Receive(message any) error {
	if err := s.StreamingHandlerConn.Receive(message); err != nil {
		return err
	}
	return s.inspect(message)
}

func (n normalizer) normalize(ctx context.Context, procedure string, request any) error {
	message := request.(proto.Message).ProtoReflect()
	if name := fieldWithNUL(message); name != "" {
		return refusal.Invalid.Errorf("field", name, "the field %s holds a NUL character.", name)
	}
	project := cmp.Or(auth.TokenOf(ctx).Project, store.DefaultProject)
	if field := message.Descriptor().Fields().ByName("project"); field != nil {
		project = cmp.Or(message.Get(field).String(), project)
		message.Set(field, protoreflect.ValueOfString(project))
	}
	if err := authorize(ctx, procedure, project); err != nil {
		return err
	}
	// The default project always exists, and CreateToken makes its project.
	if project == store.DefaultProject || procedure == belayv1connect.TokenServiceCreateTokenProcedure {
		return nil
	}
	return n.store.CheckProject(ctx, project)
}

// fieldWithNUL returns the name of a field that holds a NUL, or "". It skips
// maps and the text of files, which are stored sealed.
func fieldWithNUL(message protoreflect.Message) (name string) {
	message.Range(func(field protoreflect.FieldDescriptor, content protoreflect.Value) bool {
		if field.IsMap() || field.FullName() == "belay.v1.File.text" {
			return true
		}
		items := []protoreflect.Value{content}
		if field.IsList() {
			items = make([]protoreflect.Value, content.List().Len())
			for i := range items {
				items[i] = content.List().Get(i)
			}
		}
		for _, item := range items {
			if field.Kind() == protoreflect.StringKind && strings.ContainsRune(item.String(), 0) {
				name = string(field.Name())
			} else if field.Kind() == protoreflect.MessageKind && name == "" {
				name = fieldWithNUL(item.Message())
			}
		}
		return name == ""
	})
	return name
}

// mutation is a request that can be repeated safely.
type mutation interface {
	proto.Message
	GetProject() string
	GetRequestId() string
}

// identify returns a request's ID and digest. The digest tells a repeat of
// the request from another request with the same ID.
func (s Services) identify(request mutation) store.Request {
	identity := store.Request{Project: request.GetProject(), ID: request.GetRequestId()}
	if identity.ID != "" {
		encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(request) // it has just been decoded
		identity.Digest = s.Store.Digest([]byte(proto.MessageName(request)), encoded)
	}
	return identity
}
