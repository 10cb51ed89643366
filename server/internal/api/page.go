package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/store"
)

const defaultPageSize = 100

type listing interface {
	proto.Message
	GetPageSize() int32
	GetPageToken() string
}

// pageToken holds the position of a page's last row, so rows that come or go do not shift the next page.
type pageToken struct {
	List  string         `json:"list"`
	After store.Position `json:"after"`
}

// paginate reads one page, and returns the token of the next if there is one.
func paginate[T any](
	request listing, list func(store.Page) ([]T, error), position func(T) store.Position,
) (rows []T, next string, err error) {
	token := pageToken{List: string(proto.MessageName(request).Name())}
	if given := request.GetPageToken(); given != "" {
		var read pageToken
		decoded, err := base64.RawURLEncoding.DecodeString(given)
		if err != nil || json.Unmarshal(decoded, &read) != nil || read.List != token.List ||
			strings.ContainsRune(read.After.Name+read.After.ID, 0) {
			return nil, "", refusal.Invalid.Errorf("field", "page_token", "page_token is not one that this list returned.")
		}
		token = read
	}
	size := int(cmp.Or(request.GetPageSize(), defaultPageSize))
	rows, err = list(store.Page{Limit: size + 1, After: token.After})
	if err != nil || len(rows) <= size {
		return rows, "", err
	}
	token.After = position(rows[size-1])
	encoded, err := json.Marshal(token)
	return rows[:size], base64.RawURLEncoding.EncodeToString(encoded), err
}
