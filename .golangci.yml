version: "2"

run:
  build-tags: [bench]

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exptostd
    - fatcontext
    - forbidigo
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - protogetter
    - reassign
    - revive
    - rowserrcheck
    - sloglint
    - sqlclosecheck
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    depguard:
      # Imports go one way: api → operation → engine → plan → template.
      rules:
        operation:
          files: ["**/server/internal/operation/**", "!$test"]
          deny:
            - pkg: github.com/belay-run/belay/server/internal/api
        engine:
          files: ["**/server/internal/engine/**", "**/server/internal/state/lifecycle/**", "!$test"]
          deny:
            - pkg: github.com/belay-run/belay/server/internal/api
            - pkg: github.com/belay-run/belay/server/internal/operation
            - pkg: github.com/belay-run/belay/server/internal/provider/aws
              desc: the engine knows the contract, not a cloud
            - pkg: github.com/belay-run/belay/server/internal/provider/openstack
              desc: the engine knows the contract, not a cloud
            - pkg: github.com/belay-run/belay/server/internal/provider/hpc/scheduler
              desc: the engine knows the contract, not a scheduler
            - pkg: github.com/aws
              desc: the engine knows the contract, not a cloud
        engine-parts:
          files: ["**/server/internal/engine/*/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/google/uuid$
            - github.com/belay-run/belay/server/internal/engine/graph$
            - github.com/belay-run/belay/server/internal/engine/journal$
            - github.com/belay-run/belay/server/internal/engine/object$
            - github.com/belay-run/belay/server/internal/plan$
            - github.com/belay-run/belay/server/internal/provider$
            - github.com/belay-run/belay/server/internal/provider/signalled$
            - github.com/belay-run/belay/server/internal/record$
            - github.com/belay-run/belay/server/internal/state/results$
            - github.com/belay-run/belay/server/internal/provider/retry$
            - github.com/belay-run/belay/server/internal/store$
            - github.com/belay-run/belay/server/internal/state/target$
            - github.com/belay-run/belay/server/internal/template$
            - github.com/belay-run/belay/server/internal/template/value$
        below-the-engine:
          files:
            - "**/server/internal/plan/**"
            - "**/server/internal/template/**"
            - "**/server/internal/provider/**"
            - "!$test"
          deny:
            - pkg: github.com/belay-run/belay/server/internal/api
            - pkg: github.com/belay-run/belay/server/internal/operation
            - pkg: github.com/belay-run/belay/server/internal/engine
            - pkg: github.com/belay-run/belay/server/internal/store
        plan:
          files: ["**/server/internal/plan/**", "!$test"]
          deny:
            - pkg: github.com/belay-run/belay/server/internal/provider/aws
              desc: the planner knows the contract, not a cloud
            - pkg: github.com/aws
              desc: the planner knows the contract, not a cloud
        below-the-planner:
          files: ["**/server/internal/template/**", "**/server/internal/provider/**", "!$test"]
          deny:
            - pkg: github.com/belay-run/belay/server/internal/plan
        store:
          files: ["**/server/internal/store/**", "!$test"]
          deny:
            - pkg: github.com/belay-run/belay/server/internal/api
            - pkg: github.com/belay-run/belay/server/internal/operation
            - pkg: github.com/belay-run/belay/server/internal/engine
        only-the-store-uses-ent:
          files: ["$all", "!**/server/internal/store/**", "!${base-path}/ent/**"]
          deny:
            - pkg: github.com/belay-run/belay/ent
              desc: go through the store
            - pkg: entgo.io/ent
              desc: go through the store
        clients:
          files: ["${base-path}/sdk/**", "${base-path}/web/**", "${base-path}/internal/**"]
          deny:
            - pkg: github.com/belay-run/belay/server
              desc: a client knows only the API
    errcheck:
      exclude-functions:
        - (*os.Root).Close
    forbidigo:
      forbid:
        - pattern: ^fmt\.Print(f|ln)?$
          msg: write to the stream or logger that the caller gave
    gocognit:
      min-complexity: 40
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration

  exclusions:
    presets:
      - std-error-handling
    rules:
      # Examples show their results by printing them.
      - path: example_test\.go
        linters: [forbidigo]
      # A test builds a short text most readably with +=.
      - path: _test\.go
        text: "^stringsbuilder:"
      # These errors are sentences that users read, with a cause and a way out.
      - linters: [staticcheck]
        text: ST1005

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/belay-run/belay]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
