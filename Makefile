.PHONY: test tools lint bench gpu-bundle

# The packages that take longest start first. The race detector is slow, so it
# gets the short tests of the packages that run goroutines concurrently. The target lint runs go vet.
test: tools
	go test -vet=off -count=1 ./tests/corpus ./tests/programs ./tests/shipping ./tests/loops ./tests/random ./...
	go test -vet=off -count=1 -race -short ./tests/api ./backend/conformance ./backend/host \
		./internal/cache ./internal/comm ./internal/parallelfile
	TEST_BACKEND=go go test -vet=off -count=1 -race -short ./tests/random
	TEST_BACKEND=cpu go test -vet=off -count=1 -race -short ./tests/loops

tools:
	tools/install

# golangci-lint reads the compiler's export data, so it is built with the same Go release.
lint:
	go vet ./...
	go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0 run

bench:
	go run ./benchmarks

# An acceptance test for a GPU node with no Go: see docs/clusters.md.
gpu-bundle:
	tools/build-gpu-bundle build/skein-gpu-bundle.tar.xz
