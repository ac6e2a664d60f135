# A build for another architecture needs its C compiler: on Debian, gcc-aarch64-linux-gnu.
ARCHES ?= amd64 arm64
CC_amd64 ?= x86_64-linux-gnu-gcc
CC_arm64 ?= aarch64-linux-gnu-gcc
PROGRAMS := $(ARCHES:%=dist/linux-%/chandler)

.PHONY: image dist FORCE

dist/linux-%/chandler: FORCE
	CGO_ENABLED=1 GOOS=linux GOARCH=$* $(if $(filter $*,$(shell go env GOHOSTARCH)),,CC=$(CC_$*)) \
		go build -ldflags '$(STAMP) $(STATIC)' -o $@ ./cmd/chandler

image: $(PROGRAMS) ## Make Chandler's image in dist/image, or push it to IMAGE=REF (ARCHES=amd64: one)
	go run ./internal/release $(if $(USE_HTTP),-use-http) $(if $(IMAGE),docker://$(IMAGE),dist/image) $^

dist: build $(PROGRAMS) ## Write archives with completions, and their checksums, to dist/
	rm -f dist/*.tar.gz
	for arch in $(ARCHES); do \
		dir=dist/linux-$$arch; mkdir -p $$dir/completions && cp README.md $$dir && \
		for shell in bash zsh fish; do bin/chandler completion $$shell >$$dir/completions/chandler.$$shell; done && \
		tar -czf dist/chandler-$(VERSION)-linux-$$arch.tar.gz -C $$dir chandler README.md completions || exit; \
	done
	cd dist && sha256sum *.tar.gz >checksums.txt
