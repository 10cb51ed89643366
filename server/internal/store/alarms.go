package store

import (
	"context"
	"slices"
	"time"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/alarm"
	"github.com/belay-run/belay/ent/sample"
	"github.com/belay-run/belay/server/internal/record"
)

// Alarm returns the alarm of a row.
func (q Queries) Alarm(ctx context.Context, id string) (*record.Alarm, error) {
	row, err := q.client.Alarm.Get(ctx, id)
	if err != nil {
		return nil, missing(err, "alarm", id)
	}
	return q.decodeAlarm(row)
}

// Alarms returns all of a stack's alarms, by path and age.
func (q Queries) Alarms(ctx context.Context, stackID string) ([]*record.Alarm, error) {
	rows, err := q.client.Alarm.Query().Where(alarm.StackID(stackID)).Order(alarm.ByPath(), alarm.ByID()).All(ctx)
	return decodeAll(rows, err, q.decodeAlarm)
}

// ListAlarms lists by path (Position.Name) and ID.
func (q Queries) ListAlarms(ctx context.Context, stackID string, page Page) ([]*record.Alarm, error) {
	rows, err := q.client.Alarm.Query().Where(alarm.StackID(stackID), after(alarm.FieldPath, page.After)).
		Order(alarm.ByPath(), alarm.ByID()).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, q.decodeAlarm)
}

// AlarmsDue returns alarms whose period has ended, the most overdue first.
func (q Queries) AlarmsDue(ctx context.Context, now time.Time) ([]*record.Alarm, error) {
	rows, err := q.client.Alarm.Query().Where(alarm.DueAtLTE(now.UnixMilli())).Order(alarm.ByDueAt()).Limit(chunkSize).All(ctx)
	return decodeAll(rows, err, q.decodeAlarm)
}

// PutAlarm stores an alarm.
func (tx *Tx) PutAlarm(ctx context.Context, a *record.Alarm) error {
	return failed(tx.client.Alarm.Create().SetID(a.ID).SetStackID(a.StackID).SetPath(a.Path).
		SetDueAt(a.Due.UnixMilli()).SetSealed(tx.seal(a)).
		OnConflictColumns(alarm.FieldID).UpdatePath().UpdateDueAt().UpdateSealed().Exec(ctx))
}

// DropAlarm removes an alarm with its samples.
func (tx *Tx) DropAlarm(ctx context.Context, id string) error {
	if _, err := tx.client.Sample.Delete().Where(sample.AlarmID(id)).Exec(ctx); err != nil {
		return failed(err)
	}
	_, err := tx.client.Alarm.Delete().Where(alarm.ID(id)).Exec(ctx)
	return failed(err)
}

// AddSamples stores metric values for an alarm.
func (tx *Tx) AddSamples(ctx context.Context, alarmID string, at time.Time, values []float64) error {
	for chunk := range slices.Chunk(values, chunkSize) {
		err := tx.client.Sample.MapCreateBulk(chunk, func(create *ent.SampleCreate, i int) {
			create.SetAlarmID(alarmID).SetTakenAt(at.UnixMilli()).SetValue(chunk[i])
		}).Exec(ctx)
		if err != nil {
			return failed(err)
		}
	}
	return nil
}

// TakeSamples removes all of an alarm's samples, and returns those from a time on.
func (tx *Tx) TakeSamples(ctx context.Context, alarmID string, from time.Time) ([]float64, error) {
	values, err := tx.client.Sample.Query().Where(sample.AlarmID(alarmID), sample.TakenAtGTE(from.UnixMilli())).
		Select(sample.FieldValue).Float64s(ctx)
	if err == nil {
		_, err = tx.client.Sample.Delete().Where(sample.AlarmID(alarmID)).Exec(ctx)
	}
	return values, failed(err)
}

func (q Queries) decodeAlarm(row *ent.Alarm) (*record.Alarm, error) {
	a := new(record.Alarm)
	return a, q.unseal(row.Sealed, a)
}
