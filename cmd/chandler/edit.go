package main

import "github.com/spf13/cobra"

func editCommands() []*cobra.Command { return nil }
