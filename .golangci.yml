version: "2"

run:
  build-tags: [netgo, osusergo, sqlite_omit_load_extension, containers_image_openpgp, compat, corpus, interop, e2e, bench]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/chandler-dev/chandler]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - funlen
    - gocognit
    - gocritic
    - intrange
    - lll
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - usetesting
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tables of cases are long without being hard to read.
      - {path: _test\.go, linters: [funlen]}
      - {path-except: ^reconciler/internal/render/, linters: [forbidigo]}
  settings:
    lll: {line-length: 120, tab-width: 4}
    forbidigo:
      # The renderer of operators needs the ClusterServiceVersion, which shares a package with these.
      analyze-types: true
      forbid:
        - pattern: ^v1alpha1\.(Subscription|InstallPlan|CatalogSource)
          pkg: ^github.com/operator-framework/api/
          msg: only an adapter knows the types of an API
    funlen: {lines: 80, statements: 50}
    gocognit: {min-complexity: 30}
    nolintlint: {require-explanation: true, require-specific: true}
    depguard:
      # The direction of imports; see docs/architecture.md. Tests may import anything.
      rules:
        product:
          files: ["!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/operator-framework/operator-registry/alpha/action, desc: it pulls in a container runtime}
            - {pkg: github.com/operator-framework/operator-registry/pkg/image, desc: it pulls in a container runtime}
            - {pkg: github.com/operator-framework/operator-registry/pkg/cache, desc: it is the oracle in tests}
            - {pkg: github.com/operator-framework/operator-registry/pkg/server, desc: it is the oracle in tests}
            - {pkg: github.com/operator-framework/operator-registry/pkg/client, desc: it is the oracle in tests}
        everywhere:
          deny:
            - {pkg: sigs.k8s.io/controller-runtime/pkg/client/fake, desc: test against a real API server}
            - {pkg: k8s.io/client-go/kubernetes/fake, desc: test against a real API server}
        legacy-index:
          files: ["!$test", "!**/test/**", "!**/indexbuilder/internal/legacy/**"]
          deny:
            - {pkg: github.com/operator-framework/operator-registry/pkg/sqlite, desc: upstream has deleted it}
        proto:
          files: ["**/proto/**", "!$test"]
          deny:
            - {pkg: github.com/chandler-dev/chandler, desc: the protocol imports nothing of the project}
        model:
          files: ["${config-path}/catalog/*.go", "**/client/resolver/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/chandler-dev/chandler/catalog$
            - github.com/chandler-dev/chandler/client/resolver/internal
            - github.com/chandler-dev/chandler/internal/format/celrule
            - github.com/chandler-dev/chandler/internal/format/kubeversion
            - github.com/chandler-dev/chandler/internal/must
            - github.com/chandler-dev/chandler/internal/parallel
            - github.com/chandler-dev/chandler/internal/plain
            - github.com/chandler-dev/chandler/internal/spelling
          deny:
            - {pkg: github.com/chandler-dev/chandler, desc: the model and the resolver depend on no other part}
            - {pkg: os$, desc: no I/O}
            - {pkg: net, desc: no I/O}
            - {pkg: k8s.io, desc: no Kubernetes}
            - {pkg: google.golang.org/grpc, desc: no gRPC}
        lower-layers:
          files: ["${config-path}/catalog/**", "${config-path}/client/**", "${config-path}/internal/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/chandler-dev/chandler/indexbuilder, desc: imports point toward catalog}
            - {pkg: github.com/chandler-dev/chandler/server, desc: imports point toward catalog}
            - {pkg: github.com/chandler-dev/chandler/reconciler, desc: imports point toward catalog}
        client:
          files: ["${config-path}/client/**", "**/internal/format/bundle/**", "**/internal/format/wire/**", "!$test"]
          deny:
            - {pkg: github.com/chandler-dev/chandler/catalog/sqlite, desc: it must build without cgo}
            - {pkg: sigs.k8s.io/controller-runtime, desc: it must stay light to embed}
        indexbuilder:
          files: ["${config-path}/indexbuilder/**", "!$test"]
          deny:
            - {pkg: github.com/chandler-dev/chandler/server, desc: building does not serve}
            - {pkg: github.com/chandler-dev/chandler/reconciler, desc: building needs no cluster}
        server:
          files: ["${config-path}/server/**", "!$test"]
          deny:
            - {pkg: github.com/chandler-dev/chandler/indexbuilder, desc: a server is handed its catalog}
            - {pkg: github.com/chandler-dev/chandler/reconciler, desc: serving needs no cluster}
        reconciler:
          files: ["${config-path}/reconciler/**", "!$test", "!**/*test/**", "!**/reconciler/internal/unpack/**"]
          deny:
            - {pkg: github.com/chandler-dev/chandler/catalog/, desc: it reads catalogs only over gRPC}
            - {pkg: github.com/chandler-dev/chandler/indexbuilder, desc: it reads catalogs only over gRPC}
            - {pkg: github.com/chandler-dev/chandler/server, desc: it reads catalogs only over gRPC}
        # The engine, from the bottom up. Each layer imports only those below it, and none an adapter.
        engine-nouns:
          files:
            - "**/reconciler/internal/kube/**"
            - "**/reconciler/internal/install/**"
            - "**/reconciler/internal/query/**"
            - "**/reconciler/internal/relay/**"
            - "**/reconciler/internal/rights/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/chandler-dev/chandler/reconciler/internal/kube
          deny:
            - {pkg: github.com/chandler-dev/chandler/reconciler, desc: everything else points to the nouns}
        engine-steps:
          files:
            - "**/reconciler/internal/fetch/**"
            - "**/reconciler/internal/health/**"
            - "**/reconciler/internal/render/**"
            - "**/reconciler/internal/revision/**"
            - "**/reconciler/internal/roster/**"
            - "**/reconciler/internal/unpack/**"
            - "**/reconciler/internal/watch/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/chandler-dev/chandler/reconciler/internal/kube
            - github.com/chandler-dev/chandler/reconciler/internal/install
            - github.com/chandler-dev/chandler/reconciler/internal/render
          deny:
            - {pkg: github.com/chandler-dev/chandler/reconciler, desc: these steps know only the nouns}
        engine-planning:
          files:
            - "**/reconciler/internal/decide/**"
            - "**/reconciler/internal/plan/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/chandler-dev/chandler/reconciler/internal/kube
            - github.com/chandler-dev/chandler/reconciler/internal/install
            - github.com/chandler-dev/chandler/reconciler/internal/revision
            - github.com/chandler-dev/chandler/reconciler/internal/rights
          deny:
            - {pkg: github.com/chandler-dev/chandler/reconciler, desc: deciding and planning read only the record}
        engine-nodes:
          files:
            - "**/reconciler/internal/nodes/**"
            - "**/reconciler/internal/pending/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/chandler-dev/chandler/reconciler/internal/kube
            - github.com/chandler-dev/chandler/reconciler/internal/install
            - github.com/chandler-dev/chandler/reconciler/internal/revision
            - github.com/chandler-dev/chandler/reconciler/internal/health
            - github.com/chandler-dev/chandler/reconciler/internal/nodes
          deny:
            - {pkg: github.com/chandler-dev/chandler/reconciler, desc: these read only the record and the cluster}
        engine-changes:
          files:
            - "**/reconciler/internal/apply/**"
            - "**/reconciler/internal/change/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/chandler-dev/chandler/reconciler/internal/kube
            - github.com/chandler-dev/chandler/reconciler/internal/install
            - github.com/chandler-dev/chandler/reconciler/internal/revision
            - github.com/chandler-dev/chandler/reconciler/internal/plan
            - github.com/chandler-dev/chandler/reconciler/internal/render
            - github.com/chandler-dev/chandler/reconciler/internal/nodes
          deny:
            - {pkg: github.com/chandler-dev/chandler/reconciler, desc: the commands use these without the loops}
        engine-installer:
          files:
            - "**/reconciler/internal/installer/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/chandler-dev/chandler/reconciler/internal/kube
            - github.com/chandler-dev/chandler/reconciler/internal/install
            - github.com/chandler-dev/chandler/reconciler/internal/revision
            - github.com/chandler-dev/chandler/reconciler/internal/plan
            - github.com/chandler-dev/chandler/reconciler/internal/apply
            - github.com/chandler-dev/chandler/reconciler/internal/change
            - github.com/chandler-dev/chandler/reconciler/internal/decide
            - github.com/chandler-dev/chandler/reconciler/internal/fetch
            - github.com/chandler-dev/chandler/reconciler/internal/health
            - github.com/chandler-dev/chandler/reconciler/internal/nodes
            - github.com/chandler-dev/chandler/reconciler/internal/watch
          deny:
            - {pkg: github.com/chandler-dev/chandler/reconciler, desc: it knows an API only through its interface}
        engine-knows-no-api:
          files:
            - "**/reconciler/internal/**"
            - "!$test"
            - "!**/olmv0/**"
            - "!**/catalogsource/**"
            - "!**/manifests/**"
            - "!**/render/operator/**"
          deny:
            - {pkg: github.com/operator-framework/api, desc: only an adapter knows the types of an API}
        standalone-loops:
          files:
            - "**/reconciler/internal/catalogsource/**"
            - "**/reconciler/internal/serviceca/**"
            - "**/reconciler/internal/manifests/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/chandler-dev/chandler/reconciler/internal/kube
            - github.com/chandler-dev/chandler/reconciler/internal/install
            - github.com/chandler-dev/chandler/reconciler/internal/fetch
            - github.com/chandler-dev/chandler/reconciler/internal/health
            - github.com/chandler-dev/chandler/reconciler/internal/watch
            - github.com/chandler-dev/chandler/reconciler/internal/query
            - github.com/chandler-dev/chandler/reconciler/internal/relay
            - github.com/chandler-dev/chandler/reconciler/internal/unpack
            - github.com/chandler-dev/chandler/reconciler/api
          deny:
            - {pkg: github.com/chandler-dev/chandler/reconciler, desc: these stand apart from the installs}
        formats:
          files: ["${config-path}/internal/format/**", "!$test"]
          deny:
            - {pkg: github.com/chandler-dev/chandler/internal/oci, desc: a format does not depend on how it travels}
            - {pkg: github.com/chandler-dev/chandler/client, desc: a format does not depend on how it travels}
        test-support:
          files: ["!$test", "!**/test/**", "!**/internal/testing/**", "!**/examples/demo/**"]
          deny:
            - {pkg: github.com/chandler-dev/chandler/internal/testing, desc: it is for tests and the demo}
        examples:
          files: ["${config-path}/examples/**", "!$test", "!**/examples/demo/**"]
          deny:
            - {pkg: github.com/chandler-dev/chandler/internal, desc: examples use what embedders can}
