package main

import "testing"

func TestCountWords(t *testing.T) {
	if count, err := countWords(countInput{Text: "one two three"}); count != "3" || err != nil {
		t.Errorf("got %q, %v", count, err)
	}
}
