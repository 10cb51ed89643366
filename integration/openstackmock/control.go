package openstackmock

import (
	"maps"
	"net/http"
)

// controlPath leads to what a test can do to the mock, and a user of OpenStack cannot.
const controlPath = "/mock/"

// routeControl serves a [Remote].
func (c *Cloud) routeControl() {
	for name, do := range map[string]func(given Object){
		"hold":   func(given Object) { c.held[given.Text("kind")] = given["held"] == true },
		"quota":  func(given Object) { c.quotas[given.Text("kind")] = int(number(given["most"])) },
		"expire": func(Object) { clear(c.tokens) },
		"lose":   func(given Object) { c.lose = append(c.lose, given.Text("route")) },
		"slow":   func(given Object) { c.slow = append(c.slow, given.Text("route")) },
		"seed": func(given Object) {
			c.seeded[c.add(given.Text("kind"), defaults(given.child("object"), Object{})).id()] = true
		},
		"edit": func(given Object) { maps.Copy(c.need(given.Text("kind"), given.id()), given.child("fields")) },
	} {
		c.route("POST "+controlPath+name, http.StatusOK, func(r request) Object { do(r.body); return Object{} })
	}
	for name, answer := range map[string]func(given Object) any{
		"token":    func(Object) any { return c.issueToken() },
		"requests": func(given Object) any { return c.requests[given.Text("route")] },
		"boot":     c.bootOutsider,
		"contents": c.contents,
	} {
		c.route("POST "+controlPath+name, http.StatusOK, func(r request) Object { return Object{"result": answer(r.body)} })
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
	server["status"] = "ACTIVE"
	server[taskState] = nil
	c.baseline()
	return server.id()
}
