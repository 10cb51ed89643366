package api

import (
	"context"
	"time"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/store"
)

type tokenHandler struct{ Services }

func (h tokenHandler) CreateToken(ctx context.Context, r *belayv1.CreateTokenRequest) (*belayv1.CreateTokenResponse, error) {
	token := &record.Token{
		ID:        record.NewID(),
		Name:      r.GetName(),
		Role:      record.Access(r.GetRole().String()),
		Project:   r.GetProject(),
		CreatedAt: time.Now(),
	}
	if r.GetLifetime() != nil {
		token.ExpiresAt = token.CreatedAt.Add(r.GetLifetime().AsDuration())
	}
	switch {
	case !r.GetAllProjects():
	case auth.TokenOf(ctx).Project != "":
		return nil, denied("only an admin of every project can make another")
	case token.Role != record.Admin:
		return nil, refusal.Invalid.Errorf("field", "all_projects", "only an admin's token can be for every project.")
	default:
		token.Project = ""
	}
	var secret string
	var loggedOut []string
	var err error
	if r.GetRenew() {
		secret, loggedOut, err = auth.Renew(ctx, h.Store, token)
	} else {
		secret, err = auth.Issue(ctx, h.Store, token)
	}
	if err != nil {
		return nil, err
	}
	return &belayv1.CreateTokenResponse{Token: tokenToProto(token), Secret: secret, LoggedOutTargets: loggedOut}, nil
}

// managedProjects returns the projects whose tokens a request can see and revoke. "" stands for the tokens of every project.
func managedProjects(ctx context.Context, project string) []string {
	if auth.TokenOf(ctx).Project == "" {
		return []string{project, ""}
	}
	return []string{project}
}

func (h tokenHandler) ListTokens(ctx context.Context, r *belayv1.ListTokensRequest) (*belayv1.ListTokensResponse, error) {
	filter := store.TokenFilter{Projects: managedProjects(ctx, r.GetProject())}
	tokens, next, err := paginate(r,
		func(page store.Page) ([]*record.Token, error) { return h.Store.ListTokens(ctx, filter, page) },
		func(token *record.Token) store.Position { return store.Position{Name: token.Name, ID: token.ID} })
	return &belayv1.ListTokensResponse{Tokens: each(tokens, tokenToProto), NextPageToken: next}, err
}

func (h tokenHandler) RevokeToken(ctx context.Context, r *belayv1.RevokeTokenRequest) (*belayv1.RevokeTokenResponse, error) {
	return &belayv1.RevokeTokenResponse{}, auth.Revoke(ctx, h.Store, managedProjects(ctx, r.GetProject()), r.GetName())
}

func (h tokenHandler) ReinstateTokens(ctx context.Context, r *belayv1.ReinstateTokensRequest) (*belayv1.ReinstateTokensResponse, error) {
	if r.GetAll() == (len(r.GetNames()) > 0) {
		return nil, refusal.Invalid.Errorf("field", "names", "name the tokens to reinstate or ask for all, and not both.")
	}
	projects := managedProjects(ctx, r.GetProject())
	if r.GetAllProjects() {
		if auth.TokenOf(ctx).Project != "" {
			return nil, denied("only an admin of every project can reinstate the tokens of all")
		}
		projects = nil
	}
	tokens, err := auth.Reinstate(ctx, h.Store, projects, r.GetNames())
	return &belayv1.ReinstateTokensResponse{Tokens: each(tokens, tokenToProto)}, err
}

func (h tokenHandler) GetCaller(ctx context.Context, _ *belayv1.GetCallerRequest) (response *belayv1.GetCallerResponse, err error) {
	token := auth.TokenOf(ctx)
	response = &belayv1.GetCallerResponse{Token: tokenToProto(token), Projects: []string{token.Project}}
	if token.Project == "" {
		response.Projects, err = h.Store.Projects(ctx)
	}
	return response, err
}

func tokenToProto(token *record.Token) *belayv1.Token {
	return &belayv1.Token{
		Id: token.ID, Name: token.Name, Role: enumOf[belayv1.Token_Role](token.Role), Project: token.Project, Holder: token.Holder(),
		CreateTime: timeToProto(token.CreatedAt), ExpireTime: timeToProto(token.ExpiresAt), Suspended: token.Suspended,
	}
}
