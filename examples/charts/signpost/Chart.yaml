apiVersion: v2
name: signpost
version: 1.0.0
appVersion: 1.0.0
description: Serves one line of text over HTTP.
kubeVersion: ">=1.30.0-0"
