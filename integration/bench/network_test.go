//go:build bench

package bench

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/harness/awsaccount"
	"github.com/belay-run/belay/integration/services"
)

// meteredAccount is a new account in moto, behind a relay that only counts calls.
type meteredAccount struct {
	services.Account
	t     *testing.T
	empty []string
	calls atomic.Int64
}

func newMeteredAccount(t *testing.T) *meteredAccount {
	a := &meteredAccount{t: t, Account: services.MotoAccount(t)}
	a.empty = awsaccount.Network(t, a.Account) // which also has moto set the account up
	moto, err := url.Parse(a.Endpoint)
	harness.Must(t, err)
	relay := httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{},
		Rewrite:   func(r *httputil.ProxyRequest) { a.calls.Add(1); r.SetURL(moto) },
	})
	t.Cleanup(relay.Close)
	a.Endpoint = relay.URL
	return a
}

// cycle times a create and a destroy, and checks each against the account.
func (a *meteredAccount) cycle(s samples, who string, create, destroy func() (cost, string)) {
	metered := func(step string, work func() (cost, string)) cost {
		a.calls.Store(0)
		c, _ := work()
		c.calls = float64(a.calls.Load())
		s.add(who, step, c)
		return c
	}
	made := metered("create", create)
	if got := awsaccount.Network(a.t, a.Account); len(got) < len(a.empty)+18 {
		a.t.Fatalf("%s made only %q", who, got)
	}
	s.add(who, "both", made.then(metered("destroy", destroy)))
	if got := awsaccount.Network(a.t, a.Account); !slices.Equal(got, a.empty) {
		a.t.Fatalf("%s left %q of %q", who, got, a.empty)
	}
}

func TestBenchNetworkOnMoto(t *testing.T) {
	interfaces, err := net.Interfaces()
	harness.Must(t, err)
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }) {
		t.Skip("OpenTofu's AWS provider runs only where it can reach nothing but loopback, as under `make bench`")
	}
	plugins := filepath.Join(filepath.Dir(peer(t, "tofu")), "../plugins")
	s := samples{}
	// The first round has moto load its services, and is not counted.
	for round := range *rounds + 1 {
		if round == 1 {
			clear(s)
		}
		for _, database := range databases {
			account, server := newMeteredAccount(t), startOn(t, database)
			server.AddTarget("aws", "aws", account.Settings())
			account.cycle(s, database, func() (cost, string) {
				return measureClient(server, "stack", "up", "bench", "-f", "testdata/network.yaml", "--target", "aws", "--yes")
			}, func() (cost, string) { return measureClient(server, "stack", "destroy", "bench", "--yes") })
			server.Kill()
		}
		if round == 0 {
			continue
		}
		account := newMeteredAccount(t)
		folder := filepath.Dir(harness.Write(t, "main.tf", harness.Read(t, "testdata/network.tf"),
			"provider.tf", `terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}`, "terraform.tfvars", fmt.Sprintf("endpoint = %q\naccess_key = %q\nsecret_key = %q\n", account.Endpoint, account.AccessKeyID,
				account.SecretAccessKey)))
		tofu(t, folder, "init", "-plugin-dir", plugins)
		account.cycle(s, "OpenTofu",
			func() (cost, string) { return tofu(t, folder, "apply", "-auto-approve") },
			func() (cost, string) { return tofu(t, folder, "destroy", "-auto-approve") })
	}
	row := table(t, "cluster network on moto\tBelay\tOpenTofu\tfaster\tfewer calls\ton Postgres\tof SQLite")
	for step := range strings.FieldsSeq("create destroy both") {
		belay, shared, peer := s.median("SQLite", step), s.median("Postgres", step), s.median("OpenTofu", step)
		row("%s\t%.2f s, %.0f calls, %.0f MiB\t%.2f s, %.0f calls, %.0f MiB\t%s\t%s\t%.2f s\t%s",
			step, belay.seconds, belay.calls, belay.mib, peer.seconds, peer.calls, peer.mib,
			atLeast(peer.seconds/belay.seconds, 4), verdict(belay.calls < peer.calls), shared.seconds, atMost(shared.seconds/belay.seconds,
				2))
	}
}
