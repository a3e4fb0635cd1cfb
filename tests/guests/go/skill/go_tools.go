// What only Go has: struct tags, goroutines, a collector and net/http.

package main

import (
	"bytes"
	secure "crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	nethttp "net/http"
	goruntime "runtime"
	"strings"
	"sync"
	"time"

	"sandgate/http"
	_ "sandgate/nethttp"
	"sandgate/runtime"
	"sandgate/skill"
	"sandgate/task"
)

type chain struct {
	Next *chain `json:"next"`
}

func take[In any](In) (any, error) { return nil, nil }

func init() {
	skill.Add(skill.Tool{Name: "order", Idempotent: true}, func(in order) (order, error) { return in, nil })
	add("use_journal", useJournal)
	add("use_goroutines", useGoroutines)
	add("use_net_http", useNetHTTP)
	add("use_zone", useZone)
	add("return_bad_text", func(none) (string, error) { return "a\xffb", nil })
	add("return_channel", func(none) (chan int, error) { return make(chan int), nil })
	add("crash_aside", func(none) (any, error) {
		go explode()
		select {}
	})
	switch must(runtime.Config[object]())["mistake"] {
	case "twice":
		add("echo", take[none])
	case "scalar":
		add("wrong", take[string])
	case "recursive":
		add("wrong", take[chain])
	case "function":
		add("wrong", take[struct{ Then func() }])
	case "unexported":
		add("wrong", take[struct{ text string }])
	case "tag":
		add("wrong", take[struct {
			Count int `default:"many"`
		}])
	}
}

type line struct {
	Item  string  `json:"item" description:"What to buy."`
	Count int     `json:"count" minimum:"1"`
	Size  *string `json:"size" enum:"small,large"`
	Unit  string  `json:"unit" default:"box"`
}

type address struct {
	City  string `json:"city"`
	Floor uint8  `json:"floor,omitempty"`
}

type order struct {
	Lines []line `json:"lines" minItems:"1"`
	address
	Spot   [2]float64      `json:"spot"`
	Notes  map[string]bool `json:"notes"`
	Day    time.Time       `json:"day"`
	Speed  string          `json:"speed" enum:"slow,fast" default:"slow"`
	Coupon *string         `json:"coupon"`
	Serial big.Int         `json:"serial,omitzero"`
	Secret string          `json:"-"`
}

var garbage []byte

// draw has all that could differ in a replay. The collector runs first, since it reads the clock too.
func draw() []string {
	for range 200 {
		garbage = make([]byte, 100_000)
	}
	var order []int
	for key := range map[int]bool{1: true, 2: true, 3: true, 4: true, 5: true, 6: true, 7: true, 8: true, 9: true} {
		order = append(order, key)
	}
	woken := make(chan int)
	for i := range 8 {
		time.AfterFunc(time.Duration(i%2)*time.Millisecond, func() { woken <- i })
	}
	for range 8 {
		order = append(order, <-woken)
	}
	return []string{
		fmt.Sprint(time.Now().UnixNano()), fmt.Sprint(runtime.Now().UnixMilli()),
		fmt.Sprint(order), fmt.Sprint(rand.Uint64()), secure.Text(), hex.EncodeToString(runtime.RandomBytes(8)),
	}
}

func useJournal(in withURL) (object, error) {
	before := draw()
	must(http.Post(in.URL+"/before", before))
	answer := must(task.Ask[string]("Go on?"))
	after := draw()
	must(http.Post(in.URL+"/after", after))
	return object{"before": before, "answer": answer, "after": after}, nil
}

// useGoroutines sends bodies of many sizes to a server that gives them back, while the collector runs.
func useGoroutines(in withURL) (object, error) {
	var group sync.WaitGroup
	intact := 0
	for i := range 6 {
		group.Add(1)
		go func() {
			defer group.Done()
			for size := 1; size < 2<<20; size *= 11 {
				body := bytes.Repeat([]byte{byte('a' + i)}, size+i)
				response := must(http.Send(http.Request{Method: "POST", URL: in.URL, Body: body}))
				goruntime.Gosched()
				if bytes.Equal(response.Body, body) {
					intact++
				}
			}
		}()
	}
	group.Wait()
	var stats goruntime.MemStats
	goruntime.ReadMemStats(&stats)
	return object{"intact": intact, "collected": stats.NumGC > 0}, nil
}

func useNetHTTP(in withURL) ([]string, error) {
	client := nethttp.Client{Timeout: time.Minute}
	response, err := client.Post(in.URL, "text/plain", strings.NewReader("hello"))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return []string{response.Status, response.Header.Get("X-Reply"), string(must(io.ReadAll(response.Body)))}, nil
}

func useZone(none) (string, error) {
	return time.Date(2030, 7, 1, 12, 0, 0, 0, time.UTC).In(must(time.LoadLocation("Europe/Berlin"))).Format(time.RFC3339), nil
}
