package api

import (
	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/record"
)

func operationToProto(op *record.Operation) *belayv1.Operation {
	if op == nil {
		return nil
	}
	run, _ := op.Options.(record.RunOptions)
	return &belayv1.Operation{
		Id:      op.ID,
		Project: op.Project,
		Kind:    enumOf[belayv1.Operation_Kind](op.Kind),
		State:   enumOf[belayv1.Operation_State](op.State),
		Done:    op.State.Done(),
		Phase:   enumOf[belayv1.Operation_Phase](op.Phase),
		Progress: &belayv1.Operation_Progress{
			Total:  int32(op.Progress.Total),
			Done:   int32(op.Progress.Done),
			Failed: int32(op.Progress.Failed),
		},
		StackId:         op.StackID,
		StackName:       op.StackName,
		StackStatus:     enumOf[belayv1.Stack_Status](op.StackStatus),
		Revision:        int32(op.Common().Revision),
		Reason:          op.Reason,
		Run:             int32(run.Run),
		CancelRequested: op.Stop != "",
		Background:      op.Background(),
		Deadline:        timeToProto(op.Deadline),
		CreateTime:      timeToProto(op.CreatedAt),
		EndTime:         timeToProto(op.EndedAt),
		Warnings: each(record.SortedWarnings(op.Warnings), func(warning record.Warning) *belayv1.Warning {
			return &belayv1.Warning{LogicalId: warning.Path, Message: warning.Message, Remedies: remediesToProto(warning.Remedies)}
		}),
		Failures: each(record.SortedFailures(op.Failures), func(failure record.Failure) *belayv1.Failure {
			return &belayv1.Failure{
				LogicalId: failure.Path, Message: failure.Message, Remedies: remediesToProto(failure.Remedies), Cancel: failure.Cancel,
				Phase: enumOf[belayv1.Operation_Phase](failure.Phase), Place: placeToProto(failure.Place),
			}
		}),
	}
}

func eventToProto(event record.Event) *belayv1.Event {
	converted := &belayv1.Event{
		OperationId: event.OperationID, Sequence: event.Sequence, Time: timeToProto(event.Time),
		Phase: enumOf[belayv1.Operation_Phase](event.Phase), Message: event.Message, Remedies: remediesToProto(event.Remedies),
	}
	switch {
	case event.JobState != "":
		converted.Subject = &belayv1.Event_Job{Job: &belayv1.Event_JobChanged{
			Id: event.ResourceID, Name: event.Path, State: enumOf[belayv1.Job_State](event.JobState), SchedulerId: event.PhysicalID,
		}}
	case event.Status == "":
		converted.Subject = &belayv1.Event_Notice_{Notice: &belayv1.Event_Notice{LogicalId: event.Path, Warning: event.Warning}}
	case event.Path == "":
		converted.Subject = &belayv1.Event_Stack{Stack: &belayv1.Event_StackChanged{Status: enumOf[belayv1.Stack_Status](event.Status)}}
	default:
		converted.Subject = &belayv1.Event_Resource{Resource: &belayv1.Event_ResourceChanged{
			Id: event.ResourceID, LogicalId: event.Path, PhysicalId: event.PhysicalID, Type: event.Type,
			Status: enumOf[belayv1.Resource_Status](event.Status),
		}}
	}
	return converted
}
