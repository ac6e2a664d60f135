package service

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/internal/spelling"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

const (
	defaultPageSize = 50
	maxPageSize     = 500
	maxQueryLength  = 256
	// A page token holds an offset, and checksums of the request and of the catalog's digest.
	tokenFormat = "%x.%x.%x"
)

// ListPackages implements the service.
func (c *Catalog) ListPackages(ctx context.Context, request *catalogv1.ListPackagesRequest) (*catalogv1.ListPackagesResponse, error) {
	switch {
	case len(request.GetQuery()) > maxQueryLength:
		return nil, invalid("query is longer than %d bytes", maxQueryLength)
	case request.GetPageSize() < 0:
		return nil, invalid("page_size is negative")
	}
	return answer(ctx, c.Holder, func(v *Version) (*catalogv1.ListPackagesResponse, error) {
		question := crc32.ChecksumIEEE(fmt.Appendf(nil, "%q %q %q %d", request.GetQuery(), request.GetApi(), request.GetCategory(), request.GetKind()))
		digest := crc32.ChecksumIEEE([]byte(v.Digest()))
		var offset, askedQuestion, askedDigest uint32
		if token := request.GetPageToken(); token != "" {
			if _, err := fmt.Sscanf(token, tokenFormat, &offset, &askedQuestion, &askedDigest); err != nil || askedQuestion != question {
				return nil, invalid("page_token is not from a call with this query and these filters")
			}
			if askedDigest != digest {
				return nil, status.Error(codes.Aborted, "the catalog has changed; start again from the first page")
			}
		}
		found, err := v.Search(request.GetQuery())
		if err != nil {
			return nil, err
		}
		reply := &catalogv1.ListPackagesResponse{}
		if len(found) == 0 {
			reply.SuggestedQuery = v.suggest(request.GetQuery())
		}
		found = slices.DeleteFunc(found, func(s *catalogv1.PackageSummary) bool { return !passes(s, request) })
		start := min(int(offset), len(found))
		end := min(start+int(min(cmp.Or(request.GetPageSize(), defaultPageSize), maxPageSize)), len(found))
		if reply.Packages, reply.TotalSize = found[start:end], int32(len(found)); end < len(found) {
			reply.NextPageToken = fmt.Sprintf(tokenFormat, end, question, digest)
		}
		return reply, nil
	})
}

func (v *Version) suggest(query string) string {
	summaries, _ := v.Summaries()
	var names []string
	for _, s := range summaries {
		names = append(names, strings.TrimSuffix(s.GetName(), "-operator"))
	}
	near, _ := spelling.Nearest(query, names)
	return near
}

func passes(s *catalogv1.PackageSummary, request *catalogv1.ListPackagesRequest) bool {
	provides := func(api *catalogv1.Api) bool {
		group, kind := api.GetGroup(), api.GetKind()
		return containsFold([]string{kind, group, group + "/" + kind, group + "/" + api.GetVersion() + "/" + kind}, request.GetApi())
	}
	return (request.GetKind() == 0 || slices.Contains(s.GetKinds(), request.GetKind())) &&
		(request.GetCategory() == "" || containsFold(s.GetCategories(), request.GetCategory())) &&
		(request.GetApi() == "" || slices.ContainsFunc(s.GetProvidedApis(), provides))
}

func containsFold(list []string, want string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, want) })
}
