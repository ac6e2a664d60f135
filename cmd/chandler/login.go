package main

import (
	"regexp"
	"slices"
	"strings"
)

// This file keeps a login that somebody has typed into an address out of messages, and so out of the logs of CI.

var (
	// loginInURL takes a name alone too, since that may be a token.
	loginInURL = regexp.MustCompile(`(?i)\b((?:https?|oci|grpc)://)[^\s/]*@`)
	// loginInReference goes by the slash after the host. An @ with none after it comes before a digest.
	loginInReference = regexp.MustCompile(`(?i)\b((?:docker|oci)://)\S*@([^\s/@]+/)`)
	// loginWithNoScheme is in a reference that a flag names.
	loginWithNoScheme = regexp.MustCompile(`(^|[\s"=])[\w.+-]+:[^\s/"]+@([^\s/@"]+/)`)
)

func withoutLogins(text string) string {
	text = loginInURL.ReplaceAllString(text, "$1")
	text = loginInReference.ReplaceAllString(text, "$1$2")
	return loginWithNoScheme.ReplaceAllString(text, "${1}LOGIN@$2")
}

// refuseLogins says where a login belongs, which no later error would. A chart repository's address may have one.
func refuseLogins(args []string) error {
	hasLogin := func(arg string) bool {
		if strings.Contains(arg, "grpc://") {
			return loginInURL.MatchString(arg)
		}
		return loginInReference.MatchString(arg)
	}
	if i := slices.IndexFunc(args, hasLogin); i >= 0 {
		const fix = "for a registry use docker login, and for a server --source-token-file"
		return usagef("%s cannot have a login in it; %s", args[i], fix)
	}
	return nil
}
