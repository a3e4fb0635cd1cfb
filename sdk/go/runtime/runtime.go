// Package runtime has the plugin's config, the gateway's log, a clock and random bytes. It needs no grant.
package runtime

import (
	"cmp"
	"fmt"
	"time"

	"sandgate/internal/abi"
	"sandgate/internal/shape"
	"sandgate/internal/wit"
)

// Config gives the plugin's `config` table as a T: a struct, whose `default` tags apply, or a map.
func Config[T any]() (config T, err error) {
	if err = shape.Unmarshal([]byte(cmp.Or(abi.Call[string](wit.RuntimeConfig), "{}")), &config); err != nil {
		err = fmt.Errorf("the plugin's config is wrong: %w", err)
	}
	return config, err
}

// Level is how much a line of the log matters.
type Level uint8

const (
	Debug Level = iota
	Info
	Warn
	Error
)

// Log writes to the gateway's log under the plugin's name, as [fmt.Sprintf] formats it.
func Log(level Level, format string, values ...any) {
	abi.Call[abi.Unit](wit.RuntimeLog, min(level, Error), fmt.Sprintf(format, values...))
}

// Now gives the time, in UTC. [time.Now] reads the same clock.
func Now() time.Time {
	if !abi.Hosted {
		return time.Now().UTC()
	}
	return time.UnixMilli(int64(abi.Call[uint64](wit.RuntimeUnixMillis))).UTC()
}

// RandomBytes gives at most 1 MiB, from the same source as crypto/rand. Only that package works under `go test`.
func RandomBytes(count uint32) []byte {
	if !abi.Hosted {
		panic(wit.ErrNoHost())
	}
	return abi.Call[[]byte](wit.RuntimeRandomBytes, count)
}
