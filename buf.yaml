version: v2
modules:
  - path: proto
    lint:
      use:
        - STANDARD
      except:
        # Enums are nested in their messages, so JSON has CloudFormation's own
        # status names: "CREATE_COMPLETE".
        - ENUM_VALUE_PREFIX
    breaking:
      use:
        - FILE
  # validate.proto, printed from the Go module by `make generate`.
  - path: .cache/proto
    lint:
      ignore:
        - .cache/proto
