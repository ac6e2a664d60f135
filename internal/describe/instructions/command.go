package instructions

import (
	"regexp"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

func (w *writer) forCommand() *catalogv1.Instructions {
	const installer = catalogv1.Installer_INSTALLER_COMMAND
	if w.placement.mode == catalog.SingleNamespace || w.placement.mode == catalog.MultiNamespace {
		return refusal(installer, "It needs an OperatorGroup, which the command does not make. Use Chandler's YAML.")
	}
	if w.Pinned && w.preferredTwin() != w.Bundle {
		return refusal(installer, "The command would take another bundle of the same version. Use Chandler's YAML.")
	}

	words := []string{"chandler", "install", w.Package.Name, "-n", w.placement.namespace, "--channel", w.Channel}
	if w.Pinned {
		words = append(words, "--version", w.Bundle.Version.String())
	}
	for i, word := range words {
		words[i] = quoteForShell(word)
	}
	return &catalogv1.Instructions{
		Installer: installer,
		Text:      strings.Join(words, " ") + "\n",
		Notes:     []string{"It shows the plan and asks first. It takes the package from the cluster's catalogs."},
		Pinned:    w.Pinned,
	}
}

// preferredTwin returns what a Subscription to this version installs: the nearest to the head, or else the highest.
func (w *writer) preferredTwin() *catalog.Bundle {
	twins := w.twins()
	if len(twins) == 1 {
		return twins[0]
	}
	// The channel is valid.
	order, _ := w.Package.Channel(w.Channel).Order()
	for _, e := range order {
		if b := w.Package.Bundle(e.Name); slices.Contains(twins, b) {
			return b
		}
	}
	return slices.MaxFunc(twins, catalog.Compare)
}

var plainWord = regexp.MustCompile(`^[\w.+/-]+$`)

// quoteForShell keeps a catalog's text from becoming a command of its own.
func quoteForShell(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
