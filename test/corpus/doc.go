// Package corpus tests Chandler on the OperatorHub.io bundles, which are kept
// outside the repository. Run it with "make test-corpus".
package corpus
