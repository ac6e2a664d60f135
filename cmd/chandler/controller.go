package main

import "github.com/spf13/cobra"

func controllerCommands() []*cobra.Command { return nil }
