package manual

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/reference"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

var update = flag.Bool("update", false, "rewrite the pages in docs/reference")

func checkPage(t *testing.T, page *reference.Page, name string) {
	t.Helper()
	page.Check(t, fixture.Root(t, "docs", "reference", name), *update)
}

// filesIn returns the files below a directory of the repository that end in a suffix, by their paths from its top.
func filesIn(t *testing.T, dir, suffix string) []string {
	var files []string
	must.Do(fs.WalkDir(os.DirFS(fixture.Root(t)), dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if path.Base(name) == "testdata" {
			return fs.SkipDir
		}
		if !entry.IsDir() && strings.HasSuffix(name, suffix) {
			files = append(files, name)
		}
		return nil
	}))
	return files
}

func parseFile(t *testing.T, name string) *ast.File {
	const mode = parser.ParseComments | parser.SkipObjectResolution
	return must.Get(parser.ParseFile(token.NewFileSet(), fixture.Root(t, name), nil, mode))
}

// parseProduct parses the Go files below a directory, except its tests.
func parseProduct(t *testing.T, dir string) []*ast.File {
	var files []*ast.File
	for _, name := range filesIn(t, dir, ".go") {
		if !strings.HasSuffix(name, "_test.go") {
			files = append(files, parseFile(t, name))
		}
	}
	return files
}

// A call is one of a function or a method.
type call struct {
	*ast.CallExpr
	// name is the function's, without its package or receiver.
	name string
}

func callsIn(files ...*ast.File) []call {
	var calls []call
	for _, file := range files {
		for node := range ast.Preorder(file) {
			expression, isCall := node.(*ast.CallExpr)
			if !isCall {
				continue
			}
			switch function := expression.Fun.(type) {
			case *ast.Ident:
				calls = append(calls, call{expression, function.Name})
			case *ast.SelectorExpr:
				calls = append(calls, call{expression, function.Sel.Name})
			}
		}
	}
	return calls
}

// stringsIn returns the string literals in some expressions, in order.
func stringsIn(expressions ...ast.Expr) []string {
	var texts []string
	for _, expression := range expressions {
		for node := range ast.Preorder(expression) {
			literal, isLiteral := node.(*ast.BasicLit)
			if isLiteral && literal.Kind == token.STRING {
				texts = append(texts, must.Get(strconv.Unquote(literal.Value)))
			}
		}
	}
	return texts
}
