{{- /* Helm never upgrades what is in crds/, so these are templates. Each is kept when the release is uninstalled. */}}
{{ .Files.Get "files/crds.yaml" }}
