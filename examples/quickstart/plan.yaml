guards: [go test ./...]
units:
  - id: any
    command: gofmt -r 'interface{} -> any' -w .
    proofs: [go test -run TestLabel, grep 'value any' label.go]
  - id: rename
    needs: [any]
    command: gofmt -r 'MakeSlug -> Make' -w .
    proofs: [go test -run TestTitle, grep 'func Make(' slug.go]
  - id: release
    needs: [rename]
    tier: T4
    command: echo 1.0.0 > VERSION
    proofs: [test -s VERSION]
