package chart

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	corev1 "k8s.io/api/core/v1"
)

// Installed is a release that Helm has deployed.
type Installed struct {
	Name                    string
	Revision                int
	ChartName, ChartVersion string
	// Values are the user's.
	Values json.RawMessage
	// Manifest has its objects and its hooks, as they were rendered.
	Manifest string
	Notes    string
	// Pending is the status of a later revision that Helm is still working on, or empty.
	Pending string
}

// storedRelease is the part of Helm's record that is read.
type storedRelease struct {
	Name    string
	Version int
	Info    struct{ Notes string }
	Chart   struct {
		Metadata struct{ Name, Version string }
	}
	Config   json.RawMessage
	Manifest string
	Hooks    []struct{ Manifest string }
}

// CheckReleaseName fails for a name that Helm refuses, since charts make the names of objects from it.
func CheckReleaseName(name string) error {
	if chartutil.ValidateReleaseName(name) != nil {
		return fmt.Errorf("the release name %q is not at most 53 lower-case letters, digits, dots and hyphens", name)
	}
	return nil
}

// ReadInstalled returns, by name, the last deployed revision of each release in some of Helm's Secrets.
func ReadInstalled(secrets []corev1.Secret) ([]Installed, error) {
	secrets = slices.SortedFunc(slices.Values(secrets), func(a, b corev1.Secret) int {
		return cmp.Or(cmp.Compare(a.Labels["name"], b.Labels["name"]), cmp.Compare(revisionOf(b), revisionOf(a)))
	})

	var releases []Installed
	pending := map[string]string{}
	isRead := map[string]bool{}
	for _, secret := range secrets {
		name := secret.Labels["name"]
		status := secret.Labels["status"]
		switch {
		case isRead[name] || secret.Type != "helm.sh/release.v1":
		case strings.HasPrefix(status, "pending-") || status == "uninstalling":
			pending[name] = status
		case status == "deployed":
			release, err := decodeRelease(secret.Data["release"])
			if err != nil {
				return nil, fmt.Errorf("the release in Secret %s is unreadable: %w", secret.Name, err)
			}
			release.Pending = pending[name]
			releases = append(releases, release)
			isRead[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		if !isRead[name] {
			releases = append(releases, Installed{Name: name, Pending: pending[name]})
		}
	}
	return releases, nil
}

// revisionOf is zero for a Secret that has lost its label.
func revisionOf(secret corev1.Secret) int {
	number, _ := strconv.Atoi(secret.Labels["version"])
	return number
}

func decodeRelease(encoded []byte) (Installed, error) {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
	if err != nil {
		return Installed{}, err
	}
	var stored storedRelease
	if err := json.NewDecoder(io.LimitReader(unzipped, maxOutput)).Decode(&stored); err != nil {
		return Installed{}, err
	}

	documents := []string{stored.Manifest}
	for _, hook := range stored.Hooks {
		documents = append(documents, hook.Manifest)
	}
	return Installed{
		Name:         stored.Name,
		Revision:     stored.Version,
		ChartName:    stored.Chart.Metadata.Name,
		ChartVersion: stored.Chart.Metadata.Version,
		Values:       stored.Config,
		Manifest:     "---\n" + strings.Join(documents, "\n---\n"),
		Notes:        strings.TrimSpace(stored.Info.Notes),
	}, nil
}
