// Package e2e tests Chandler on a cluster that runs real pods. Run it with "make e2e".
package e2e
