package builtin_test

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/provider/builtin"
	"github.com/belay-run/belay/server/internal/provider/providertest"
	"github.com/belay-run/belay/server/internal/template/value"
)

func configOf(t *testing.T, typeName string, given providertest.Properties) value.Value {
	t.Helper()
	return providertest.NewStack(t, builtin.New(), nil).Create(t, typeName, given).Complete(t).Attributes["config"]
}

func TestConfigsConform(t *testing.T) {
	t.Parallel()
	for typeName, given := range map[string]providertest.Properties{
		"OS::Heat::SoftwareConfig":   {"config": "echo", "inputs": []any{map[string]any{"name": "a"}}},
		"OS::Heat::StructuredConfig": {"config": map[string]any{"a": 1}},
		"OS::Heat::CloudConfig":      {"cloud_config": map[string]any{"a": 1}},
		"OS::Heat::MultipartMime":    {"parts": []any{map[string]any{"config": "echo"}}},
	} {
		t.Run(typeName, func(t *testing.T) {
			providertest.Conform(t, providertest.NewStack(t, builtin.New(), nil), providertest.Case{Type: typeName, Properties: given})
		})
	}
}

func TestCloudConfigKeepsTextAsText(t *testing.T) {
	t.Parallel()
	got := configOf(t, "OS::Heat::CloudConfig", providertest.Properties{"cloud_config": map[string]any{
		"answer": "no", "mode": "0644", "port": 80, "reboot": true, "password": value.String("a: b").Sensitive(),
	}})
	const want = "#cloud-config\nanswer: \"no\"\nmode: \"0644\"\npassword: \"a: b\"\nport: 80\nreboot: true\n"
	if got.Text() != want || !got.IsSensitive() {
		t.Errorf("got %q, sensitive %t", got.Text(), got.IsSensitive())
	}
}

func TestMultipartFlattensAndNamesItsParts(t *testing.T) {
	t.Parallel()
	inner := configOf(t, "OS::Heat::MultipartMime", providertest.Properties{"parts": []any{
		map[string]any{"config": "one", "filename": "x-shellscript.sh"}, map[string]any{"config": "two", "subtype": "cloud-config"},
	}})
	got := configOf(t, "OS::Heat::MultipartMime", providertest.Properties{"parts": []any{
		map[string]any{"config": inner, "type": "multipart"}, map[string]any{"config": "three"},
	}}).Text()
	for _, want := range []string{
		"filename=x-shellscript.sh\r\nContent-Type: text/x-shellscript; charset=utf-8\r\n\r\none\r\n",
		"text/cloud-config; charset=utf-8\r\n\r\ntwo\r\n", "text/plain; charset=utf-8\r\n\r\nthree\r\n",
	} {
		if !strings.Contains(got, want) || strings.Count(got, "multipart/mixed") != 1 {
			t.Errorf("%q is not one flat part of:\n%s", want, got)
		}
	}
}
