package belay

import (
	"errors"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// RefusalOf returns why the server refused a call, or nil if err does not say.
// The getters of nil are safe, so RefusalOf(err).GetReason() always is.
func RefusalOf(err error) *belayv1.Refusal {
	return detail[*belayv1.Refusal](err)
}

// DiagnosticsOf returns the problems of a template or its parameters for which
// the server refused a call, or nil if err is about something else.
func DiagnosticsOf(err error) []*belayv1.Diagnostic {
	return detail[*belayv1.InvalidTemplate](err).GetDiagnostics()
}

// RemediesOf returns the ways out of an error, as data. Those of a template's
// problems are on each diagnostic instead.
func RemediesOf(err error) []*belayv1.Remedy {
	return append(RefusalOf(err).GetRemedies(), details[*belayv1.Remedy](err)...)
}

// detail returns the first detail of a type, or nil.
func detail[T proto.Message](err error) (first T) {
	if all := details[T](err); len(all) > 0 {
		return all[0]
	}
	return first
}

func details[T proto.Message](err error) (all []T) {
	if coded, ok := errors.AsType[*connect.Error](err); ok {
		for _, detail := range coded.Details() {
			message, err := detail.Value()
			if found, ok := message.(T); ok && err == nil {
				all = append(all, found)
			}
		}
	}
	return all
}
