// Package must is for calls that can fail only through a mistake in the caller:
// a test's own setting up, or a constructor with fixed options.
package must

// Do panics if there is an error.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Get is [Do] for a call with a result.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}
