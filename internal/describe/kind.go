package describe

import (
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// kinds says what a bundle is. One that is nothing else counts as an operator.
func kinds(b *catalog.Bundle, described *catalogv1.Bundle) []catalogv1.PackageKind {
	_, hasCSV := b.CSV()
	isOperator := hasCSV || len(described.ProvidedApis) > 0
	isRuntimeClass := described.RuntimeClasses != nil
	isScheduler := described.Scheduler != nil
	isChart := described.Chart != nil
	isNothingElse := !isRuntimeClass && !isScheduler && !isChart

	var found []catalogv1.PackageKind
	if isOperator || isNothingElse {
		found = append(found, catalogv1.PackageKind_PACKAGE_KIND_OPERATOR)
	}
	if isRuntimeClass {
		found = append(found, catalogv1.PackageKind_PACKAGE_KIND_RUNTIME_CLASS)
	}
	if isScheduler {
		found = append(found, catalogv1.PackageKind_PACKAGE_KIND_SCHEDULER)
	}
	if isChart {
		found = append(found, catalogv1.PackageKind_PACKAGE_KIND_CHART)
	}
	return found
}

// KindName words a kind of package, as in "runtime class".
func KindName(kind catalogv1.PackageKind) string {
	name := strings.TrimPrefix(kind.String(), "PACKAGE_KIND_")
	return strings.ToLower(strings.ReplaceAll(name, "_", " "))
}

var withoutSeparators = strings.NewReplacer(" ", "", "-", "")

// ParseKind undoes [KindName]. It also takes a hyphen, or nothing, for the space. An empty name means any kind.
func ParseKind(name string) (catalogv1.PackageKind, bool) {
	wanted := withoutSeparators.Replace(name)
	for number := range catalogv1.PackageKind_name {
		kind := catalogv1.PackageKind(number)
		if strings.EqualFold(withoutSeparators.Replace(KindName(kind)), wanted) {
			return kind, true
		}
	}
	return catalogv1.PackageKind_PACKAGE_KIND_UNSPECIFIED, name == ""
}
