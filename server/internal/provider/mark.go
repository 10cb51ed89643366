package provider

// The keys of a mark, as tags.
const (
	TagPrefix       = "belay:"
	TagInstallation = TagPrefix + "installation"
	TagStackID      = TagPrefix + "stack-id"
	TagStackName    = TagPrefix + "stack-name"
	TagPath         = TagPrefix + "path"
	TagToken        = TagPrefix + "token"
	TagKeep         = TagPrefix + "keep"
)

// Mark is written on an object to prove whose it is. A name proves nothing.
type Mark struct {
	Installation string `json:"installation"`
	StackID      string `json:"stackId"` // the root stack's
	StackName    string `json:"stackName"`
	Path         string `json:"path"`  // logical IDs joined by "/"
	Token        string `json:"token"` // a UUID per physical object, ordered by time
	// Keep tells whoever clears up without the record to leave the object in place.
	Keep bool `json:"keep,omitempty"`
}

// SameObject reports whether two marks are those of one physical object.
func (m Mark) SameObject(other Mark) bool {
	return m.Token != "" && m.Token == other.Token && m.StackID == other.StackID
}

// AsTags returns the mark as tags.
func (m Mark) AsTags() map[string]string {
	tags := map[string]string{
		TagInstallation: m.Installation,
		TagStackID:      m.StackID,
		TagStackName:    m.StackName,
		TagPath:         m.Path,
		TagToken:        m.Token,
	}
	if m.Keep {
		tags[TagKeep] = "true"
	}
	return tags
}

// MarkOf reads the mark among an object's tags.
func MarkOf(tags map[string]string) Mark {
	return Mark{
		Installation: tags[TagInstallation],
		StackID:      tags[TagStackID],
		StackName:    tags[TagStackName],
		Path:         tags[TagPath],
		Token:        tags[TagToken],
		Keep:         tags[TagKeep] == "true",
	}
}
