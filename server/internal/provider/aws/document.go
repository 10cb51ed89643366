package aws

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// maxDocument is CloudFormation's limit on a template in S3.
const maxDocument = 1 << 20

// s3Host captures the bucket and the region, either of which may be absent.
var s3Host = regexp.MustCompile(`^(?:(.+)\.)?s3(?:\.dualstack)?(?:[.-]([a-z0-9-]+))?\.amazonaws\.(?:com|com\.cn|eu)$`)

type s3Location struct{ bucket, key, version, region string }

// locate takes an S3 URL apart. The URL itself is never fetched, so a template
// cannot make the server call a host of its choosing.
func (c *connection) locate(text string) (s3Location, bool) {
	at, err := url.Parse(text)
	if err != nil {
		return s3Location{}, false
	}
	found := s3Location{key: strings.TrimPrefix(at.Path, "/"), version: at.Query().Get("versionId")}
	switch host := s3Host.FindStringSubmatch(at.Host); {
	case at.Scheme == "s3":
		found.bucket = at.Host
	case host != nil:
		found.bucket = host[1]
		found.region = host[2]
	case at.Scheme+"://"+at.Host != strings.TrimSuffix(c.endpoint, "/"):
		return s3Location{}, false
	}
	if found.bucket == "" {
		found.bucket, found.key, _ = strings.Cut(found.key, "/")
	}
	return found, found.bucket != "" && found.key != ""
}

func (c *connection) document(ctx context.Context, text string) (value.Value, error) {
	at, ok := c.locate(text)
	if !ok {
		return value.Null(), remedy.Attach(provider.Permanent.Errorf("%s is not the URL of an object in S3. "+
			"Put the file in the bundle, or map the URL to a folder", text),
			remedy.MapURL.Remedy())
	}
	input := &s3.GetObjectInput{Bucket: &at.bucket, Key: &at.key}
	if at.version != "" {
		input.VersionId = &at.version
	}
	inRegion := func(o *s3.Options) { o.Region = cmp.Or(at.region, c.region) }
	reply, err := c.s3.GetObject(ctx, input, inRegion)
	// A URL need not name the bucket's region, and S3's refusal does.
	if refusal, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && refusal.Response != nil && refusal.Response.Response != nil {
		if home := refusal.Response.Header.Get("X-Amz-Bucket-Region"); home != "" && home != cmp.Or(at.region, c.region) {
			at.region = home
			reply, err = c.s3.GetObject(ctx, input, inRegion)
		}
	}
	if err != nil {
		err = classify(err)
		return value.Null(), provider.ClassOf(err).Errorf("read %s: %w", text, err)
	}
	defer func() { _ = reply.Body.Close() }()
	content, err := io.ReadAll(io.LimitReader(reply.Body, maxDocument+1))
	if len(content) > maxDocument {
		return value.Null(), provider.Permanent.Errorf("%s is larger than 1 MiB, the limit for a template in S3", text)
	}
	return value.String(string(content)), err
}
