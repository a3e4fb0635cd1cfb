//! What a prompt holds, as a conversation outgrows its budget.

use chrono::Utc;
use proptest::prelude::*;
use sandgate_core::*;
use serde_json::json;

use super::{Opening, excerpts, exchange::Round, history::Earlier, offer, window::Window};

const BUDGET: usize = 6000;

fn call(id: &str) -> Answer {
    let request = ToolRequest { id: id.into(), name: "look".into(), arguments: json!({}), extra: Object::new() };
    Answer { tool_requests: vec![request], ..Answer::default() }
}

fn user(text: &str) -> Turn {
    Turn::User(Content::text(text))
}

fn result(id: &str, text: &str) -> Turn {
    Turn::Tool(ToolResponse { id: id.into(), outcome: Ok(Content::text(text)) })
}

fn add(history: &mut History, task: &str, turn: Turn) {
    let number = history.turns.last().map_or(1, |last| last.number + 1);
    history.turns.push(StoredTurn { number, task: Some(task.into()), added: Utc::now(), turn });
}

/// Adds the task's message, and gives the window in which it is answered.
fn open(history: &mut History, task: &str, text: &str, turns: Option<usize>) -> Window {
    add(history, task, user(text));
    let opening = Opening { message: Some(Content::text(text)), ..Opening::default() };
    Window::new(opening, Earlier::new(history.clone(), Some(task), turns), "m", BUDGET, "read_result".into())
}

fn lines(window: &Window) -> Vec<String> {
    let line = |turn: &Turn| match turn {
        Turn::User(content) => format!("user {}", content.only_text()),
        Turn::Assistant(answer) => {
            answer.tool_requests.first().map_or(format!("model {}", answer.text), |call| format!("call {}", call.id))
        }
        Turn::Tool(response) => format!("result {}", abridge(&Reading::of_outcome(&response.outcome).text, 23)),
    };
    window.prompt(&mut Vec::new()).turns.iter().map(line).collect()
}

#[test]
fn tasks_that_ran_side_by_side_are_told_apart_and_every_call_has_a_result() {
    let mut history = History::default();
    let turns =
        [("a", user("A")), ("a", Turn::Assistant(call("1"))), ("b", user("B")), ("b", Turn::Assistant(call("2")))];
    let late = [("a", result("1", "one")), ("a", result("1", "again")), ("a", Turn::Assistant(Answer::text("Done.")))];
    turns.into_iter().chain(late).for_each(|(task, turn)| add(&mut history, task, turn));
    let stopped = "model [I was stopped before I could answer.]";
    assert_eq!(
        lines(&open(&mut history, "c", "C", None)),
        [
            "user A",
            "call 1",
            "result one",
            "model Done.",
            "user B",
            "call 2",
            "result Error (outcome-unknown)…",
            stopped,
            "user C"
        ]
    );
}

#[test]
fn a_question_and_its_answer_outlast_their_calls_in_a_window_of_turns() {
    let mut history =
        History { summary: Some(Summary { text: "Old".into(), since: Utc::now(), turns: 50 }), ..History::default() };
    add(&mut history, "a", user("A"));
    for id in 0..25 {
        add(&mut history, "a", Turn::Assistant(call(&id.to_string())));
        add(&mut history, "a", result(&id.to_string(), "ok"));
    }
    add(&mut history, "a", Turn::Assistant(Answer::text("Done.")));
    assert_eq!(lines(&open(&mut history, "b", "B", Some(40))), ["user A", "model Done.", "user B"]);
}

#[test]
fn a_refusal_costs_first_what_was_never_answered_and_then_the_history() {
    let mut history = History::default();
    [("a", user("A")), ("a", Turn::Assistant(Answer::text("Yes."))), ("b", user("Poison"))]
        .into_iter()
        .for_each(|(task, turn)| add(&mut history, task, turn));
    let (mut window, refusal) =
        (open(&mut history, "c", "C", None), FailureKind::Invalid.because("no").caused_by(Cause::PromptRefused));
    assert!(window.yield_to(&refusal, 0));
    assert_eq!(
        lines(&window)[..3],
        ["user A", "model Yes.", "user [This is left out, because your provider refuses it.]"]
    );
    assert!(window.yield_to(&refusal, 0));
    assert_eq!(lines(&window).len(), 3);
    assert!(!window.yield_to(&refusal, 0));
}

#[test]
fn a_model_that_declines_costs_no_history() {
    let mut history = History::default();
    [("a", user("A")), ("a", Turn::Assistant(Answer::text("Yes."))), ("b", user("Harm"))]
        .into_iter()
        .for_each(|(task, turn)| add(&mut history, task, turn));
    let mut window = open(&mut history, "c", "Try again", None);
    while window.yield_to(&FailureKind::Denied.because("no").caused_by(Cause::PromptRefused), 0) {}
    assert_eq!(lines(&window)[..2], ["user A", "model Yes."]);
}

#[test]
fn a_task_that_waited_through_a_summary_still_has_its_answer() {
    let mut history = History::default();
    [
        ("a", user("Pay")),
        ("a", Turn::Assistant(call("1"))),
        ("b", user("B")),
        ("b", Turn::Assistant(Answer::text("Old."))),
    ]
    .into_iter()
    .for_each(|(task, turn)| add(&mut history, task, turn));
    let mut window = open(&mut history, "c", "C", None);
    window.replace_oldest(2, Summary { text: "Gist".into(), since: Utc::now(), turns: 0 });
    (history.compaction, history.summary) = window.take_changes().unwrap();
    history.turns.retain(|turn| turn.number >= history.compaction.start);
    [result("1", "paid"), Turn::Assistant(Answer::text("Paid."))]
        .into_iter()
        .for_each(|turn| add(&mut history, "a", turn));
    let lines = lines(&open(&mut history, "d", "D", None));
    assert!(lines.contains(&"model Paid.".into()) && !lines.contains(&"model Old.".into()), "{lines:?}");
}

#[test]
fn the_pages_of_a_cut_text_are_that_text() {
    let (text, excerpts) = ("Zwölf Boxkämpfer 123. ".repeat(6000), excerpts::Excerpts::new(BUDGET, "read_result"));
    let (stored, whole) = excerpts::for_history(&Ok(Content::text(&text)));
    let (mut read, mut page) = (String::new(), excerpts.result("1", &stored, excerpts.for_results()));
    while let Some((part, note)) = page.as_ref().unwrap().only_text().rsplit_once("\n[") {
        read += part;
        if !note.contains(&format!("offset {}.", read.len())) {
            break;
        }
        page = excerpts.page("1", whole.as_ref().unwrap(), &json!({"offset": read.len()}));
        assert_eq!(excerpts.result("2", &page, excerpts.for_results()), page, "a page is cut again");
    }
    assert_eq!(read, text);
}

#[test]
fn a_trimmed_tool_fits_and_keeps_its_required_arguments() {
    let wide = |inner: serde_json::Value| json!({"type": "object", "description": "Some words. ".repeat(30), "required": ["p19"], "properties": (0..20).map(|n| (format!("p{n}"), inner.clone())).collect::<Object>()});
    let tool = Tool::new("apply", "Applies. ".repeat(500), wide(wide(json!({"type": "string"}))));
    for limit in [100, 400, 4000, 8000] {
        let trimmed = offer::trim(tool.clone(), limit);
        assert!(offer::tokens(&trimmed) <= limit + 10, "{limit}");
        assert_eq!(trimmed.input_schema["properties"]["p19"]["type"], "object");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, ..crate::seeded() })]

    /// Each message has a number of words, and so has each of its results.
    #[test]
    fn every_prompt_fits_and_keeps_its_question(
        messages in prop::collection::vec((prop_oneof![9 => 1..200_usize, 1 => 5000..6000_usize], prop::collection::vec(0..3000_usize, 0..6)), 25),
    ) {
        let mut history = History::default();
        for (number, (words, results)) in messages.into_iter().enumerate() {
            let (task, question) = (number.to_string(), format!("Question {number}?"));
            let mut window = open(&mut history, &task, &format!("{} {question}", "word ".repeat(words)), None);
            for (round, words) in results.into_iter().enumerate() {
                let (id, outcome) = (format!("{task}-{round}"), Ok(Content::text("data ".repeat(words))));
                add(&mut history, &task, Turn::Assistant(call(&id)));
                add(&mut history, &task, Turn::Tool(ToolResponse { id: id.clone(), outcome: outcome.clone() }));
                window.add(Round { answer: call(&id), outcomes: vec![Some(outcome)] });

                let mut tools = Vec::new();
                let prompt = window.prompt(&mut tools);
                if window.load_of(&prompt, &tools) > BUDGET && let count @ 1.. = window.make_room(&tools) {
                    window.replace_oldest(count, Summary { text: "gist ".repeat(900), since: Utc::now(), turns: 0 });
                }
                prop_assert!(window.load_of(&window.prompt(&mut Vec::new()), &tools) <= BUDGET);
                prop_assert!(lines(&window).iter().any(|line| line.ends_with(&question)));
            }
            add(&mut history, &task, Turn::Assistant(Answer::text("Done.")));
            if let Some(changes) = window.take_changes() {
                (history.compaction, history.summary) = changes;
                history.turns.retain(|turn| turn.number >= history.compaction.start);
            }
        }
        prop_assert!(history.summary.is_some());
    }
}
