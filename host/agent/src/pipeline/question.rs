//! A plugin's question, and the check of its answer.

use sandgate_core::{Asked, Content, FailureKind, Part, Question};
use serde_json::{Value, json};

use super::Scope;
use crate::{Schema, journal::Flow};

/// How often a caller may miss the schema.
const TRIES: usize = 5;

/// Asks until the answer fits the question's schema. The label keeps a plugin from passing for the agent.
pub(super) async fn ask(scope: &Scope, plugin: &str, mut question: Question) -> Flow<Content> {
    let journal = scope.cursor.journal.as_ref().filter(|journal| journal.parks_questions());
    if let Some(obstacle) = journal.and_then(|journal| journal.obstacle(scope.cursor.path())) {
        return Err(FailureKind::Unavailable
            .because(format!(
                "this call has {obstacle}, so it cannot be resumed and may not wait for an answer; ask before that"
            ))
            .into());
    }
    let ask = async |question| scope.step().wait(Asked::Question(question), None).await;
    question.from = plugin.into();
    let mut labelled = Content::text(format!("[{plugin}] "));
    labelled.extend(question.content);
    question.content = labelled;

    let Some(wanted) = question.schema.clone() else { return ask(question).await };
    let schema = Schema::compile(&wanted).map_err(|error| FailureKind::Invalid.because(error))?;
    let mut fault = String::new();
    for _ in 0..TRIES {
        let mut again = question.clone();
        if !fault.is_empty() {
            again.content.parts.push(Part::Text(format!("That answer does not fit: {fault}")));
        }
        let mut readings = readings(&ask(again).await?, &wanted);
        match readings.iter().position(|value| schema.fault_in(value).is_none()) {
            Some(fitting) => return Ok(Content::data(readings.swap_remove(fitting))),
            None => fault = readings.iter().find_map(|value| schema.fault_in(value)).unwrap_or_default(),
        }
    }
    Err(FailureKind::Invalid.because(format!("the answer missed the question's schema {TRIES} times: {fault}")).into())
}

/// The values that an answer could stand for, likeliest first. People answer in text, and A2A 0.3 can carry only
/// objects as data.
fn readings(answer: &Content, schema: &Value) -> Vec<Value> {
    let text = answer.only_text();
    let mut values: Vec<Value> = match answer.first_data() {
        Some(Value::Object(object)) if object.len() == 1 => {
            [json!(object)].into_iter().chain(object.values().cloned()).collect()
        }
        Some(data) => vec![data.clone()],
        None => {
            let flag = match text.trim().to_lowercase().as_str() {
                "yes" | "y" => Some(json!(true)),
                "no" | "n" => Some(json!(false)),
                _ => None,
            };
            serde_json::from_str(&text).into_iter().chain([json!(text.trim())]).chain(flag).collect()
        }
    };
    if let Some(properties) = schema["properties"].as_object().filter(|properties| properties.len() == 1) {
        let bare: Vec<_> = values.iter().filter(|value| !value.is_object()).cloned().collect();
        values.extend(properties.keys().flat_map(|name| bare.iter().map(move |value| json!({ name: value }))));
    }
    values
}
