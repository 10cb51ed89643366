package aws

import (
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/integration/awsproxy"
	"github.com/belay-run/belay/integration/services"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/providertest"
	"github.com/belay-run/belay/server/internal/template/value"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Exit(services.Run(m))
}

// world is an account of its own behind the proxy, and a stack in it.
type world struct {
	*awsproxy.Proxy
	providertest.Stack
}

func newWorld(t *testing.T) world {
	t.Helper()
	proxy := awsproxy.Start(t, services.MotoAccount(t))
	return world{proxy, providertest.NewStack(t, New(), proxy.Account.Settings())}
}

// make creates an object, whose type is named without "AWS::".
func (w world) make(t *testing.T, typeName string, properties args) *providertest.Resource {
	t.Helper()
	return w.Create(t, "AWS::"+typeName, properties)
}

// contents lists the backend with the given calls.
func (w world) contents(calls []string, ignored ...string) func(testing.TB) any {
	return func(t testing.TB) any {
		var lines []string
		for _, call := range calls {
			reply, status, err := w.Moto.Do(t.Context(), call)
			if err != nil || status >= http.StatusInternalServerError {
				t.Fatalf("%s: status %d, error %v", call, status, err)
			}
			if status < http.StatusBadRequest {
				lines = append(lines, reply.Lines(ignored...)...)
			}
		}
		return lines
	}
}

func (w world) arnOf(service, resource string) string {
	region := w.Account.Region
	if service == "iam" {
		region = ""
	}
	return "arn:aws:" + service + ":" + region + ":" + w.Account.ID + ":" + resource
}

// watch returns the values that a parameter has had in the calls of an action since.
func (w world) watch(action, parameter string) func() []string {
	seen := make(chan string, 64)
	w.Intercept(action, awsproxy.Always, func(call *awsproxy.Call, next func() *awsproxy.Reply) *awsproxy.Reply {
		seen <- call.Form.Get(parameter)
		return next()
	})
	return func() (all []string) {
		for len(seen) > 0 {
			all = append(all, <-seen)
		}
		return all
	}
}

// rewrite edits the replies to an action, to show what moto has no way to.
func (w world) rewrite(action, pattern, replacement string) (end func()) {
	return w.Intercept(action, awsproxy.Always, func(_ *awsproxy.Call, next func() *awsproxy.Reply) *awsproxy.Reply {
		return next().Replace(pattern, replacement)
	})
}

func changed(properties, changes args) args {
	return trial{properties: properties, changes: changes}.updated()
}

func wantPhase(t *testing.T, r *providertest.Resource, want provider.Phase) {
	t.Helper()
	if state, err := r.Read(t); err != nil || state.Phase != want {
		t.Fatalf("the phase is %d (%q), with error %v, and should be %d", state.Phase, state.Reason, err, want)
	}
}

func observed(t *testing.T, r *providertest.Resource) value.Value {
	t.Helper()
	observation, err := r.Handler.(provider.Observer).Observe(t.Context(), r.Object)
	if err != nil {
		t.Fatal(err)
	}
	return observation.Properties
}

func attributeOf(t *testing.T, r *providertest.Resource, name string) string {
	t.Helper()
	return r.Complete(t).Attributes[name].Text()
}

func list(items ...any) []any { return items }

func oneTag(key, content string) []any { return list(args{"Key": key, "Value": content}) }

func allow(action string, more args) args {
	statement := args{"Effect": "Allow", "Action": action}
	maps.Copy(statement, more)
	return args{"Version": "2012-10-17", "Statement": list(statement)}
}

func trust(service string) args {
	return allow("sts:AssumeRole", args{"Principal": args{"Service": service + ".amazonaws.com"}})
}

func may(action string) args { return allow(action, args{"Resource": "*"}) }

func wantError(t *testing.T, err error, class provider.Class, words ...string) {
	t.Helper()
	if !class.Is(err) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		t.Fatalf("got %v of class %d, want class %d and the words %q", err, provider.ClassOf(err), class, words)
	}
}

func wantRemedy(t *testing.T, err error, action remedy.Action) {
	t.Helper()
	wantSame(t, "remedies", []remedy.Remedy{action.Remedy()}, remedy.Of(err))
}

func wantSame(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, providertest.SameValues); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// image is one that moto knows.
const image = "ami-12c6146b"
