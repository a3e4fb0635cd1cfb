// Package http sends requests to the origins that were granted with `allow.http`. The host adds the operator's secrets.
//
// A plugin has no sockets. For a library that needs net/http, see [sandgate/nethttp].
package http

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"sandgate/internal/shape"
	"sandgate/internal/wit"
)

// Header holds the values of each header.
type Header map[string][]string

// Get gives the values of a header, named in any case, joined by commas.
func (h Header) Get(name string) string {
	var values []string
	for _, each := range h.pairs() {
		if strings.EqualFold(each.Name, name) {
			values = append(values, each.Value)
		}
	}
	return strings.Join(values, ", ")
}

type pair struct{ Name, Value string }

func (h Header) pairs() (pairs []pair) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[name] {
			pairs = append(pairs, pair{strings.ToLower(name), value})
		}
	}
	return pairs
}

// Request needs only its URL.
type Request struct {
	// Method is GET if empty.
	Method string
	URL    string
	// Query is added to that of the URL.
	Query  url.Values
	Header Header
	Body   []byte
	// JSON, unless nil, is sent as the body.
	JSON    any
	Timeout time.Duration
}

// Response has its headers' names in lower case.
type Response struct {
	Status int
	Header Header
	Body   []byte
}

// OK is whether the status is 2xx. No status is an error.
func (r Response) OK() bool { return r.Status/100 == 2 }

// Decode fills what `into` points to from the body's JSON.
func (r Response) Decode(into any) error { return shape.Unmarshal(r.Body, into) }

// Get sends a GET request.
func Get(url string) (Response, error) { return Send(Request{URL: url}) }

// Post sends a value as JSON in a POST request.
func Post(url string, value any) (Response, error) {
	return Send(Request{Method: "POST", URL: url, JSON: value})
}

// Send sends a request and reads the whole response.
func Send(r Request) (Response, error) {
	var l wit.Lowering
	headers := r.Header.pairs()
	if r.JSON != nil {
		r.Body = []byte(l.JSON(r.JSON))
		if r.Header.Get("content-type") == "" {
			headers = append(headers, pair{"content-type", "application/json"})
		}
	}
	if len(r.Query) > 0 {
		address, _, _ := strings.Cut(r.URL, "#")
		path, query, _ := strings.Cut(address, "?")
		r.URL = path + "?" + strings.TrimPrefix(query+"&"+r.Query.Encode(), "&")
	}
	lowered := request{cmp.Or(r.Method, "GET"), r.URL, headers, r.Body, wit.Millis(r.Timeout), nil}
	got, err := wit.Try[response](&l, wit.HTTPSend, lowered)
	header := Header{}
	for _, each := range got.Headers {
		name := strings.ToLower(each.Name)
		header[name] = append(header[name], each.Value)
	}
	return Response{int(got.Status), header, got.Body}, err
}

type request struct {
	Method, URL string
	Headers     []pair
	Body        []byte
	Timeout     *uint64
	Extra       *string
}

type response struct {
	Status  uint16
	Headers []pair
	Body    []byte
}
