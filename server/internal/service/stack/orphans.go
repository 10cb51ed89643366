package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/belay-run/belay/server/internal/engine"
	"github.com/belay-run/belay/server/internal/engine/object"
	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// Orphans are the marked objects of one stack and installation that no record knows.
type Orphans struct {
	StackID, StackName, Installation string
	OtherInstallation, OnRecord      bool
	Objects                          []Orphan
}

// Orphan is a marked object, with the reasons why a reap would delete it only under [record.DestroyOptions.DeleteUnmarked].
type Orphan struct {
	provider.Found
	// MayBeKept is set if its mark is fixed at creation, and so cannot show that it was retained later.
	MayBeKept bool
	// Unmarked describes the unmarked children that its delete would remove, which may be someone else's.
	Unmarked []string
}

// Lost names a stack that is not on record.
type Lost struct {
	StackID string
	// FromInstallation confirms that the installation which made it is gone.
	FromInstallation string
}

// scan is the survey of one target, with the means to ask that target more.
type scan struct {
	provider.Survey
	binding   record.Binding
	inspector engine.Inspector
}

func (s *Service) scanTarget(ctx context.Context, project, name string) (scan, error) {
	binding, err := s.Targets.Bind(ctx, project, name)
	if err != nil {
		return scan{}, err
	}
	result, able, err := s.scan(ctx, project, binding)
	if err == nil && !able {
		err = refusal.Invalid.Errorf("target", name, "a target of kind %s cannot be scanned for marks.", binding.Kind)
	}
	return result, err
}

func (s *Service) scan(ctx context.Context, project string, binding record.Binding) (result scan, able bool, err error) {
	inspector := s.Engine.Inspect(ctx, &record.Stack{Project: project}, nil)
	survey, err := inspector.Scan(binding)
	if errors.Is(err, object.ErrCannotScan) {
		return scan{}, false, nil
	}
	return scan{survey, binding, inspector}, true, err
}

// ListOrphans scans a target.
func (s *Service) ListOrphans(ctx context.Context, project, target string) (stacks []*Orphans, survey provider.Survey, err error) {
	scanned, err := s.scanTarget(ctx, project, target)
	if err != nil {
		return nil, survey, err
	}
	tokens := make([]string, len(scanned.Found))
	for i, found := range scanned.Found {
		tokens[i] = found.Mark.Token
	}
	// The rows are read after the scan. A row is stored before its create is sent, so no new object is taken for an orphan.
	known, err := s.Store.KnownResources(ctx, tokens)
	if err != nil {
		return nil, survey, err
	}
	groups := map[[2]string]*Orphans{}
	for _, found := range scanned.Found {
		mark := found.Mark
		key := [2]string{mark.StackID, mark.Installation}
		if known[mark.Token] {
			continue
		}
		if groups[key] == nil {
			stack, err := s.Store.StackAnywhere(ctx, mark.StackID)
			if err != nil {
				return nil, survey, err
			}
			groups[key] = &Orphans{
				StackID: mark.StackID, Installation: mark.Installation, OtherInstallation: mark.Installation != s.Store.Installation(),
				OnRecord: stack != nil && stack.Status != record.DeleteComplete,
			}
			stacks = append(stacks, groups[key])
		}
		groups[key].StackName = cmp.Or(groups[key].StackName, mark.StackName)
		groups[key].Objects = append(groups[key].Objects, Orphan{Found: found})
	}
	for _, group := range stacks {
		slices.SortFunc(group.Objects, func(a, b Orphan) int {
			return cmp.Or(cmp.Compare(a.Mark.Path, b.Mark.Path), cmp.Compare(a.ID, b.ID))
		})
	}
	slices.SortFunc(stacks, func(a, b *Orphans) int {
		return cmp.Or(cmp.Compare(a.StackName, b.StackName), cmp.Compare(a.StackID, b.StackID), cmp.Compare(a.Installation, b.Installation))
	})
	for _, group := range stacks {
		scanned.Failures = append(scanned.Failures, s.findUnmarked(scanned, group.Objects)...)
	}
	return stacks, scanned.Survey, ctx.Err()
}

// findUnmarked sets MayBeKept and Unmarked on one stack's orphans, and
// returns the listings that failed.
func (s *Service) findUnmarked(scanned scan, orphans []Orphan) (failures []string) {
	doomed := map[provider.Peer]bool{}
	for _, orphan := range orphans {
		doomed[provider.Peer{Type: orphan.Type, ID: orphan.ID}] = !orphan.Mark.Keep
	}
	for i, orphan := range orphans {
		if orphan.Mark.Keep {
			continue
		}
		served, known := s.Types.Type(orphan.Type)
		if !known {
			continue
		}
		orphans[i].MayBeKept = served.Unmarked
		children, err := scanned.inspector.Children(object.FoundRow(orphan.Found, scanned.binding))
		if err != nil {
			failures = append(failures, fmt.Sprintf("what hangs on %s %s: %v", orphan.Type, orphan.ID, err))
		}
		orphans[i].Unmarked = provider.Unaccounted(children, doomed)
	}
	return failures
}

// rowsOf returns a row for each object of a lost stack.
func (s *Service) rowsOf(lost Lost, scans ...scan) (rows []*record.Resource, err error) {
	installation := cmp.Or(lost.FromInstallation, s.Store.Installation())
	taken := map[string]bool{}
	for _, scanned := range scans {
		for _, found := range scanned.Found {
			if found.Mark.StackID != lost.StackID {
				continue
			}
			if made := cmp.Or(found.Mark.Installation, installation); made != installation {
				return nil, refusal.WrongState.Errorf("stack", lost.StackID,
					"the stack %s was made by the installation %s, which may still be using it. "+
						"If that one is gone for good, confirm so by naming it.", lost.StackID, made).
					With(remedy.ConfirmInstallation.OnName(made))
			}
			row := object.FoundRow(found, scanned.binding)
			row.Wave = found.Wave + 1
			// Anyone can copy or forge a tag, so a token that is malformed or repeated cannot be a row's ID.
			if uuid.Validate(row.ID) != nil || taken[row.ID] {
				row.ID = record.NewID()
			}
			rows = append(rows, row)
			taken[row.ID] = true
		}
	}
	return rows, nil
}

// reopen returns the stack record under which a lost stack is to be stored, and the found rows that are not on record already.
// If the stack has a record, that must be of a destroyed stack, or the function again must accept it.
func reopen(
	ctx context.Context, tx *store.Tx, project, id string, found []*record.Resource, again func(*record.Stack, []*record.Resource) bool,
) (reopened, error) {
	stack, err := tx.StackAnywhere(ctx, id)
	if err != nil {
		return reopened{}, err
	}
	rows, err := tx.Resources(ctx, id)
	switch {
	case err != nil:
		return reopened{}, err
	case stack == nil:
		stack = &record.Stack{ID: id, Project: project, CreatedAt: time.Now()}
	case stack.Project != project:
		return reopened{}, refusal.AlreadyExists.Errorf("stack", id, "the stack %s is on record in another project.", id)
	case stack.Holder != "":
		return reopened{}, operation.Busy(stack, stack.Holder)
	case stack.Status != record.DeleteComplete && !again(stack, rows):
		return reopened{}, refusal.AlreadyExists.Errorf("stack", id,
			"the stack %s is not lost: it is on record as %s. To remove it, destroy that stack.", id, stack.Name).
			With(remedy.Destroy.OnStack(stack.Name))
	}
	ids := make([]string, len(found))
	for i, row := range found {
		ids[i] = row.ID
	}
	known, err := tx.KnownResources(ctx, ids)
	if err != nil {
		return reopened{}, err
	}
	earlier := engine.Recoverable(rows)
	for _, id := range earlier {
		delete(known, id)
	}
	return reopened{stack, earlier, slices.DeleteFunc(slices.Clone(found), func(row *record.Resource) bool { return known[row.ID] })}, nil
}

type reopened struct {
	stack *record.Stack
	// earlier are the IDs of the rows that the found ones supersede.
	earlier []string
	found   []*record.Resource
}

// startAfresh leaves the stack with the found rows and no revision.
func (r reopened) startAfresh(ctx context.Context, tx *store.Tx) error {
	r.stack.Committed = 0
	r.stack.Pending = 0
	if err := tx.DropResources(ctx, r.earlier); err != nil {
		return err
	}
	return tx.PutResources(ctx, r.stack.Project, r.found)
}

// Reap puts what a scan finds of a lost stack on record, and destroys it like any other.
func (s *Service) Reap(
	ctx context.Context, request store.Request, target string, lost Lost, options record.DestroyOptions,
) (*record.Operation, error) {
	var rows []*record.Resource
	scanned, refused := s.scanTarget(ctx, request.Project, target)
	if refused == nil {
		rows, refused = s.rowsOf(lost, scanned)
	}
	return s.Operations.Accept(ctx, request, func(tx *store.Tx) (string, error) {
		if refused != nil {
			return "", refused
		}
		opened, err := reopen(ctx, tx, request.Project, lost.StackID, rows, func(stack *record.Stack, earlier []*record.Resource) bool {
			return stack.Reaped && !slices.ContainsFunc(earlier, func(row *record.Resource) bool { return row.Binding.Target != target })
		})
		if err != nil {
			return "", err
		}
		if err := opened.startAfresh(ctx, tx); err != nil {
			return "", err
		}
		stack := opened.stack
		if len(rows) == 0 && len(scanned.Failures) == 0 && stack.Status != record.DeleteFailed {
			return "", nothingMarked(lost)
		}
		// The lost stack's own name must stay free for a new stack.
		stack.Name = "reap-" + stack.ID
		stack.Reaped = true
		options.ScanFailures = scanned.Failures
		op := operation.New(stack, record.KindDestroy, options)
		op.Warnings = untoldProviders(rows)
		return op.ID, s.Operations.Start(ctx, tx, stack, op)
	})
}

// customProviders are the types that a custom resource's ServiceToken can name.
var customProviders = []string{"AWS::Lambda::Function", "AWS::SNS::Topic"}

// untoldProviders warns of the custom resources that a lost stack may have had. They
// leave no mark, so the only trace of them is a function or a topic that could have served them.
func untoldProviders(rows []*record.Resource) []record.Warning {
	var paths []string
	for _, row := range rows {
		if slices.Contains(customProviders, row.Type) {
			paths = append(paths, row.Path)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	slices.Sort(paths)
	return []record.Warning{{Message: "A reap sends no Delete to custom resources. If any was served by " + strings.Join(paths, ", ") +
		", what it made is still there, and has to be removed by hand."}}
}

func nothingMarked(lost Lost) error {
	return refusal.NotFound.Errorf("stack", lost.StackID,
		"nothing has the mark of the stack %s. A scan for orphans lists the stacks that can be found.", lost.StackID).
		With(remedy.ListOrphans.Remedy())
}
