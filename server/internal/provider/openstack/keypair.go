package openstack

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var keyPairType = &provider.Type{
	Name: "OS::Nova::KeyPair", Unmarked: true, Dataless: true, Lag: lag, Lacks: []string{"type", "user"},
	Properties: map[string]provider.Property{
		"name":             {Kind: provider.String, Required: true, Replaces: true},
		"public_key":       {Kind: provider.String, Replaces: true, Default: value.String("")},
		"save_private_key": {Kind: provider.Bool, Replaces: true, Default: value.Bool(false)},
	},
	Attributes: map[string]provider.Attribute{"private_key": {}, "public_key": {}},
	UniqueName: func(properties value.Value) value.Value {
		name := properties.Get("name")
		if !name.IsScalar() {
			return name
		}
		return value.String("key pair name " + name.Text()).SensitiveIf(name.IsSensitive())
	},
}

// keyPair handles key pairs, which cannot change and have no tags. The mark, as it was
// at the create, goes at the end of the public key's comment.
type keyPair struct{ *connection }

const commentPrefix = " belay:"

func commentOf(mark provider.Mark) string {
	encoded, _ := json.Marshal(mark) // plain data
	return commentPrefix + base64.RawURLEncoding.EncodeToString(encoded)
}

func splitKey(document value.Value) (publicKey string, mark provider.Mark) {
	publicKey, comment, _ := strings.Cut(strings.TrimSpace(document.Get("public_key").Text()), commentPrefix)
	if decoded, err := base64.RawURLEncoding.DecodeString(comment); err != nil || json.Unmarshal(decoded, &mark) != nil {
		return publicKey, provider.Mark{}
	}
	return publicKey, mark
}

// keyIdentity keeps the public key as Nova stores it in the memo, to tell this key pair from a later one of the same name.
func keyIdentity(document value.Value, privateKey value.Value) provider.Identity {
	return provider.Identity{
		ID:   document.Get("name").Text(),
		Memo: value.Map(fields{"stored": document.Get("public_key"), "private": privateKey}),
	}
}

func (k keyPair) Create(ctx context.Context, object provider.Object) (*provider.Result, error) {
	name := object.Properties.Get("name")
	publicKey := strings.TrimSpace(object.Properties.Get("public_key").Text())
	privateKey := value.Null()
	if publicKey == "" {
		var generated string
		var err error
		publicKey, generated, err = generateKey()
		if err != nil {
			return nil, provider.Permanent.Errorf("generate a key: %w", err)
		}
		if save, _ := object.Properties.Get("save_private_key").AsBool(); save {
			privateKey = value.String(generated).Sensitive()
		}
	}
	made, err := k.post(ctx, keyPairs, "", value.Map(fields{"name": name, "public_key": value.String(publicKey + commentOf(object.Mark))}))
	if provider.InUse.Is(err) {
		return nil, provider.Foreign.Errorf("the key pair %s already exists, and this stack did not create it. "+
			"It was left untouched. Choose another name", name)
	}
	return provider.Made(keyIdentity(made, privateKey), classifyCreate(err))
}

func generateKey() (publicKey, privateKey string, err error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048) // as Nova's were; Windows images need RSA
	if err != nil {
		return "", "", err
	}
	public, err := ssh.NewPublicKey(&key.PublicKey)
	if err != nil {
		return "", "", err
	}
	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public))), string(private), nil
}

func (k keyPair) Find(ctx context.Context, object provider.Object) (provider.Identity, error) {
	document, err := k.get(ctx, keyPairs, object.Properties.Get("name").Text())
	if _, mark := splitKey(document); err == nil && !mark.SameObject(object.Mark) {
		err = provider.NotFound.Errorf("the key pair of that name is someone else's")
	}
	return keyIdentity(document, value.Null()), err
}

func (k keyPair) Read(ctx context.Context, object provider.Object) (provider.State, error) {
	document, err := k.get(ctx, keyPairs, object.ID)
	if err != nil {
		return provider.State{}, err
	}
	if !document.Get("public_key").Equal(object.Memo.Get("stored")) {
		return provider.State{}, provider.Foreign.Errorf(
			"the key pair %s has been replaced by someone else's, so it was left untouched", object.ID)
	}
	publicKey, mark := splitKey(document)
	state := provider.State{
		Mark:    mark,
		Outputs: provider.Outputs{Attributes: fields{"public_key": value.String(publicKey), "private_key": object.Memo.Get("private")}},
	}
	save, _ := object.Properties.Get("save_private_key").AsBool()
	generated := object.Properties.Get("public_key").Text() == ""
	creating := object.Action == provider.Create && !object.WasReady
	if save && generated && creating && object.Memo.Get("private").IsNull() {
		state.Phase = provider.Failed
		state.Reason = "its private key was lost with the reply to its create. Deploy the stack again"
		state.Remedies = []remedy.Remedy{remedy.Apply.Remedy()}
	}
	return state, nil
}

func (keyPair) Update(context.Context, provider.Object) (*provider.Result, error) { return nil, nil }

func (k keyPair) Delete(ctx context.Context, object provider.Object, _ provider.Deletion) (*provider.Result, error) {
	return nil, k.delete(ctx, keyPairs, object.ID)
}

// Identify implements provider.Identifier.
func (k keyPair) Identify(ctx context.Context, object provider.Object, given string) (provider.Identity, error) {
	document, err := k.get(ctx, keyPairs, cmp.Or(given, object.Properties.Get("name").Text()))
	wanted := strings.TrimSpace(object.Properties.Get("public_key").Text())
	if publicKey, _ := splitKey(document); err == nil && wanted != "" && wanted != publicKey {
		err = provider.Foreign.Errorf("the key pair of that name has another key")
	}
	return keyIdentity(document, value.Null()), err
}

func (k keyPair) survey(ctx context.Context) (found []provider.Found, err error) {
	listed, err := k.list(ctx, keyPairs, "", nil)
	for _, entry := range listed {
		document, err := k.get(ctx, keyPairs, entry.Get("keypair").Get("name").Text())
		if _, mark := splitKey(document); err == nil && mark.Token != "" {
			found = append(found, provider.Found{
				Type:     keyPairType.Name,
				Identity: keyIdentity(document, value.Null()),
				Mark:     mark,
				Wave:     len(waves),
			})
		} else if err != nil && !provider.NotFound.Is(err) {
			return nil, err
		}
	}
	return found, err
}
