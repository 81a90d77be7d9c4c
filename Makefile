export CGO_ENABLED := 0

PYTHON ?= python3
# More flags for go test. With -v it names the tests that it skips.
TESTFLAGS ?=

.PHONY: build dist test test-tiers test-real test-arm64 test-gpu test-gpu-real fuzz lint lint-gpu clean
.PHONY: generate generate-schemas generate-shaders check-generated check-shaders
.PHONY: bench bench-cores bench-scaling bench-decode bench-paged bench-quantise bench-gpu build-bench-gpu

build:
	go build -o bin/moeval ./cmd/moeval

# Archives for Linux (static, and -gpu), macOS and Windows, in dist/.
VERSION ?= $(shell git describe --tags --dirty --match 'v*' 2>/dev/null || echo v0.1.0-dev)
dist:
	rm -rf dist
	go run ./tools/dist -version '$(VERSION)'

# Needs only Go. Vetting is left to lint. Go's cache of results does not see MOEVAL_KERNELS.
test:
	go test -vet=off -count=1 -timeout 30m $(TESTFLAGS) ./...

# The tests of figures under each slower tier. A tier that the processor lacks falls back to one that it has.
FIGURES = PyTorch|LlamaCppProtocol|^TestConformance$$/./^matches
test-tiers:
	for tier in portable avx2 avxvnni avx512; do \
		MOEVAL_KERNELS=$$tier go test -vet=off -count=1 $(TESTFLAGS) -run '$(FIGURES)' ./engine ./evals ./evals/experts || exit; done

# Needs ../shared, Hub models, llama.cpp or Python; a test skips, and says so, only if what it needs is absent.
REAL = $(sort $(dir $(shell grep -r -l --include='*_test.go' '^func TestReal' .)))
test-real:
	go test -vet=off -count=1 -tags real -run '^TestReal' -p 1 -timeout 20m -v $(REAL)

# Needs qemu-user. Go fuses multiply-adds there, and the oracles' weights must come out the same.
test-arm64:
	GOARCH=arm64 go test -exec qemu-aarch64-static -vet=off $(TESTFLAGS) ./kernels/... ./engine/modeltest

# Needs a Vulkan driver; .ci/run shows how to use lavapipe. ORACLES is all, or families with commas between them.
ORACLES ?= all
test-gpu:
	MOEVAL_GPU_ORACLES='$(ORACLES)' go test -vet=off -count=1 -tags gpu -timeout 60m $(TESTFLAGS) ./engine/device/gpu/...
	go test -vet=off -count=1 -tags gpu -run '^TestVulkan' $(TESTFLAGS) ./cmd/moeval

# Needs what test-gpu and test-real do. It takes too long on a software driver to be part of CI.
test-gpu-real:
	go test -vet=off -count=1 -tags gpu,real -run '^TestRealVulkan' -timeout 60m -v ./cmd/moeval

# Runs each fuzz target in turn, and all of them even if one fails. `make test` runs only their seeds.
FUZZTIME ?= 5m
fuzz:
	@status=0; for found in $$(grep -r -o --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' * | sed 's/func //'); do \
		echo "$$found"; \
		go test "./$${found%/*}" -run '^$$' -fuzz "^$${found##*:}\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5s || status=1; \
	done; exit $$status

lint:
	go vet -tags real ./...
	go vet -tags noasm ./kernels/...
	GOARCH=arm64 go vet ./kernels/...
	golangci-lint run --build-tags real ./...
	cd kernels/generate && go vet ./... && golangci-lint run ./...
	cd tools && ruff check . && mypy .

WITH_GPU = ./engine/device/gpu/... ./cmd/moeval ./tools/benchgpu
lint-gpu:
	go vet -tags gpu,real $(WITH_GPU)
	GOOS=windows go vet -tags gpu ./engine/device/gpu/vulkan
	golangci-lint run --build-tags gpu,real $(WITH_GPU)

generate-schemas:
	MOEVAL_PIN=1 go test -count=1 -run '^TestPublishedSchemasAreCurrent$$' ./cmd/moeval

# Needs glslang and spirv-val. A shader is compiled again if it or any included file is newer; -B compiles them all.
SHADERS = engine/device/gpu/shaders
generate-shaders: $(patsubst %.comp,%.spv,$(wildcard $(SHADERS)/*.comp))

$(SHADERS)/%.spv: $(SHADERS)/%.comp $(wildcard $(SHADERS)/*.glsl)
	glslang --quiet -V -g0 --target-env vulkan1.2 $< -o $@
	spirv-val --target-env vulkan1.2 $@

# Other versions of glslang than that of .ci/run may write other bytes.
check-shaders:
	$(MAKE) --silent -B generate-shaders
	git diff --exit-code --stat -- '$(SHADERS)/*.spv'
	! git ls-files --others -- '$(SHADERS)/*.spv' | grep .

generate: generate-schemas
	cd kernels/generate && go run ./formats && go run ./arm64
	cd kernels/generate && for package in tiles vector; do \
		to=../$$package/generated_amd64; \
		go run ./$$package -pkg $$package -out $$to.s -stubs $$to.go || exit; done

check-generated: generate
	git diff --exit-code --stat -- 'kernels/*/generated_*' docs/schemas

# The benchmark of docs/reference/performance.md. Making its models takes llama-quantize and tools/requirements.txt.
MODELS ?= .cache/bench
TEXT ?= ../shared/data/text/wiki.test.raw
REF ?= $(MODELS)/Q8_0.gguf
CODER ?= $(MODELS)/Q4_K_M.gguf
PEER_FLAGS ?= -b 4096 -ub 4096
ROUNDS ?= 1
PRECISION ?= auto
BENCH = go run ./tools/bench -ref '$(REF)' -coder '$(CODER)' -text '$(TEXT)' -rounds $(ROUNDS) -precision $(PRECISION)

bench: build $(REF) $(CODER)
	$(BENCH) -peer '$(PEER)' -peer-flags '$(PEER_FLAGS)'

# Slices of Qwen3-30B-A3B and of Qwen3.5-35B-A3B, each with as large a share of its vocabulary as of its layers.
bench-cores: $(MODELS)/qwen3-slice.gguf $(MODELS)/qwen3.5-slice.gguf
	$(BENCH) -mode cores -ref $(MODELS)/qwen3-slice.gguf -coder $(MODELS)/qwen3-slice.gguf -layers 48
	$(BENCH) -mode cores -ref $(MODELS)/qwen3.5-slice.gguf -coder $(MODELS)/qwen3.5-slice.gguf -layers 40

bench-scaling: build $(REF) $(CODER)
	$(BENCH) -mode scaling

bench-decode: $(CODER)
	$(BENCH) -mode decode -peer '$(PEER)'

# REF is a BF16 GGUF here, and IMATRIX is its imatrix.
bench-quantise:
	$(BENCH) -mode quantise -peer '$(or $(PEER),llama-quantize)' -imatrix '$(IMATRIX)'

bench-paged: $(CODER)
	$(BENCH) -mode paged

# Checks and times a GPU. The program needs no Go, Python or network, so it can be copied to the machine that has one.
BENCH_GPU_FLAGS ?=
bench-gpu: $(if $(shell command -v go),build-bench-gpu)
	bin/bench-gpu $(BENCH_GPU_FLAGS)

build-bench-gpu:
	go build -tags gpu -o bin/bench-gpu ./tools/benchgpu

.DELETE_ON_ERROR:

$(MODELS)/Q8_0.gguf:
	mkdir -p $(MODELS)
	$(PYTHON) tools/bench_model.py '$(TEXT)' $@

$(MODELS)/qwen3-slice.gguf:
	mkdir -p $(MODELS)
	$(PYTHON) tools/bench_model.py '$(TEXT)' $@ --layers 2 --vocab 6336

$(MODELS)/qwen3.5-slice.gguf:
	mkdir -p $(MODELS)
	$(PYTHON) tools/bench_model.py '$(TEXT)' $@ --hybrid --layers 4 --vocab 24832

$(MODELS)/%.gguf: | $(MODELS)/Q8_0.gguf
	llama-quantize --allow-requantize $(MODELS)/Q8_0.gguf $@ $*

clean:
	rm -rf bin dist "$$(go env GOCACHE)/moeval-oracles"
