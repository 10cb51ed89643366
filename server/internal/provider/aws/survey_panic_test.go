package aws

import (
	"context"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/provider"
)

type panickyListing struct{}

func (panickyListing) survey(context.Context) ([]provider.Found, error) { panic("injected") }

func TestAPanicInOneListingIsItsFailure(t *testing.T) {
	t.Parallel()
	_, err := surveySafely(t.Context(), panickyListing{})
	if err == nil || !strings.Contains(err.Error(), "a fault in Belay's handler: injected") {
		t.Errorf("the listing gave %v", err)
	}
}
