// Package kv is the plugin's own storage, granted with `allow.kv`: the only thing that outlives a call.
// Values are JSON.
package kv

import (
	"iter"

	"sandgate/internal/abi"
	"sandgate/internal/shape"
	"sandgate/internal/wit"
)

const page uint32 = 256

// Get gives the key's value, and whether there is one.
func Get[T any](key string) (value T, found bool, err error) {
	stored, found, err := GetBytes(key)
	if found {
		err = shape.Unmarshal(stored, &value)
	}
	return value, found, err
}

// Set stores a value as JSON.
func Set(key string, value any) error {
	text, err := shape.Marshal(value)
	if err != nil {
		return err
	}
	return SetBytes(key, text)
}

// Update stores and returns what `change` makes of the key's value, or of the zero T if there is none.
// If another call writes the key meanwhile, `change` runs again.
func Update[T any](key string, change func(T) (T, error)) (T, error) {
	for {
		var value T
		stored, err := wit.Try[*[]byte](nil, wit.KVGet, key)
		if stored != nil {
			err = shape.Unmarshal(*stored, &value)
		}
		if err != nil {
			return value, err
		}
		if value, err = change(value); err != nil {
			return value, err
		}
		var l wit.Lowering
		if wrote, err := wit.Try[bool](&l, wit.KVSwap, key, stored, []byte(l.JSON(value))); wrote || err != nil {
			return value, err
		}
	}
}

// Remove does nothing if there is no such key.
func Remove(key string) error {
	_, err := wit.Try[abi.Unit](nil, wit.KVRemove, key)
	return err
}

// Keys yields the keys that start with a prefix, in order. An error is the last thing that it yields.
func Keys(prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		var after *string
		for {
			keys, err := wit.Try[[]string](nil, wit.KVKeys, prefix, after, page)
			if err != nil {
				yield("", err)
			}
			if len(keys) == 0 {
				return
			}
			for _, key := range keys {
				if !yield(key, nil) {
					return
				}
			}
			after = &keys[len(keys)-1]
		}
	}
}

// GetBytes gives the key's value as it is stored, and whether there is one.
func GetBytes(key string) (value []byte, found bool, err error) {
	stored, err := wit.Try[*[]byte](nil, wit.KVGet, key)
	if stored == nil {
		return nil, false, err
	}
	return *stored, true, nil
}

// SetBytes stores bytes as they are.
func SetBytes(key string, value []byte) error {
	_, err := wit.Try[abi.Unit](nil, wit.KVSet, key, value)
	return err
}
