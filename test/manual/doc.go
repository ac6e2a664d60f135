// Package manual checks the README and docs/ without running anything, and generates the
// reference of fields, conditions and metrics. That of commands comes from cmd/chandler.
package manual
