package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/belay-run/belay/server/internal/platform/backoff"
	"github.com/belay-run/belay/server/internal/platform/duty"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/auth"
)

// recheckEvery is how long a stream can outlast its token.
const recheckEvery = time.Second

// roles gives the least role for each method. One that is not here is refused to all.
var roles = byMethod(map[record.Access]string{
	record.Viewer: `
		ValidateTemplate GetStack ListStacks ListResources ListStackEvents GetRevision ListRevisions ListExports ListLeftovers
		ListHeldStacks ListResourceTypes DetectDrift GetOperation ListOperations WaitOperation WatchOperation
		GetTarget ListTargets ListAlarms
		GetApp ListApps ListAppVersions GetDeployment ListDeployments GetJob ListJobs GetCaller CreateSignInCode`,
	// Some reads need an operator: a plan reads through the target, and a job's log or files
	// may hold a secret that Belay does not know and so cannot mask.
	record.Operator: `
		PlanStack ApplyStack CreateStack UpdateStack RollbackStack DestroyStack MoveResource SetProtection SignalResource RevealSecrets
		ResumeStack RetryLeftovers DismissLeftovers CancelOperation CheckTarget AttachLogin DetachLogin
		PushSamples SetAlarmState AddApp DeleteApp
		PlanDeployment CreateDeployment UpdateDeployment RunDeployment DestroyDeployment
		SubmitJob ReleaseJob CancelJob DeleteJob ReadJobLog UploadFile DownloadFiles`,
	record.Admin: `
		CreateTarget UpdateTarget DeleteTarget PlanSweep Sweep ListOrphans ReapStack RecoverStack
		CreateToken ListTokens RevokeToken ReinstateTokens ListAuditEntries Backup`,
})

func byMethod(methods map[record.Access]string) map[string]record.Access {
	roles := map[string]record.Access{}
	for role, names := range methods {
		for name := range strings.FieldsSeq(names) {
			roles[name] = role
		}
	}
	return roles
}

func denied(format string, args ...any) error {
	return connect.NewError(connect.CodePermissionDenied, fmt.Errorf(format, args...))
}

// authorize refuses a call that the request's token may not make in a project.
func authorize(ctx context.Context, procedure, project string) error {
	token := auth.TokenOf(ctx)
	method := procedure[strings.LastIndexByte(procedure, '/')+1:]
	switch role, ruled := roles[method]; {
	case !ruled:
		return denied("no role may call %s", method)
	case token.Project != "" && project != token.Project:
		return denied("the token %q is for the project %q alone", token.Name, token.Project)
	case token.Project != "" && method == "Backup":
		return denied("a backup holds every project, and the token %q is for the project %q alone", token.Name, token.Project)
	case !auth.Holds(token, role):
		return denied("%s needs the role %s, and the token %q has the role %s",
			method, strings.ToLower(string(role)), token.Name, strings.ToLower(string(token.Role)))
	}
	return nil
}

// authenticated checks the token before any of the body is read, and again for
// as long as the request lasts.
func (s Services) authenticated(next http.Handler) http.Handler {
	writer := connect.NewErrorWriter()
	measure := newMeasured(s)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := r.Header.Get("Authorization")
		token, err := auth.Check(r.Context(), s.Store.Queries, header)
		if err != nil {
			err = measure.refused(r.Context(), coder{s.Log}.code(r.Context(), r.URL.Path, err))
			_ = writer.Write(w, r, err) // fails only if the client has gone
			return
		}
		ctx, end := context.WithCancelCause(auth.WithToken(r.Context(), token))
		defer end(nil)
		go duty.Keep(ctx, s.Log, "checking a request's token", func(ctx context.Context) {
			for backoff.Sleep(ctx, recheckEvery) == nil {
				if _, err := auth.Check(ctx, s.Store.Queries, header); errors.Is(err, auth.ErrDenied) {
					end(err)
				}
			}
		})
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}
