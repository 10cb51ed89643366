package aws

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/belay-run/belay/server/internal/provider"
)

// classes holds the codes that neither a suffix nor the HTTP status decides.
var classes = map[string]provider.Class{
	"ConcurrentMutationLimitExceeded": provider.Transient,
	"ConcurrentTagAccess":             provider.Transient,
	"IncorrectState":                  provider.Transient,
	"InvalidState":                    provider.Transient,
	"OperationInProgress":             provider.Transient,
	"RequestExpired":                  provider.Transient,

	"DependencyViolation": provider.InUse,

	"InvalidSubnet.Conflict":     provider.Foreign,
	"Resource.AlreadyAssociated": provider.Foreign,

	"NoSuchBucket":              provider.NotFound,
	"NoSuchKey":                 provider.NotFound,
	"ResourceNotFoundException": provider.NotFound,

	// The first says that the token has already made something.
	"IdempotentParameterMismatch": provider.Unsure,
	"RequestTimeout":              provider.Unsure,
	"RequestTimeoutException":     provider.Unsure,
}

// classify classes an SDK error, and words it with no request ID, so that the
// same problem reads the same each time.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if classed, ok := errors.AsType[*provider.Error](err); ok {
		return classed
	}
	var operation string
	if failed, ok := errors.AsType[*smithy.OperationError](err); ok {
		operation, err = failed.OperationName+": ", failed.Err
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return classOfRefusal(refusal.ErrorCode(), statusOf(err)).Errorf("%s%s: %s", operation, refusal.ErrorCode(), refusal.ErrorMessage())
	}
	if invalid, ok := errors.AsType[smithy.InvalidParamsError](err); ok {
		return provider.Permanent.Errorf("%s%w", operation, invalid)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return provider.Transient.Errorf("%s%w", operation, network) // nothing was sent
	}
	return provider.Unsure.Errorf("%s%w", operation, err)
}

func classOfRefusal(code string, status int) provider.Class {
	if class, ok := classes[code]; ok {
		return class
	}
	switch _, throttled := retry.DefaultThrottleErrorCodes[code]; {
	case throttled || status == http.StatusTooManyRequests:
		return provider.Transient
	case status >= http.StatusInternalServerError:
		return provider.Unsure
	// A bare NotFound is the SDK's name for any 404, a wrong endpoint's included.
	case strings.HasSuffix(code, "NotFound") && code != "NotFound":
		return provider.NotFound
	case strings.HasSuffix(code, "InUse"):
		return provider.InUse
	case strings.HasSuffix(code, "AlreadyExists"), strings.HasSuffix(code, ".Duplicate"):
		return provider.Foreign
	}
	return provider.Permanent
}

// classifyChange classes the error of a create or an update. There "not found"
// is about something that the request names, which may be too new to see.
func classifyChange(object provider.Object, err error) error {
	switch err = classify(err); {
	case !provider.NotFound.Is(err):
		return err
	case time.Since(object.Since) < lag:
		return provider.Transient.Errorf("%w", err)
	}
	return provider.Permanent.Errorf("%w", err)
}

// harmless classes the error of a call that cannot have made the object,
// whatever became of it.
func harmless(err error) error {
	if err = classify(err); provider.Unsure.Is(err) {
		return provider.Transient.Errorf("%w", err)
	}
	return err
}

// isMissing reports whether AWS said that something named does not exist.
func isMissing(err error) bool { return provider.NotFound.Is(classify(err)) }

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && refusal.ErrorCode() == code
}

func statusOf(err error) int {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}
