package cloudformation

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

const (
	stringType   = "String"
	numberType   = "Number"
	storedPrefix = "AWS::SSM::Parameter::Value<"
)

type parameterType struct {
	element string // stringType, numberType or a key of objectTypes
	list    bool
	// stored is set if the argument names the Systems Manager parameter that
	// holds the value.
	stored bool
}

// objectTypes are the AWS-specific parameter types. The patterns accept any length of ID, as
// AWS has changed lengths before. A look-up checks that the object exists.
var objectTypes = map[string]struct {
	form    *regexp.Regexp
	example string
}{
	"AWS::EC2::AvailabilityZone::Name":   {regexp.MustCompile(`^[a-z]+(-[a-z0-9]+)+$`), "us-east-1a"},
	"AWS::EC2::Image::Id":                {regexp.MustCompile(`^ami-[0-9a-z]+$`), "ami-0123abcd"},
	"AWS::EC2::Instance::Id":             {regexp.MustCompile(`^i-[0-9a-z]+$`), "i-0123abcd"},
	"AWS::EC2::KeyPair::KeyName":         {regexp.MustCompile(`^.{1,255}$`), "my-key"},
	"AWS::EC2::SecurityGroup::GroupName": {regexp.MustCompile(`^.{1,255}$`), "my-group"},
	"AWS::EC2::SecurityGroup::Id":        {regexp.MustCompile(`^sg-[0-9a-z]+$`), "sg-0123abcd"},
	"AWS::EC2::Subnet::Id":               {regexp.MustCompile(`^subnet-[0-9a-z]+$`), "subnet-0123abcd"},
	"AWS::EC2::VPC::Id":                  {regexp.MustCompile(`^vpc-[0-9a-z]+$`), "vpc-0123abcd"},
	"AWS::EC2::Volume::Id":               {regexp.MustCompile(`^vol-[0-9a-z]+$`), "vol-0123abcd"},
	"AWS::Route53::HostedZone::Id":       {regexp.MustCompile(`^[0-9A-Za-z]+$`), "Z0123ABCD"},
	ssmNameType:                          {regexp.MustCompile(`^\S+$`), "/app/setting"},
}

const ssmNameType = "AWS::SSM::Parameter::Name"

// parameterTypes has every spelling of every type.
var parameterTypes = func() map[string]parameterType {
	plain := map[string]parameterType{"CommaDelimitedList": {element: stringType, list: true}}
	for _, element := range append(compiler.KeysOf(objectTypes)(), stringType, numberType) {
		plain[element] = parameterType{element: element}
		plain["List<"+element+">"] = parameterType{element: element, list: true}
	}
	types := map[string]parameterType{}
	for name, t := range plain {
		types[name] = t
		t.stored = true
		types[storedPrefix+name+">"] = t
	}
	return types
}()

func (p *parser) parameterType(n *document.Node) parameterType {
	t, known := parameterTypes[n.Text]
	if !known {
		hint := p.Suggest(n.Text, compiler.KeysOf(parameterTypes))
		if hint == "" {
			hint = " Use String, Number, CommaDelimitedList, List<Number> or an AWS-specific type."
		}
		p.Errorf(n, "there is no parameter type %q.%s", n.Text, hint)
		return parameterType{element: stringType}
	}
	return t
}

// argumentType is the type of what the caller passes.
func (t parameterType) argumentType() parameterType {
	if t.stored {
		return parameterType{element: ssmNameType}
	}
	return t
}

// convert takes text or a value that is already typed.
func (t parameterType) convert(v value.Value) (value.Value, error) {
	if !t.list || v.IsUnknown() {
		return t.convertElement(v)
	}
	var items []value.Value
	switch {
	case v.Kind() == value.KindList:
		items = append(items, v.Items()...)
	case !v.IsScalar():
		return v, compiler.MustBe("the value", "a list or comma-separated text", v)
	case strings.Count(v.Text(), ",") >= compiler.MaxListItems:
		return v, compiler.ErrListTooLong
	default:
		// Empty text is a list of one empty string, which templates rely on.
		for item := range strings.SplitSeq(v.Text(), ",") {
			items = append(items, value.String(strings.TrimSpace(item)).SensitiveIf(v.IsSensitive()))
		}
	}
	for i := range items {
		var err error
		items[i], err = t.convertElement(items[i])
		if err != nil {
			return v, err
		}
	}
	return value.List(items...).SensitiveIf(v.IsSensitive()), nil
}

func (t parameterType) convertElement(v value.Value) (value.Value, error) {
	switch {
	case v.IsUnknown():
		return v, nil
	case !v.IsScalar():
		return v, compiler.MustBe("the value", "a single "+t.element, v)
	case t.element == numberType:
		return compiler.ConvertNumber(v)
	}
	if object, ok := objectTypes[t.element]; ok && !object.form.MatchString(v.Text()) {
		return v, fmt.Errorf("%v is not an %s, such as %s", v, t.element, object.example)
	}
	if v.Kind() == value.KindString {
		return v, nil
	}
	return value.String(v.Text()).SensitiveIf(v.IsSensitive()), nil
}
