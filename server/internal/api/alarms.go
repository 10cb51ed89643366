package api

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/store"
)

type alarmHandler struct{ Services }

func (h alarmHandler) PushSamples(ctx context.Context, r *belayv1.PushSamplesRequest) (*belayv1.PushSamplesResponse, error) {
	matched, err := h.Inbox.Alarms.Push(ctx, h.identify(r), r.GetStack(), each(r.GetSamples(), func(sample *belayv1.Sample) record.Sample {
		return record.Sample{
			Metric:     sample.GetMetric(),
			Value:      sample.GetValue(),
			Dimensions: sample.GetDimensions(),
			Alarm:      sample.GetAlarm(),
		}
	}))
	return &belayv1.PushSamplesResponse{Matched: int32(matched)}, err
}

func (h alarmHandler) ListAlarms(ctx context.Context, r *belayv1.ListAlarmsRequest) (*belayv1.ListAlarmsResponse, error) {
	owner, err := stack.Find(ctx, h.Store.Queries, r.GetProject(), r.GetStack())
	if err != nil {
		return nil, err
	}
	alarms, next, err := paginate(r,
		func(page store.Page) ([]*record.Alarm, error) { return h.Store.ListAlarms(ctx, owner.ID, page) },
		func(a *record.Alarm) store.Position { return store.Position{Name: a.Path, ID: a.ID} })
	return &belayv1.ListAlarmsResponse{Alarms: each(alarms, alarmToProto), NextPageToken: next}, err
}

func (h alarmHandler) SetAlarmState(ctx context.Context, r *belayv1.SetAlarmStateRequest) (*belayv1.SetAlarmStateResponse, error) {
	a, operationID, err := h.Inbox.Alarms.SetState(ctx, h.identify(r), r.GetStack(), r.GetAlarm(), record.AlarmState(r.GetState().String()))
	if err != nil {
		return nil, err
	}
	op, err := h.started(ctx, r.GetProject(), operationID)
	return &belayv1.SetAlarmStateResponse{Alarm: alarmToProto(a), Operation: op}, err
}

func alarmToProto(a *record.Alarm) *belayv1.Alarm {
	return &belayv1.Alarm{
		LogicalId:         a.Path,
		Name:              a.Name,
		State:             enumOf[belayv1.Alarm_State](a.State),
		StateReason:       a.Reason,
		Remedies:          remediesToProto(a.Remedies),
		StateTime:         timeToProto(a.Since),
		Metric:            a.Metric,
		Dimensions:        a.Dimensions,
		Statistic:         a.Statistic,
		Comparison:        a.Comparison,
		Threshold:         a.Threshold,
		Period:            durationpb.New(a.Period),
		EvaluationPeriods: int32(a.Periods),
		Readings: each(a.Readings, func(reading record.Reading) *belayv1.Alarm_Reading {
			return &belayv1.Alarm_Reading{Time: timeToProto(reading.Time), Value: reading.Value}
		}),
	}
}
