package openstack

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

const (
	concurrency = 16
	callTimeout = 2 * time.Minute
	maxReply    = 64 << 20
)

// service is one of the cloud's APIs.
type service struct {
	name string
	open func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)
}

var (
	nova    = &service{"Nova", openstack.NewComputeV2}
	neutron = &service{"Neutron", openstack.NewNetworkV2}
	cinder  = &service{"Cinder", openstack.NewBlockStorageV3}
	glance  = &service{"Glance", openstack.NewImageV2}
	octavia = &service{"Octavia", openstack.NewLoadBalancerV2}
)

var errNoService = errors.New("is not in the cloud's catalog for this region and interface")

type connection struct {
	settings
	// signInLock guards session. It is a channel so that a wait for it can be cancelled.
	signInLock chan struct{}
	session    *session
	clients    sync.Map // *service → *gophercloud.ServiceClient
}

type session struct {
	client          *gophercloud.ProviderClient
	project, region string
}

func (*connection) Traits() provider.Traits { return provider.Traits{Concurrency: concurrency} }

// Account returns the project's ID and the region, as "4f1c…/RegionOne".
func (c *connection) Account(ctx context.Context) (string, error) {
	s, err := c.signIn(ctx)
	if err != nil {
		return "", err
	}
	// The session is cached, so make a call to learn whether the credentials still work and the cloud still answers.
	if _, err := c.call(ctx, neutron, http.MethodGet, "networks?limit=1&fields=id", value.Null()); err != nil {
		return "", classifyHarmless(err)
	}
	return s.project + "/" + s.region, nil
}

func (c *connection) signIn(ctx context.Context) (*session, error) {
	select {
	case c.signInLock <- struct{}{}:
		defer func() { <-c.signInLock }()
	case <-ctx.Done():
		return nil, classifyHarmless(ctx.Err())
	}
	if c.session != nil {
		return c.session, nil
	}
	client, err := openstack.NewClient(c.auth.IdentityEndpoint)
	if err != nil {
		return nil, provider.Permanent.Errorf("auth-url: %w", err)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: c.trusted, MinVersion: tls.VersionTLS12}
	transport.MaxIdleConnsPerHost = concurrency
	// Redirects are not followed, since the token would be sent wherever they led.
	client.HTTPClient = http.Client{
		Transport:     transport,
		Timeout:       callTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	client.UserAgent.Prepend("belay")
	if err := openstack.AuthenticateV3(ctx, client, new(c.auth), gophercloud.EndpointOpts{}); err != nil {
		return nil, classifyHarmless(classify("Keystone", err))
	}
	s, err := c.sessionOf(client)
	if err != nil {
		return nil, provider.Permanent.Errorf("%w", err)
	}
	c.session = s
	return s, nil
}

func (c *connection) sessionOf(client *gophercloud.ProviderClient) (*session, error) {
	token := client.GetAuthResult().(interface {
		ExtractProject() (*tokens.Project, error)
		ExtractServiceCatalog() (*tokens.ServiceCatalog, error)
	})
	project, err := token.ExtractProject()
	if err != nil || project == nil {
		return nil, errors.New("the credentials are for no project. Set project-name or project-id")
	}
	catalog, err := token.ExtractServiceCatalog()
	if err != nil {
		return nil, err
	}
	var regions []string
	for _, entry := range catalog.Entries {
		for _, endpoint := range entry.Endpoints {
			if entry.Type == "network" && !slices.Contains(regions, endpoint.Region) {
				regions = append(regions, endpoint.Region)
			}
		}
	}
	s := &session{client: client, project: project.ID, region: c.endpoint.Region}
	if s.region == "" && len(regions) == 1 {
		s.region = regions[0]
	}
	if !slices.Contains(regions, s.region) {
		return nil, errors.New("set region to one of the cloud's: " + strings.Join(regions, ", "))
	}
	return s, nil
}

func (c *connection) client(ctx context.Context, to *service) (*gophercloud.ServiceClient, error) {
	if client, ok := c.clients.Load(to); ok {
		return client.(*gophercloud.ServiceClient), nil
	}
	s, err := c.signIn(ctx)
	if err != nil {
		return nil, err
	}
	client, err := to.open(s.client, gophercloud.EndpointOpts{Region: s.region, Availability: c.endpoint.Availability})
	if _, missing := errors.AsType[*gophercloud.ErrEndpointNotFound](err); missing {
		return nil, provider.Permanent.Errorf("%s %w", to.name, errNoService)
	} else if err != nil {
		return nil, classifyHarmless(classify(to.name, err))
	}
	c.clients.Store(to, client)
	return client, nil
}

// call makes one request. The path must be escaped already. A null body means no body.
func (c *connection) call(ctx context.Context, to *service, method, path string, body value.Value) (value.Value, error) {
	return c.callWith(ctx, to, method, path, body, nil)
}

func (c *connection) callWith(
	ctx context.Context, to *service, method, path string, body value.Value, headers map[string]string,
) (value.Value, error) {
	client, err := c.client(ctx, to)
	if err != nil {
		return value.Null(), err
	}
	options := &gophercloud.RequestOpts{OkCodes: []int{200, 201, 202, 204}, KeepResponseBody: true, MoreHeaders: headers}
	if !body.IsNull() {
		options.JSONBody = json.RawMessage(body.JSON())
	}
	response, err := client.Request(ctx, method, client.ServiceURL(path), options)
	if err != nil {
		err = classify(to.name, err)
		if to == octavia && method != http.MethodGet {
			err = c.classifyBalancerConflict(ctx, err)
		}
		return value.Null(), err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	document := value.Null()
	if err == nil && (len(reply) > 0 || method == http.MethodGet) {
		document, err = value.ParseJSON(string(reply))
	}
	if err != nil {
		return document, provider.Unsure.Errorf("%s's reply cannot be read: %w", to.name, err)
	}
	return document, nil
}
