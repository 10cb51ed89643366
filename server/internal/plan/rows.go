package plan

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/belay-run/belay/server/internal/platform/reach"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Rows indexes the objects that a stack manages. It is safe for concurrent use.
// A row in it never changes: a changed copy is Put in its place.
type Rows struct {
	types *provider.Registry

	mu     sync.RWMutex
	byID   map[string]*record.Resource
	byPath map[string][]string
	byKey  map[rowKey][]string
	// leftovers are by ID. Only Leftovers and ForcedUsers see them.
	leftovers map[string]*record.Resource
}

// rowKey is an object's unique name, or its type and physical ID, on one target.
type rowKey struct {
	binding            record.Binding
	name, typeName, id string
}

// NewRows indexes rows, less the leftovers among them.
func NewRows(types *provider.Registry, rows []*record.Resource) *Rows {
	index := &Rows{
		types:     types,
		byID:      make(map[string]*record.Resource, len(rows)),
		byPath:    make(map[string][]string, len(rows)),
		byKey:     map[rowKey][]string{},
		leftovers: map[string]*record.Resource{},
	}
	for _, row := range rows {
		index.Put(row)
	}
	return index
}

// Put adds or replaces a row. A leftover leaves the index.
func (r *Rows) Put(row *record.Resource) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drop(row.ID)
	if row.Standing == record.Leftover {
		r.leftovers[row.ID] = row
		return
	}
	r.byID[row.ID] = row
	r.byPath[row.Path] = append(r.byPath[row.Path], row.ID)
	for _, key := range r.keys(row) {
		r.byKey[key] = append(r.byKey[key], row.ID)
	}
}

// Drop removes a row.
func (r *Rows) Drop(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drop(id)
}

func (r *Rows) drop(id string) {
	delete(r.leftovers, id)
	row, ok := r.byID[id]
	if !ok {
		return
	}
	delete(r.byID, id)
	dropped := func(other string) bool { return other == id }
	r.byPath[row.Path] = slices.DeleteFunc(r.byPath[row.Path], dropped)
	for _, key := range r.keys(row) {
		r.byKey[key] = slices.DeleteFunc(r.byKey[key], dropped)
	}
}

func (r *Rows) keys(row *record.Resource) (keys []rowKey) {
	served, ok := r.types.Type(row.Type)
	if !ok || row.Stage == record.Rejected {
		return keys
	}
	if name := uniqueName(served.Type, row.Object.Properties); name.IsScalar() {
		keys = append(keys, nameKey(row.Binding, name))
	}
	if row.Object.ID != "" && served.Kind != provider.Builtin && !provider.IsExternal(row.Type) {
		keys = append(keys, objectKey(row))
	}
	return keys
}

// Two targets may lead to one account, so the target's name is no part of a key.
func nameKey(binding record.Binding, name value.Value) rowKey {
	binding.Target = ""
	binding.Home = ""
	return rowKey{binding: binding, name: name.Text()}
}

func objectKey(row *record.Resource) rowKey {
	return rowKey{binding: record.Binding{Kind: row.Binding.Kind, Account: row.Binding.Account}, typeName: row.Type, id: row.Object.ID}
}

func uniqueName(t *provider.Type, properties value.Value) value.Value {
	if t.UniqueName == nil {
		return value.Null()
	}
	return t.UniqueName(properties)
}

// Get returns a row, or nil.
func (r *Rows) Get(id string) *record.Resource {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byID[id]
}

// At returns the rows of a path: the live one first, then the newest.
func (r *Rows) At(path string) []*record.Resource {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.ranked(r.byPath[path])
}

// LiveAt returns the live row of a path, or nil.
func (r *Rows) LiveAt(path string) *record.Resource {
	if rows := r.At(path); len(rows) > 0 && rows[0].Standing == record.Live {
		return rows[0]
	}
	return nil
}

// Twin returns another row that holds the same physical ID as row, or nil.
func (r *Rows) Twin(row *record.Resource) *record.Resource {
	for _, other := range r.find(objectKey(row)) {
		if other.ID != row.ID {
			return other
		}
	}
	return nil
}

func (r *Rows) find(key rowKey) []*record.Resource {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.ranked(r.byKey[key])
}

func (r *Rows) ranked(ids []string) []*record.Resource {
	rows := make([]*record.Resource, len(ids))
	for i, id := range ids {
		rows[i] = r.byID[id]
	}
	slices.SortFunc(rows, func(a, b *record.Resource) int {
		return cmp.Or(cmp.Compare(rank(a.Standing), rank(b.Standing)), cmp.Compare(b.ID, a.ID))
	})
	return rows
}

func rank(standing record.Standing) int {
	return slices.Index([]record.Standing{record.Live, record.Provisional, record.Obsolete}, standing)
}

// Within returns the rows at or inside a path, by path and then oldest first.
func (r *Rows) Within(root string) []*record.Resource {
	r.mu.RLock()
	var rows []*record.Resource
	for _, row := range r.byID {
		if record.Within(row.Path, root) {
			rows = append(rows, row)
		}
	}
	r.mu.RUnlock()
	slices.SortFunc(rows, byPathAndAge)
	return rows
}

// ThroughNests replaces each edge to a nest with the nest's own edges, and sorts them.
func (r *Rows) ThroughNests(edges []string) (objects []string) {
	reach.From(edges, func(id string) []string {
		if row := r.Get(id); row != nil && row.Nest != nil {
			return row.DependsOn
		}
		objects = append(objects, id)
		return nil
	})
	slices.Sort(objects)
	return objects
}

// Leftovers returns the rows that the stack has given up on, by path and then oldest first.
func (r *Rows) Leftovers() []*record.Resource {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.leftovers), byPathAndAge)
}

// ForcedUsers returns the leftovers whose delete failed and that use one of the
// rows, if only through each other. Unless they go first, the rows may never go.
// It looks only at those that admit accepts.
func (r *Rows) ForcedUsers(rows []*record.Resource, admit func(*record.Resource) bool) (found []*record.Resource) {
	users := map[string][]*record.Resource{}
	for _, row := range r.Leftovers() {
		// To delete an entangled one could undo its successor.
		served, known := r.types.Type(row.Type)
		if row.Cause == record.Forced && known && !served.Entangled && admit(row) {
			for _, id := range row.DependsOn {
				users[id] = append(users[id], row)
			}
		}
	}
	if len(users) == 0 {
		return nil
	}
	usersOf := func(row *record.Resource) []*record.Resource { return users[row.ID] }
	for _, row := range rows {
		found = append(found, usersOf(row)...)
	}
	found = reach.From(found, usersOf)
	slices.SortFunc(found, byPathAndAge)
	return found
}

func byPathAndAge(a, b *record.Resource) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.ID, b.ID))
}
