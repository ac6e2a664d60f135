package chart

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

// A schemaChecker holds values against the schemas of a chart and its dependencies, and reads nothing else.
type schemaChecker struct {
	warnings []string
}

func (s *schemaChecker) check(c *helmchart.Chart, values map[string]any) error {
	var faults []error
	if len(c.Schema) > 0 {
		faults = append(faults, s.checkOwn(c, values))
	}
	for _, dependency := range c.Dependencies() {
		if section, ok := values[dependency.Name()].(map[string]any); ok {
			faults = append(faults, s.check(dependency, section))
		}
	}
	return errors.Join(faults...)
}

func (s *schemaChecker) checkOwn(c *helmchart.Chart, values map[string]any) error {
	schema, err := s.compile(c)
	if err != nil {
		return fmt.Errorf("values.schema.json of %s: %w", c.Name(), err)
	}
	err = schema.Validate(values)
	if err == nil {
		return nil
	}
	// The first line only names the schema, and each of the others one fault.
	_, lines, _ := strings.Cut(err.Error(), "\n")
	var faults []string
	for line := range strings.Lines(lines) {
		faults = append(faults, strings.Trim(line, " -\n"))
	}
	return fmt.Errorf("the values do not fit the schema of %s: %s", c.Name(), strings.Join(faults, "; "))
}

func (s *schemaChecker) compile(c *helmchart.Chart) (*jsonschema.Schema, error) {
	const address = "file:///values.schema.json"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(c.Schema))
	if err != nil {
		return nil, err
	}

	identifiers := map[string]bool{"": true}
	eachSchema(document, func(schema map[string]any) {
		if identifier, ok := schema["$id"].(string); ok {
			identifiers[identifier] = true
		}
	})
	eachSchema(document, func(schema map[string]any) {
		reference, _ := schema["$ref"].(string)
		if target, _, _ := strings.Cut(reference, "#"); !identifiers[target] {
			delete(schema, "$ref")
			const format = "the schema of %s refers to %s, which is not read, so those values are not checked"
			s.warnings = append(s.warnings, fmt.Sprintf(format, c.Name(), target))
		}
	})
	slices.Sort(s.warnings)
	s.warnings = slices.Compact(s.warnings)

	compiler := jsonschema.NewCompiler()
	// The default loader reads files.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(address, document); err != nil {
		return nil, err
	}
	return compiler.Compile(address)
}

func eachSchema(value any, visit func(map[string]any)) {
	switch value := value.(type) {
	case map[string]any:
		visit(value)
		for _, member := range value {
			eachSchema(member, visit)
		}
	case []any:
		for _, item := range value {
			eachSchema(item, visit)
		}
	}
}
