package api

import (
	"context"

	"google.golang.org/protobuf/proto"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/auth"
)

// disclose returns a stored bundle as the caller may see it. Some files give the value
// of a sensitive parameter, so to read one is to reveal a secret.
func (s Services) disclose(
	ctx context.Context, procedure string, request proto.Message, bundle *record.Bundle, revision *record.Revision,
) (*belayv1.Bundle, error) {
	described := bundleToProto(bundle)
	secretFiles := s.Stacks.Sources.SecretFiles(ctx, bundle, revision)
	if len(secretFiles) == 0 {
		return described, nil
	}
	if !auth.Holds(auth.TokenOf(ctx), roles["RevealSecrets"]) {
		for _, file := range described.GetFiles() {
			if secretFiles[file.GetPath()] {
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
