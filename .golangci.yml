version: "2"
linters:
  enable: [errorlint, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    misspell:
      mode: restricted
    revive:
      rules:
        - name: exported
          arguments: [disable-checks-on-constants]
        - name: package-comments
        - name: unreachable-code
        - name: unused-parameter
  exclusions:
    presets: [std-error-handling]
    rules:
      # These kernels are odd on purpose.
      - path: tests/(corpus|api/refusals_test.go)
        linters: [staticcheck, unused, ineffassign, unconvert, unparam]
      # Closures there have the signature that the API asks for.
      - path: _test\.go
        linters: [unparam]
      # It does not follow methods of generic types through generic interfaces.
      - path: tests/random/machines_test.go
        linters: [unused]
formatters:
  enable: [gofmt]
