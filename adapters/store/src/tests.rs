//! One suite, for both databases. `scripts/with-postgres` starts the server that half of it needs.

use std::{collections::HashSet, sync::Arc, time::Duration};

use chrono::Utc;
use futures::{StreamExt, future::join_all};
use sandgate_core::*;
use serde_json::json;

use super::*;

const HOUR: Duration = Duration::from_secs(3600);

/// A database of its own.
async fn postgres() -> SqlStore {
    let server = std::env::var("SANDGATE_TEST_POSTGRES").expect("run the tests under scripts/with-postgres");
    let (client, connection) = tokio_postgres::connect(&server, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let name = format!("test_{}", new_id().replace('-', ""));
    client.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
    SqlStore::postgres(&format!("{}/{name}", server.rsplit_once('/').unwrap().0), Path::new(".")).await.unwrap()
}

macro_rules! on_both {
    ($(async fn $name:ident($store:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            async fn check($store: SqlStore) $body

            #[tokio::test]
            async fn on_sqlite() {
                let folder = tempfile::tempdir().unwrap();
                check(SqlStore::sqlite(&folder.path().join("test.db")).unwrap()).await;
            }

            #[tokio::test]
            async fn on_postgres() {
                check(postgres().await).await;
            }
        }
    )*};
}

mod operating;

fn task(id: &str, context: &str) -> Task {
    Task {
        id: id.into(),
        context_id: context.into(),
        agent: "agent".into(),
        owner: "ann".into(),
        created: Utc::now(),
        status: Status::now(TaskState::Working, None),
        answer: Content::default(),
        history: Vec::new(),
        control: Default::default(),
    }
}

fn in_state(task: &Task, state: TaskState) -> Task {
    Task { status: Status::now(state, None), ..task.clone() }
}

fn admission(task: &Task) -> Admission<'_> {
    let plan = &serde_json::Value::Null;
    Admission { task, plan, runner: "first", key: None, most_at_once: None, steps: &[], hook: None }
}

async fn save(store: &SqlStore, task: &Task, guard: Guard, custody: Custody<'_>) -> Option<Saved> {
    store
        .save(Save {
            task,
            suspension: None,
            guard,
            custody,
            steps: &[],
            ruling: task.control.rulings.last(),
            is_news: true,
            hook: None,
        })
        .await
        .unwrap()
}

async fn end(store: &SqlStore, task: &Task, epoch: i64) -> Option<Saved> {
    save(store, &in_state(task, TaskState::Completed), Guard::Epoch(epoch), Custody::Release(None)).await
}

async fn claimed(store: &SqlStore, runner: &str, which: Unattended<'_>) -> Vec<String> {
    store.claim(runner, which, 10).await.unwrap().into_iter().map(|record| record.task.id).collect()
}

fn step(path: &str) -> [Arc<Step>; 1] {
    [Arc::new(Step::begin(path, StepKind::Host, "kv.set"))]
}

fn set<'a>(key: &'a str, value: &'a [u8]) -> Write<'a> {
    Write::Value {
        owner: "plugin",
        caller: None,
        key,
        value: Some(value),
        expected: None,
        quota: 200,
        labels: LabelSet::NONE,
    }
}

fn swap<'a>(expected: Option<&'a [u8]>, value: &'a [u8]) -> Write<'a> {
    Write::Value {
        caller: None,
        owner: "plugin",
        key: "k",
        value: Some(value),
        expected: Some(expected),
        quota: 200,
        labels: LabelSet::NONE,
    }
}

fn link_id<'a>(conversation: &'a ConversationId, tool: &'a str) -> LinkId<'a> {
    LinkId { conversation, upstream: "upstream", tool }
}

on_both! {
    async fn writes_that_come_together_each_have_their_own_outcome(store) {
        let tasks: Vec<_> = (0..40).map(|number| task(&format!("t{number}"), &format!("c{}", number / 2))).collect();
        let admitted = join_all(tasks.iter().map(|task| store.admit(admission(task)))).await;
        for pair in admitted.chunks(2) {
            assert!(pair.contains(&Ok(Admitted::Running)) && pair.contains(&Ok(Admitted::Queued)), "{pair:?}");
        }

        let broken = || store.db.write_as_one(vec![sql::sql!("INSERT INTO runners (id) {values 'a'}")]);
        let append = async |task: &Task| store.append_steps(&Lease { task: task.id.clone(), epoch: 1 }, &step("/0")).await;
        let (before, refused, after) =
            tokio::join!(join_all(tasks[..20].iter().map(append)), broken(), join_all(tasks[20..].iter().map(append)));
        assert_eq!(refused.err().unwrap().kind, FailureKind::Failed);
        for ((task, admitted), appended) in tasks.iter().zip(admitted).zip([before, after].concat()) {
            let runs = admitted == Ok(Admitted::Running);
            assert_eq!((appended, store.steps(&task.id).await.unwrap().len()), (Ok(runs), usize::from(runs)));
        }
    }

    async fn a_write_that_is_given_up_never_overtakes_the_next(store) {
        store.admit(admission(&task("t", "c"))).await.unwrap();
        let lease = Lease { task: "t".into(), epoch: 1 };
        for round in 0..50 {
            let path = format!("/{round}");
            let begun = step(&path);
            drop(futures::FutureExt::now_or_never(store.append_steps(&lease, &begun)));
            assert_eq!(store.append_steps(&lease, &[Step::clone(&begun[0]).end(&Ok(())).into()]).await, Ok(true));
        }
        assert!(store.steps("t").await.unwrap().iter().all(|step| step.ended.is_some()));
    }

    async fn a_turn_that_is_written_twice_at_once_is_stored_once(store) {
        let task = task("t", "c");
        store.admit(admission(&task)).await.unwrap();
        let (conversation, turn, steps) = (task.conversation(), Turn::User(Content::text("Hello")), step("/0"));
        let write = Write::Turn { conversation: &conversation, task: Some("t"), turn: &turn, whole: None };
        let (lease, lost) = (Lease { task: "t".into(), epoch: 1 }, Lease { task: "t".into(), epoch: 0 });
        assert_eq!(store.write(write, Some((&lost, &steps))).await, Ok(Written::Fenced));
        assert!(store.history(&conversation, None).await.unwrap().turns.is_empty());
        for written in join_all((0..8).map(|_| store.write(write, Some((&lease, &steps))))).await {
            assert_eq!(written, Ok(Written::Done));
        }
        assert_eq!(store.history(&conversation, None).await.unwrap().turns.len(), 1);
    }

    async fn an_agents_tools_share_its_context_and_each_has_its_own_question(store) {
        let conversation = task("t", "c").conversation();
        let link = |task: Option<&str>| Link { context_id: Some("theirs".into()), task_id: task.map(Into::into) };
        for (tool, task) in [("a", Some("1")), ("b", Some("2")), ("b", None)] {
            store.write(Write::Link(link_id(&conversation, tool), &link(task)), None).await.unwrap();
        }
        for (tool, task) in [("a", Some("1")), ("b", None), ("c", None)] {
            assert_eq!(store.link(link_id(&conversation, tool)).await, Ok(link(task)));
        }
    }

    async fn a_conversation_with_no_task_keeps_its_link_while_it_is_active(store) {
        let link = Link { context_id: Some("theirs".into()), task_id: None };
        let [open, idle] = ["open", "idle"].map(|id| task(id, id).conversation());
        for conversation in [&open, &idle] {
            store.write(Write::Link(link_id(conversation, "a"), &link), None).await.unwrap();
        }
        store.db.write(vec![sql::sql!("UPDATE conversations SET active = 0")]).await.unwrap().unwrap();
        store.keep_active(std::slice::from_ref(&open)).await.unwrap();
        store.prune(Some(Utc::now() - HOUR)).await.unwrap();
        assert_eq!(store.link(link_id(&open, "a")).await, Ok(link));
        assert_eq!(store.link(link_id(&idle, "a")).await, Ok(Link::default()));
    }

    async fn an_error_that_would_come_again_is_not_taken_for_an_outage(store) {
        for wrong in ["INSERT INTO runners (id, expires) VALUES ('a', NULL)", "DELETE FROM no_such_table"] {
            assert_eq!(store.db.write(vec![sql::sql!(wrong)]).await.err().unwrap().kind, FailureKind::Failed);
        }
    }

    async fn a_terminal_state_is_final_and_an_id_is_taken_once(store) {
        let first = task("t", "c");
        assert_eq!(store.admit(admission(&first)).await, Ok(Admitted::Running));
        assert_eq!(store.admit(admission(&task("t", "other"))).await, Ok(Admitted::Taken));
        let canceled = in_state(&first, TaskState::Canceled);
        let saved = save(&store, &canceled, Guard::Version(1), Custody::Release(None)).await.unwrap();
        assert!(end(&store, &first, 1).await.is_none());
        assert!(save(&store, &first, Guard::Version(saved.version), Custody::Take("second")).await.is_none());
        assert_eq!(store.task("t").await.unwrap().unwrap().task, canceled);
        assert!(store.task("t\0").await.unwrap().is_none());
    }

    async fn messages_with_one_key_make_one_task_even_at_once(store) {
        let tasks: Vec<_> = (0..8).map(|number| task(&number.to_string(), &number.to_string())).collect();
        let outcomes = join_all(tasks.iter().map(|task| store.admit(Admission { key: Some("k"), ..admission(task) }))).await;
        let winner = outcomes.iter().position(|outcome| *outcome == Ok(Admitted::Running)).unwrap();
        assert_eq!(outcomes.iter().filter(|outcome| **outcome == Ok(Admitted::Known(winner.to_string()))).count(), 7);
    }

    async fn a_caller_gets_no_more_tasks_at_once_than_its_quota(store) {
        let tasks: Vec<_> = (0..8).map(|number| task(&number.to_string(), &number.to_string())).collect();
        let outcomes = join_all(tasks.iter().map(|task| store.admit(Admission { most_at_once: Some(3), ..admission(task) }))).await;
        assert_eq!(outcomes.iter().filter(|outcome| **outcome == Ok(Admitted::Busy)).count(), 5);
        assert_eq!(store.unfinished().await, Ok(vec![("working".into(), 3)]));
    }

    async fn a_context_runs_its_tasks_in_order_and_a_parked_one_lets_go(store) {
        let tasks = ["a", "b", "c"].map(|id| task(id, "c"));
        for (task, expected) in tasks.iter().zip([Admitted::Running, Admitted::Queued, Admitted::Queued]) {
            assert_eq!(store.admit(admission(task)).await, Ok(expected));
        }
        assert!(claimed(&store, "first", Unattended::Due).await.is_empty());
        let asking = in_state(&tasks[0], TaskState::InputRequired);
        assert!(save(&store, &asking, Guard::Epoch(1), Custody::Release(None)).await.unwrap().frees_context);
        assert_eq!(claimed(&store, "first", Unattended::Next(&asking.conversation())).await, ["b"]);
        assert!(claimed(&store, "second", Unattended::Due).await.is_empty());
        end(&store, &tasks[1], 2).await.unwrap();
        assert_eq!(claimed(&store, "second", Unattended::Due).await, ["c"]);
    }

    async fn a_task_moves_when_its_lease_runs_out_and_its_old_runner_cannot_write(store) {
        let (task, old) = (task("t", "c"), Lease { task: "t".into(), epoch: 1 });
        store.renew_lease("first", HOUR).await.unwrap();
        store.admit(admission(&task)).await.unwrap();
        assert!(claimed(&store, "second", Unattended::Orphaned).await.is_empty());
        assert_eq!(store.append_steps(&old, &step("/0")).await, Ok(true));
        store.renew_lease("first", Duration::ZERO).await.unwrap();
        tokio::time::sleep(Duration::from_millis(5)).await;
        for runner in ["second", "third"] {
            store.renew_lease(runner, HOUR).await.unwrap();
        }
        let takers = join_all(["second", "third"].map(|runner| claimed(&store, runner, Unattended::Orphaned))).await;
        assert_eq!(takers.concat(), ["t"]);
        assert_eq!(store.append_steps(&old, &step("/1")).await, Ok(false));
        assert_eq!(store.write(set("k", b"v"), Some((&old, &step("/2")))).await, Ok(Written::Fenced));
        assert!(end(&store, &task, 1).await.is_none());
        assert_eq!((store.steps("t").await.unwrap().len(), store.value("plugin", "k").await.unwrap().0), (1, None));
        assert!(end(&store, &task, 2).await.is_some());
    }

    async fn a_runner_finds_the_task_that_it_has_and_does_not_run(store) {
        for id in ["known", "forgotten"] {
            store.admit(admission(&task(id, id))).await.unwrap();
        }
        assert_eq!(claimed(&store, "first", Unattended::Forgotten(&HashSet::from(["known".into()]))).await, ["forgotten"]);
        let mut versions = store.versions(&["known".into(), "forgotten".into(), "none".into()]).await.unwrap();
        versions.sort();
        assert_eq!(versions, [("forgotten".into(), 2), ("known".into(), 1)]);
    }

    async fn a_parked_task_is_due_only_when_its_time_has_come(store) {
        for (id, wake) in [("soon", Utc::now() - HOUR), ("later", Utc::now() + HOUR)] {
            store.admit(admission(&task(id, id))).await.unwrap();
            save(&store, &in_state(&task(id, id), TaskState::InputRequired), Guard::Epoch(1), Custody::Release(Some(wake))).await.unwrap();
        }
        assert_eq!(claimed(&store, "second", Unattended::Due).await, ["soon"]);
    }

    async fn a_write_that_is_made_again_with_its_step_changes_nothing(store) {
        store.admit(admission(&task("t", "c"))).await.unwrap();
        let (lease, context) = (Lease { task: "t".into(), epoch: 1 }, task("t", "c").conversation());
        let turn = Turn::User(Content::text("hi"));
        let write = Write::Turn { conversation: &context, task: Some("t"), turn: &turn, whole: None };
        for _ in 0..2 {
            assert_eq!(store.write(swap(None, b"1"), Some((&lease, &step("/0")))).await, Ok(Written::Done));
            assert_eq!(store.write(write, Some((&lease, &step("/1")))).await, Ok(Written::Done));
        }
        assert_eq!(store.write(swap(None, b"2"), Some((&lease, &step("/2")))).await, Ok(Written::Unexpected));
        let turns: Vec<_> = store.history(&context, None).await.unwrap().turns.into_iter().map(|stored| stored.turn).collect();
        assert_eq!((store.steps("t").await.unwrap().len(), turns), (2, vec![turn]));
    }

    async fn a_history_follows_its_compaction_and_retention_takes_all_of_it(store) {
        let (conversation, question) = (&task("t", "c").conversation(), Turn::User(Content::text("hi")));
        let result = Turn::Tool(ToolResponse { id: "call".into(), outcome: Ok(Content::text("a")) });
        let add = async |turn| store.write(Write::Turn { conversation, task: None, turn, whole: Some("a\0b") }, None).await.unwrap();
        for _ in 0..150 {
            add(&question).await;
            add(&result).await;
        }
        let all = store.history(conversation, None).await.unwrap().turns;
        let compaction = Compaction { start: all[2].number, detailed: all[298].number, ..Compaction::default() };
        let summary = Summary { text: "So far".into(), since: all[0].added, turns: 2 };
        store.write(Write::Compaction(conversation, &compaction, Some(&summary)), None).await.unwrap();
        let history = store.history(conversation, None).await.unwrap();
        assert_eq!((all.len(), history.turns.len(), history.summary), (300, 150, Some(summary)));
        assert_eq!(store.history(conversation, Some(all[299].added)).await.unwrap().summary, None);
        assert_eq!(store.whole_result(conversation, "call").await, Ok(Some("a\0b".into())));

        store.admit(admission(&task("t", "c"))).await.unwrap();
        store.prune(Some(Utc::now() + Duration::from_secs(1))).await.unwrap();
        add(&question).await;
        let history = store.history(conversation, None).await.unwrap();
        assert_eq!((history.turns.len(), history.summary, store.whole_result(conversation, "call").await), (1, None, Ok(None)));
    }

    async fn of_swaps_that_expect_the_same_only_one_writes(store) {
        store.write(swap(None, b"0"), None).await.unwrap();
        let outcomes = join_all([b"1", b"2", b"3", b"4"].map(|value| store.write(swap(Some(b"0"), value), None))).await;
        assert_eq!(outcomes.iter().filter(|outcome| **outcome == Ok(Written::Done)).count(), 1);
    }

    async fn a_write_over_the_quota_changes_nothing_and_removing_makes_room(store) {
        store.write(set("a", &[0; 100]), None).await.unwrap();
        assert_eq!(store.write(set("b", &[0; 100]), None).await.unwrap_err().kind, FailureKind::OverLimit);
        store.write(set("a", &[1; 100]), None).await.unwrap();
        store.write(Write::Value { owner: "plugin", caller: None, key: "a", value: None, expected: None, quota: 200, labels: LabelSet::NONE }, None).await.unwrap();
        assert_eq!(store.write(set("b", &[0; 100]), None).await, Ok(Written::Done));
    }

    async fn keys_come_in_pages_within_a_literal_prefix(store) {
        for key in ["a", "a%\0", "a%B", "a%a", "ab"] {
            store.write(set(key, b""), None).await.unwrap();
        }
        assert_eq!(store.keys("plugin", "a%", None, 2).await.unwrap().0, ["a%\0", "a%B"]);
        assert_eq!(store.keys("plugin", "a%", Some("a%B"), 2).await.unwrap().0, ["a%a"]);
        assert_eq!((store.value("plugin", "a").await.unwrap().0, store.value("other", "a").await.unwrap().0), (Some(Vec::new()), None));
    }

    async fn pages_give_each_of_a_callers_tasks_once_newest_first(store) {
        let status = Status::now(TaskState::Working, None);
        for (id, owner) in [("1", "ann"), ("2", "bob"), ("3", "ann"), ("4", "ann")] {
            store.admit(admission(&Task { owner: owner.into(), status: status.clone(), ..task(id, id) })).await.unwrap();
        }
        let filter = TaskFilter { owner: Some("ann".into()), page_size: 2, ..TaskFilter::default() };
        let first = store.tasks(&filter).await.unwrap();
        let second = store.tasks(&TaskFilter { page_token: first.next, ..filter }).await.unwrap();
        let ids: Vec<_> = first.tasks.iter().chain(&second.tasks).map(|task| task.id.as_str()).collect();
        assert_eq!((ids, first.total, second.next), (vec!["4", "3", "1"], 3, None));
    }

    async fn a_hook_is_due_until_its_tasks_last_change_has_arrived(store) {
        let (task, hook) = (task("t", "c"), Hook { id: "h".into(), url: "u".into(), settings: json!(1) });
        store.admit(Admission { hook: Some(&hook), ..admission(&task) }).await.unwrap();
        let take = async || store.take_due_hooks(9, HOUR).await.unwrap().pop();
        let first = take().await.unwrap();
        assert!(end(&store, &task, 1).await.unwrap().has_hooks);
        assert!(take().await.is_none(), "it is still being posted");
        store.settle_hook(&first, None).await.unwrap();
        store.settle_hook(&take().await.unwrap(), Some(Duration::ZERO)).await.unwrap();
        let third = take().await.unwrap();
        assert_eq!(third.failures, 1);
        store.settle_hook(&third, None).await.unwrap();
        assert!(take().await.is_none());
    }

    async fn pruning_takes_what_has_ended_and_leaves_the_rest(store) {
        let link = Link { context_id: Some("theirs".into()), task_id: None };
        store.keep_component("digest", b"bytes").await.unwrap();
        for id in ["ended", "running"] {
            store.admit(Admission { steps: &step("/0"), ..admission(&task(id, id)) }).await.unwrap();
            store.write(Write::Link(link_id(&task(id, id).conversation(), "a"), &link), None).await.unwrap();
        }
        end(&store, &task("ended", "ended"), 1).await.unwrap();
        store.prune(Some(Utc::now() + HOUR)).await.unwrap();
        for (id, is_kept) in [("ended", false), ("running", true)] {
            let has_link = store.link(link_id(&task(id, id).conversation(), "a")).await.unwrap() == link;
            let found = [store.task(id).await.unwrap().is_some(), !store.steps(id).await.unwrap().is_empty(), has_link];
            assert_eq!(found, [is_kept; 3], "{id}");
        }
        assert_eq!(store.component("digest").await, Ok(Some(b"bytes".into())));
    }

    async fn tokens_add_up_for_each_caller(store) {
        for (caller, tokens) in [("ann", 3), ("bob", 10), ("ann", 4)] {
            store.spend(caller, tokens).await.unwrap();
        }
        assert_eq!((store.spent("ann").await, store.spent("cy").await), (Ok(7), Ok(0)));
    }

    async fn labels_only_rise_and_a_callers_outlast_retention(store) {
        let holders = [Holder::Conversation(task("t", "c").conversation()), Holder::Caller("ann".into())];
        let call = EarlierCall::new(ToolId::new("a", "b"), Some(&json!({"k": "\0"})));
        let first = Labels::of(LabelSet::UNTRUSTED, call.clone().into());
        let second = Labels::of(LabelSet::BOTH, LabelSource::other("second"));
        store.raise_labels(&holders, &first, Some(Trail::Call { id: "1", call: &call })).await.unwrap();
        store.raise_labels(&holders, &second, Some(Trail::Result { id: "1", text: "\0" })).await.unwrap();
        store.raise_labels(&holders, &Labels::default(), Some(Trail::Words { id: "t", text: "hi" })).await.unwrap();
        let both = Labels { untrusted: first.untrusted, private: second.private };
        assert_eq!((store.labels(&holders[..1]).await, store.words(&holders).await), (Ok(both.clone()), Ok(vec!["hi".into()])));
        assert_eq!(store.untrusted_results(&holders).await, Ok(vec![(call.clone(), "\0".into())]));

        store.prune(Some(Utc::now() + HOUR)).await.unwrap();
        assert_eq!(store.labels(&holders[..1]).await, Ok(Labels::default()));
        assert_eq!(store.shared_labels().await, Ok(vec![(holders[1].clone(), both.without_arguments())]));
        assert_eq!(store.calls(&holders).await, Ok(vec![EarlierCall { arguments: None, ..call }]));
        assert_eq!((store.untrusted_results(&holders).await, store.words(&holders).await), (Ok(vec![]), Ok(vec![])));
        store.clear_labels(&holders[1]).await.unwrap();
        assert_eq!((store.shared_labels().await, store.calls(&holders).await), (Ok(vec![]), Ok(vec![])));
    }

    async fn a_flood_of_calls_does_not_hide_an_earlier_tool(store) {
        let ann = [Holder::Caller("ann".into())];
        for n in 0..Trail::CALLS + 20 {
            let call = EarlierCall::new(ToolId::new("a", if n < 2 { "payroll" } else { "other" }), Some(&json!(n)));
            store.raise_labels(&ann, &Labels::default(), Some(Trail::Call { id: &n.to_string(), call: &call })).await.unwrap();
        }
        let kept: Vec<usize> = store.calls(&ann).await.unwrap().into_iter().map(|call| call.arguments.unwrap().parse().unwrap()).collect();
        assert_eq!(kept, [1].into_iter().chain(20..Trail::CALLS + 20).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn on_postgres_a_signal_reaches_a_listener() {
    let (store, signal) = (postgres().await, Signal { from: "a".into(), task: "t".into(), news: News::Changed });
    let signalling = async {
        while store.signal(&signal).await.is_ok() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    assert_eq!(Box::pin(store.signals().take_until(signalling)).next().await, Some(signal.clone()));
}

#[test]
fn a_newer_or_foreign_database_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    for (name, sql, reason) in
        [("newer", "PRAGMA user_version = 99", "newer Sandgate"), ("foreign", "CREATE TABLE x (y)", "another program")]
    {
        let path = folder.path().join(name);
        rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        let before = std::fs::read(&path).unwrap();
        assert!(SqlStore::sqlite(&path).err().unwrap().message.contains(reason));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}

#[tokio::test]
async fn replicas_change_a_sessions_interests_side_by_side_until_it_expires() {
    let store = postgres().await;
    let shared = store.replicas().unwrap();
    for id in ["used", "idle"] {
        shared.add_session(id, "opening").await.unwrap();
    }
    shared.change_interests("used", &["a", "b"], &[]).await.unwrap();
    let (one, other) =
        tokio::join!(shared.change_interests("used", &["c"], &["a"]), shared.change_interests("used", &["d"], &[]));
    one.and(other).unwrap();

    store.db.write(vec![sql::sql!("UPDATE sessions SET active = 0")]).await.unwrap().unwrap();
    shared.keep_sessions(&["used"]).await.unwrap();
    shared.expire(HOUR).await.unwrap();
    assert_eq!(shared.session_versions(&["used", "idle"]).await, Ok(vec![("used".into(), 4)]));
    let interests = ["b", "c", "d"].map(String::from).into();
    assert_eq!(shared.session("used").await, Ok(Some(StoredSession { body: "opening".into(), interests, version: 4 })));
}
