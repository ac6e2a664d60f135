package imageset

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
)

// An Operator is a catalog, and which parts of it to mirror.
type Operator struct {
	// Catalog is an image's reference, or "oci://" and the path of a layout.
	Catalog string `json:"catalog"`
	// TargetCatalog and TargetTag give the copy another path and another tag.
	TargetCatalog string `json:"targetCatalog"`
	TargetTag     string `json:"targetTag"`
	// Full takes every version, where otherwise only each channel's head is.
	Full     bool      `json:"full"`
	Packages []Package `json:"packages"`

	SkipDependencies            unsupported `json:"skipDependencies"`
	TargetCatalogSourceTemplate unsupported `json:"targetCatalogSourceTemplate"`

	At catalog.Position `json:"-"`
}

// A Package with no channels stands for all of its own.
type Package struct {
	Name           string    `json:"name"`
	DefaultChannel string    `json:"defaultChannel"`
	Channels       []Channel `json:"channels"`
	Versions
}

// A Channel is one of a package's.
type Channel struct {
	Name string `json:"name"`
	Versions
}

// Versions includes both of its ends. Either may be open.
type Versions struct {
	MinVersion string `json:"minVersion"`
	MaxVersion string `json:"maxVersion"`
}

// versionRange gives the range as a selector has it. It is empty if both ends are open.
func (v Versions) versionRange() string {
	var bounds []string
	if v.MinVersion != "" {
		bounds = append(bounds, ">="+v.MinVersion)
	}
	if v.MaxVersion != "" {
		bounds = append(bounds, "<="+v.MaxVersion)
	}
	return strings.Join(bounds, " ")
}

func (c *checker) checkOperator(o *Operator, path ...string) {
	o.At = c.document.Position(path...)
	if o.Catalog == "" {
		c.add(catalog.Error, "the entry names no catalog", "add: catalog: host/repository:tag", path...)
	}
	c.reportUnsupported("what a package needs always comes with it", append(path, "skipDependencies")...)
	c.reportUnsupported("edit the CatalogSource that is written", append(path, "targetCatalogSourceTemplate")...)

	for i, p := range o.Packages {
		at := slices.Concat(path, []string{"packages", strconv.Itoa(i)})
		c.checkVersions(p.Versions, at)
		for j, channel := range p.Channels {
			c.checkVersions(channel.Versions, slices.Concat(at, []string{"channels", strconv.Itoa(j)}))
		}
	}
}

func (c *checker) checkVersions(v Versions, path []string) {
	if v.versionRange() == "" {
		return
	}
	if _, err := catalog.ParsePin(v.versionRange()); err != nil {
		c.add(catalog.Error, "minVersion or maxVersion is unreadable: "+err.Error(), "write each as 1.2.3", path...)
	}
}

// IsWhole reports whether the catalog is to be copied as it is.
func (o Operator) IsWhole() bool { return o.Full && len(o.Packages) == 0 }

// Narrow returns the part of a catalog that is asked for, with what that depends on.
func (o Operator) Narrow(c *catalog.Catalog) (*catalog.Catalog, catalog.Findings, error) {
	selectors, err := o.selectors(c)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", o.At, err)
	}
	narrowed, findings, err := c.Filter(selectors...)
	if err != nil {
		return nil, findings, fmt.Errorf("%s: %w", o.At, err)
	}

	for _, wanted := range o.Packages {
		p := narrowed.Package(wanted.Name)
		if wanted.DefaultChannel == "" {
			continue
		}
		if p.Channel(wanted.DefaultChannel) == nil {
			const format = "%s: the defaultChannel of %s, %q, is not among those that are mirrored: %s"
			kept := strings.Join(p.ChannelNames(), ", ")
			return nil, findings, fmt.Errorf(format, o.At, p.Name, wanted.DefaultChannel, kept)
		}
		p.DefaultChannel = wanted.DefaultChannel
		// Filter has warned of the default channel that it chose.
		findings = slices.DeleteFunc(findings, func(f catalog.Finding) bool {
			return f.Package == p.Name && f.Bundle == ""
		})
	}
	return narrowed, findings, nil
}

// selectors gives a range every version in it, and anything else only its heads, unless Full is set.
func (o Operator) selectors(c *catalog.Catalog) ([]catalog.Selector, error) {
	var ranges, others []catalog.Selector
	for _, p := range o.Packages {
		channels := p.Channels
		if len(channels) == 0 {
			channels = []Channel{{}}
		}
		for _, channel := range channels {
			versions := strings.TrimSpace(p.versionRange() + " " + channel.versionRange())
			s := catalog.Selector{Package: p.Name, Channel: channel.Name, Versions: versions}
			if versions != "" || o.Full {
				ranges = append(ranges, s)
			} else {
				others = append(others, s)
			}
		}
	}
	if len(ranges) > 0 && len(others) == 0 {
		return ranges, nil
	}

	heads, err := c.HeadSelectors(others...)
	return append(ranges, heads...), err
}
