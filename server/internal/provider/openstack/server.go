package openstack

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

const (
	schedulerHints = "os:scheduler_hints"
	// maxUserData is Nova's limit, before Base64.
	maxUserData = 65535 / 4 * 3
)

var (
	nicFields = map[string]field{
		"network": fixed("uuid", provider.String).naming(networks), "uuid": fixed("uuid", provider.String).naming(networks),
		"port": fixed("port", provider.String).naming(ports), "fixed_ip": fixed("fixed_ip", provider.String),
		"subnet": fixed("uuid", provider.String).through(networkOfSubnet),
	}
	diskFields = map[string]field{
		"volume_id": fixed("volume", provider.String).naming(volumes), "image": fixed("image", provider.String).naming(images),
		"snapshot_id": fixed("snapshot", provider.String), "device_name": fixed("device_name", provider.String),
		"volume_size": fixed("volume_size", provider.Integer), "boot_index": fixed("boot_index", provider.Integer),
		"delete_on_termination": fixed("delete_on_termination", provider.Bool),
		"disk_bus":              fixed("disk_bus", provider.String), "device_type": fixed("device_type", provider.String),
	}
	legacyDiskFields = map[string]field{
		"volume_id": fixed("volume_id", provider.String).naming(volumes), "snapshot_id": fixed("snapshot_id", provider.String),
		"device_name": fixed("device_name", provider.String), "volume_size": fixed("volume_size", provider.Integer),
		"delete_on_termination": fixed("delete_on_termination", provider.Bool),
	}

	userDataField = fixed("user_data", provider.String).through(toBase64)

	groupsField = fixed("security_groups", provider.StringList).through(eachOf(groupReference))

	// optionalText is left out when empty, which is how templates say "none".
	optionalText converter = func(_ context.Context, _ *connection, given value.Value) (value.Value, error) {
		if given.Text() == "" {
			return value.Null(), nil
		}
		return given, nil
	}
)

var server = resource{
	name: "OS::Nova::Server", at: servers, attachments: sharedPorts, uniqueName: exclusiveUse,
	fields: map[string]field{
		"name":                    mutable("name", provider.String),
		"flavor":                  mutable("", provider.String).required(),
		"metadata":                metadataField,
		"image":                   fixed("imageRef", provider.String).naming(images),
		"key_name":                fixed("key_name", provider.String).through(optionalText),
		"availability_zone":       fixed("availability_zone", provider.String).through(optionalText),
		"admin_pass":              fixed("adminPass", provider.String),
		"config_drive":            fixed("config_drive", provider.Bool),
		"diskConfig":              fixed("OS-DCF:diskConfig", provider.String),
		"scheduler_hints":         fixed(schedulerHints, provider.Map),
		"networks":                fixed("networks", provider.List).through(eachOf(mapOf(nicFields))),
		"block_device_mapping":    fixed("block_device_mapping", provider.List).through(eachOf(mapOf(legacyDiskFields))),
		"block_device_mapping_v2": fixed("block_device_mapping_v2", provider.List).through(eachOf(diskOf)),
		"security_groups":         groupsField,
		"user_data":               userDataField.onlyAtCreate(),
		"user_data_update_policy": mutable("", provider.String),
		// User data goes to the server as it is, whichever of Heat's formats it has.
		"user_data_format": mutable("", provider.String),
	},
	lacks: []string{
		"deployment_swift_data", "flavor_update_policy", "image_update_policy", "personality", "reservation_id",
		"software_config_transport", "tags",
	},
	replaces: func(before, after value.Value) []string {
		if before.Get("user_data").Equal(after.Get("user_data")) || after.Get("user_data_update_policy").Text() == "IGNORE" {
			return nil
		}
		return []string{"user_data"}
	},
	check: func(properties value.Value) []provider.Problem {
		problems := slices.Concat(checkUserData(properties, "user_data"), checkDisks(properties),
			provider.CheckChoice(properties, "user_data_format", "HEAT_CFNTOOLS", "RAW", "SOFTWARE_CONFIG"),
			provider.CheckChoice(properties, "user_data_update_policy", "REPLACE", "IGNORE"),
			provider.CheckEntries(properties, "networks", nil, keysOf(nicFields)...),
			provider.CheckEntries(properties, "block_device_mapping", []string{"device_name"}, keysOf(legacyDiskFields)...),
			provider.CheckEntries(properties, "block_device_mapping_v2", nil, keysOf(diskFields)...))
		hasPort := slices.ContainsFunc(properties.Get("networks").Items(), func(nic value.Value) bool { return mayName(nic.Get("port")) })
		if hasPort && properties.Get("security_groups").Len() > 0 {
			problems = append(problems, provider.Problemf("security_groups",
				"Nova does not apply them to a port that networks names. Set them on the port instead."))
		}
		if first(properties, "image", "block_device_mapping", "block_device_mapping_v2").IsNull() {
			problems = append(problems, provider.Problemf("",
				"it has nothing to boot from. Give it an image or a block_device_mapping_v2."))
		}
		return problems
	},
	copied:   []string{"accessIPv4", "accessIPv6", "name", "show"},
	computed: []string{"addresses", "console_urls", "first_address", "instance_name", "networks"},
	build:    setFlavor, complete: resize, observe: observeFlavor, remove: removeServer, describe: describeServer,
}

var awsInstance = resource{
	name: "Heat::EC2::Instance", at: servers, alias: true,
	fields: map[string]field{
		"InstanceType":     mutable("", provider.String).required(),
		"Tags":             awsTagsField,
		"ImageId":          fixed("imageRef", provider.String).naming(images).required(),
		"KeyName":          fixed("key_name", provider.String).through(optionalText),
		"AvailabilityZone": fixed("availability_zone", provider.String).through(optionalText),
		"SecurityGroups":   groupsField,
		"SecurityGroupIds": groupsField,
		"UserData":         userDataField,
		"SubnetId":         fixed("networks", provider.String).through(nicOnSubnet),

		"Volumes": fixed("block_device_mapping", provider.List).through(eachOf(mapOf(map[string]field{
			"VolumeId": legacyDiskFields["volume_id"], "Device": legacyDiskFields["device_name"],
		}))),
		"NovaSchedulerHints": fixed(schedulerHints, provider.List).through(hintsAsMap),
	},
	lacks: []string{
		"BlockDeviceMappings", "DisableApiTermination", "KernelId", "Monitoring", "NetworkInterfaces", "PlacementGroupName",
		"PrivateIpAddress", "RamDiskId", "SourceDestCheck", "Tenancy",
	},
	check: func(properties value.Value) []provider.Problem {
		problems := slices.Concat(
			checkUserData(properties, "UserData"),
			provider.CheckEntries(properties, "Tags", []string{"Key", "Value"}),
			provider.CheckEntries(properties, "NovaSchedulerHints", []string{"Key", "Value"}),
			provider.CheckEntries(properties, "Volumes", []string{"VolumeId", "Device"}),
		)
		if !properties.Get("SecurityGroups").IsNull() && !properties.Get("SecurityGroupIds").IsNull() {
			problems = append(problems, provider.Problemf("SecurityGroupIds",
				"cannot be given with SecurityGroups. Either takes names and IDs."))
		}
		return problems
	},
	computed: []string{"AvailabilityZone", "PrivateDnsName", "PrivateIp", "PublicDnsName", "PublicIp"},
	build:    setFlavor, complete: resize, observe: observeFlavor, remove: removeServer,
	describe: func(_ context.Context, _ *connection, document value.Value, outputs *provider.Outputs) error {
		// As in Heat, all four are the server's first address.
		for _, name := range []string{"PrivateDnsName", "PrivateIp", "PublicDnsName", "PublicIp"} {
			outputs.Attributes[name] = firstAddress(document)
		}
		outputs.Attributes["AvailabilityZone"] = document.Get("OS-EXT-AZ:availability_zone")
		return nil
	},
}

func toBase64(_ context.Context, _ *connection, given value.Value) (value.Value, error) {
	return value.String(base64.StdEncoding.EncodeToString([]byte(given.Text()))), nil
}

// groupReference names a security group to Nova. It gives the ID as the name, since an ID is never ambiguous.
func groupReference(ctx context.Context, c *connection, given value.Value) (value.Value, error) {
	found, err := c.resolve(ctx, securityGroups, given.Text())
	return wrap("name", found.Get("id")), err
}

func nicOnSubnet(ctx context.Context, c *connection, given value.Value) (value.Value, error) {
	id, err := networkOfSubnet(ctx, c, given)
	return value.List(wrap("uuid", id)), err
}

func hintsAsMap(_ context.Context, _ *connection, given value.Value) (value.Value, error) {
	hints := fields{}
	for _, hint := range given.Items() {
		hints[hint.Get("Key").Text()] = hint.Get("Value")
	}
	return value.Map(hints), nil
}

func checkUserData(properties value.Value, name string) []provider.Problem {
	if size := len(properties.Get(name).Text()); size > maxUserData {
		return []provider.Problem{provider.Problemf(name,
			"is %d bytes, and Nova takes at most %d. Have the server download the rest.", size, maxUserData)}
	}
	return nil
}

// mayName reports whether a value names something, or is not known yet and so may.
func mayName(given value.Value) bool { return given.IsUnknown() || given.Text() != "" }

// checkDisks keeps Nova from deleting a volume that a plan shows as retained or unchanged.
func checkDisks(properties value.Value) (problems []provider.Problem) {
	for _, name := range []string{"block_device_mapping", "block_device_mapping_v2"} {
		for i, disk := range properties.Get(name).Items() {
			if deleted, _ := disk.Get("delete_on_termination").AsBool(); deleted && mayName(disk.Get("volume_id")) {
				problems = append(problems, provider.Problemf(name,
					"item %d would have Nova delete its volume_id, with the data, whenever the server is replaced or restarted. "+
						"Remove delete_on_termination. A volume of the stack is deleted with the stack without it.", i+1))
			}
		}
	}
	return problems
}

// networkOfSubnet returns the ID of a subnet's network, since Nova takes a network and not a subnet.
func networkOfSubnet(ctx context.Context, c *connection, given value.Value) (value.Value, error) {
	found, err := c.resolve(ctx, subnets, given.Text())
	if err != nil {
		return value.Null(), err
	}
	siblings, err := c.list(ctx, subnets, "", url.Values{
		"network_id": {found.Get("network_id").Text()},
		"ip_version": {found.Get("ip_version").Text()},
	})
	if len(siblings) > 1 {
		err = provider.Permanent.Errorf("the subnet %s shares its network with another, so Nova could choose either. "+
			"Make a port on it, and give that", given)
	}
	return found.Get("network_id"), err
}

func diskOf(ctx context.Context, c *connection, given value.Value) (value.Value, error) {
	disk, err := c.convert(ctx, diskFields, given)
	if err != nil {
		return value.Null(), err
	}
	disk["source_type"] = value.String("blank")
	disk["destination_type"] = value.String("volume")
	for _, source := range []string{"volume", "snapshot", "image"} {
		if id, ok := disk[source]; ok {
			disk["source_type"] = value.String(source)
			disk["uuid"] = id
			delete(disk, source)
		}
	}
	if _, ok := disk["boot_index"]; !ok {
		disk["boot_index"] = value.Int(0)
	}
	return value.Map(disk), nil
}

func flavorOf(ctx context.Context, c *connection, properties value.Value) (value.Value, error) {
	found, err := c.resolve(ctx, flavors, first(properties, "flavor", "InstanceType").Text())
	return found.Get("id"), err
}

func setFlavor(ctx context.Context, c *connection, object provider.Object, body fields) (err error) {
	if body["networks"].Len() == 0 {
		delete(body, "networks")
	}
	if body["imageRef"].IsNull() {
		body["imageRef"] = value.String("")
	}
	body["flavorRef"], err = flavorOf(ctx, c, object.Properties)
	return err
}

func observeFlavor(ctx context.Context, c *connection, document value.Value, properties fields) ([]string, error) {
	names := []string{"flavor", "InstanceType"}
	live := document.Get("flavor").Get("id")
	wanted, err := flavorOf(ctx, c, value.Map(properties))
	if provider.Permanent.Is(err) {
		return nil, nil // the flavor has been withdrawn
	}
	for _, name := range names {
		if !properties[name].IsNull() && !wanted.Equal(live) {
			properties[name] = live
		}
	}
	return names, err
}

func serverAction(ctx context.Context, c *connection, serverID, action string, arguments any) error {
	_, err := c.call(ctx, nova, http.MethodPost, servers.pathOf(serverID)+"/action", wrap(action, arguments))
	return err
}

// resize takes a server one step further towards its flavor.
func resize(ctx context.Context, c *connection, object provider.Object, document value.Value) error {
	if !object.Changed("flavor", "InstanceType") {
		return nil
	}
	wanted, err := flavorOf(ctx, c, object.Properties)
	switch {
	case err != nil:
		return err
	case document.Get("status").Text() == "VERIFY_RESIZE":
		err = serverAction(ctx, c, object.ID, "confirmResize", nil)
	case document.Get("flavor").Get("id").Equal(wanted):
		return nil
	default:
		if err = checkResizes(ctx, c, object); err == nil {
			err = serverAction(ctx, c, object.ID, "resize", wrap("flavorRef", wanted))
		}
	}
	if err != nil {
		return err
	}
	return provider.Unfinished.Errorf("it is being resized")
}

// checkResizes fails if Nova has given up on a resize of this update. The server then looks
// as it did before, and only its list of actions shows the failure.
func checkResizes(ctx context.Context, c *connection, object provider.Object) error {
	reply, err := c.call(ctx, nova, http.MethodGet, servers.pathOf(object.ID)+"/os-instance-actions", value.Null())
	if provider.Transient.Is(err) || provider.Unsure.Is(err) {
		return classifyHarmless(err)
	}
	// Any other error is ignored: a cloud that withholds the list can still resize.
	for _, action := range reply.Get("instanceActions").Items() {
		began, _ := time.Parse("2006-01-02T15:04:05", action.Get("start_time").Text())
		if action.Get("action").Text() == "resize" && action.Get("message").Text() != "" && began.After(object.Since) {
			return provider.Permanent.Errorf("Nova accepted its resize and then gave up, most often because no host has room. "+
				"See `openstack server event show %s %s`, or choose another flavor", object.ID, action.Get("request_id").Text())
		}
	}
	return nil
}

func removeServer(ctx context.Context, c *connection, object provider.Object, document value.Value) error {
	if document.Get("status").Text() == "SOFT_DELETED" {
		// A soft-deleted server would hold its ports until the cloud reclaimed it.
		return serverAction(ctx, c, object.ID, "forceDelete", nil)
	}
	return c.delete(ctx, servers, object.ID)
}

func firstAddress(document value.Value) value.Value {
	addresses := document.Get("addresses")
	for _, name := range addresses.Keys() {
		for _, address := range addresses.Get(name).Items() {
			if address.Get("OS-EXT-IPS:type").Text() != "floating" {
				return address.Get("addr")
			}
		}
	}
	return value.String("")
}

// describeServer lists the addresses by the name of each network and by its ID, as Heat does.
func describeServer(ctx context.Context, c *connection, document value.Value, outputs *provider.Outputs) error {
	plugged, err := c.list(ctx, ports, "", url.Values{"device_id": {document.Get("id").Text()}})
	detailed, plain := fields{}, fields{}
	for name, listed := range document.Get("addresses").Fields() {
		var entries, texts []value.Value
		keys := []string{name}
		for _, address := range listed.Items() {
			entry := address.Fields()
			hasMAC := func(p value.Value) bool { return p.Get("mac_address").Equal(entry["OS-EXT-IPS-MAC:mac_addr"]) }
			if at := slices.IndexFunc(plugged, hasMAC); at >= 0 {
				entry["port"] = plugged[at].Get("id")
				keys = append(keys, plugged[at].Get("network_id").Text())
			}
			entries = append(entries, value.Map(entry))
			texts = append(texts, entry["addr"])
		}
		for _, key := range keys {
			detailed[key] = value.List(entries...)
			plain[key] = value.List(texts...)
		}
	}
	attributes := outputs.Attributes
	attributes["addresses"] = value.Map(detailed)
	attributes["networks"] = value.Map(plain)
	attributes["first_address"] = firstAddress(document)
	attributes["instance_name"] = document.Get("OS-EXT-SRV-ATTR:instance_name")
	// A console's URL is a credential that expires within minutes, so none is kept on record.
	attributes["console_urls"] = value.Null()
	return err
}
