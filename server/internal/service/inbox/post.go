package inbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/provider/signalled"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/scaling"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template/value"
)

// ErrDenied means that a URL or a key is not Belay's, or that its resource is gone.
var ErrDenied = errors.New("this URL or key is not valid, or its resource has been deleted")

// Signed reports whether a URL is Belay's. It asks nothing of the database.
func (s Service) Signed(token, signature string) bool { return same(signature, s.signature(token)) }

// Issued reports whether an access key is Belay's. It asks nothing of the database.
func (s Service) Issued(keyID, secret string) bool { return same(secret, s.Secret(keyID)) }

// Post delivers what was sent to a signed URL.
func (s Service) Post(ctx context.Context, token, signature string, body []byte) (scaling.Outcome, error) {
	if !s.Signed(token, signature) {
		return scaling.Outcome{}, ErrDenied
	}
	if !s.Throttle.allow(token) {
		return scaling.Outcome{}, ErrTooFast
	}
	row, project, err := s.Store.Addressee(ctx, token)
	if err != nil {
		return scaling.Outcome{}, denied(err)
	}
	return s.post(ctx, project, row, body)
}

// PostAs delivers what the holder of an access key sends to a resource of the
// key's stack. With no path, the body holds samples for any of its alarms.
func (s Service) PostAs(ctx context.Context, keyID, secret, path string, body []byte) (scaling.Outcome, error) {
	if !s.Issued(keyID, secret) {
		return scaling.Outcome{}, ErrDenied
	}
	if !s.Throttle.allow(keyID) {
		return scaling.Outcome{}, ErrTooFast
	}
	key, project, err := s.Store.Addressee(ctx, keyID)
	if err != nil || !signalled.IsActive(key.Object.Properties) {
		return scaling.Outcome{}, cmp.Or(denied(err), ErrDenied)
	}
	if path == "" {
		return scaling.Outcome{}, s.push(ctx, project, key.StackID, record.Sample{}, body)
	}
	rows, err := s.Store.ResourcesAt(ctx, key.StackID, path)
	// Only its provider may answer for a custom resource.
	rows = slices.DeleteFunc(rows, func(row *record.Resource) bool {
		return row.Standing == record.Obsolete || signalled.RoleOf(row.Type) == signalled.Custom
	})
	if err != nil || len(rows) == 0 {
		return scaling.Outcome{}, cmp.Or(err, error(refusal.Missing("resource", path)))
	}
	return s.post(ctx, project, rows[0], body)
}

func denied(err error) error {
	if refusal.NotFound.Is(err) {
		return ErrDenied
	}
	return err
}

func invalid(format string, args ...any) error {
	return refusal.Invalid.Errorf("field", "body", format, args...)
}

func (s Service) post(ctx context.Context, project string, row *record.Resource, body []byte) (outcome scaling.Outcome, err error) {
	role := signalled.RoleOf(row.Type)
	if role == signalled.Alarm {
		return outcome, s.push(ctx, project, row.StackID, record.Sample{
			Alarm:  row.Path,
			Metric: row.Object.Properties.Get("MetricName").Text(),
		}, body)
	}
	message := value.Null()
	if len(bytes.TrimSpace(body)) > 0 {
		message, err = value.ParseJSON(string(body))
		if err != nil || message.Kind() != value.KindMap && !message.IsNull() {
			return outcome, invalid("the body must be a JSON map.")
		}
	}
	var signal record.Signal
	if role == signalled.Policy || role == signalled.Restarter {
		// Alarm services call a webhook in every state, and say which.
		if state := cmp.Or(message.Get("current").Text(), message.Get("state").Text(), "alarm"); !strings.EqualFold(state, "alarm") {
			return scaling.Outcome{Dropped: "its state is not alarm"}, nil
		}
	} else {
		signal, err = signalled.ParseSignal(row.Type, message)
		if err != nil {
			return outcome, invalid("%s.", err)
		}
	}
	err = s.Store.Change(ctx, project, func(tx *store.Tx) error {
		row, _, err := tx.Addressee(ctx, row.ID)
		if err != nil {
			return denied(err)
		}
		if role == signalled.Custom {
			return respond(ctx, tx, row, signal)
		}
		owner, err := tx.Stack(ctx, project, row.StackID)
		if err == nil {
			outcome, err = s.deliver(ctx, tx, owner, row, signal)
		}
		return err
	})
	return outcome, err
}

// respond stores the first response to each request of a custom resource. One that comes too
// late for its action is stored too, since it may name an object to delete.
func respond(ctx context.Context, tx *store.Tx, row *record.Resource, response record.Signal) error {
	if !signalled.WasRequested(row.Object, response.ID) {
		return invalid("no request with this RequestId was sent for the resource.")
	}
	earlier, err := tx.Signals(ctx, row.ID)
	if err != nil || slices.ContainsFunc(earlier, func(other record.Signal) bool { return other.ID == response.ID }) {
		return err
	}
	return storeSignal(ctx, tx, row.ID, response)
}

const maxSamples = 1000

// push reads a sample or a list of them. The alarm in known overrides the sender's, and its metric is the default.
func (s Service) push(ctx context.Context, project, stackID string, known record.Sample, body []byte) error {
	const form = `a sample is a JSON map such as {"metric": "Load", "value": 0.7, "dimensions": {"Name": "web"}}.`
	message, err := value.ParseJSON(string(body))
	items := message.Items()
	if message.Kind() != value.KindList {
		items = []value.Value{message}
	}
	if err != nil || len(items) == 0 || len(items) > maxSamples {
		return invalid("the body must be a sample, or a list of up to %d: %s", maxSamples, form)
	}
	samples := make([]record.Sample, len(items))
	for i, item := range items {
		figure, ok := item.Get("value").AsFloat()
		dimensions := item.Get("dimensions")
		samples[i] = record.Sample{
			Metric: cmp.Or(item.Get("metric").Text(), known.Metric), Alarm: cmp.Or(known.Alarm, item.Get("alarm").Text()),
			Value: figure, Dimensions: map[string]string{},
		}
		stray := slices.ContainsFunc(item.Keys(), func(key string) bool {
			return !slices.Contains([]string{"metric", "value", "dimensions", "alarm"}, key)
		})
		if !ok || stray || samples[i].Metric == "" || dimensions.Kind() != value.KindMap && !dimensions.IsNull() {
			return invalid("%s", form)
		}
		for name, text := range dimensions.Fields() {
			samples[i].Dimensions[name] = text.Text()
		}
	}
	_, err = s.Alarms.Push(ctx, store.Request{Project: project}, stackID, samples)
	return err
}
