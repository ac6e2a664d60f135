// Package bench measures Chandler beside its peer, in one run. Each benchmark
// prints its figures with their targets, and fails only on a wrong result. Run
// it with "make bench" on an idle machine.
package bench
