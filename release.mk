# A build for another architecture needs its C compiler: on Debian, gcc-aarch64-linux-gnu.
ARCHES ?= amd64 arm64
CC_amd64 ?= x86_64-linux-gnu-gcc
CC_arm64 ?= aarch64-linux-gnu-gcc
PROGRAMS := $(ARCHES:%=dist/linux-%/chandler)
compiler = $(if $(filter $(1),$(shell go env GOHOSTARCH)),$(shell go env CC),$(CC_$(1)))

# Every file of an archive has this time.
SOURCE_DATE_EPOCH ?= $(or $(shell git log -1 --format=%ct 2>/dev/null),0)

.PHONY: image dist FORCE

dist/linux-%/chandler: FORCE
	rm -rf $(@D)
	CGO_ENABLED=1 GOOS=linux GOARCH=$* CC='$(call compiler,$*)' \
		go build -ldflags '$(STAMP) $(STATIC)' -o $@ ./cmd/chandler

image: $(PROGRAMS) ## Make Chandler's image in dist/image, or push it to IMAGE=REF (ARCHES=amd64: one)
	go run ./internal/release $(if $(USE_HTTP),-use-http) $(if $(IMAGE),docker://$(IMAGE),dist/image) $^

dist: build $(PROGRAMS) ## Write reproducible archives, their SBOMs and their checksums to dist/
	rm -f dist/*.tar.gz dist/*.cdx.json
	for dir in $(dir $(PROGRAMS)); do \
		mkdir -p $${dir}completions && cp README.md $(wildcard LICENSE) $$dir || exit; \
		for shell in bash zsh fish; do bin/chandler completion $$shell >$${dir}completions/chandler.$$shell || exit; done; \
	done
	go run ./internal/release/dist -version '$(VERSION)' -time $(SOURCE_DATE_EPOCH) -out dist \
		$(foreach arch,$(ARCHES),'dist/linux-$(arch)/chandler=$(call compiler,$(arch))')
