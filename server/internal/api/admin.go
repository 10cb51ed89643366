package api

import (
	"context"
	"time"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/janitor"
	"github.com/belay-run/belay/server/internal/store"
)

type adminHandler struct{ Services }

func (h adminHandler) PlanSweep(ctx context.Context, r *belayv1.PlanSweepRequest) (*belayv1.PlanSweepResponse, error) {
	found, err := janitor.New(h.Stacks).Find(ctx, r.GetProject(), criteriaFromProto(r.GetCriteria()), time.Now())
	return &belayv1.PlanSweepResponse{Candidates: each(found, candidateToProto)}, err
}

func (h adminHandler) Sweep(ctx context.Context, r *belayv1.SweepRequest) (*belayv1.SweepResponse, error) {
	swept, err := janitor.New(h.Stacks).Sweep(ctx, r.GetProject(), criteriaFromProto(r.GetCriteria()), r.GetCandidateIds(), r.GetForce())
	return &belayv1.SweepResponse{Candidates: each(swept, candidateToProto)}, err
}

func (h adminHandler) ListAuditEntries(ctx context.Context, r *belayv1.ListAuditEntriesRequest) (*belayv1.ListAuditEntriesResponse, error) {
	entries, next, err := paginate(r,
		func(page store.Page) ([]record.AuditEntry, error) {
			return h.Store.ListAuditEntries(ctx, r.GetProject(), r.GetCaller(), page)
		},
		func(entry record.AuditEntry) store.Position { return store.Position{ID: entry.ID} })
	return &belayv1.ListAuditEntriesResponse{NextPageToken: next, Entries: each(entries, func(entry record.AuditEntry) *belayv1.AuditEntry {
		return &belayv1.AuditEntry{
			Id: entry.ID, Time: timeToProto(entry.Time), Caller: entry.Caller, CallerId: entry.CallerID,
			Method: entry.Method, Subject: entry.Subject, Outcome: entry.Outcome, OperationId: entry.OperationID, Details: entry.Details,
		}
	})}, err
}

func criteriaFromProto(given *belayv1.SweepCriteria) janitor.Criteria {
	criteria := janitor.Criteria{Failed: given.GetFailed(), UnusedApps: given.GetUnusedApps(), DeleteResults: given.GetDeleteResults()}
	if given.GetOlderThan() != nil {
		criteria.OlderThan = new(given.GetOlderThan().AsDuration())
	}
	return criteria
}

func candidateToProto(c *janitor.Candidate) *belayv1.SweepCandidate {
	return &belayv1.SweepCandidate{
		Id:             c.ID,
		Kind:           enumOf[belayv1.SweepCandidate_Kind](c.Kind),
		Name:           c.Name,
		Reason:         c.Reason,
		SkipReason:     text(c.SkipReason),
		Remedies:       remediesToProto(c.Remedies),
		KeptWorkspaces: each(c.Kept, func(row *record.Resource) string { return text(row.Object.ID) }),
		Operation:      operationToProto(c.Operation),
	}
}
