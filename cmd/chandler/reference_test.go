package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/oci/catalogimage"
	"github.com/chandler-dev/chandler/internal/testing/reference"
)

// A flag that so many commands have is described once. Cobra's own generator would repeat it, in a file for each.
const sharedBy = 6

// A flagRow is a flag as the reference shows it.
type flagRow struct{ name, form, meaning string }

func TestReferenceOfCommands(t *testing.T) {
	// These would change the defaults.
	t.Setenv("CHANDLER_CATALOG", "")
	t.Setenv(catalogimage.ListenVariable, "")

	commands := visibleCommands(rootCommand())
	shared := sharedFlags(commands)

	page := reference.NewPage("Commands", "the help in cmd/chandler")
	page.Paragraph("Each command prints the same with `--help`. It exits with 0 if all went well, with 2 for a mistake",
		"on the command line, and with 1 for any other fault. `chandler completion` prints a shell's completions.")
	page.Table("Command", "Does")
	for _, command := range commands {
		path := command.CommandPath()
		link := fmt.Sprintf("[%s](#%s)", reference.Code(path), strings.ReplaceAll(path, " ", "-"))
		page.Row(link, reference.Plain(command.Short))
	}
	for _, command := range commands {
		describeCommand(page, command, shared)
	}

	page.Paragraph("## Shared flags")
	page.Table("Flag", "Meaning")
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		page.Row(shared[name].form, shared[name].meaning)
	}
	page.Check(t, "../../docs/reference/commands.md", *update)
}

// visibleCommands returns those that do something, in the order of their names.
func visibleCommands(root *cobra.Command) []*cobra.Command {
	var commands []*cobra.Command
	forEach(root, func(command *cobra.Command) {
		if !command.Hidden && !command.HasSubCommands() {
			commands = append(commands, command)
		}
	})
	return commands
}

// sharedFlags returns the flags that many commands have, by name. Of two with one name, it takes the more common.
func sharedFlags(commands []*cobra.Command) map[string]flagRow {
	uses := map[flagRow]int{}
	shared := map[string]flagRow{}
	for _, command := range commands {
		for _, row := range flagRows(command) {
			uses[row]++
			if uses[row] >= sharedBy && uses[row] > uses[shared[row.name]] {
				shared[row.name] = row
			}
		}
	}
	return shared
}

func describeCommand(page *reference.Page, command *cobra.Command, shared map[string]flagRow) {
	page.Paragraph("## " + command.CommandPath())
	page.Paragraph(reference.Code(command.UseLine()))
	if command.Long == "" {
		page.Paragraph(reference.Plain(command.Short) + ".")
	} else {
		page.Paragraph(reference.Plain(command.Long))
	}

	var own []flagRow
	var others []string
	for _, row := range flagRows(command) {
		if shared[row.name] == row {
			others = append(others, row.name)
		} else {
			own = append(own, row)
		}
	}
	if len(own) > 0 {
		page.Table("Flag", "Meaning")
	}
	for _, row := range own {
		page.Row(row.form, row.meaning)
	}
	if len(others) > 0 {
		page.Paragraph("[Shared flags](#shared-flags): " + reference.Code(others...) + ".")
	}
}

func flagRows(command *cobra.Command) []flagRow {
	var rows []flagRow
	add := func(flag *pflag.Flag) {
		if !flag.Hidden {
			rows = append(rows, rowOf(flag))
		}
	}
	command.LocalFlags().VisitAll(add)
	command.InheritedFlags().VisitAll(add)
	return rows
}

func rowOf(flag *pflag.Flag) flagRow {
	name := "--" + flag.Name
	value, meaning := pflag.UnquoteUsage(flag)
	form := strings.TrimSpace(name + " " + value)
	if flag.Shorthand != "" {
		form = "-" + flag.Shorthand + ", " + form
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		meaning += " (default: " + flag.DefValue + ")"
	}
	return flagRow{name: name, form: reference.Code(form), meaning: reference.Plain(meaning)}
}

// mention captures the arguments of a command that is named in a sentence, up to any that are for another program.
var mention = regexp.MustCompile("`chandler ([a-z][^`|>]*)")

// The tests under test/ run the manual's blocks. This checks the commands that its sentences only name.
func TestTheManualNamesRealCommandsAndFlags(t *testing.T) {
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	pages := must.Get(filepath.Glob("../../docs/*.md"))
	for _, page := range append(pages, "../../README.md") {
		text := string(must.Get(os.ReadFile(page)))
		for _, match := range mention.FindAllStringSubmatch(text, -1) {
			err := checkMention(root, strings.Fields(match[1]))
			if err != nil {
				t.Errorf("%s: chandler %s: %v", page, match[1], err)
			}
		}
	}
}

func checkMention(root *cobra.Command, words []string) error {
	command, rest, err := root.Find(words)
	if err != nil {
		return err
	}
	for _, word := range rest {
		if word == "--" {
			break
		}
		word, _, _ = strings.Cut(word, "=")
		name, isFlag := strings.CutPrefix(word, "--")
		if isFlag && command.Flag(name) == nil {
			return fmt.Errorf("there is no flag %s", word)
		}
	}
	return nil
}
