package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"connectrpc.com/connect"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
	"github.com/belay-run/belay/server/internal/state/auth"
)

type signInHandler struct{ Services }

// redeemHandler serves the one call of Belay's own that needs no token.
func (s Services) redeemHandler(options connect.HandlerOption) (path string, handler http.Handler) {
	const procedure = belayv1connect.SignInServiceRedeemSignInCodeProcedure
	redeem := signInHandler{s}.RedeemSignInCode
	return procedure, connect.NewUnaryHandlerSimple(procedure, redeem, connect.WithInterceptors(coder{s.Log}), options)
}

func (h signInHandler) CreateSignInCode(
	ctx context.Context, _ *belayv1.CreateSignInCodeRequest,
) (*belayv1.CreateSignInCodeResponse, error) {
	call, _ := connect.CallInfoForHandlerContext(ctx)
	code, expires := auth.NewCode(h.Store.Queries, call.RequestHeader().Get("Authorization"), time.Now())
	return &belayv1.CreateSignInCodeResponse{Code: code, ExpireTime: timeToProto(expires)}, nil
}

func (h signInHandler) RedeemSignInCode(
	ctx context.Context, r *belayv1.RedeemSignInCodeRequest,
) (*belayv1.RedeemSignInCodeResponse, error) {
	token, err := auth.Redeem(ctx, h.Store, r.GetCode(), time.Now())
	if errors.Is(err, auth.ErrBadCode) {
		return nil, withRemedies(connect.CodeUnauthenticated, err)
	}
	return &belayv1.RedeemSignInCodeResponse{Token: token}, err
}
