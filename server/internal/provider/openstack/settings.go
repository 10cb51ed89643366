package openstack

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"go.yaml.in/yaml/v4"

	"github.com/belay-run/belay/server/internal/provider"
)

var knownSettings = []provider.Setting{
	{Name: "clouds-yaml", Secret: true, Description: "The text of a clouds.yaml. The other settings win over it."},
	{Name: "cloud", Description: "Which of its clouds to use, if it has several."},
	{Name: "auth-url", Description: "Keystone's address, such as https://cloud.example.com:5000/v3."},
	{Name: "region", Description: "Needed if the cloud has several."},
	{Name: "interface", Description: "public (the default), internal or admin."},
	{Name: "ca-cert", Description: "PEM certificates to trust in place of the system's."},
	{Name: "username", Description: "With password."},
	{Name: "user-id", Description: "In place of username."},
	{Name: "password", Secret: true, Description: "The user's password."},
	{Name: "user-domain-name", Description: "Default if neither it nor the ID is given."},
	{Name: "user-domain-id", Description: "In place of the name."},
	{Name: "project-name", Description: "The project to work in."},
	{Name: "project-id", Description: "In place of the name."},
	{Name: "project-domain-name", Description: "The user's domain if neither it nor the ID is given."},
	{Name: "project-domain-id", Description: "In place of the name."},
	{Name: "token", Secret: true, Description: "A Keystone token, which works until it expires."},
	{Name: "application-credential-id", Description: "With its secret. It has its own project."},
	{Name: "application-credential-secret", Secret: true, Description: "The application credential's secret."},
}

type settings struct {
	auth     gophercloud.AuthOptions
	endpoint gophercloud.EndpointOpts
	trusted  *x509.CertPool
}

func isSetting(name string) bool {
	return slices.ContainsFunc(knownSettings, func(setting provider.Setting) bool { return setting.Name == name })
}

func parseSettings(given map[string]string) (s settings, err error) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !isSetting(name) {
			return s, fmt.Errorf("%s: an openstack target has no such setting", name)
		}
	}
	all, err := readClouds(given)
	if err != nil {
		return s, fmt.Errorf("clouds-yaml: %w", err)
	}
	maps.Copy(all, given)
	address, err := url.Parse(all["auth-url"])
	if err != nil || address.Host == "" || address.User != nil || address.Scheme != "http" && address.Scheme != "https" {
		return s, errors.New("auth-url: must be Keystone's http or https URL. Set it, or give clouds-yaml=@FILE")
	}
	s.endpoint = gophercloud.EndpointOpts{
		Region:       all["region"],
		Availability: gophercloud.Availability(strings.TrimSuffix(cmp.Or(all["interface"], "public"), "URL")),
	}
	if !slices.Contains([]gophercloud.Availability{"public", "internal", "admin"}, s.endpoint.Availability) {
		return s, errors.New("interface: must be public, internal or admin")
	}
	if all["ca-cert"] != "" {
		s.trusted = x509.NewCertPool()
		if !s.trusted.AppendCertsFromPEM([]byte(all["ca-cert"])) {
			return s, errors.New("ca-cert: holds no PEM certificate. Give it as ca-cert=@FILE")
		}
	}
	s.auth, err = authOf(all)
	return s, err
}

func authOf(all map[string]string) (auth gophercloud.AuthOptions, err error) {
	// Keystone takes a domain's ID or its name, and not both.
	domain := func(prefixes ...string) (id, name string) {
		for _, prefix := range prefixes {
			if all[prefix+"-domain-id"] != "" {
				return all[prefix+"-domain-id"], ""
			} else if all[prefix+"-domain-name"] != "" {
				return "", all[prefix+"-domain-name"]
			}
		}
		return "", "Default"
	}
	auth = gophercloud.AuthOptions{IdentityEndpoint: all["auth-url"], AllowReauth: true}
	if all["project-id"] != "" {
		auth.Scope = &gophercloud.AuthScope{ProjectID: all["project-id"]}
	} else if all["project-name"] != "" {
		auth.Scope = &gophercloud.AuthScope{ProjectName: all["project-name"]}
		auth.Scope.DomainID, auth.Scope.DomainName = domain("project", "user")
	}
	password := all["password"]
	token := all["token"]
	secret := all["application-credential-secret"]
	switch ways := slices.DeleteFunc([]string{password, token, secret}, func(text string) bool { return text == "" }); {
	case len(ways) != 1:
		return auth, errors.New("password: give exactly one of it, token and application-credential-secret")
	case token != "":
		auth.TokenID = token
		auth.AllowReauth = false
	case secret != "" && all["application-credential-id"] == "":
		return auth, errors.New("application-credential-id: is needed with its secret")
	case secret != "":
		auth.ApplicationCredentialID = all["application-credential-id"]
		auth.ApplicationCredentialSecret = secret
		auth.Scope = &gophercloud.AuthScope{}
	case auth.Scope == nil:
		return auth, errors.New("project-name: it or project-id is needed with a password")
	case all["user-id"] != "":
		auth.UserID = all["user-id"]
		auth.Password = password
	case all["username"] != "":
		auth.Username = all["username"]
		auth.Password = password
		auth.DomainID, auth.DomainName = domain("user")
	default:
		return auth, errors.New("username: it or user-id is needed with a password")
	}
	return auth, nil
}

// readClouds turns one cloud of a clouds.yaml into settings. gophercloud's reader
// would also take the server's environment, and open files on its disk.
func readClouds(given map[string]string) (map[string]string, error) {
	all := map[string]string{}
	if given["clouds-yaml"] == "" {
		return all, nil
	}
	var file struct {
		Clouds map[string]struct {
			Auth              map[string]string
			Region            string `yaml:"region_name"`
			Interface, CACert string
			Verify            *bool
		}
	}
	// The parser's error is dropped, since it may quote a password.
	if yaml.Unmarshal([]byte(given["clouds-yaml"]), &file) != nil || len(file.Clouds) == 0 {
		return nil, errors.New("is not YAML with a map of clouds. Give the file as clouds-yaml=@FILE")
	}
	names := slices.Sorted(maps.Keys(file.Clouds))
	name := given["cloud"]
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	chosen, found := file.Clouds[name]
	switch {
	case !found:
		return nil, fmt.Errorf("has the clouds %s. Choose one with the setting cloud", strings.Join(names, ", "))
	case chosen.CACert != "" && given["ca-cert"] == "":
		return nil, errors.New("names a cacert, and the server reads no file. Add ca-cert=@FILE")
	case chosen.Verify != nil && !*chosen.Verify && given["ca-cert"] == "":
		return nil, errors.New("has verify: false, and Belay always verifies. Add the cloud's certificate as ca-cert=@FILE")
	}
	all["region"] = chosen.Region
	all["interface"] = chosen.Interface
	for _, key := range slices.Sorted(maps.Keys(chosen.Auth)) {
		switch setting := strings.NewReplacer("_", "-", "tenant", "project").Replace(key); {
		case setting == "domain-name" || setting == "domain-id":
			all["user-"+setting] = chosen.Auth[key] // user_domain_* sorts later, and so wins
		case isSetting(setting):
			all[setting] = chosen.Auth[key]
		default:
			return nil, fmt.Errorf("Belay does not support auth.%s. Sign in by password, token or application credential", key)
		}
	}
	return all, nil
}
