// Package belay is the Go client of a Belay server.
//
// A [Client] holds the generated service clients, which are the whole API.
// The rest of the package is what every caller would otherwise write again:
// following an operation through a restart ([Client.Watch], [Client.Wait]),
// reading all pages of a list ([All]), reading error details ([RefusalOf],
// [DiagnosticsOf]) and gathering a template's files ([Bundler]).
package belay

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
)

// Config says which server to talk to, and as whom.
type Config struct {
	// Server is the base URL, such as "https://belay.example.com". A bare
	// HOST:PORT means plain HTTP. Required.
	Server string
	// Token is sent as a bearer token with every call.
	Token string
	// Project is put in every request that names none. If it is empty too, the
	// server uses the token's, or "default".
	Project string
	// RetryFor is how long a call is repeated while the server is unavailable.
	// Zero means 30 seconds, and a negative value means never.
	RetryFor time.Duration
	// HTTPClient carries the calls. It must not set an overall time-out, which
	// would cut streams short. Nil means a client that follows no redirect.
	HTTPClient connect.HTTPClient
}

// Client calls one server. It is safe for concurrent use.
//
// A mutation with no request ID is given a random one, and any call that is
// safe to repeat is repeated while the server is unavailable, so a lost reply
// starts nothing twice. The exception is a server that this client has never
// reached and cannot connect to: that is more likely a wrong address than an
// outage, and fails at once. The caller's requests are never modified.
type Client struct {
	Stacks      belayv1connect.StackServiceClient
	Operations  belayv1connect.OperationServiceClient
	Targets     belayv1connect.TargetServiceClient
	Apps        belayv1connect.AppServiceClient
	Deployments belayv1connect.DeploymentServiceClient
	Jobs        belayv1connect.JobServiceClient
	Admin       belayv1connect.AdminServiceClient
	Alarms      belayv1connect.AlarmServiceClient
	Tokens      belayv1connect.TokenServiceClient
	SignIn      belayv1connect.SignInServiceClient

	retrier *retrier
	// heartbeat is how often a healthy server speaks on an idle stream.
	heartbeat time.Duration
}

// New returns a client. It does not connect.
func New(config Config) (*Client, error) {
	server, err := baseURL(config.Server)
	if err != nil {
		return nil, err
	}
	httpClient := config.HTTPClient
	if httpClient == nil {
		// A redirect could carry the token to another server.
		httpClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error {
			return http.ErrUseLastResponse
		}}
	}
	retrier := &retrier{retryFor: cmp.Or(config.RetryFor, 30*time.Second)}
	// The stamp comes first, so that all tries share one request ID.
	options := connect.WithInterceptors(
		stamp{token: config.Token, project: config.Project},
		connect.UnaryInterceptorFunc(retrier.wrap),
	)
	return &Client{
		Stacks:      belayv1connect.NewStackServiceClient(httpClient, server, options),
		Operations:  belayv1connect.NewOperationServiceClient(httpClient, server, options),
		Targets:     belayv1connect.NewTargetServiceClient(httpClient, server, options),
		Apps:        belayv1connect.NewAppServiceClient(httpClient, server, options),
		Deployments: belayv1connect.NewDeploymentServiceClient(httpClient, server, options),
		Jobs:        belayv1connect.NewJobServiceClient(httpClient, server, options),
		Admin:       belayv1connect.NewAdminServiceClient(httpClient, server, options),
		Alarms:      belayv1connect.NewAlarmServiceClient(httpClient, server, options),
		SignIn:      belayv1connect.NewSignInServiceClient(httpClient, server, options),
		Tokens:      belayv1connect.NewTokenServiceClient(httpClient, server, options),
		retrier:     retrier,
		heartbeat:   15 * time.Second,
	}, nil
}

// baseURL spells a server's address in one way, so that two can be compared.
func baseURL(server string) (string, error) {
	full := server
	if !strings.Contains(full, "://") {
		full = "http://" + full
	}
	parsed, err := url.Parse(full)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return "", fmt.Errorf("server address %q is not an HTTP URL; write it like http://%s", server, DefaultAddress)
	}
	return strings.TrimRight(parsed.String(), "/"), nil
}
