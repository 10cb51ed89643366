package api

import (
	"google.golang.org/protobuf/types/known/structpb"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

func stackToProto(s *record.Stack) *belayv1.Stack {
	return &belayv1.Stack{
		Id: s.ID, Project: s.Project, Name: s.Name, Status: enumOf[belayv1.Stack_Status](s.Status), StatusReason: s.Reason,
		Revision: int32(s.Committed), PendingRevision: int32(s.Pending), Description: s.Description,
		Protected: s.Protected, ActiveOperationId: s.Holder, RetryTime: timeToProto(s.Retry.At),
		App: s.App.Name, ExpireTime: timeToProto(s.Expiry.At), CreateTime: timeToProto(s.CreatedAt), UpdateTime: timeToProto(s.UpdatedAt),
		RestoreHold: holdToProto(s.Held()), Remedies: remediesToProto(s.Remedies),
		Outputs: each(s.Outputs, func(output record.Output) *belayv1.Output {
			return &belayv1.Output{
				Name: output.Name, Value: valueToProto(output.Value), Description: output.Description,
				ExportName: output.Export, Sensitive: output.Value.HasSensitive(),
			}
		}),
	}
}

func resourceToProto(row *record.Resource) *belayv1.Resource {
	return &belayv1.Resource{
		Id: row.ID, LogicalId: row.Path, PhysicalId: row.Object.ID, Type: row.ShownType(), ServedType: row.Type,
		Status: enumOf[belayv1.Resource_Status](row.Status()), StatusReason: row.Note, Remedies: remediesToProto(row.Remedies),
		Standing: enumOf[belayv1.Resource_Standing](row.Standing), Target: row.Binding.Target,
		Properties: &structpb.Struct{Fields: valuesToProto(row.Object.Properties.Fields())},
		Attributes: &structpb.Struct{Fields: valuesToProto(row.Outputs.Attributes)},
		DependsOn:  row.DependsOn, DeletionPolicy: plan.PolicyName(row.DeletionPolicy),
		Protected: row.Protected || row.ProtectedByUser, UpdateTime: timeToProto(row.UpdatedAt),
	}
}

func revisionToProto(s *record.Stack, r *record.Revision) *belayv1.Revision {
	state := belayv1.Revision_ABANDONED
	switch {
	case r.Number == s.Committed:
		state = belayv1.Revision_CURRENT
	case r.Number == s.Pending, r.OperationID == s.Successor:
		state = belayv1.Revision_PENDING
	case r.WasCommitted:
		state = belayv1.Revision_SUPERSEDED
	}
	return &belayv1.Revision{
		Number: int32(r.Number), State: state, Description: r.Description, Parameters: valuesToProto(r.Parameters),
		Targets: targetNames(r), Tags: r.Tags, OperationId: r.OperationID, CreateTime: timeToProto(r.CreatedAt),
	}
}

// targetNames leaves out the target that every stack has.
func targetNames(r *record.Revision) map[string]string {
	names := map[string]string{}
	for alias, binding := range r.Targets {
		if alias != provider.Local || binding.Target != provider.Local {
			names[alias] = binding.Target
		}
	}
	return names
}
