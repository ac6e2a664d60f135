package catalog

// Salvage returns what is left once the subject of every error is left out: the
// bundle if the error names one, else its package or custom document. The result
// is valid. The findings are those errors, and warnings for what changed around them.
func (c *Catalog) Salvage() (*Catalog, Findings) {
	var findings Findings
	// Leaving one thing out can break another, so this goes on until no error is left.
	unchecked := c
	for {
		faults := unchecked.Validate().errors()
		if len(faults) == 0 {
			return c, findings
		}
		findings = append(findings, faults...)
		c, unchecked = c.leaveOut(faults, &findings)
	}
}

// leaveOut returns the catalog without the subjects of the faults, and apart from it the packages that have changed.
func (c *Catalog) leaveOut(faults Findings, findings *Findings) (rest, changed *Catalog) {
	byPackage := map[string]Findings{}
	for _, f := range faults {
		byPackage[f.Package] = append(byPackage[f.Package], f)
	}

	rest = &Catalog{Blobs: without(c.Blobs, Blob.unservable)}
	changed = &Catalog{}
	for _, p := range c.Packages {
		if len(byPackage[p.Name]) == 0 {
			rest.Packages = append(rest.Packages, p)
			continue
		}
		if salvaged := p.salvage(byPackage[p.Name], findings); salvaged != nil {
			rest.Packages = append(rest.Packages, salvaged)
			changed.Packages = append(changed.Packages, salvaged)
		}
	}
	return rest, changed
}

// salvage returns the package without the bundles that its faults name. It returns nil if nothing is left,
// or if a fault is about the package as a whole.
func (p *Package) salvage(faults Findings, findings *Findings) *Package {
	broken := map[string]bool{}
	for _, f := range faults {
		if f.Bundle == "" {
			return nil
		}
		broken[f.Bundle] = true
	}
	return p.restrict(func(_ *Channel, name string) bool { return !broken[name] }, findings)
}
