//! What a server asks for during a call: a person's answer, a model's turn, or roots.

use sandgate_core::{
    Answer, Asked, CallingClient, Content, Envelope, Failure, FailureKind, ModelOptions, Object, Prompt, Question,
    Relayed, Result, Turn, UpstreamCall, abridge,
};
use serde_json::{Value, json};
use url::Url;

use crate::{content, forms};

/// How often a person may miss a form.
const TRIES: usize = 5;

/// What the operator lets a server have.
#[derive(Clone, Default)]
pub struct Offers {
    /// Who takes its requests for a model's turn. With none, they are refused.
    pub sampling: Option<Sampling>,
    /// Its folders. With none, it is given those of the MCP client that calls.
    pub roots: Option<Vec<Url>>,
}

/// Who takes a server's requests for a model's turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Sampling {
    /// The calling agent's model.
    Model,
    /// The MCP client that calls.
    Caller,
}

impl Offers {
    /// Whether a client may give this response. It may not answer in the operator's place.
    pub(super) fn leaves_to_caller(&self, response: &Value) -> bool {
        let has = |key: &str| response.get(key).is_some();
        (self.roots.is_none() || !has("roots"))
            && (self.sampling == Some(Sampling::Caller) || !(has("role") || has("model")))
    }

    pub(super) fn own_roots(&self) -> Value {
        json!({"roots": self.roots.iter().flatten().map(|uri| json!({ "uri": uri })).collect::<Value>()})
    }

    /// What can be asked of us; for one call, with the capabilities of its MCP client.
    pub(super) fn capabilities(&self, client: Option<&Value>) -> Value {
        let theirs = |name: &str, otherwise: Value| client.map_or(otherwise, |client| client[name].clone());
        let sampling =
            self.sampling.map(|by| if by == Sampling::Model { json!({}) } else { theirs("sampling", json!({})) });
        let roots = if self.roots.is_some() { json!({}) } else { theirs("roots", json!({})) };
        let all = [
            ("elicitation", theirs("elicitation", json!({"form": {}, "url": {}}))),
            ("sampling", json!(sampling)),
            ("roots", roots),
        ];
        all.into_iter().filter(|(_, capability)| !capability.is_null()).collect()
    }
}

/// One call's way to an answer.
pub(super) struct Asker<'a> {
    pub(super) upstream: &'a str,
    pub(super) offers: &'a Offers,
    pub(super) with: UpstreamCall<'a>,
    /// What the server's side knows of the MCP client that calls, if one does.
    pub(super) client: Option<&'a CallingClient>,
}

impl Asker<'_> {
    /// The responses to these requests, by the same names. `round` is the result that they came in.
    pub(super) async fn gather(&self, requests: Object, round: Option<&Value>) -> Result<Object> {
        let (mut responses, mut theirs) = (Object::new(), Object::new());
        for (name, request) in requests {
            match self.serve_here(&request).await? {
                Some(response) => responses.insert(name, response),
                None => theirs.insert(name, request),
            };
        }
        let round = round.filter(|_| responses.is_empty() && self.client_is_stateless());
        if self.client.is_some() && !theirs.is_empty() {
            responses.extend(self.ask(theirs, round).await?);
        } else {
            for request in theirs {
                responses.extend(self.ask(Object::from_iter([request]), None).await?);
            }
        }
        Ok(responses)
    }

    /// None for a request that is the caller's to answer.
    async fn serve_here(&self, request: &Value) -> Result<Option<Value>> {
        let has = |capability: &str| self.client.is_some_and(|client| client.capabilities[capability].is_object());
        match (request["method"].as_str().unwrap_or_default(), self.offers.sampling, self.with.model) {
            ("roots/list", ..) if self.offers.roots.is_none() && has("roots") => Ok(None),
            ("roots/list", ..) => Ok(Some(self.offers.own_roots())),
            ("sampling/createMessage", Some(Sampling::Model), Some(model)) => {
                let (Answer { text, is_cut_off, .. }, model) = model.sample(prompt(&request["params"])).await?;
                let content = json!({"type": "text", "text": text});
                let stop = if is_cut_off { "maxTokens" } else { "endTurn" };
                Ok(Some(json!({"role": "assistant", "content": content, "model": model, "stopReason": stop})))
            }
            ("sampling/createMessage", Some(Sampling::Caller), _) => {
                has("sampling").then_some(None).ok_or_else(|| self.lacking("sampling", "a model's turn"))
            }
            ("sampling/createMessage", ..) => {
                Err(FailureKind::Denied.because("it may not use a model; the operator would set its `sampling`"))
            }
            ("elicitation/create", ..) if self.client.is_none() || has("elicitation") => Ok(None),
            ("elicitation/create", ..) => Err(self.lacking("elicitation", &said(request))),
            (other, ..) => {
                Err(FailureKind::Failed
                    .because(format!("it asks for {:?}, which MCP does not have", abridge(other, 60))))
            }
        }
    }

    fn client_is_stateless(&self) -> bool {
        self.client.is_some_and(|client| client.stateless)
    }

    fn lacking(&self, capability: &str, wanted: &str) -> Failure {
        let failure =
            FailureKind::InputRequired.because(format!("it needs a client with {capability}, to ask for: {wanted}"));
        match self.client_is_stateless() {
            true => content::as_rpc_error(
                failure,
                json!({"code": -32021, "data": {"requiredCapabilities": {capability: {}}}}),
            ),
            false => failure,
        }
    }

    /// An MCP client gets the requests as they are. Anyone else gets their words, and the form's schema.
    async fn ask(&self, requests: Object, round: Option<&Value>) -> Result<Object> {
        let words = requests.values().map(said).collect::<Vec<_>>().join("\n");
        let schema = requests.values().find_map(|request| request["params"].get("requestedSchema")).cloned();
        let each = |response: Value| requests.keys().map(|name| (name.clone(), response.clone())).collect();
        let mut content = Content::text(format!("[{}] {words}", self.upstream));
        for _ in 0..TRIES {
            let question = Question {
                from: self.upstream.into(),
                content: content.clone(),
                schema: schema.clone(),
                timeout: None,
                relayed: Some(Relayed { requests: requests.clone(), round: round.cloned() }),
            };
            let answer = match self.with.watcher.wait_for(Asked::Question(question)).await {
                Ok(answer) => answer,
                Err(failure) if failure.kind == FailureKind::Denied => return Ok(each(json!({"action": "decline"}))),
                Err(failure) if failure.kind == FailureKind::Timeout => return Ok(each(json!({"action": "cancel"}))),
                Err(failure) if failure.kind == FailureKind::Unavailable => {
                    return Err(Failure { kind: FailureKind::InputRequired, ..failure });
                }
                Err(failure) => return Err(failure),
            };
            if let Some(Envelope::Responses(responses)) = answer.envelope.as_deref() {
                return Ok(responses.clone());
            }
            match schema.as_ref().map(|schema| forms::fill(schema, &answer)) {
                None => return Ok(each(json!({"action": "accept"}))),
                Some(Some(form)) => return Ok(each(json!({"action": "accept", "content": form}))),
                Some(None) => {
                    content.parts.truncate(1);
                    content.parts.push(sandgate_core::Part::Text(
                        "That answer does not fit: send the form's fields as a JSON object.".into(),
                    ));
                }
            }
        }
        Err(FailureKind::Invalid.because(format!("the answer missed its form {TRIES} times")))
    }
}

fn said(request: &Value) -> String {
    let words: Vec<_> = ["message", "url"].iter().filter_map(|key| request["params"][key].as_str()).collect();
    if words.is_empty() { request["method"].as_str().unwrap_or_default().into() } else { words.join(" ") }
}

fn prompt(params: &Value) -> Prompt {
    let turn = |message: &Value| {
        let blocks =
            if message["content"].is_array() { message["content"].clone() } else { json!([message["content"]]) };
        let content = Content::from(content::blocks(blocks));
        match message["role"].as_str() {
            Some("assistant") => Turn::Assistant(Answer::text(content.to_text())),
            _ => Turn::User(content),
        }
    };
    let max_tokens = params["maxTokens"].as_u64().and_then(|most| most.try_into().ok());
    Prompt {
        instructions: params["systemPrompt"].as_str().map(Into::into),
        turns: params["messages"].as_array().into_iter().flatten().map(turn).collect(),
        options: ModelOptions { temperature: params["temperature"].as_f64(), max_tokens, ..ModelOptions::default() },
        lasting_turns: None,
    }
}
