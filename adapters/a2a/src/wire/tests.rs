use proptest::{prelude::*, test_runner::RngSeed};
use sandgate_core::{File, FileSource, Part};
use serde::Deserialize;

use super::*;

fn json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        any::<i32>().prop_map(|number| (f64::from(number) + 0.5).into()),
        ".{0,8}".prop_map(Value::from),
    ];
    // Keys that mean something to the reader are the likeliest to mislead it.
    let key = "text|data|value|kind|parts|file|url|status|task|artifact|a_b|.{0,3}";
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn content() -> impl Strategy<Value = Content> {
    let source = prop_oneof![
        any::<Vec<u8>>().prop_map(FileSource::Bytes),
        "https://[a-z]{1,5}/.{0,5}".prop_map(FileSource::Url)
    ];
    let file = (prop::option::of(".{1,8}"), "[a-z]{1,5}/[a-z]{1,5}", source)
        .prop_map(|(name, media_type, source)| Part::File(File { name, media_type, source, extra: Object::new() }));
    prop::collection::vec(prop_oneof![".{0,12}".prop_map(Part::Text), json().prop_map(Part::Data), file], 1..4)
        .prop_map(Content::from)
}

fn task() -> impl Strategy<Value = Task> {
    (prop::sample::select(&TaskState::ALL[..]), content(), content()).prop_map(|(state, said, answer)| Task {
        id: "t".into(),
        context_id: "c".into(),
        agent: String::new(),
        owner: String::new(),
        created: Default::default(),
        status: Status::now(state, Some(said)),
        answer,
        history: Vec::new(),
        control: Default::default(),
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 128, ..Default::default() })]

    #[test]
    fn a_task_survives_every_dialect(task in task()) {
        for version in Version::ALL {
            let written = version.dialect().sent(&task);
            let (shape, body) = read::shape(&written).unwrap();
            prop_assert!(shape == read::Shape::Task);
            prop_assert_eq!(&read::content(&body["artifacts"][0]).unwrap(), &task.answer);
            prop_assert_eq!(&read::content(&body["status"]["message"]).unwrap(), &*task.status.message.as_ref().unwrap().content);
            let is_known = version != Version::V01 || !matches!(task.status.state, TaskState::AuthRequired | TaskState::Rejected);
            prop_assert_eq!(read::state(&body["status"]["state"]) == Some(task.status.state), is_known);
        }
    }

    #[test]
    fn each_event_is_read_as_what_it_is(task in task(), append: bool, last: bool) {
        for dialect in Version::ALL.map(Version::dialect) {
            let status = dialect.status_update(&task, &task.status, &Object::new(), last);
            let chunk = dialect.artifact_update(&task, &task.answer, append, last);
            prop_assert!(read::shape(&status).unwrap().0 == read::Shape::Status);
            prop_assert!(read::shape(&chunk).unwrap().0 == read::Shape::Artifact);
        }
    }

    #[test]
    fn what_is_written_in_1_0_passes_through_the_official_types(task in task()) {
        let passed = json!(a2a_pb::protojson::Task::deserialize(Version::V1.dialect().task(&task)).unwrap());
        prop_assert_eq!(read::content(&passed["artifacts"][0]).unwrap(), task.answer);
    }

    #[test]
    fn renaming_fields_leaves_users_data_alone(data in json()) {
        let mut params = json!({"page_size": 1, "message": {"parts": [{"data": data}], "metadata": data}});
        read::with_json_names(&mut params);
        prop_assert_eq!(params, json!({"pageSize": 1, "message": {"parts": [{"data": data}], "metadata": data}}));
    }

    #[test]
    fn whatever_is_read_can_be_written_and_read_again(parts in prop::collection::vec(json(), 0..3)) {
        if let Ok(content) = read::content(&json!({"parts": parts})) {
            prop_assert_eq!(read::content(&Version::V03.dialect().content(&content).into()).unwrap(), content);
        }
    }
}
