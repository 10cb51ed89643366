package record

import (
	"strings"
	"time"
)

// Access is what a token may do, named as in the API.
type Access string

// The roles, from least to most.
const (
	Viewer   Access = "VIEWER"
	Operator Access = "OPERATOR"
	Admin    Access = "ADMIN"
)

// Token is a bearer token, less its secret.
type Token struct {
	ID, Name string
	Role     Access
	// Project is empty for an admin of every project.
	Project              string
	CreatedAt, ExpiresAt time.Time
	// Person tells apart those who have had the name: it is the ID of their first token, and a
	// renewal keeps it. It is empty for admin.token, and for a token from before schema 2.
	Person string
	// Suspended marks one from a backup, which is refused until an admin reinstates it.
	Suspended bool
}

// HolderSeparator stands between the name and the person in a holder. No name has it.
const HolderSeparator = "#"

// Holder is who a personal login that is attached with the token belongs to.
func (t *Token) Holder() string {
	if t.Person == "" {
		return t.Name
	}
	return t.Name + HolderSeparator + t.Person
}

// HolderName returns the name of a holder's tokens.
func HolderName(holder string) string {
	name, _, _ := strings.Cut(holder, HolderSeparator)
	return name
}

// AuditEntry is one call that could change something, or that revealed a secret.
type AuditEntry struct {
	ID          string    `json:"-"`
	Project     string    `json:"-"`
	Time        time.Time `json:"time"`
	Caller      string    `json:"caller"`
	CallerID    string    `json:"callerId"`
	Method      string    `json:"method"`
	Subject     string    `json:"subject,omitempty"`
	Outcome     string    `json:"outcome"`
	OperationID string    `json:"operationId,omitempty"`
	// Details are the request's switches and choices, and what else it names.
	Details map[string]string `json:"details,omitempty"`
}
