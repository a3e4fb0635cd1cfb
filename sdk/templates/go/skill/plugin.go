package main

import (
	"strconv"
	"strings"

	"sandgate/skill"
)

func init() {
	skill.Add(skill.Tool{Name: "count_words", Description: "Counts the words in a text.", ReadOnly: true}, countWords)
}

type countInput struct {
	Text string `json:"text" description:"The text to count."`
}

func countWords(in countInput) (string, error) {
	return strconv.Itoa(len(strings.Fields(in.Text))), nil
}

// Go needs a main, but the gateway runs only init.
func main() {}
