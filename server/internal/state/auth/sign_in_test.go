package auth_test

import (
	"errors"
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/store/secret"
)

func TestASignInCodeWorksOnceAndOnlyInTime(t *testing.T) {
	key, err := secret.Parse(secret.Generate())
	if err != nil {
		t.Fatal(err)
	}
	st, err := store.OpenMemory(t.Context(), key)
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	now, token := time.Now(), auth.NewToken()
	code, expires := auth.NewCode(st.Queries, "Bearer "+token, now)
	refused := func(what, code string, at time.Time) {
		t.Helper()
		if got, err := auth.Redeem(t.Context(), st, code, at); got != "" || !errors.Is(err, auth.ErrBadCode) {
			t.Errorf("%s code gave %q, %v", what, got, err)
		}
	}

	refused("an expired", code, expires.Add(time.Second))
	refused("a shortened", code[:len(code)-4], now)
	if got, err := auth.Redeem(t.Context(), st, code, now); got != token || err != nil {
		t.Fatalf("the first use gave %q, %v", got, err)
	}
	refused("a used", code, now)
	refused("a used and respelled", code+"\n", now)
}
