package main

import (
	"regexp"
	"slices"
)

// This file keeps a login that somebody has typed into an address out of messages, and so out of the logs of CI.

var (
	// loginInURL leaves out docker://, in which an @ may come before a digest. A name alone may be a token.
	loginInURL = regexp.MustCompile(`(?i)\b((?:https?|oci|grpc)://)[^\s/]*@`)
	// loginBeforeHost needs no scheme. It also matches a tag before a digest, and then its group is not empty.
	loginBeforeHost = regexp.MustCompile(`[\w.+-]+:[^\s/"]+@(sha\d+:)?`)
	// uselessLogin is in an address of a registry or a server, neither of which takes one from there.
	uselessLogin = regexp.MustCompile(`(?i)\b(docker|oci|grpc)://[^\s/]*:[^\s/]*@[^\s/]+(/|$)`)
)

func withoutLogins(text string) string {
	text = loginInURL.ReplaceAllString(text, "$1")
	return loginBeforeHost.ReplaceAllStringFunc(text, func(match string) string {
		if algorithm := loginBeforeHost.FindStringSubmatch(match)[1]; algorithm != "" {
			return match
		}
		return "LOGIN@"
	})
}

// refuseLogins says where a login belongs, which no later error would.
func refuseLogins(args []string) error {
	hasLogin := func(arg string) bool { return uselessLogin.MatchString(arg) && withoutLogins(arg) != arg }
	if i := slices.IndexFunc(args, hasLogin); i >= 0 {
		const fix = "for a registry use docker login, and for a server --source-token-file"
		return usagef("%s cannot have a login in it; %s", args[i], fix)
	}
	return nil
}
