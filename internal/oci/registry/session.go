package registry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Session returns a client for one job with many requests. It greets each registry once, and logs in once for
// each repository. So it does not notice a changed login, and is not for a process that goes on running.
func (c *Client) Session(ctx context.Context) (*Client, error) {
	session := *c
	session.transport = &greetOnce{RoundTripper: c.transport}

	var err error
	session.puller, err = remote.NewPuller(session.Remote(ctx)...)
	if err != nil {
		return nil, err
	}
	return &session, nil
}

// greetOnce remembers how each registry answers the request by which the library learns how to log in.
// So a silent registry costs one wait, and not one for each image.
type greetOnce struct {
	http.RoundTripper
	greetings sync.Map
}

type greeting struct {
	status int
	header http.Header
	err    error
}

func (t *greetOnce) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Path != "/v2/" {
		return t.RoundTripper.RoundTrip(request)
	}
	if stored, ok := t.greetings.Load(request.URL.String()); ok {
		known := stored.(greeting)
		if known.err != nil {
			return nil, known.err
		}
		body := io.NopCloser(strings.NewReader(""))
		return &http.Response{StatusCode: known.status, Header: known.header.Clone(), Body: body, Request: request}, nil
	}

	response, err := t.RoundTripper.RoundTrip(request)
	switch {
	case errors.Is(err, errSilent), err != nil && speaksPlainHTTP(err):
		t.greetings.Store(request.URL.String(), greeting{err: err})
	case err == nil && (response.StatusCode == http.StatusOK || response.StatusCode == http.StatusUnauthorized):
		t.greetings.Store(request.URL.String(), greeting{status: response.StatusCode, header: response.Header.Clone()})
	}
	return response, err
}
