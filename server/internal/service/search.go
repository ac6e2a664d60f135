package service

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

const (
	defaultPageSize = 50
	maxPageSize     = 500
	maxQueryLength  = 256
)

// ListPackages implements the service.
func (c *Catalog) ListPackages(
	ctx context.Context, request *catalogv1.ListPackagesRequest,
) (*catalogv1.ListPackagesResponse, error) {
	if len(request.GetQuery()) > maxQueryLength {
		return nil, invalid("query is longer than %d bytes", maxQueryLength)
	}
	if request.GetPageSize() < 0 {
		return nil, invalid("page_size is negative")
	}
	return answer(ctx, c.Holder, func(v *Version) (*catalogv1.ListPackagesResponse, error) {
		return v.listPackages(request)
	})
}

func (v *Version) listPackages(request *catalogv1.ListPackagesRequest) (*catalogv1.ListPackagesResponse, error) {
	token, err := readPageToken(request, v.Digest())
	if err != nil {
		return nil, err
	}
	searcher, err := v.searcher()
	if err != nil {
		return nil, err
	}
	found, err := searcher.Search(request)
	if err != nil {
		return nil, err
	}

	pageSize := int(min(cmp.Or(request.GetPageSize(), defaultPageSize), maxPageSize))
	total := len(found.Results)
	start := min(int(token.offset), total)
	end := min(start+pageSize, total)
	reply := &catalogv1.ListPackagesResponse{
		TotalSize:      int32(total),
		Offset:         int32(start),
		SuggestedQuery: found.Suggestion,
		Categories:     found.Categories,
		Kinds:          found.Kinds,
	}
	for _, result := range found.Results[start:end] {
		reply.Packages = append(reply.Packages, result.Summary)
		if match := result.Match(); match != nil {
			reply.Matches = append(reply.Matches, match)
		}
	}
	if end < total {
		reply.NextPageToken = token.at(end)
	}
	if start > 0 {
		reply.PreviousPageToken = token.at(max(0, start-pageSize))
	}
	return reply, nil
}

// A pageToken says where a page starts. Its checksums tie it to one search of one catalog.
type pageToken struct{ offset, searchSum, digestSum uint32 }

const pageTokenFormat = "%x.%x.%x"

// at returns the token for another page of the same search.
func (t pageToken) at(offset int) string {
	return fmt.Sprintf(pageTokenFormat, offset, t.searchSum, t.digestSum)
}

// readPageToken checks the request's token and returns it, or else the token of the first page.
func readPageToken(request *catalogv1.ListPackagesRequest, digest string) (pageToken, error) {
	search := fmt.Appendf(nil, "%q %q %q %d",
		request.GetQuery(), request.GetApi(), request.GetCategory(), request.GetKind())
	first := pageToken{
		searchSum: crc32.ChecksumIEEE(search),
		digestSum: crc32.ChecksumIEEE([]byte(digest)),
	}
	if request.GetPageToken() == "" {
		return first, nil
	}

	var given pageToken
	_, err := fmt.Sscanf(request.GetPageToken(), pageTokenFormat, &given.offset, &given.searchSum, &given.digestSum)
	if err != nil || given.searchSum != first.searchSum {
		return pageToken{}, invalid("page_token is not from a call with this query and these filters")
	}
	if given.digestSum != first.digestSum {
		return pageToken{}, status.Error(codes.Aborted, "the catalog has changed; start again from the first page")
	}
	return given, nil
}
