package store

import (
	"context"
	"time"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/receipt"
	"github.com/belay-run/belay/server/internal/platform/refusal"
)

// Request identifies a mutation, so that a retried one takes effect once.
type Request struct {
	Project string
	ID      string // empty if the caller gave none
	Digest  string // of the method and its arguments
}

// Receipt returns what the request did, if it has been served before.
func (q Queries) Receipt(ctx context.Context, request Request) (result string, served bool, err error) {
	if request.ID == "" {
		return "", false, nil
	}
	row, err := q.client.Receipt.Query().Where(receipt.Project(request.Project), receipt.RequestID(request.ID)).Only(ctx)
	switch {
	case ent.IsNotFound(err):
		return "", false, nil
	case err != nil:
		return "", false, failed(err)
	case row.Digest != request.Digest:
		return "", false, refusal.RequestIDReused.Errorf("request", request.ID,
			"the request ID %q was used for a different request. Give each request an ID of its own.", request.ID)
	}
	return row.Result, true, nil
}

// Once is Change for a request: if it has been served before, work is not run
// and its first result is returned.
func (s *Store) Once(ctx context.Context, request Request, work func(*Tx) (string, error)) (result string, err error) {
	err = s.Change(ctx, request.Project, func(tx *Tx) error {
		var served bool
		result, served, err = tx.Receipt(ctx, request)
		if err != nil || served {
			return err
		}
		result, err = work(tx)
		if err != nil || request.ID == "" {
			return err
		}
		return failed(tx.client.Receipt.Create().SetProject(request.Project).SetRequestID(request.ID).
			SetDigest(request.Digest).SetResult(result).SetCreatedAt(time.Now().UTC()).Exec(ctx))
	})
	return result, err
}
