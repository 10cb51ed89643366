#!/usr/bin/env bash
# Runs the benchmarks whose names match a pattern, on bin/belay. See docs/benchmarks.md.
#
#   integration/bench.sh [PATTERN] [ROUNDS] [BASELINE]
set -euo pipefail
baseline=${3:+$(realpath "$3")}
cd "$(dirname "$0")/bench"
PATH=$PATH:/usr/sbin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export BELAY_TEST_BINARY=$work/belay BELAY_TEST_SERVICES=processes

# An installed copy, as the peers are. Linux maps a file that the linker has just
# written in larger pieces, which adds pages that are never read to its resident size.
install ../../bin/belay "$work"
if [ -n "$baseline" ]; then
  export BELAY_TEST_BASELINE=$work/baseline
  install "$baseline" "$BELAY_TEST_BASELINE"
fi
go test -c -tags bench -o "$work/bench" .
bench=("$work/bench" -test.timeout 0 -test.v -rounds "${2:-3}")
status=0
names=$("$work/bench" -test.list "^TestBench.*(${1:-})")
if [ -z "$names" ]; then
  echo "No benchmark's name matches ${1:-}. docs/benchmarks.md lists them." >&2
  exit 2
fi
for name in $names; do
  alone=()
  if [ "$name" = TestBenchNetworkOnMoto ]; then
    # OpenTofu's AWS provider makes up host names, so it gets a network with nothing but loopback.
    alone=(unshare --net)
    [ "$EUID" = 0 ] || alone+=(--map-current-user --keep-caps)
    alone+=(sh -c 'ip link set lo up && exec "$@"' -)
  fi
  "${alone[@]}" "${bench[@]}" -test.run "^$name\$" | grep --line-buffered -vE '^(=== RUN|\s*--- PASS|PASS$)' || status=1
done
exit "$status"
