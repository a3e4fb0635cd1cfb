use std::sync::Arc;

use sandgate_core::{
    CallOutcome, Caller, Changes, Content, Effect, Failure, FailureKind, Outcome, Patterns, Review, ToolCall,
    Unwatched, Verdict,
};
use serde_json::{Value, json};

use crate::testing::{Faults, Node, Process, Rules, World, ann};

/// The outcome of one plain call, and the arguments that reached the ledger.
fn call_as(caller: Caller, rules: Rules, tool: &str, arguments: Value) -> (Outcome, Vec<Value>) {
    let world = World::default();
    let outcome = Process::new(&world, rules, Faults::default()).run(async |client| {
        match client.0.main_agent().call(caller, ToolCall::new(tool, arguments).into(), Arc::new(Unwatched)).await? {
            CallOutcome::Done(content) => Ok(content),
            CallOutcome::Task(_) | CallOutcome::Joined(_) => panic!("the call became a task"),
        }
    });
    assert!(world.state().tables.tasks.is_empty());
    (outcome.unwrap(), world.state().effects.clone())
}

fn call(rules: Rules) -> (Outcome, Vec<Value>) {
    call_as(ann(), rules, "ledger__typed", json!({"n": 1}))
}

fn trap() -> Failure {
    FailureKind::Failed.because("it trapped")
}

fn rewrite(arguments: Value) -> Verdict {
    Verdict::Proceed(Changes { arguments: Some(arguments), ..Changes::default() })
}

#[test]
fn a_tool_that_the_caller_lacks_is_denied_before_any_policy_sees_it() {
    let caller = Caller { tools: Patterns::new(["tree__*"]), ..ann() };
    let rules = Rules { before_call: Some(|_| panic!("the policy ran")), ..Rules::default() };
    let (outcome, effects) = call_as(caller, rules, "ledger__write", json!({}));
    assert_eq!((outcome.unwrap_err().kind, effects), (FailureKind::Denied, vec![]));
}

#[test]
fn the_schema_judges_and_the_tool_gets_the_arguments_as_a_policy_left_them() {
    let mending = Rules { before_call: Some(|_| Ok(rewrite(json!({"n": 2})))), ..Rules::default() };
    let (_, effects) = call_as(ann(), mending, "ledger__typed", json!({"n": "one"}));
    assert_eq!(effects, [json!({"n": 2})]);
    let (outcome, effects) =
        call(Rules { before_call: Some(|_| Ok(rewrite(json!({"n": "two"})))), ..Rules::default() });
    assert_eq!((outcome.unwrap_err().kind, effects), (FailureKind::Invalid, vec![]));
}

#[test]
fn a_policy_that_answers_stands_in_for_the_tool() {
    let rules = Rules { before_call: Some(|_| Ok(Verdict::Answer(Content::text("cached")))), ..Rules::default() };
    assert_eq!(call(rules), (Ok(Content::text("cached")), vec![]));
}

#[test]
fn a_policy_that_breaks_before_a_call_denies_it() {
    let (outcome, effects) = call(Rules { before_call: Some(|_| Err(trap())), ..Rules::default() });
    let failure = outcome.unwrap_err();
    assert_eq!((failure.kind, failure.effect(), effects), (FailureKind::Denied, Effect::No, vec![]));
}

#[test]
fn a_policy_that_breaks_after_a_call_withholds_the_result_and_says_that_it_ran() {
    let (outcome, effects) = call(Rules { after_call: Some(|_| Err(trap())), ..Rules::default() });
    let failure = outcome.unwrap_err();
    assert_eq!((failure.kind, failure.effect(), effects.len()), (FailureKind::Failed, Effect::Yes, 1));
    assert!(!failure.message.contains("1 done"), "{failure}");
}

#[test]
fn a_policy_that_fails_a_result_cannot_unsay_the_effect() {
    let rules = Rules { after_call: Some(|_| Ok(Review::Fail(FailureKind::Denied.because("no")))), ..Rules::default() };
    assert_eq!(call(rules).0.unwrap_err().effect(), Effect::Yes);
}

#[test]
fn calls_nest_only_so_deep() {
    let nested = |depth| json!({"nodes": [(0..depth).fold(Node::Effect(1), |inner, _| Node::Nested(vec![inner]))]});
    let effects = move |depth| call_as(ann(), Rules::default(), "tree__run", nested(depth)).1.len();
    // A real guest has a stack of its own, and these share one.
    let nesting = std::thread::Builder::new().stack_size(8 << 20);
    let nesting = nesting.spawn(move || [super::MAX_DEPTH - 2, super::MAX_DEPTH - 1].map(effects));
    assert_eq!(nesting.unwrap().join().unwrap(), [1, 0]);
}

#[test]
fn a_plain_call_that_is_held_becomes_a_task_and_repeats_nothing_that_it_had_done() {
    let world = World::default();
    let call = ToolCall::new("tree__run", json!({"nodes": [Node::Effect(0), Node::Held(1)]}));
    let task = Process::new(&world, Rules::default(), Faults::default()).run(async |client| {
        let outcome = client.0.main_agent().call(ann(), call.into(), Arc::new(Unwatched)).await;
        let Ok(CallOutcome::Task(held)) = outcome else { panic!("the call did not become a task") };
        assert_eq!(world.state().effects, [json!({"n": 0})]);
        client.decide(&held.task.id, None, true).await.unwrap();
        client.at_rest(&held.task.id).await.unwrap()
    });
    assert_eq!(task.unwrap().answer.only_text(), "0 done\n1 done\n");
    assert_eq!(world.state().effects, [json!({"n": 0}), json!({"n": 1, "edition": 0})]);
}
