package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// maxConstraintSize is OLM's limit on the value of an olm.constraint.
const maxConstraintSize = 128 << 10

// A Requirement is a condition that one other bundle must meet. Exactly one of
// its conditions is set.
type Requirement struct {
	// Package asks for a version of that package within Range.
	Package string
	Range   Range
	API     *GVK
	Label   string
	// RuntimeClass and Scheduler ask for the one of that name.
	RuntimeClass, Scheduler string
	// CEL is a rule over the other bundle's properties.
	CEL string
	// All, Any and Not ask for one bundle that meets every part, some part or no part.
	All, Any, Not []Requirement
	// Message is what the author wants said when the requirement is not met.
	Message string
}

// Requirements returns what the bundle needs of other bundles, in the order of
// its properties. An unreadable one is an error, never left out.
func (b *Bundle) Requirements() ([]Requirement, error) {
	var requirements []Requirement
	for _, p := range b.Properties {
		requirement, ok, err := p.Requirement()
		if err != nil {
			return nil, err
		}
		if ok {
			requirements = append(requirements, requirement)
		}
	}
	return requirements, nil
}

// Requirement reads the property as a requirement. ok is false if its type is not one.
func (p Property) Requirement() (requirement Requirement, ok bool, err error) {
	switch p.Type {
	case TypePackageRequired:
		var value PackageRange
		if err = json.Unmarshal(p.Value, &value); err == nil {
			requirement, err = requirePackage(value)
		}
	case TypeGVKRequired:
		var value GVK
		if err = json.Unmarshal(p.Value, &value); err == nil {
			requirement, err = requireAPI(value)
		}
	case TypeLabelRequired:
		requirement.Label, err = requiredName(p.Value, "label", func(l Label) string { return l.Label })
	case TypeRuntimeClassRequired:
		requirement.RuntimeClass, err = requiredName(p.Value, "name", func(c RuntimeClass) string { return c.Name })
	case TypeSchedulerRequired:
		requirement.Scheduler, err = requiredName(p.Value, "name", func(s Scheduler) string { return s.Name })
	case TypeConstraint:
		requirement, err = parseConstraint(p.Value)
	default:
		return Requirement{}, false, nil
	}
	if err != nil {
		return Requirement{}, true, fmt.Errorf("unreadable %s: %w", p.Type, err)
	}
	return requirement, true, nil
}

// String words the requirement to follow "needs", as in "queue >=3.0.0".
func (r Requirement) String() string {
	switch {
	case r.Package != "" && r.Range.String() == ">=0.0.0":
		return r.Package
	case r.Package != "":
		return r.Package + " " + r.Range.String()
	case r.API != nil:
		return "the API " + r.API.String()
	case r.Label != "":
		return fmt.Sprintf("the label %q", r.Label)
	case r.RuntimeClass != "":
		return fmt.Sprintf("the runtime class %q", r.RuntimeClass)
	case r.Scheduler != "":
		return fmt.Sprintf("the scheduler %q", r.Scheduler)
	case r.All != nil:
		return describeParts("all", r.All)
	case r.Any != nil:
		return describeParts("any", r.Any)
	case r.Not != nil:
		return describeParts("none", r.Not)
	default:
		return fmt.Sprintf("a bundle that passes the rule `%s`", r.CEL)
	}
}

func describeParts(quantifier string, parts []Requirement) string {
	words := make([]string, len(parts))
	for i, part := range parts {
		words[i] = part.String()
	}
	return quantifier + " of (" + strings.Join(words, ", ") + ")"
}

func requiredName[V Label | RuntimeClass | Scheduler](data []byte, key string, nameOf func(V) string) (string, error) {
	var value V
	if err := json.Unmarshal(data, &value); err != nil {
		return "", err
	}
	if nameOf(value) == "" {
		return "", errors.New("it has no " + key)
	}
	return nameOf(value), nil
}

func requirePackage(value PackageRange) (Requirement, error) {
	if value.PackageName == "" {
		return Requirement{}, errors.New("it has no packageName")
	}
	versions, err := ParseRange(value.VersionRange)
	return Requirement{Package: value.PackageName, Range: versions}, err
}

func requireAPI(value GVK) (Requirement, error) {
	if value.Kind == "" || value.Version == "" {
		return Requirement{}, errors.New("it needs a group, a version and a kind")
	}
	return Requirement{API: &value}, nil
}

// constraint is the stored form of an olm.constraint.
type constraint struct {
	FailureMessage string              `json:"failureMessage,omitempty"`
	GVK            *GVK                `json:"gvk,omitempty"`
	Package        *PackageRange       `json:"package,omitempty"`
	All            *compoundConstraint `json:"all,omitempty"`
	Any            *compoundConstraint `json:"any,omitempty"`
	Not            *compoundConstraint `json:"not,omitempty"`
	CEL            *struct {
		Rule string `json:"rule"`
	} `json:"cel,omitempty"`
}

type compoundConstraint struct {
	Constraints []constraint `json:"constraints"`
}

func parseConstraint(value []byte) (Requirement, error) {
	if len(value) > maxConstraintSize {
		return Requirement{}, fmt.Errorf("it is larger than %d KiB", maxConstraintSize>>10)
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.DisallowUnknownFields()
	var c constraint
	if err := decoder.Decode(&c); err != nil {
		return Requirement{}, err
	}
	return c.requirement()
}

// requirement takes the conditions in OLM's order, in case several are set.
func (c constraint) requirement() (r Requirement, err error) {
	switch {
	case c.GVK != nil:
		r, err = requireAPI(*c.GVK)
	case c.Package != nil:
		r, err = requirePackage(*c.Package)
	case c.All != nil:
		r.All, err = c.All.requirements()
	case c.Any != nil:
		r.Any, err = c.Any.requirements()
	case c.Not != nil:
		r.Not, err = c.Not.requirements()
	case c.CEL != nil && c.CEL.Rule != "":
		r.CEL = c.CEL.Rule
	default:
		err = errors.New("it has none of gvk, package, all, any, not and cel")
	}
	r.Message = c.FailureMessage
	return r, err
}

func (c compoundConstraint) requirements() ([]Requirement, error) {
	if len(c.Constraints) == 0 {
		return nil, errors.New("a list of constraints is empty")
	}
	parts := make([]Requirement, len(c.Constraints))
	for i, part := range c.Constraints {
		var err error
		if parts[i], err = part.requirement(); err != nil {
			return nil, err
		}
	}
	return parts, nil
}
