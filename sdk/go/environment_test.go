package belay

import (
	"path/filepath"
	"testing"
)

func TestTheLocalTokenGoesOnlyToTheLocalServer(t *testing.T) {
	const local = "http://127.0.0.1:4000"
	data := writeTree(t, map[string]string{"server.url": local + "\n", "admin.token": "local-token\n"})
	for _, test := range []struct {
		name, server, token string
		want                Config
	}{
		{"nothing is set", "", "", Config{Server: local, Token: "local-token"}},
		{"the local server is named", "127.0.0.1:4000/", "", Config{Server: local, Token: "local-token"}},
		{"only a token is set", "", "mine", Config{Server: local, Token: "mine"}},
		{"another port", "http://127.0.0.1:4001", "", Config{Server: "http://127.0.0.1:4001"}},
		{"the default port, which is not this server's", DefaultAddress, "", Config{Server: "http://" + DefaultAddress}},
		{"another host", "https://belay.example", "", Config{Server: "https://belay.example"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv("BELAY_DATA", data)
			t.Setenv("BELAY_SERVER", test.server)
			t.Setenv("BELAY_TOKEN", test.token)
			t.Setenv("BELAY_PROJECT", "")
			if got, err := ConfigFromEnv(); err != nil || got != test.want {
				t.Errorf("got %+v, %v; want %+v", got, err, test.want)
			}
		})
	}
}

func TestTheMostSpecificVariableNamesTheDataFolder(t *testing.T) {
	t.Setenv("BELAY_DATA", "")
	t.Setenv("XDG_DATA_HOME", "")
	for _, step := range []struct{ variable, value, want string }{
		{"HOME", "/home/me", "/home/me/.local/share/belay"},
		{"XDG_DATA_HOME", "/xdg", "/xdg/belay"},
		{"BELAY_DATA", "/data", "/data"},
	} {
		t.Setenv(step.variable, step.value)
		if got := DefaultDataDir(); got != filepath.FromSlash(step.want) {
			t.Errorf("with %s: got %s, want %s", step.variable, got, step.want)
		}
	}
}
