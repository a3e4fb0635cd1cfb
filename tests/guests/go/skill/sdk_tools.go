// Uses every function of the SDK. The guests in the other languages give the same results.

package main

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/url"
	"strconv"
	"time"

	"sandgate"
	"sandgate/a2a"
	"sandgate/http"
	"sandgate/kv"
	"sandgate/llm"
	"sandgate/mcp"
	"sandgate/runtime"
	"sandgate/skill"
	"sandgate/task"
	"sandgate/tools"
)

type (
	object  = sandgate.Object
	none    struct{}
	withURL struct {
		URL string `json:"url"`
	}
	withText struct {
		Text string `json:"text"`
	}
)

func add[In, Out any](name string, function func(In) (Out, error)) {
	skill.Add(skill.Tool{Name: name}, function)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func init() {
	skill.Add(skill.Tool{Name: "echo", Description: "Gives the text back.", ReadOnly: true},
		func(in withText) (string, error) { return in.Text, nil })
	add("use_tools", useTools)
	add("use_mcp", useMCP)
	add("use_a2a", useA2A)
	add("use_llm", useLLM)
	add("use_task", useTask)
	add("use_ask", useAsk)
	add("use_runtime", useRuntime)
	add("use_kv", useKV)
	add("use_http", useHTTP)
	add("use_wasi", useWASI)
	add("use_numbers", useNumbers)
	add("relay_numbers", relayNumbers)
	add("refuse", func(none) (any, error) { return nil, sandgate.Fail(sandgate.NotFound, "There is no such order.") })
	add("crash", func(none) (string, error) { return explode(), nil })
}

func useTools(none) (object, error) {
	all := tools.CallAll(
		sandgate.ToolCall{Name: "calc__evaluate", Arguments: object{"expression": "2 + 3"}},
		sandgate.ToolCall{Name: "notes__list"},
	)
	one := must(tools.Call("calc__evaluate", object{"expression": "6 * 7"}))
	outcomes := []any{all[0].Content.Text(), sandgate.KindOf(all[1].Err)}
	return object{"listed": len(tools.List()), "one": one.Text(), "all": outcomes}, nil
}

func useMCP(none) (object, error) {
	uri := must(mcp.ListResources("everything"))[0]["uri"].(string)
	return object{
		"tool":     must(mcp.ListTools("everything"))[0].Name,
		"called":   must(mcp.CallTool("everything", "echo", object{"message": "hi"})).Text(),
		"parts":    len(must(mcp.ReadResource("everything", uri)).Parts),
		"prompt":   must(mcp.ListPrompts("everything"))[0]["name"],
		"messages": must(mcp.GetPrompt("everything", "args-prompt", map[string]string{"city": "Oslo"})),
	}, nil
}

func useA2A(none) (object, error) {
	asked := must(a2a.Send("travel", a2a.Message{Content: "ask"}))
	booked := must(a2a.Send("travel", a2a.Message{Content: "Oslo", TaskID: asked.TaskID}))
	cancelled := must(a2a.CancelTask("travel", must(a2a.Start("travel", a2a.Message{Content: "hang"})).TaskID))
	return object{
		"name":   must(a2a.Card("travel"))["name"],
		"texts":  []string{asked.Content.Text(), booked.Content.Text()},
		"states": []any{asked.State, must(a2a.GetTask("travel", asked.TaskID)).State, cancelled.State},
	}, nil
}

func useLLM(none) ([]string, error) {
	prompt := llm.Text("Multiply.")
	prompt.Instructions, prompt.Options.MaxTokens = "Be exact.", 50
	answer := must(llm.Complete(prompt, tools.List()...))
	request := answer.ToolRequests[0]
	content, err := tools.Do(sandgate.ToolCall{Name: request.Name, Arguments: request.Arguments})
	turns := append(prompt.Turns, answer, llm.ToolResponse{ID: request.ID, Content: content, Err: err})
	product := must(llm.Complete(llm.Prompt{Turns: turns})).Text
	return []string{product, must(llm.Run(llm.Text("Add."), "calc__evaluate")).Text()}, nil
}

func useTask(none) (object, error) {
	task.Progress("halfway")
	check(task.Sleep(time.Millisecond))
	check(task.Emit("text"))
	check(task.Emit(sandgate.File{Bytes: []byte("abc"), MediaType: "text/plain", Name: "a.txt"}))
	result := object{"caller": task.CurrentCaller().ID, "task": nil}
	if origin := task.CurrentOrigin(); origin != nil {
		result["task"] = origin.TaskID
	}
	return result, nil
}

func useAsk(none) (string, error) {
	name := must(task.AskWithin[string]("Which name?", time.Minute))
	return fmt.Sprint(name, " ", must(task.Ask[int]("How many?"))+1), nil
}

func useRuntime(none) (object, error) {
	runtime.Log(runtime.Warn, "logged by the %s", "guest")
	fmt.Println("printed by the guest")
	config := must(runtime.Config[object]())
	return object{"config": config, "seconds": runtime.Now().Unix(), "bytes": len(runtime.RandomBytes(5))}, nil
}

func useKV(none) (object, error) {
	if err := kv.Set("a", 1); err != nil {
		return nil, fmt.Errorf("cannot begin: %w", err)
	}
	check(kv.Set("b", 2))
	check(kv.SetBytes("c", []byte("3")))
	check(kv.Remove("b"))
	must(kv.Update("a", func(count int) (int, error) { return count + 10, nil }))
	var keys []string
	for key, err := range kv.Keys("") {
		keys = append(keys, must(key, err))
	}
	return object{"a": stored("a"), "b": stored("b"), "keys": keys}, nil
}

func stored(key string) any {
	value, _, err := kv.Get[any](key)
	return must(value, err)
}

func useHTTP(in withURL) (object, error) {
	response := must(http.Send(http.Request{
		Method:  "POST",
		URL:     in.URL,
		Query:   url.Values{"q": {"a&b"}},
		Header:  http.Header{"X-Sent": {"1"}},
		JSON:    object{"n": 1},
		Timeout: time.Minute,
	}))
	var body any
	check(response.Decode(&body))
	return object{"status": response.Status, "header": response.Header.Get("X-Reply"), "body": body}, nil
}

func useWASI(none) (object, error) {
	return object{"random": rand.Float64(), "seconds": time.Now().Unix()}, nil
}

func useNumbers(in struct {
	ID    int64     `json:"id"`
	Rates []float64 `json:"rates"`
}) (object, error) {
	large, _ := new(big.Int).SetString("25000000000000000001", 10)
	return object{"id": in.ID, "rates": in.Rates, "next": strconv.FormatInt(in.ID+1, 10), "large": large}, nil
}

func relayNumbers(in withURL) (any, error) {
	var numbers object
	check(must(http.Get(in.URL)).Decode(&numbers))
	numbers["seen"] = true
	check(kv.Set("numbers", numbers))
	defer kv.Remove("numbers")
	return stored("numbers"), nil
}

func explode() string { panic("the oven is cold") }
