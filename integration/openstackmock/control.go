package openstackmock

import (
	"maps"
	"net/http"
)

// controlPath leads to what a test can do to the mock, and a user of OpenStack cannot.
const controlPath = "/mock/"

// routeControl serves a [Remote].
func (c *Cloud) routeControl() {
	for command, handle := range map[string]func(given Object) any{
		"hold":     func(given Object) any { c.held[given.Text("kind")] = given["held"] == true; return nil },
		"quota":    func(given Object) any { c.quotas[given.Text("kind")] = int(number(given["most"])); return nil },
		"expire":   func(Object) any { clear(c.tokens); return nil },
		"token":    func(Object) any { return c.issueToken() },
		"lose":     func(given Object) any { c.lose = append(c.lose, given.Text("route")); return nil },
		"requests": func(given Object) any { return c.requests[given.Text("route")] },
		"seed": func(given Object) any {
			c.seeded[c.add(given.Text("kind"), defaults(given.child("object"), Object{})).id()] = true
			return nil
		},
		"edit": func(given Object) any {
			maps.Copy(c.need(given.Text("kind"), given.id()), given.child("fields"))
			return nil
		},
		"boot":     c.bootOutsider,
		"contents": c.contents,
	} {
		c.route("POST "+controlPath+command, http.StatusOK, func(r request) Object { return Object{"result": handle(r.body)} })
	}
}

func number(data any) float64 {
	n, ok := data.(float64)
	if !ok {
		refuse(http.StatusBadRequest, "%v is not a number.", data)
	}
	return n
}

// baseline leaves all that exists now out of the contents.
func (c *Cloud) baseline() {
	for _, objects := range c.objects {
		for _, object := range objects {
			c.seeded[object.id()] = true
		}
	}
}

func (c *Cloud) contents(Object) any {
	made := map[string][]Object{}
	for kind, objects := range c.objects {
		for _, object := range objects {
			if !c.seeded[object.id()] {
				made[kind] = append(made[kind], object)
			}
		}
	}
	return made
}

func (c *Cloud) bootOutsider(Object) any {
	server := c.createServer(Object{"name": "outsider", "imageRef": c.where("images", "name", Image)[0].id(), "flavorRef": "1"})
	server["status"], server[taskState] = "ACTIVE", nil
	c.baseline()
	return server.id()
}
