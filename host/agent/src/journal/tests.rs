use std::sync::Arc;

use futures::FutureExt;
use sandgate_core::{Asked, Content, FailureKind, Question, Result, Step, StepKind};

use super::{Cursor, Durability, Flow, Halt, Journal, Parked, Stop, all_ended};

const EFFECT: Durability = Durability::Effect { repeatable: false };

fn fresh() -> Cursor {
    Cursor::root(Some(Arc::default()))
}

/// A new run over all that this one has noted.
fn resumed(run: &Cursor) -> Result<Cursor> {
    let steps = run.journal.as_ref().unwrap().unsaved().iter().map(|step| Step::clone(step)).collect();
    Ok(Cursor::root(Some(Arc::new(Journal::resuming(steps)?))))
}

/// Takes a step with this request. With no result its work never ends, and so neither does the step.
fn take(at: &Cursor, request: &str, durability: Durability, result: Option<u32>) -> Option<Result<u32>> {
    let work = async { if let Some(result) = result { Ok(result) } else { std::future::pending().await } };
    at.record(at.begin(StepKind::Upstream, "tool", &request), durability, work).now_or_never()
}

fn parked(at: &Cursor, upstream_task: &str) -> Stop {
    let question =
        Question { from: "p".into(), content: Content::default(), schema: None, timeout: None, relayed: None };
    Stop::Parked(Box::new(Parked {
        step: Step::begin(at.path(), StepKind::Question, ""),
        asked: Asked::Question(question),
        upstream_tasks: vec![("agent".into(), upstream_task.into())],
    }))
}

#[test]
fn a_step_that_has_ended_gives_its_first_outcome_whatever_order_it_comes_in() {
    let first = fresh();
    let steps = [first.next(), first.next()];
    take(&steps[1], "b", EFFECT, Some(2));
    take(&steps[0], "a", EFFECT, Some(1));
    let second = resumed(&first).unwrap();
    assert_eq!(["a", "b"].map(|request| take(&second.next(), request, EFFECT, Some(9))), [Some(Ok(1)), Some(Ok(2))]);
}

#[test]
fn an_interrupted_step_runs_again_only_if_that_is_safe() {
    let again = |durability| {
        let first = fresh();
        take(&first, "a", durability, None);
        take(&resumed(&first).unwrap(), "a", durability, Some(1)).unwrap().map_err(|failure| failure.kind)
    };
    assert_eq!(again(Durability::Pure), Ok(1));
    assert_eq!(again(Durability::Effect { repeatable: true }), Ok(1));
    assert_eq!(again(EFFECT), Err(FailureKind::OutcomeUnknown));
}

#[test]
fn another_request_in_a_steps_place_halts_the_run() {
    let first = fresh();
    take(&first, "a", EFFECT, Some(1));
    let second = resumed(&first).unwrap();
    assert_eq!(take(&second, "b", EFFECT, Some(2)), None);
    let halt = second.journal.as_ref().unwrap().halted().now_or_never();
    assert!(matches!(halt, Some(Halt::Failed(failure)) if failure.message.contains("diverged at /0")));
}

#[test]
fn a_call_that_had_begun_an_effect_cannot_fail_as_if_nothing_was_done() {
    let first = fresh();
    take(&first, "call", Durability::Pure, None);
    take(&first.next(), "effect", EFFECT, None);
    let second = resumed(&first).unwrap();
    let denying = async { Err::<u32, _>(FailureKind::Denied.because("a new rule")) };
    let outcome = second.record(second.begin(StepKind::Upstream, "tool", &"call"), Durability::Pure, denying);
    assert_eq!(outcome.now_or_never().unwrap().unwrap_err().kind, FailureKind::OutcomeUnknown);
}

#[test]
fn a_step_that_parks_stays_open() {
    let first = fresh();
    let waiting = async { Flow::<u32>::Err(parked(&first, "t")) };
    let flow = first.record(first.begin(StepKind::Upstream, "tool", &"a"), Durability::Pure, waiting).now_or_never();
    assert!(matches!(flow, Some(Err(Stop::Parked(_)))));
    assert_eq!(take(&resumed(&first).unwrap(), "a", Durability::Pure, Some(1)), Some(Ok(1)));
}

#[test]
fn of_steps_that_park_side_by_side_the_first_is_asked_and_all_their_upstream_tasks_are_kept() {
    let root = fresh();
    let flows = vec![Ok(()), Err(parked(&root.next(), "a")), Err(parked(&root.next(), "b"))];
    let Parked { step, upstream_tasks, .. } = *all_ended(flows).unwrap_err();
    assert_eq!((&*step.path, upstream_tasks.len()), ("/0/0", 2));
}

#[test]
fn a_guest_that_left_the_journal_and_did_not_end_cannot_be_resumed() {
    let first = fresh();
    take(&first, "skill", Durability::Guest { streams: false }, None);
    first.journal.as_ref().unwrap().leave(first.path(), "written a file").now_or_never().unwrap();
    assert_eq!(resumed(&first).err().unwrap().kind, FailureKind::OutcomeUnknown);
}
