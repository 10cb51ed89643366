package belay

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// DefaultAddress is where a server listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:7420"

// DefaultDataDir returns the local server's data folder: $BELAY_DATA, else
// $XDG_DATA_HOME/belay, else ~/.local/share/belay. It returns "" if none of
// the three is known.
func DefaultDataDir() string {
	if dir := os.Getenv("BELAY_DATA"); dir != "" {
		return dir
	}
	if dir := os.Getenv("XDG_DATA_HOME"); dir != "" {
		return filepath.Join(dir, "belay")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".local", "share", "belay")
}

// ConfigFromEnv reads BELAY_SERVER, BELAY_TOKEN and BELAY_PROJECT.
//
// With no server it takes the local one: the URL in the file server.url of
// [DefaultDataDir], or else [DefaultAddress]. With no token it takes that
// folder's admin.token, but only for the local server. Any other gets no token.
func ConfigFromEnv() (Config, error) {
	config := Config{
		Server:  os.Getenv("BELAY_SERVER"),
		Token:   strings.TrimSpace(os.Getenv("BELAY_TOKEN")),
		Project: os.Getenv("BELAY_PROJECT"),
	}
	if config.Server != "" && config.Token != "" {
		return config, nil
	}
	recorded, err := readDataFile("server.url")
	if err != nil {
		return Config{}, err
	}
	local, err := baseURL(cmp.Or(recorded, DefaultAddress))
	if err != nil {
		return Config{}, fmt.Errorf("server.url in %s: %w", DefaultDataDir(), err)
	}
	config.Server, err = baseURL(cmp.Or(config.Server, local))
	if err != nil {
		return Config{}, fmt.Errorf("BELAY_SERVER: %w", err)
	}
	if config.Token == "" && config.Server == local {
		config.Token, err = readDataFile("admin.token")
		if err != nil {
			return Config{}, err
		}
	}
	return config, nil
}

// readDataFile returns "" for a file that no server has written yet.
func readDataFile(name string) (string, error) {
	dir := DefaultDataDir()
	if dir == "" {
		return "", nil
	}
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("find the local server: %w; set BELAY_SERVER and BELAY_TOKEN instead", err)
	}
	return strings.TrimSpace(string(content)), nil
}
