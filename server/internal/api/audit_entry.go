package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/store"
)

// An entry is written with each transaction of its call, so it must stay small.
const (
	maxAuditedText  = 256
	maxAuditedItems = 100
)

// Text goes into the audit trail only from the fields named here, none of which holds a secret.
var (
	// subjectFields say what a request is about, most telling first.
	subjectFields = []protoreflect.Name{"stack", "deployment", "stack_id", "name", "app", "id", "target", "path"}
	detailFields  = []protoreflect.Name{
		"ids", "names", "candidate_ids", "retain", "logical_id", "from_logical_id", "to_logical_id", "from_installation", "holder", "job",
		"paths",
	}
	// detailMessages are looked into for more details.
	detailMessages = []protoreflect.Name{"options", "criteria", "workspace"}
)

// tokensRequest makes or reinstates tokens, perhaps of every project.
type tokensRequest interface{ GetAllProjects() bool }

func auditEntry(ctx context.Context, procedure string, request any) record.AuditEntry {
	token := auth.TokenOf(ctx)
	message := request.(proto.Message).ProtoReflect()
	field := func(name protoreflect.Name) string {
		if found := message.Descriptor().Fields().ByName(name); found != nil && found.Kind() == protoreflect.StringKind && !found.IsList() {
			return auditedText(message.Get(found))
		}
		return ""
	}
	project := field("project")
	if wide, ok := request.(tokensRequest); ok && wide.GetAllProjects() {
		project = "" // the request's project need not exist, and then nobody could list the entry
	}
	entry := record.AuditEntry{
		ID:       record.NewID(),
		Time:     time.Now(),
		Caller:   token.Name,
		CallerID: token.ID,
		Outcome:  "unknown",
		Method:   strings.TrimPrefix(procedure, "/belay.v1."),
		// A token cannot write to the trail of a project that it does not reach.
		Project: cmp.Or(token.Project, project, store.DefaultProject),
		Details: map[string]string{},
	}
	for _, name := range subjectFields {
		entry.Subject = cmp.Or(entry.Subject, field(name))
	}
	addDetails(entry.Details, "", message)
	if protection, ok := request.(*belayv1.SetProtectionRequest); ok {
		entry.Details["protected"] = fmt.Sprint(protection.GetProtected()) // addDetails skips false, which matters most here
	}
	return entry
}

// addDetails adds the switches and choices that a request sets, and what else it names.
func addDetails(details map[string]string, prefix string, message protoreflect.Message) {
	message.Range(func(field protoreflect.FieldDescriptor, content protoreflect.Value) bool {
		name := prefix + string(field.Name())
		single := field.Cardinality() != protoreflect.Repeated
		named := slices.Contains(detailFields, field.Name()) || prefix != "" && slices.Contains(subjectFields, field.Name())
		switch kind := field.Kind(); {
		case kind == protoreflect.BoolKind && single:
			details[name] = content.String()
		case kind == protoreflect.EnumKind && single:
			if choice := field.Enum().Values().ByNumber(content.Enum()); choice != nil {
				details[name] = string(choice.Name())
			}
		case kind == protoreflect.MessageKind && single && slices.Contains(detailMessages, field.Name()):
			addDetails(details, name+".", content.Message())
		case kind == protoreflect.StringKind && named && single:
			details[name] = auditedText(content)
		case kind == protoreflect.StringKind && named:
			details[name] = auditedList(content.List())
		}
		return true
	})
}

func auditedText(content protoreflect.Value) string {
	given := strings.ReplaceAll(content.String(), "\x00", "")
	return text(given[:min(len(given), maxAuditedText)])
}

func auditedList(list protoreflect.List) string {
	var items []string
	for i := range min(list.Len(), maxAuditedItems) {
		items = append(items, auditedText(list.Get(i)))
	}
	if more := list.Len() - len(items); more > 0 {
		items = append(items, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(items, ", ")
}
