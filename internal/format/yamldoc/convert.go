package yamldoc

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A converter writes the library's YAML nodes as canonical JSON.
type converter struct {
	*output
	aliasDepth int // how many aliases are being expanded
	expanded   int // roughly how many bytes aliases have added to the file
}

// document adds a document, unless it is empty.
func (c *converter) document(root *yaml.Node) error {
	if err := c.value(root, 0); err != nil {
		return err
	}
	c.endDocument(root.Line)
	return nil
}

// checkLimits is called on the way into a node. What an alias repeats counts toward maxExpansion.
func (c *converter) checkLimits(n *yaml.Node, depth int, aliased bool) error {
	const nodeCost = 32
	if aliased {
		c.expanded += nodeCost*(1+len(n.Content)) + len(n.Value)
	}

	if depth > maxDepth {
		fault := fmt.Sprintf("the document is nested more than %d levels deep", maxDepth)
		return faultAt(c.file, n.Line, fault, "look for an anchor that contains its own alias")
	}
	if c.expanded > maxExpansion {
		fault := fmt.Sprintf("the file's aliases expand to more than %d MiB", maxExpansion>>20)
		return faultAt(c.file, n.Line, fault, "look for anchors that repeat each other")
	}
	return nil
}

func (c *converter) value(n *yaml.Node, depth int) error {
	if err := c.checkLimits(n, depth, c.aliasDepth > 0); err != nil {
		return err
	}

	switch n.Kind {
	case yaml.AliasNode:
		c.aliasDepth++
		err := c.value(n.Alias, depth+1)
		c.aliasDepth--
		return err
	case yaml.MappingNode:
		return c.mapping(n, depth)
	case yaml.SequenceNode:
		return c.sequence(n, depth)
	default:
		c.scalar(n)
		return nil
	}
}

func (c *converter) sequence(n *yaml.Node, depth int) error {
	c.markLine(n.Line)
	c.addByte('[')
	for i, item := range n.Content {
		if i > 0 {
			c.addByte(',')
		}
		if err := c.value(item, depth+1); err != nil {
			return err
		}
	}
	c.addByte(']')
	return nil
}

func (c *converter) scalar(n *yaml.Node) {
	if literal, ok := jsonLiteral(n); ok {
		c.addLiteral(n.Line, literal, n.Value)
		return
	}
	c.addText(n.Line, []byte(n.Value))
}

// A member is a key of a mapping, with its value.
type member struct {
	key   string
	line  int
	value *yaml.Node
	// merged is set if a merge key ("<<") brought it in.
	merged bool
}

func (c *converter) mapping(n *yaml.Node, depth int) error {
	members, err := c.members(n, depth, false)
	if err != nil {
		return err
	}
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.key, b.key) })
	members = slices.CompactFunc(members, func(a, b member) bool { return a.key == b.key })

	c.markLine(n.Line)
	c.addByte('{')
	for i, m := range members {
		if i > 0 {
			c.addByte(',')
		}
		c.addText(m.line, []byte(m.key))
		c.addByte(':')

		value := m.value
		if m.merged {
			// As an alias, it counts toward maxExpansion.
			value = &yaml.Node{Kind: yaml.AliasNode, Alias: value, Line: m.line}
		}
		if err := c.value(value, depth+1); err != nil {
			return err
		}
	}
	c.addByte('}')
	return nil
}

// members lists a mapping's members in order of precedence. Of those with the same
// key, kubectl takes the last one written, and failing that the first one merged.
func (c *converter) members(n *yaml.Node, depth int, merged bool) ([]member, error) {
	members := make([]member, 0, len(n.Content)/2)
	var mergeSources []*yaml.Node
	for i := len(n.Content) - 2; i >= 0; i -= 2 {
		key := unalias(n.Content[i])
		value := n.Content[i+1]
		switch {
		case key.Kind != yaml.ScalarNode:
			return nil, faultAt(c.file, key.Line, "a key is a list or a mapping",
				`if this is a template's "{{ }}", render it first, or quote it`)
		case key.Tag == "!!merge" && unalias(value).Kind == yaml.SequenceNode:
			mergeSources = append(mergeSources, unalias(value).Content...)
		case key.Tag == "!!merge":
			mergeSources = append(mergeSources, value)
		default:
			members = append(members, member{
				key:    keyText(key),
				line:   key.Line,
				value:  value,
				merged: merged,
			})
		}
	}

	for _, source := range mergeSources {
		more, err := c.mergedMembers(unalias(source), depth)
		if err != nil {
			return nil, err
		}
		members = append(members, more...)
	}
	return members, nil
}

func (c *converter) mergedMembers(source *yaml.Node, depth int) ([]member, error) {
	if source.Kind != yaml.MappingNode {
		return nil, faultAt(c.file, source.Line, `"<<" merges something that is not a mapping`,
			"give it the alias of a mapping")
	}
	if err := c.checkLimits(source, depth, true); err != nil {
		return nil, err
	}
	return c.members(source, depth+1, true)
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// keyText returns a key as kubectl reads it, which for an unquoted yes is "true".
func keyText(key *yaml.Node) string {
	if literal, ok := jsonLiteral(key); ok {
		return literal
	}
	return key.Value
}
