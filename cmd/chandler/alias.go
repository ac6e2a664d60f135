package main

// commandLine returns Chandler's own arguments for the way it was invoked.
func commandLine(argv []string) []string { return argv[1:] }
