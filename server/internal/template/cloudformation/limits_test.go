package cloudformation_test

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/template/cloudformation"
	"github.com/belay-run/belay/server/internal/template/value"
)

func TestExpansionIsBounded(t *testing.T) {
	t.Parallel()
	hundred := "[" + strings.Repeat("a,", 99) + "a]"
	doubled, looped := `"0123456789"`, `{}`
	for i := range 30 {
		doubled = `!Sub ["${A}${A}", {A: ` + doubled + `}]`
		looped = fmt.Sprintf(`{"Fn::ForEach::L": [I%d, %s, %s]}`, i, hundred, looped)
	}
	for expression, want := range map[string]string{doubled: "longer than 16 MiB", looped: "expand to more than 512 MiB"} {
		evaluate(expression).Expect(t, value.Null(), "error: "+want)
	}
}

func TestTheSameMistakeEverywhereIsCutShort(t *testing.T) {
	t.Parallel()
	_, problems := cloudformation.Compile("t.yaml", bytes.ReplaceAll(chain(5000), []byte("!Ref R"), []byte("!Ref Q")), catalog)
	if len(problems) != 1001 || !strings.Contains(problems.Error(), "the rest are not shown") {
		t.Errorf("there are %d problems", len(problems))
	}
}

// chain is a template in which each resource refers to the one after it.
func chain(length int) []byte {
	source := []byte("Resources:\n")
	for i := range length - 1 {
		source = fmt.Appendf(source, "  R%d:\n    Type: Test::Thing\n    Properties:\n      Name: !Sub ${AWS::StackName}-%[1]d\n      Next: !Ref R%d\n", i, i+1)
	}
	return fmt.Appendf(source, "  R%d: {Type: Test::Thing}\n", length-1)
}

// BenchmarkChain compiles, binds and evaluates.
func BenchmarkChain(b *testing.B) {
	for _, length := range []int{1000, 10_000, 100_000} {
		source := string(chain(length))
		b.Run(strconv.Itoa(length), func(b *testing.B) {
			for b.Loop() {
				if stack := deploy(source, nil); len(stack.Properties) != length {
					b.Fatal(stack.Problems)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*length), "µs/resource")
		})
	}
}
