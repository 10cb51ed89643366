package awsproxy

// metadataOptions maps the parameters of ModifyInstanceMetadataOptions to the
// elements of an instance's description.
var metadataOptions = map[string]string{
	"HttpEndpoint": "httpEndpoint", "HttpProtocolIpv6": "httpProtocolIpv6", "HttpPutResponseHopLimit": "httpPutResponseHopLimit",
	"HttpTokens": "httpTokens", "InstanceMetadataTags": "instanceMetadataTags",
}

// keepMetadataOptions maintains the options that a request leaves out, as EC2 does
// and moto does not. It also answers for an account that has set no defaults.
func (p *Proxy) keepMetadataOptions(call *Call, next func() *Reply) *Reply {
	switch call.Action {
	case "GetInstanceMetadataDefaults":
		return call.Answer("<accountLevel/>")
	case "ModifyInstanceMetadataOptions":
		instance := p.look(call, "ec2 DescribeInstances InstanceId.1="+call.Form.Get("InstanceId"))
		for parameter, name := range metadataOptions {
			if !call.Form.Has(parameter) {
				call.Form.Set(parameter, instance.First(name))
			}
		}
		call.Body = []byte(call.Form.Encode())
	}
	return next()
}
