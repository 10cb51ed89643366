// Package app keeps versions of templates and blueprints, for others to deploy.
package app

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/source"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template"
)

// Service serves the requests that change or describe apps.
type Service struct {
	Store   *store.Store
	Sources *source.Loader
}

// Add stores a bundle as an app's next version, unless it is the latest already.
// It returns the version, and the bundle's warnings.
func (s Service) Add(
	ctx context.Context, request store.Request, name string, bundle *record.Bundle, dialect string,
) (*record.App, template.Diagnostics, error) {
	entry, problems := s.Sources.Validate(ctx, bundle, dialect)
	if problems.Failed() {
		return nil, nil, problems
	}
	next := &record.App{
		AppVersion: record.AppVersion{Name: name, Version: 1}, Project: request.Project,
		BundleID: s.Store.BundleID(bundle), Dialect: dialect, Description: entry.Description, CreatedAt: time.Now(),
	}
	result, err := s.Store.Once(ctx, request, func(tx *store.Tx) (string, error) {
		switch latest, err := tx.App(ctx, request.Project, name, 0); {
		case refusal.NotFound.Is(err):
		case err != nil:
			return "", err
		case latest.BundleID == next.BundleID && latest.Dialect == dialect:
			return strconv.Itoa(latest.Version), nil
		default:
			next.Version = latest.Version + 1
		}
		if err := tx.PutBundle(ctx, next.BundleID, bundle); err != nil {
			return "", err
		}
		return strconv.Itoa(next.Version), tx.AddApp(ctx, next)
	})
	if err != nil {
		return nil, nil, err
	}
	version, _ := strconv.Atoi(result)
	added, err := s.Store.App(ctx, request.Project, name, version)
	return added, problems, err
}

// Details is what lists leave out of an app.
type Details struct {
	Bundle      *record.Bundle
	Parameters  []template.Parameter
	Deployments []string
}

// Describe reads an app's details.
func (s Service) Describe(ctx context.Context, a *record.App) (details Details, err error) {
	details.Bundle, err = s.Store.Bundle(ctx, a.BundleID)
	if err != nil {
		return details, err
	}
	if entry, _ := s.Sources.Validate(ctx, details.Bundle, a.Dialect); entry != nil {
		details.Parameters = entry.Parameters
	}
	details.Deployments, err = s.Store.AppUsers(ctx, a.Project, a.Name)
	return details, err
}

// Delete removes an app that has no deployment. Unless latest is 0, that must
// still be its latest version.
func (s Service) Delete(ctx context.Context, request store.Request, name string, latest int) error {
	_, err := s.Store.Once(ctx, request, func(tx *store.Tx) (string, error) {
		found, err := tx.App(ctx, request.Project, name, 0)
		if err != nil {
			return "", err
		}
		if latest != 0 && found.Version != latest {
			return "", refusal.StalePlan.Errorf("app", name, "the app %s has a new version.", name)
		}
		users, err := tx.AppUsers(ctx, request.Project, name)
		if err != nil {
			return "", err
		}
		if len(users) > 0 {
			return "", refusal.InUse.Errorf("app", name,
				"the app %s is deployed as %s. Destroy those deployments first.", name, strings.Join(users, ", ")).By(users...)
		}
		return name, tx.DropApp(ctx, request.Project, name)
	})
	return err
}
