package cli

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
)

// run runs a command line. If there is an answer, a person types it.
func run(t *testing.T, answer, line string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	a := &app{stdin: strings.NewReader(answer), interactive: answer != "", stdout: newPrinter(&out), stderr: newPrinter(&errs)}
	return a.execute(t.Context(), strings.Fields(line)), out.String(), errs.String()
}

// oneStack is a server that plans one removal, and succeeds at once.
type oneStack struct {
	belayv1connect.UnimplementedStackServiceHandler
	belayv1connect.UnimplementedOperationServiceHandler
	applied chan *belayv1.ApplyStackRequest
}

func serveOneStack(t *testing.T) *oneStack {
	t.Helper()
	s := &oneStack{applied: make(chan *belayv1.ApplyStackRequest, 1)}
	mux := http.NewServeMux()
	mux.Handle(belayv1connect.NewStackServiceHandler(s))
	mux.Handle(belayv1connect.NewOperationServiceHandler(s))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Setenv("BELAY_SERVER", server.URL)
	t.Setenv("BELAY_TOKEN", "token")
	return s
}

func (*oneStack) PlanStack(context.Context, *belayv1.PlanStackRequest) (*belayv1.PlanStackResponse, error) {
	changes := []*belayv1.Change{{LogicalId: "Database", Action: belayv1.Change_REMOVE}}
	return &belayv1.PlanStackResponse{Plan: &belayv1.Plan{Fingerprint: "shown", Changes: changes}}, nil
}

func (s *oneStack) ApplyStack(_ context.Context, request *belayv1.ApplyStackRequest) (*belayv1.ApplyStackResponse, error) {
	s.applied <- request
	return &belayv1.ApplyStackResponse{Operation: &belayv1.Operation{Id: "op"}}, nil
}

func (*oneStack) WatchOperation(_ context.Context, _ *belayv1.WatchOperationRequest, stream *connect.ServerStream[belayv1.WatchOperationResponse]) error {
	return stream.Send(&belayv1.WatchOperationResponse{Operation: &belayv1.Operation{Done: true, State: belayv1.Operation_SUCCEEDED}})
}

func TestOnlyAYesAppliesThePlanThatWasShown(t *testing.T) {
	for _, test := range []struct {
		name, answer, flags string
		code                int
	}{
		{"yes", "Yes\n", "", 0},
		{"the flag", "", "--yes", 0},
		{"no", "n\n", "", 2},
		{"only Enter", "\n", "", 2},
		{"no terminal", "", "", 2},
	} {
		t.Run(test.name, func(t *testing.T) {
			server := serveOneStack(t)
			code, _, stderr := run(t, test.answer, "stack up net "+test.flags)
			if code != test.code || !strings.Contains(stderr, "REMOVE  Database") || (len(server.applied) == 1) != (code == 0) {
				t.Fatalf("exit %d after %d applies:\n%s", code, len(server.applied), stderr)
			}
			if code == 0 && (<-server.applied).GetOptions().GetPlanFingerprint() != "shown" {
				t.Error("the plan's fingerprint was not sent")
			}
		})
	}
}

func TestAUsageErrorIsExitTwoAndSaysWhatIsWrong(t *testing.T) {
	serveOneStack(t)
	for line, want := range map[string]string{
		"stak list":                                 `Did you mean "stack"?`,
		"stack destroi net --yes":                   `Did you mean "destroy"?`,
		"stack up":                                  "NAME is missing",
		"stack move net A":                          "TO is missing",
		"stack show a b":                            `unexpected argument "b"`,
		"stack list --colour":                       "unknown flag",
		"stack list -o yaml":                        "choose text or json",
		"stack list --status DONE":                  "CREATE_COMPLETE",
		"stack validate":                            "-f FILE",
		"stack up net --file=":                      "-f is empty",
		"stack up net -f absent.yaml":               "absent.yaml",
		"stack up net -f a.yaml --revision 1":       "revision",
		"stack up net -p A=1 -p A=2":                `sets "A" twice`,
		"stack up net -p A=1 --reset-param A":       "both set and reset",
		"stack up net --on-failure ignore":          "choose rollback or hold",
		"target add t":                              "--kind",
		"target add t --kind aws --set hunter2":     "KEY=VALUE",
		"target add t --kind aws --set key=@absent": "absent",
	} {
		code, stdout, stderr := run(t, "", line)
		if code != 2 || stdout != "" || !strings.Contains(stderr, want) || strings.Contains(stderr, "hunter2") {
			t.Errorf("belay %s: exit %d, output %q, errors %q; want %q", line, code, stdout, stderr, want)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	t.Parallel()
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		if command.Short == "" || !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("`%s` lacks a summary, or an example of itself", command.CommandPath())
		}
		for _, child := range command.Commands() {
			check(child)
		}
	}
	check(new(app).rootCommand())
}

func TestASettingFromAFileLosesOnlyALoneLineBreak(t *testing.T) {
	t.Parallel()
	const pem = "-----BEGIN-----\nabc\n-----END-----\n"
	got, err := parseSettings([]string{"secret=@" + writeFile(t, "secret", "s3cret\r\n"), "key=@" + writeFile(t, "key", pem)})
	if err != nil || got["secret"] != "s3cret" || got["key"] != pem {
		t.Errorf("got %q, %v", got, err)
	}
}
