package search

import (
	"maps"
	"slices"
	"strings"

	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// filter keeps the results of the request's kind and category. Each is counted with only the other applied.
func (f *Found) filter(results []*Result, request *catalogv1.ListPackagesRequest) {
	kind := request.GetKind()
	anyKind := kind == catalogv1.PackageKind_PACKAGE_KIND_UNSPECIFIED
	isWanted := func(category string) bool { return strings.EqualFold(category, request.GetCategory()) }

	var ofKind, inCategory []*catalogv1.PackageSummary
	for _, r := range results {
		isOfKind := anyKind || slices.Contains(r.Summary.GetKinds(), kind)
		isInCategory := request.GetCategory() == "" || slices.ContainsFunc(r.Summary.GetCategories(), isWanted)
		if isOfKind {
			ofKind = append(ofKind, r.Summary)
		}
		if isInCategory {
			inCategory = append(inCategory, r.Summary)
		}
		if isOfKind && isInCategory {
			f.Results = append(f.Results, r)
		}
	}
	f.Categories = CountCategories(ofKind)
	f.Kinds = CountKinds(inCategory)
}

// CountCategories returns those of some packages, sorted. Spellings that differ only by case are one, as in a filter.
func CountCategories(summaries []*catalogv1.PackageSummary) []*catalogv1.CategoryCount {
	counts := map[string]*catalogv1.CategoryCount{}
	lastCounted := map[string]*catalogv1.PackageSummary{}
	for _, s := range summaries {
		for _, category := range s.GetCategories() {
			key := strings.ToLower(category)
			if counts[key] == nil {
				counts[key] = &catalogv1.CategoryCount{Category: category}
			}
			if lastCounted[key] != s {
				counts[key].PackageCount++
			}
			lastCounted[key] = s
		}
	}

	var sorted []*catalogv1.CategoryCount
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		sorted = append(sorted, counts[key])
	}
	return sorted
}

// CountKinds returns those of some packages, sorted.
func CountKinds(summaries []*catalogv1.PackageSummary) []*catalogv1.KindCount {
	counts := map[catalogv1.PackageKind]int32{}
	for _, s := range summaries {
		for _, kind := range s.GetKinds() {
			counts[kind]++
		}
	}

	var sorted []*catalogv1.KindCount
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		sorted = append(sorted, &catalogv1.KindCount{Kind: kind, PackageCount: counts[kind]})
	}
	return sorted
}
