version: v2
clean: true
managed:
  enabled: true
  disable:
    - path: buf/validate
  override:
    - file_option: go_package_prefix
      value: github.com/belay-run/belay/gen/go
inputs:
  - directory: proto
plugins:
  - local: [go, tool, protoc-gen-go]
    out: gen/go
    opt: paths=source_relative
  - local: [go, tool, protoc-gen-connect-go]
    out: gen/go
    opt: [paths=source_relative, simple]
  - local: tools/node_modules/.bin/protoc-gen-es
    out: gen/ts
    opt: [target=ts, import_extension=js]
    # The generated files import buf/validate, which no npm package provides.
    include_imports: true
