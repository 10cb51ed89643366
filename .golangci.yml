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
    - lll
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
      # Each layer lists the packages of this project that it may import. A name that ends
      # in $ is that package alone. docs/architecture.md has the picture.
      rules:
        platform:
          files: ["**/server/internal/platform/**", "!$test"]
          list-mode: lax
          deny: &project
            - pkg: github.com/belay-run/belay
              desc: that is not among what this layer may import
          allow:
            - github.com/belay-run/belay/server/internal/platform/
        template:
          files: ["**/server/internal/template/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/template
            - github.com/belay-run/belay/internal/
        contract:
          files: ["**/server/internal/provider/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/template$
            - github.com/belay-run/belay/server/internal/template/fact$
            - github.com/belay-run/belay/server/internal/template/value$
        # Of the record, only provider/signalled needs anything.
        providers:
          files: ["**/server/internal/provider/*/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/provider
            - github.com/belay-run/belay/server/internal/record$
            - github.com/belay-run/belay/server/internal/template
        record:
          files: ["**/server/internal/record/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/provider$
            - github.com/belay-run/belay/server/internal/provider/hpc/scheduler$
            - github.com/belay-run/belay/server/internal/template$
            - github.com/belay-run/belay/server/internal/template/fact$
            - github.com/belay-run/belay/server/internal/template/value$
        nest:
          files: ["**/server/internal/nest/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/provider$
            - github.com/belay-run/belay/server/internal/record$
            - github.com/belay-run/belay/server/internal/template$
            - github.com/belay-run/belay/server/internal/template/setting$
            - github.com/belay-run/belay/server/internal/template/value$
        plan:
          files: ["**/server/internal/plan/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/nest$
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/provider$
            - github.com/belay-run/belay/server/internal/record$
            - github.com/belay-run/belay/server/internal/template$
            - github.com/belay-run/belay/server/internal/template/compiler$
            - github.com/belay-run/belay/server/internal/template/fact$
            - github.com/belay-run/belay/server/internal/template/setting$
            - github.com/belay-run/belay/server/internal/template/value$
        store:
          files: ["**/server/internal/store/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/provider/signalled$
            - github.com/belay-run/belay/server/internal/record$
            - github.com/belay-run/belay/server/internal/store/
            - github.com/belay-run/belay/server/internal/template/fact$
            - github.com/belay-run/belay/ent
        state:
          files: ["**/server/internal/state/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/nest$
            - github.com/belay-run/belay/server/internal/plan$
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/provider
            - github.com/belay-run/belay/server/internal/record$
            - github.com/belay-run/belay/server/internal/state/
            - github.com/belay-run/belay/server/internal/store$
            - github.com/belay-run/belay/server/internal/template
            - github.com/belay-run/belay/internal/
        engine-parts:
          files: ["**/server/internal/engine/*/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/engine/graph$
            - github.com/belay-run/belay/server/internal/engine/journal$
            - github.com/belay-run/belay/server/internal/engine/object$
            - github.com/belay-run/belay/server/internal/plan$
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/provider$
            - github.com/belay-run/belay/server/internal/provider/retry$
            - github.com/belay-run/belay/server/internal/record$
            - github.com/belay-run/belay/server/internal/state/target$
            - github.com/belay-run/belay/server/internal/store$
            - github.com/belay-run/belay/server/internal/template$
            - github.com/belay-run/belay/server/internal/template/value$
        # The engine knows the contract, and no provider or scheduler.
        engine:
          files: ["**/server/internal/engine/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/engine/
            - github.com/belay-run/belay/server/internal/nest$
            - github.com/belay-run/belay/server/internal/plan$
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/provider$
            - github.com/belay-run/belay/server/internal/provider/retry$
            - github.com/belay-run/belay/server/internal/record$
            - github.com/belay-run/belay/server/internal/state/export$
            - github.com/belay-run/belay/server/internal/state/lifecycle$
            - github.com/belay-run/belay/server/internal/state/source$
            - github.com/belay-run/belay/server/internal/state/target$
            - github.com/belay-run/belay/server/internal/store$
            - github.com/belay-run/belay/server/internal/template$
            - github.com/belay-run/belay/server/internal/template/value$
        telemetry:
          files: ["**/server/internal/telemetry/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/provider$
            - github.com/belay-run/belay/server/internal/record$
            - github.com/belay-run/belay/server/internal/store$
        operation:
          files: ["**/server/internal/operation/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/engine$
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/provider
            - github.com/belay-run/belay/server/internal/record$
            - github.com/belay-run/belay/server/internal/state/
            - github.com/belay-run/belay/server/internal/store$
            - github.com/belay-run/belay/server/internal/telemetry$
            - github.com/belay-run/belay/server/internal/template/value$
        service:
          files: ["**/server/internal/service/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/engine$
            - github.com/belay-run/belay/server/internal/engine/object$
            - github.com/belay-run/belay/server/internal/nest$
            - github.com/belay-run/belay/server/internal/operation$
            - github.com/belay-run/belay/server/internal/plan$
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/provider
            - github.com/belay-run/belay/server/internal/record$
            - github.com/belay-run/belay/server/internal/service/
            - github.com/belay-run/belay/server/internal/state/
            - github.com/belay-run/belay/server/internal/store$
            - github.com/belay-run/belay/server/internal/template
        api:
          files: ["**/server/internal/api/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/belay-run/belay/server/internal/nest$
            - github.com/belay-run/belay/server/internal/plan$
            - github.com/belay-run/belay/server/internal/platform/
            - github.com/belay-run/belay/server/internal/provider$
            - github.com/belay-run/belay/server/internal/provider/hpc/scheduler$
            - github.com/belay-run/belay/server/internal/provider/retry$
            - github.com/belay-run/belay/server/internal/record$
            - github.com/belay-run/belay/server/internal/service/
            - github.com/belay-run/belay/server/internal/state/
            - github.com/belay-run/belay/server/internal/store$
            - github.com/belay-run/belay/server/internal/telemetry$
            - github.com/belay-run/belay/server/internal/template$
            - github.com/belay-run/belay/server/internal/template/value$
            - github.com/belay-run/belay/gen/
            - github.com/belay-run/belay/web$
        only-providers-call-clouds:
          files: ["**/server/**", "!**/server/internal/provider/**", "!$test"]
          deny:
            - pkg: github.com/aws
              desc: go through the provider contract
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
    lll:
      line-length: 140
      tab-width: 4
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
      # A table test reads best with each case on one line.
      - path: _test\.go
        linters: [lll]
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
