// Package settings fills flags that were not given: from BELAY_ variables first,
// and then from a YAML file whose keys are the flags' names.
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"
)

// FileFlag is the flag that names the file.
const FileFlag = "config"

// Fill sets each flag that was not given. A path in the file is relative to the
// file, and a flag holds a path if its usage calls its value `FILE` or `DIR`.
// Errors quote no value, since one may hold a password.
func Fill(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "BELAY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if text := getenv(variable); text != "" && !flag.Changed {
			flag.Changed = true
			if invalid := set(flag, text); invalid != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", variable, invalid))
			}
		}
	})
	if file := flags.Lookup(FileFlag).Value.String(); file != "" {
		err = errors.Join(err, fillFromFile(flags, file))
	}
	return err
}

func set(flag *pflag.Flag, text string) error {
	err := flag.Value.Set(text)
	if err != nil && flag.Value.Type() == "bool" {
		return errors.New("write true or false")
	}
	return err
}

func fillFromFile(flags *pflag.FlagSet, file string) (err error) {
	root, err := parse(file)
	if err != nil || root == nil {
		return err
	}
	seen := map[string]int{}
	for i := 0; i < len(root.Content); i += 2 {
		key, given := root.Content[i], root.Content[i+1]
		var problem error
		switch flag := flags.Lookup(key.Value); {
		case flag == nil || flag.Name == FileFlag:
			problem = unknown(flags, key.Value)
		case seen[key.Value] > 0:
			problem = fmt.Errorf("it is already set on line %d. Keep one", seen[key.Value])
		case !flag.Changed:
			problem = assign(flag, given, filepath.Dir(file))
		}
		seen[key.Value] = key.Line
		if problem != nil {
			err = errors.Join(err, fmt.Errorf("%s:%d:%d: %s: %w", file, key.Line, key.Column, key.Value, problem))
		}
	}
	return err
}

// parse returns a file's map, or nil if it holds nothing.
func parse(file string) (*yaml.Node, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the config file: %w", err)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		switch content := document.Content[0]; {
		case content.ShortTag() == "!!null":
		case content.Kind != yaml.MappingNode || root != nil:
			return nil, fmt.Errorf("%s:%d:%d: a config file is one map, with lines such as `listen: 127.0.0.1:7420`",
				file, content.Line, content.Column)
		default:
			root = content
		}
	}
}

func unknown(flags *pflag.FlagSet, name string) error {
	respelled := strings.ToLower(strings.ReplaceAll(strings.TrimLeft(name, "-"), "_", "-"))
	if respelled != FileFlag && flags.Lookup(respelled) != nil {
		return fmt.Errorf("there is no such setting. Did you mean %s?", respelled)
	}
	return errors.New("there is no such setting. `belay serve --help` lists them")
}

func assign(flag *pflag.Flag, given *yaml.Node, folder string) error {
	items := []*yaml.Node{resolved(given)}
	if _, many := flag.Value.(pflag.SliceValue); many && items[0].Kind == yaml.SequenceNode {
		items = items[0].Content
	}
	holds, _ := pflag.UnquoteUsage(flag)
	for _, item := range items {
		item = resolved(item)
		text := item.Value
		switch isPath := holds == "FILE" || holds == "DIR"; {
		case item.Kind != yaml.ScalarNode:
			return errors.New("it takes a plain value, not a list or a map")
		case item.ShortTag() == "!!null" || text == "":
			return errors.New("it has no value. Give one, or remove the line")
		case isPath && strings.HasPrefix(text, "~"):
			return errors.New("a ~ is not expanded here. Write the whole path")
		case isPath && !filepath.IsAbs(text):
			text = filepath.Join(folder, text)
		}
		if err := set(flag, text); err != nil {
			return err
		}
	}
	return nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
