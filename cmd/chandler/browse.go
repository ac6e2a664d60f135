package main

import "github.com/spf13/cobra"

func browseCommands() []*cobra.Command { return nil }
