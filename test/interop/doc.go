// Package interop tests the release binary with other people's programs: opm,
// skopeo, grpcurl, cosign and Chromium. Run it with "make test-interop".
package interop
