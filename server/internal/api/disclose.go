package api

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/auth"
	"github.com/belay-run/belay/server/internal/record"
)

// disclose returns a stored bundle as the caller may see it. An environment file can
// give a hidden parameter, so to read one is to reveal a secret.
func (s Services) disclose(ctx context.Context, procedure string, request proto.Message, bundle *record.Bundle) (*belayv1.Bundle, error) {
	described := bundleToProto(bundle)
	if len(bundle.Environments) == 0 {
		return described, nil
	}
	if !auth.Holds(auth.TokenOf(ctx), roles["RevealSecrets"]) {
		for _, file := range described.GetFiles() {
			if slices.Contains(bundle.Environments, file.GetPath()) {
				file.Content = &belayv1.File_Withheld{Withheld: true}
			}
		}
		return described, nil
	}
	if err := (audited{s}).conclude(ctx, auditEntry(ctx, procedure, request), nil); err != nil {
		return nil, err
	}
	return described, nil
}
