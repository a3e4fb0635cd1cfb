// Package nethttp sends the requests of net/http through the gateway, under `allow.http`.
// Importing it is enough for [http.Get], and for any client with no transport of its own:
//
//	import _ "sandgate/nethttp"
//
// net/http more than doubles a plugin's size, so prefer [sandgate/http] for requests of your own.
package nethttp

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"time"

	host "sandgate/http"
	"sandgate/internal/abi"
)

func init() {
	if abi.Hosted {
		http.DefaultTransport = Transport{}
	}
}

// Transport is an [http.RoundTripper]. It streams neither body, and the gateway follows redirects itself.
type Transport struct{}

// RoundTrip sends one request.
func (Transport) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	sent := host.Request{Method: request.Method, URL: request.URL.String(), Header: host.Header(request.Header)}
	if request.Body != nil {
		defer request.Body.Close()
		if sent.Body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	if deadline, ok := request.Context().Deadline(); ok {
		sent.Timeout = max(time.Until(deadline), time.Millisecond)
	}
	got, err := host.Send(sent)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	for name, values := range got.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", got.Status, http.StatusText(got.Status)),
		StatusCode:    got.Status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		Body:          io.NopCloser(bytes.NewReader(got.Body)),
		ContentLength: int64(len(got.Body)),
		Request:       request,
	}, nil
}
