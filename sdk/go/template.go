package belay

import (
	"context"

	"google.golang.org/protobuf/proto"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// Validate calls ValidateTemplate with the bundler's files in place of the
// request's bundle, and again while the bundler can add a file that is missing.
// The request may be nil.
func (c *Client) Validate(
	ctx context.Context, request *belayv1.ValidateTemplateRequest, files *Bundler,
) (*belayv1.ValidateTemplateResponse, error) {
	next := &belayv1.ValidateTemplateRequest{}
	proto.Merge(next, request)
	for {
		next.Bundle = files.Bundle()
		response, err := c.Stacks.ValidateTemplate(ctx, next)
		if !files.addMissing(append(DiagnosticsOf(err), response.GetDiagnostics()...)) {
			return response, err
		}
	}
}

// Plan calls PlanStack with the bundler's files as the spec's source, and again
// while the bundler can add a file that is missing. With a nil bundler the
// source is left as it is.
//
// It also returns the spec that was planned. To run exactly this plan, pass
// that spec and the plan's fingerprint to ApplyStack.
func (c *Client) Plan(ctx context.Context, request *belayv1.PlanStackRequest, files *Bundler) (*belayv1.Plan, *belayv1.StackSpec, error) {
	next := &belayv1.PlanStackRequest{Spec: &belayv1.StackSpec{}}
	proto.Merge(next, request)
	for {
		if files != nil {
			next.Spec.Source = &belayv1.StackSpec_Bundle{Bundle: files.Bundle()}
		}
		response, err := c.Stacks.PlanStack(ctx, next)
		if files != nil && files.addMissing(append(DiagnosticsOf(err), response.GetPlan().GetWarnings()...)) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		return response.GetPlan(), next.GetSpec(), nil
	}
}

// Recover calls RecoverStack with the bundler's files as the spec's source, and
// again while the bundler can add a file that is missing.
func (c *Client) Recover(ctx context.Context, request *belayv1.RecoverStackRequest, files *Bundler) (*belayv1.RecoverStackResponse, error) {
	next := &belayv1.RecoverStackRequest{Spec: &belayv1.StackSpec{}}
	proto.Merge(next, request)
	for {
		next.Spec.Source = &belayv1.StackSpec_Bundle{Bundle: files.Bundle()}
		response, err := c.Stacks.RecoverStack(ctx, next)
		if !files.addMissing(DiagnosticsOf(err)) {
			return response, err
		}
	}
}
