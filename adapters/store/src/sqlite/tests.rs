use sandgate_core::{Content, FailureKind, Object, TaskState};

use super::*;

fn task(id: &str, owner: &str) -> Task {
    Task {
        id: id.into(),
        context_id: "context".into(),
        agent: "agent".into(),
        owner: owner.into(),
        status: Status::now(TaskState::Working, None),
        answer: Content::default(),
        history: Vec::new(),
        metadata: Object::new(),
    }
}

fn ended(task: &Task, state: TaskState) -> Task {
    Task { status: Status::now(state, None), ..task.clone() }
}

#[tokio::test]
async fn a_terminal_state_is_final_and_an_id_is_taken_once() {
    let (store, first) = (Sqlite::in_memory().unwrap(), task("t", "ann"));
    assert_eq!(store.insert_task(&first, "runner").await, Ok(true));
    assert_eq!(store.insert_task(&task("t", "bob"), "runner").await, Ok(false));
    let canceled = ended(&first, TaskState::Canceled);
    store.update_task(&canceled).await.unwrap();
    store.update_task(&ended(&first, TaskState::Completed)).await.unwrap();
    assert_eq!(store.task("t").await, Ok(Some(canceled)));
}

#[tokio::test]
async fn pages_give_each_of_a_callers_tasks_once_newest_first() {
    let store = Sqlite::in_memory().unwrap();
    let at = Utc::now();
    for (id, owner) in [("1", "ann"), ("2", "bob"), ("3", "ann"), ("4", "ann")] {
        let mut task = task(id, owner);
        task.status.at = at;
        store.insert_task(&task, "runner").await.unwrap();
    }
    let filter = TaskFilter { owner: Some("ann".into()), page_size: 2, ..TaskFilter::default() };
    let first = store.tasks(&filter).await.unwrap();
    let second = store.tasks(&TaskFilter { page_token: first.next, ..filter }).await.unwrap();
    let ids: Vec<_> = first.tasks.iter().chain(&second.tasks).map(|task| task.id.as_str()).collect();
    assert_eq!((ids, first.total, second.next), (vec!["4", "3", "1"], 3, None));
}

#[tokio::test]
async fn only_the_tasks_of_a_runner_without_a_lease_are_ended() {
    let store = Sqlite::in_memory().unwrap();
    store.renew_lease("alive", Duration::from_secs(3600)).await.unwrap();
    store.insert_task(&task("kept", "ann"), "alive").await.unwrap();
    store.insert_task(&task("orphan", "ann"), "gone").await.unwrap();
    assert_eq!(store.end_orphans(&Status::now(TaskState::Failed, None)).await, Ok(1));
    assert_eq!(store.task("kept").await.unwrap().unwrap().status.state, TaskState::Working);
    assert_eq!(store.task("orphan").await.unwrap().unwrap().status.state, TaskState::Failed);
}

#[tokio::test]
async fn a_write_over_the_quota_changes_nothing_and_removing_makes_room() {
    let store = Sqlite::in_memory().unwrap();
    let kv = |request| store.kv("plugin", request, 200);
    let set = |key: &str| KvRequest::Set { key: key.into(), value: vec![0; 100] };
    kv(set("a")).await.unwrap();
    assert_eq!(kv(set("b")).await.unwrap_err().kind, FailureKind::OverLimit);
    kv(set("a")).await.unwrap();
    kv(KvRequest::Remove { key: "a".into() }).await.unwrap();
    assert_eq!(kv(set("b")).await, Ok(Reply::Done));
}

#[tokio::test]
async fn keys_come_in_pages_within_a_literal_prefix() {
    let store = Sqlite::in_memory().unwrap();
    for key in ["a", "a%1", "a%2", "a%3", "ab"] {
        store.kv("plugin", KvRequest::Set { key: key.into(), value: Vec::new() }, 1000).await.unwrap();
    }
    let keys = |after: Option<&str>| KvRequest::Keys { prefix: "a%".into(), after: after.map(Into::into), limit: 2 };
    assert_eq!(store.kv("plugin", keys(None), 0).await, Ok(Reply::Keys(vec!["a%1".into(), "a%2".into()])));
    assert_eq!(store.kv("plugin", keys(Some("a%2")), 0).await, Ok(Reply::Keys(vec!["a%3".into()])));
    assert_eq!(store.kv("other", keys(None), 0).await, Ok(Reply::Keys(Vec::new())));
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
        assert!(Sqlite::open(&path).err().unwrap().message.contains(reason));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}
