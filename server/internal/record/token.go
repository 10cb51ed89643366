package record

import "time"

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
