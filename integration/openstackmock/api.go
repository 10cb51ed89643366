package openstackmock

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// request is what a handler is given.
type request struct {
	*http.Request
	body   Object
	header http.Header // of the reply
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.mux.ServeHTTP(w, r) }

// route serves a pattern, and answers with status unless the handler refuses.
func (c *Cloud) route(pattern string, status int, handle func(request) Object) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		call := request{Request: r, header: w.Header()}
		_ = json.NewDecoder(r.Body).Decode(&call.body) // a missing body is refused for what it lacks
		var encoded []byte
		answer := status
		c.locked(func() {
			reply, refused := c.serve(pattern, call, handle)
			if refused != nil {
				answer = refused.status
				reply = errorBody(r.URL.Path, refused.message)
			}
			if at := slices.Index(c.lose, pattern); at >= 0 && refused == nil {
				c.lose = slices.Delete(c.lose, at, at+1)
				answer = http.StatusBadGateway
				reply = nil
			}
			if reply != nil {
				encoded, _ = json.Marshal(reply) // plain data
			}
		})
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(answer)
		_, _ = w.Write(encoded)
	})
}

func (c *Cloud) serve(pattern string, r request, handle func(request) Object) (reply Object, refused *refusal) {
	defer func() {
		if fault := recover(); fault != nil {
			refused = new(fault.(refusal))
		}
	}()
	open := strings.HasSuffix(pattern, "{$}") || strings.HasPrefix(pattern, "POST /identity") || strings.Contains(pattern, controlPath)
	if !open && !c.tokens[r.Header.Get("X-Auth-Token")] {
		refuse(http.StatusUnauthorized, "The request you have made requires authentication.")
	}
	c.requests[pattern]++
	if at := slices.Index(c.slow, pattern); at >= 0 {
		c.slow = slices.Delete(c.slow, at, at+1)
		c.changes = append(c.changes, change{"request", time.Now().Add(backlog), func() {
			c.requests[pattern]-- // it has been counted
			c.serve(pattern, request{r.Request, r.body, http.Header{}}, handle)
		}})
		refuse(http.StatusGatewayTimeout, "The server didn't respond in time.")
	}
	return handle(r), nil
}

// errorBody wraps a message as each service does.
func errorBody(path, message string) Object {
	switch {
	case strings.HasPrefix(path, "/load-balancer"):
		return Object{"faultcode": "Client", "faultstring": message}
	case strings.HasPrefix(path, "/network"):
		return Object{"NeutronError": Object{"message": message}}
	}
	return Object{"error": Object{"message": message}}
}

// schema lists the fields that a request may have. A name ends in ! if it is
// required, and starts with # if it must be a number.
type schema string

func (s schema) check(given Object) Object {
	if given == nil {
		refuse(http.StatusBadRequest, "The request has no body, or the wrong key around it.")
	}
	var known []string
	for spec := range strings.FieldsSeq(string(s)) {
		name := strings.Trim(spec, "#!")
		known = append(known, name)
		if strings.HasSuffix(spec, "!") && given[name] == nil {
			refuse(http.StatusBadRequest, "'%s' is a required property", name)
		}
		if _, isNumber := given[name].(float64); strings.HasPrefix(spec, "#") && given[name] != nil && !isNumber {
			refuse(http.StatusBadRequest, "Invalid input for %s: it is not an integer", name)
		}
	}
	for name := range given {
		if !slices.Contains(known, name) {
			refuse(http.StatusBadRequest, "Unrecognized attribute(s) '%s'", name)
		}
	}
	if len(given.Text("description")) > 255 || len(given.Text("name")) > 255 {
		refuse(http.StatusBadRequest, "A name or a description exceeds the maximum length of 255")
	}
	for _, tag := range given.items("tags") {
		if text, _ := tag.(string); text == "" || len(text) > 255 || strings.ContainsAny(text, ",/") {
			refuse(http.StatusBadRequest, "Invalid tag %q", tag)
		}
	}
	return given
}

// kind is a collection that is served in the usual way.
type kind struct {
	// list is the path of the full list, if it is not path.
	path, list, one, many string
	creates, updates      schema
	create                func(request, Object) Object
	// update is optional, and is called before the fields are set.
	update func(object, fields Object)
	remove func(request, Object)
	// show is optional, and adds what follows from other objects.
	show func(Object) Object
	// detail is optional, and adds to a single object what depends on the request.
	detail func(request, Object)
}

func (c *Cloud) routeKind(k kind) {
	show := func(object Object) Object {
		if k.show == nil {
			return object
		}
		return k.show(defaults(object, Object{}))
	}
	c.route("GET "+cmp.Or(k.list, k.path), http.StatusOK, func(r request) Object { return c.page(r, k.many, show) })
	c.route("GET "+k.path+"/{id}", http.StatusOK, func(r request) Object {
		shown := show(c.need(k.many, r.PathValue("id")))
		if k.detail != nil {
			k.detail(r, shown)
		}
		return Object{k.one: shown}
	})
	if k.create == nil {
		return
	}
	c.route("POST "+k.path, http.StatusCreated, func(r request) Object {
		return Object{k.one: show(k.create(r, k.creates.check(r.body.child(k.one))))}
	})
	c.route("PUT "+k.path+"/{id}", http.StatusOK, func(r request) Object {
		object := c.need(k.many, r.PathValue("id"))
		fields := k.updates.check(r.body.child(k.one))
		if k.update != nil {
			k.update(object, fields)
		}
		return Object{k.one: show(defaults(fields, object))}
	})
	c.route("DELETE "+k.path+"/{id}", http.StatusNoContent, func(r request) Object {
		k.remove(r, c.need(k.many, r.PathValue("id")))
		return nil
	})
}

func (c *Cloud) page(r request, many string, show func(Object) Object) Object {
	query := r.URL.Query()
	if parent := r.PathValue("pool"); parent != "" {
		query.Set("pool_id", c.need("pools", parent).id())
	}
	rest := c.objects[many]
	if marker := query.Get("marker"); marker != "" {
		// Real services still know where a deleted marker was, or refuse it. Starting again loses nothing.
		rest = rest[slices.IndexFunc(rest, func(o Object) bool { return o.id() == marker })+1:]
	}
	items := []any{}
	reply := Object{}
	for _, object := range rest {
		if !matches(many, object, query) {
			continue
		}
		if len(items) == pageSize {
			query.Set("marker", asObject(items[pageSize-1]).id())
			next := r.URL.Path + "?" + query.Encode()
			reply[many+"_links"] = []any{Object{"rel": "next", "href": "http://" + r.Host + next}}
			if many == "images" {
				reply = Object{"next": next}
			}
			break
		}
		items = append(items, show(object))
	}
	reply[many] = items
	return reply
}

func matches(many string, object Object, query url.Values) bool {
	for key := range query {
		switch wanted := query.Get(key); {
		case key == "marker" || key == "limit" || key == "fields":
		case key == "tags":
			if !slices.Contains(object.items("tags"), any(wanted)) {
				return false
			}
		case key == "name" && many == "servers":
			if found, _ := regexp.MatchString(wanted, object.Text("name")); !found {
				return false
			}
		case object.Text(key) != wanted:
			return false
		}
	}
	return true
}

func (c *Cloud) routeIdentity() {
	c.route("POST /identity/v3/auth/tokens", http.StatusCreated, func(r request) Object {
		identity := r.body.child("auth").child("identity")
		scope := r.body.child("auth").child("scope")
		user := identity.child("password").child("user")
		credential := identity.child("application_credential")
		project := scope.child("project")
		scoped := project.id() == Project || project.Text("name") == "demo" && project.child("domain") != nil
		switch {
		case user.Text("name") == Username && user.Text("password") == Password && user.child("domain") != nil && scoped:
		case credential.id() == CredentialID && credential.Text("secret") == CredentialKey && scope == nil:
		case c.tokens[identity.child("token").id()] && scoped:
		default:
			refuse(http.StatusUnauthorized, "The request you have made requires authentication.")
		}
		r.header.Set("X-Subject-Token", c.issueToken())
		return tokenBody(r.Host)
	})
	c.route("GET /identity/v3/auth/tokens", http.StatusOK, func(r request) Object {
		r.header.Set("X-Subject-Token", r.Header.Get("X-Subject-Token"))
		return tokenBody(r.Host)
	})
	for _, service := range []string{"network", "image", "load-balancer"} {
		c.route("GET /"+service+"/{$}", http.StatusOK, func(request) Object {
			return Object{"versions": []any{Object{"id": "v2.0", "status": "CURRENT"}}}
		})
	}
}

func (c *Cloud) issueToken() string {
	token := uuid.NewString()
	c.tokens[token] = true
	return token
}

func tokenBody(host string) Object {
	var catalog []any
	for service, path := range map[string]string{
		"compute":       "/compute/v2.1",
		"network":       "/network",
		"image":         "/image",
		"volumev3":      "/volume/v3/" + Project,
		"load-balancer": "/load-balancer",
	} {
		catalog = append(catalog, Object{
			"type":      service,
			"endpoints": []any{Object{"interface": "public", "region": "RegionOne", "url": "http://" + host + path}},
		})
	}
	return Object{"token": Object{
		"project":    Object{"id": Project, "name": "demo"},
		"catalog":    catalog,
		"expires_at": "2999-01-01T00:00:00.000000Z",
	}}
}
