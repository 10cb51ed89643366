package belay

import (
	"context"
	"iter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// All yields the items of any List call, fetching pages as they are needed. It
// takes the call, its first request, and the getter of the response's items.
// If a page cannot be read, the error is the last thing yielded.
func All[
	Request interface {
		proto.Message
		GetPageToken() string
	},
	Response interface{ GetNextPageToken() string },
	Item any,
](
	ctx context.Context,
	list func(context.Context, Request) (Response, error),
	request Request,
	items func(Response) []Item,
) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		next := proto.CloneOf(request)
		token := next.ProtoReflect().Descriptor().Fields().ByName("page_token")
		for {
			page, err := list(ctx, next)
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range items(page) {
				if !yield(item, nil) {
					return
				}
			}
			if page.GetNextPageToken() == "" {
				return
			}
			next.ProtoReflect().Set(token, protoreflect.ValueOfString(page.GetNextPageToken()))
		}
	}
}
