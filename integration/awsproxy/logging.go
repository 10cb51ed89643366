package awsproxy

import (
	"cmp"
	"encoding/json"
	"net/http"
)

// loggingConfig is Lambda's LoggingConfig.
type loggingConfig struct {
	ApplicationLogLevel string `json:",omitempty"`
	LogFormat           string
	LogGroup            string
	SystemLogLevel      string `json:",omitempty"`
}

// keepLoggingConfig stores a function's LoggingConfig, which moto drops, with the
// defaults of Lambda's reference filled in.
func (p *Proxy) keepLoggingConfig(call *Call, next func() *Reply) *Reply {
	if call.Service != "lambda" {
		return next()
	}
	var request struct{ LoggingConfig *loggingConfig }
	_ = json.Unmarshal(call.Body, &request) // most calls have no body
	asked := request.LoggingConfig
	if asked != nil && asked.LogFormat != "JSON" && asked.ApplicationLogLevel+asked.SystemLogLevel != "" {
		return call.Refuse(http.StatusBadRequest, "InvalidParameterValueException",
			"LogLevel is not supported when LogFormat is set to 'Text'.")
	}

	reply := next()
	var content map[string]any
	if !reply.succeeded() || json.Unmarshal(reply.body, &content) != nil {
		return reply
	}
	function := content
	if nested, ok := content["Configuration"].(map[string]any); ok {
		function = nested
	}
	name, ok := function["FunctionName"].(string)
	if !ok {
		return reply
	}
	if asked != nil {
		p.logging[name] = *asked
	} else if call.Action == "CreateFunction" {
		delete(p.logging, name)
	}
	function["LoggingConfig"] = p.logging[name].withDefaults(name)
	body, _ := json.Marshal(content) // it came from JSON
	return reply.withBody(body)
}

func (c loggingConfig) withDefaults(function string) loggingConfig {
	c.LogFormat = cmp.Or(c.LogFormat, "Text")
	c.LogGroup = cmp.Or(c.LogGroup, "/aws/lambda/"+function)
	if c.LogFormat == "JSON" {
		c.ApplicationLogLevel = cmp.Or(c.ApplicationLogLevel, "INFO")
		c.SystemLogLevel = cmp.Or(c.SystemLogLevel, "INFO")
	}
	return c
}
