package main

import "github.com/spf13/cobra"

func resolveCommands() []*cobra.Command { return nil }
