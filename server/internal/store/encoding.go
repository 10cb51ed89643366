package store

import (
	"encoding/json"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

func encode(document any) []byte {
	data, err := json.Marshal(document)
	if err != nil {
		panic(fmt.Sprintf("store: %T cannot be encoded: %v", document, err))
	}
	return data
}

func (q Queries) seal(document any) []byte { return q.key.Seal(encode(document)) }

func (q Queries) unseal(sealed []byte, document any) error {
	data, err := q.key.Open(sealed)
	if err != nil {
		return err
	}
	return decode(data, document)
}

// decode reads what encode wrote, three times as fast as encoding/json does.
func decode(data []byte, document any) error { return jsonv2.Unmarshal(data, document, asEncoded) }

// asEncoded lets json/v2 read what encoding/json writes.
var asEncoded = jsonv2.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// decodeAll converts the result of a query.
func decodeAll[Row, Record any](rows []Row, err error, decode func(Row) (Record, error)) ([]Record, error) {
	if err != nil {
		return nil, failed(err)
	}
	records := make([]Record, len(rows))
	for i, row := range rows {
		records[i], err = decode(row)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}
