package belay

import (
	"context"
	"io"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// AddApp calls AddApp with the bundler's files in place of the request's bundle,
// once the bundler has added all that the server can tell are needed.
func (c *Client) AddApp(ctx context.Context, request *belayv1.AddAppRequest, files *Bundler) (*belayv1.AddAppResponse, error) {
	validate := &belayv1.ValidateTemplateRequest{Project: request.GetProject(), Dialect: request.GetDialect()}
	if _, err := c.Validate(ctx, validate, files); err != nil {
		return nil, err
	}
	complete := proto.CloneOf(request)
	complete.Bundle = files.Bundle()
	return c.Apps.AddApp(ctx, complete)
}

// WaitJob returns a job once it is done, whether it succeeded or not.
func (c *Client) WaitJob(ctx context.Context, id string) (*belayv1.Job, error) {
	for {
		response, err := c.Jobs.GetJob(ctx, &belayv1.GetJobRequest{Id: id})
		if err != nil || response.GetJob().GetDone() {
			return response.GetJob(), err
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return nil, contextError(ctx)
		}
	}
}

// CopyLog writes a job's log to w, each byte once. With Follow set it goes on
// until the job is done, and outlives a restart of the server.
func (c *Client) CopyLog(ctx context.Context, w io.Writer, request *belayv1.ReadJobLogRequest) error {
	next := proto.CloneOf(request)
	var pause backoff
	for {
		stream, err := c.Jobs.ReadJobLog(ctx, next)
		heard := false
		if err == nil {
			for stream.Receive() {
				heard = true
				pause = backoff{}
				next.Offset = stream.Msg().GetNextOffset()
				c.retrier.reached.Store(true)
				if _, err := w.Write(stream.Msg().GetData()); err != nil {
					_ = stream.Close()
					return err
				}
			}
			err = stream.Err()
			_ = stream.Close()
		}
		broken := heard && err != nil && !connect.IsWireError(err)
		if !next.GetFollow() || !broken && !c.retrier.isTransient(err) {
			return err
		}
		if err := pause.wait(ctx); err != nil {
			return err
		}
	}
}
