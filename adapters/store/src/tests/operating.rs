//! What operators ask of a store: searches, usage, erasure and a copy.

use chrono::NaiveDate;

use super::*;

fn asking(id: &str, owner: &str, content: Content) -> Task {
    let message = Message { id: new_id(), role: Role::User, content: content.into() };
    Task { owner: owner.into(), history: vec![message], ..task(id, &format!("Context-{id}")) }
}

async fn listed(store: &SqlStore, filter: TaskFilter) -> Vec<String> {
    let (mut filter, mut ids) = (TaskFilter { page_size: 2, ..filter }, Vec::new());
    loop {
        let page = store.tasks(&filter).await.unwrap();
        ids.extend(page.tasks.into_iter().map(|task| task.id));
        filter.page_token = page.next;
        if filter.page_token.is_none() {
            assert_eq!(page.total, ids.len());
            return ids;
        }
    }
}

fn day(number: u32) -> NaiveDate {
    NaiveDate::from_ymd_opt(2026, 3, number).unwrap()
}

fn calls(on: u32, caller: &str, failure: &str, count: u64) -> (UsageKey, Tally) {
    let key = UsageKey {
        day: day(on),
        caller: caller.into(),
        tool: "a__b".into(),
        failure: failure.into(),
        ..Default::default()
    };
    (key, Tally { count, micros: count * 10, ..Tally::default() })
}

async fn usage_by(store: &SqlStore, by: &[Dimension]) -> Vec<(String, u64, u64)> {
    let query = UsageQuery { since: day(1), until: day(9), by: by.into(), limit: 10, ..UsageQuery::default() };
    let row = |row: UsageRow| (row.group.into_iter().flatten().collect::<Vec<_>>().join(" "), row.calls, row.failures);
    store.usage(&query).await.unwrap().into_iter().map(row).collect()
}

async fn put(store: &SqlStore, key: &str, caller: Option<&str>) {
    let write = Write::Value {
        owner: "plugin",
        caller,
        key,
        value: Some(b"\0\xff"),
        expected: None,
        quota: 1 << 20,
        labels: LabelSet::UNTRUSTED,
    };
    store.write(write, None).await.unwrap();
}

/// Gives the owner a task with a step, and a conversation with a turn.
async fn fill(store: &SqlStore, owner: &str, id: &str) -> ConversationId {
    let task = asking(id, owner, Content::text("a \0 secret"));
    store.admit(Admission { steps: &step("/0"), ..admission(&task) }).await.unwrap();
    let turn = Turn::Tool(ToolResponse { id: "call\0".into(), outcome: Ok(Content::text("start")) });
    let conversation = task.conversation();
    store
        .write(Write::Turn { conversation: &conversation, task: Some(id), turn: &turn, whole: Some("whole") }, None)
        .await
        .unwrap();
    conversation
}

on_both! {
    async fn a_search_takes_its_text_literally_in_any_case_and_pages_in_either_order(store) {
        let mut call = Content::data(json!({"title": "Größe"}));
        call.metadata.insert(Incoming::SKILL.into(), "notes__save".into());
        let contents = [Content::text("100% \"sure\"!"), Content::text("1000 notesXXsave"), call, Content::text("é".repeat(400) + "late")];
        for (number, content) in contents.into_iter().enumerate() {
            store.admit(admission(&asking(&format!("t{number}"), "ann", content))).await.unwrap();
        }
        for (search, expected) in [("0%", "t0"), ("\"SURE\"!", "t0"), ("notes__save", "t2"), ("GRÖß", "t2"), ("context-T1", "t1"), ("ÉÉ", "t3"), ("late", "")] {
            assert_eq!(listed(&store, TaskFilter { search: Some(search.into()), ..Default::default() }).await.concat(), expected, "{search}");
        }
        assert_eq!(listed(&store, TaskFilter { oldest_first: true, ..Default::default() }).await, ["t0", "t1", "t2", "t3"]);
        assert_eq!(listed(&store, TaskFilter::default()).await, ["t3", "t2", "t1", "t0"]);
    }

    async fn a_task_with_a_rejected_call_is_found_whatever_is_decided_later(store) {
        for (id, verdicts) in [("yes", &[true][..]), ("no-yes", &[false, true]), ("yes-no", &[true, false])] {
            let mut task = task(id, id);
            store.admit(admission(&task)).await.unwrap();
            for approved in verdicts {
                let (tool, at) = (ToolId::new("a", "b"), Utc::now());
                task.control.rulings.push(Ruling { tool, approved: *approved, by: "boss".into(), reason: None, at, call: None });
                save(&store, &task, Guard::Epoch(1), Custody::Keep).await.unwrap();
            }
        }
        let rejected = || listed(&store, TaskFilter { rejected: true, ..Default::default() });
        assert_eq!(rejected().await, ["yes-no", "no-yes"]);
        store.forget_caller("boss", &[], OwnLabels::Delete).await.unwrap();
        assert_eq!(rejected().await, ["yes-no", "no-yes"]);
        assert!(listed(&store, TaskFilter { decided_by: Some("boss".into()), ..Default::default() }).await.is_empty());
    }

    async fn usage_adds_up_and_a_batch_that_is_sent_again_counts_once(store) {
        assert_eq!(usage_by(&store, &[]).await, [(String::new(), 0, 0)]);
        let batch = [calls(2, "ann", "", 3), calls(2, "ann", "timeout", 1), calls(1, "bob", "", 9), calls(10, "bob", "", 50)];
        for (writer, number) in [("one", 1), ("one", 1), ("two", 1)] {
            store.add_usage(writer, number, &batch).await.unwrap();
        }
        assert_eq!(usage_by(&store, &[Dimension::Caller]).await, [("bob".into(), 18, 0), ("ann".into(), 8, 2)]);
        store.prune_usage(day(2)).await.unwrap();
        let expected = [("2026-03-02".into(), 6, 0), ("2026-03-02 timeout".into(), 2, 2)];
        assert_eq!(usage_by(&store, &[Dimension::Day, Dimension::Failure]).await, expected);
    }

    async fn a_value_stays_its_first_writers_unless_the_key_names_only_the_second(store) {
        let (shared, second_only) = ("ann/shared-with/ann-marie\0", "channel/ann-marie");
        for (key, caller) in [(shared, "ann"), (shared, "ann-marie"), (second_only, "ann"), (second_only, "ann-marie")] {
            put(&store, key, Some(caller)).await;
        }
        let everyone = store.owners().await.unwrap();
        for (caller, key) in [("ann", shared), ("ann-marie", second_only)] {
            let own = StoredKey { plugin: "plugin".into(), key: key.into() };
            assert_eq!(store.belongings(caller, &everyone).await.unwrap().values, [own]);
        }
    }

    async fn forgetting_a_caller_takes_all_of_theirs_and_nothing_of_anyone_else(store) {
        let (hers, his) = (fill(&store, "ann", "hers").await, fill(&store, "ann.lee", "his").await);
        let memory = Holder::Memory { source: "ann".into(), audience: "all".into() };
        let labels = Labels { untrusted: Some(LabelSource { description: "a page".into(), call: None, at: Utc::now() }), private: None };
        store.raise_labels(&[Holder::Caller("ann".into()), memory.clone()], &labels, None).await.unwrap();
        for (key, caller) in [("count/ann", Some("ann")), ("3:ann/old", None), ("ann:old", None), ("3:bob/ann", None), ("bob/ann", Some("bob")), ("ann.lee/old", None), ("ann-2025", None), ("planning", None), ("ann.lee/own", Some("ann.lee"))] {
            put(&store, key, caller).await;
        }
        store.add_usage("one", 1, &[calls(1, "ann", "", 2), calls(1, "bob", "", 1), calls(1, "(forgotten)", "", 5)]).await.unwrap();
        let everyone = store.owners().await.unwrap();
        assert_eq!(Vec::from_iter(&everyone), ["ann", "ann.lee", "bob"]);

        assert_eq!(store.belongings("ann", &everyone).await.unwrap().running, 0);
        store.renew_lease("first", HOUR).await.unwrap();
        let found = store.belongings("ann", &everyone).await.unwrap();
        let keys = |keys: &[StoredKey]| keys.iter().map(|stored| stored.key.clone()).collect::<Vec<_>>();
        assert_eq!((found.tasks, found.running, found.conversations), (1, 1, 1));
        assert_eq!(keys(&found.values), ["3:ann/old", "ann:old", "count/ann"]);
        assert_eq!(keys(&found.mentions), ["ann-2025", "bob/ann"]);

        store.forget_caller("ann", &found.values, OwnLabels::Keep).await.unwrap();
        assert_eq!(store.labels(&[Holder::Caller("ann".into())]).await.unwrap(), labels);
        store.forget_caller("ann", &[], OwnLabels::Delete).await.unwrap();
        assert!(store.needs_vacuum().await.unwrap());
        store.vacuum().await.unwrap();
        assert!(!store.needs_vacuum().await.unwrap());
        assert_eq!(store.belongings("ann", &everyone).await.unwrap(), Belongings { mentions: found.mentions, ..Belongings::default() });
        for (conversation, id, left) in [(hers, "hers", 0), (his, "his", 1)] {
            assert_eq!(store.history(&conversation, None).await.unwrap().turns.len(), left);
            assert_eq!(store.whole_result(&conversation, "call\0").await.unwrap().iter().count(), left);
            assert_eq!(store.steps(id).await.unwrap().len(), left);
        }
        assert_eq!(store.keys("plugin", "", None, 10).await.unwrap().0, ["3:bob/ann", "ann-2025", "ann.lee/old", "ann.lee/own", "bob/ann", "planning"]);
        assert_eq!(store.shared_labels().await.unwrap(), [(memory, labels)]);
        assert_eq!(usage_by(&store, &[Dimension::Caller]).await, [("(forgotten)".into(), 7, 0), ("bob".into(), 1, 0)]);
    }

    async fn a_copy_is_whole_and_can_be_made_again_but_overwrites_no_data(target) {
        let (first, second) = (SqlStore::in_memory().unwrap(), postgres().await);
        let conversation = fill(&first, "ann", "t").await;
        join_all((0..1201).map(async |number| put(&first, &format!("k\0{number}"), Some("ann")).await)).await;
        first.add_usage("one", 1, &[calls(1, "ann", "", 2)]).await.unwrap();
        first.copy_into(&second, |_, _| ()).await.unwrap();

        // One copy stalls once it has the tasks, and another overtakes it.
        let (told, mut tables) = tokio::sync::mpsc::unbounded_channel();
        let mut stalled = Box::pin(second.copy_into(&target, |table, _| told.send(table.to_owned()).unwrap()));
        tokio::select! {
            biased;
            () = async { while tables.recv().await.as_deref() != Some("tasks") {} } => {}
            _ = &mut stalled => panic!("it did not stall"),
        }
        assert!(target.require_whole().await.is_err());
        second.copy_into(&target, |_, _| ()).await.unwrap();
        assert!(stalled.await.unwrap_err().message.contains("taken over"));
        target.require_whole().await.unwrap();

        assert_eq!(target.task("t").await.unwrap().unwrap().task, first.task("t").await.unwrap().unwrap().task);
        let everyone = first.owners().await.unwrap();
        assert_eq!(target.belongings("ann", &everyone).await.unwrap(), first.belongings("ann", &everyone).await.unwrap());
        assert_eq!(target.value("plugin", "k\x001200").await.unwrap(), (Some(b"\0\xff".to_vec()), LabelSet::UNTRUSTED));
        assert_eq!(target.whole_result(&conversation, "call\0").await.unwrap().unwrap(), "whole");
        fill(&target, "bob", "new").await;
        assert!(first.copy_into(&target, |_, _| ()).await.unwrap_err().message.contains("already has data"));
        assert!(target.task("new").await.unwrap().is_some());

        let empty = SqlStore::in_memory().unwrap();
        assert!(empty.copy_into(&empty, |_, _| ()).await.unwrap_err().message.contains("own store"));
        empty.require_whole().await.unwrap();
    }
}
