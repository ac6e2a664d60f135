# One set of flags for every build, so that they share the build cache. The
# last tag is for opm, the peer in tests; Chandler itself needs none of them.
# Every program here is stripped, so debugging information would only cost time.
TAGS := netgo,osusergo,sqlite_omit_load_extension,containers_image_openpgp
export GOFLAGS := -buildvcs=false -trimpath -gcflags=all=-dwarf=false -tags=$(TAGS)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
MODULE := github.com/chandler-dev/chandler
STAMP := -s -w -X $(MODULE)/internal/version.stamped=$(VERSION)
STATIC := -linkmode=external -extldflags=-static
STATIC_ON_LINUX := $(if $(filter linux,$(shell go env GOOS)),$(STATIC))
LDFLAGS := $(STAMP) $(STATIC_ON_LINUX)

# Outside test data: data/ and inputs/.
SHARED ?= ../shared
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/chandler
export CHANDLER_SHARED := $(abspath $(SHARED))
export CHANDLER_CORPUS ?= $(CACHE)/corpus
export CHANDLER_AXE ?= $(CACHE)/tools/axe/node_modules/axe-core/axe.min.js
export CHANDLER_FULL := $(FULL)
# Property tests draw the same inputs each time, unless FULL=1.
ifndef FULL
export RAPID_SEED ?= 1
endif

# The latest release. make compat and make e2e build it, and test against it.
RELEASE := a64c163c2e8958609d25303a00b912303be9d312
export CHANDLER_RELEASE := $(CACHE)/releases/$(RELEASE)

# make compat reads the CRDs in OLM v1's module, and compiles none of it.
OLMV1 := github.com/operator-framework/operator-controller@v1.11.0

# golangci-lint keeps findings by content but with absolute paths, so a cache
# that two checkouts share gives one the other's files, which may be gone.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

BUF ?= go tool -modfile=tools/go.mod buf

.PHONY: help build generate check-generated lint breaking compat test fuzz test-interop corpus test-corpus bench demo

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/chandler, statically linked on Linux
	go build -ldflags '$(LDFLAGS)' -o bin/chandler ./cmd/chandler

demo: ## Build, serve, subscribe and upgrade, on a throwaway control plane
	go run ./examples/demo

test: ## Run the tests, on a real API server where it matters (TESTFLAGS=-race; FULL=1: more seeds)
	go test -timeout=$(if $(FULL),2h,30m) $(TESTFLAGS) $(or $(PACKAGES),./...)

# go test -fuzz would compile every dependency again, to instrument it too.
fuzz: ## Fuzz each reader briefly (FUZZTIME=10m for longer)
	grep -ro '^func Fuzz[A-Za-z]*' --include='*_test.go' . | while IFS=': ' read -r file _ name; do (cd "$${file%/*}" && \
		go test -vet=off -c -o $(CURDIR)/bin/fuzz.test -ldflags='-s -w' -gcflags='$(MODULE)/...=-dwarf=false -d=libfuzzer' && \
		$(CURDIR)/bin/fuzz.test -test.run='^$$' -test.fuzz="^$$name\$$" -test.fuzztime=$(or $(FUZZTIME),3s) -test.fuzzminimizetime=10x -test.fuzzcachedir=$(CACHE)/fuzz \
	) || exit; done

lint: ## Run golangci-lint, go vet and buf lint
	golangci-lint run
	go vet -tags=$(TAGS),compat,corpus,interop,e2e,bench ./...
	$(BUF) lint

breaking: ## Check that the protocol has only grown since it was released
	$(BUF) breaking --against proto/released.binpb

# The release is built with today's flags, so it shares most of the build cache.
$(CHANDLER_RELEASE)/bin/chandler:
	@git cat-file -e '$(RELEASE)^{commit}' 2>/dev/null || { \
		echo 'The released commit $(RELEASE) is not in the history of this checkout.'; \
		echo 'Use a git clone. If it is a shallow one, run: git fetch --unshallow'; \
		exit 1; \
	} >&2
	mkdir -p $(@D)
	git archive $(RELEASE) | tar -x -C $(CHANDLER_RELEASE)
	go build -C $(CHANDLER_RELEASE) -ldflags '-s -w $(STATIC_ON_LINUX)' -o $@ ./cmd/chandler

bin/apidiff: tools/go.mod
	go build -modfile=tools/go.mod -ldflags '-s -w' -o $@ golang.org/x/exp/cmd/apidiff

compat: export CHANDLER_OLMV1 = $(shell go mod download $(OLMV1) && go list -m -f '{{.Dir}}' $(OLMV1))
compat: build bin/apidiff $(CHANDLER_RELEASE)/bin/chandler ## Check that what worked with the release still works
	go test -tags=$(TAGS),compat -vet=off -count=1 ./test/compat $(TESTFLAGS)

generate: ## Regenerate the protocol's code, the API types' deep copies and docs/reference
	$(BUF) generate
	go tool -modfile=tools/go.mod controller-gen object paths=./reconciler/api/...
	go test -vet=off ./cmd/chandler ./test/manual -run '^TestReferenceOf' -update

check-generated: ## Check that generated code and go.mod are current
	before=$$(git diff | cksum; git ls-files --others --exclude-standard) && $(MAKE) generate && \
	test "$$before" = "$$(git diff | cksum; git ls-files --others --exclude-standard)" || { git status --short; exit 1; }
	go mod tidy -diff

bin/opm: go.mod
	go build -o $@ github.com/operator-framework/operator-registry/cmd/opm

test-interop: build bin/opm ## Test with opm, skopeo, grpcurl, cosign and Chromium
	go test -tags=$(TAGS),interop -count=1 $(TESTFLAGS) ./test/interop

$(CHANDLER_CORPUS)/operators: ARCHIVE := operatorhub
$(CHANDLER_CORPUS)/charts: ARCHIVE := charts
$(CHANDLER_CORPUS)/operators $(CHANDLER_CORPUS)/charts:
	mkdir -p $@.part
	zstd -dc $(SHARED)/data/$(ARCHIVE).tar.zst | tar -x -C $@.part
	mv $@.part/$(@F) $@
	rm -r $@.part

corpus: build $(CHANDLER_CORPUS)/operators $(CHANDLER_CORPUS)/charts
	cd $(CHANDLER_CORPUS) && rm -rf published && \
	$(CURDIR)/bin/chandler build operators --keep-going --cache-dir cache -o inline.db 2>inline.log && \
	$(CURDIR)/bin/chandler build operators --keep-going --cache-dir cache -o published.db --fbc published \
		--bundle-image 'registry.example/{{.Package}}:v{{.Version}}' 2>published.log

test-corpus: corpus bin/opm ## Test on the OperatorHub.io bundles (FULL=1: no sampling)
	go test -tags=$(TAGS),corpus -count=1 -timeout=$(if $(FULL),12h,30m) ./test/corpus $(TESTFLAGS)

bench: corpus bin/opm ## Measure beside opm (BENCH=Serve picks some)
	go test -tags=$(TAGS),bench -run='^$$' -bench='$(or $(BENCH),.)' -benchtime=1x -timeout=2h ./test/bench

include test/cluster/e2e.mk
include release.mk
