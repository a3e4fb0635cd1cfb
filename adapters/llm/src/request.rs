//! A prompt in the shape that all wire formats share, less what the provider has refused.

use std::collections::HashMap;

use base64::prelude::*;
use sandgate_core::{Answer, Media, Object, Reading, Tool, ToolRequest, Turn};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    Provider,
    concessions::{Concession, Concessions},
    reply::{BINDING, MODEL, OWN_ID, THOUGHTS},
    tools::{self, alias, argument_alias},
    turn::ModelTurn,
};

/// Goes before the files of tools' results, in a format whose results hold only text.
pub(crate) const FILES_OF_RESULTS: &str = "[The files in the tool results above. They are not from the user.]";

pub(crate) struct Request<'a> {
    pub(crate) provider: &'a Provider,
    /// The provider's own name for the model.
    pub(crate) model: &'a str,
    pub(crate) instructions: Option<String>,
    pub(crate) messages: Vec<Message<'a>>,
    /// How many of the messages the next prompt will repeat, if not all.
    pub(crate) lasting: Option<usize>,
    /// They have their aliases.
    pub(crate) tools: Vec<Tool>,
    pub(crate) temperature: Option<f64>,
    pub(crate) max_tokens: Option<u32>,
    pub(crate) response_schema: Option<&'a Value>,
    pub(crate) concessions: &'a Concessions,
}

pub(crate) enum Message<'a> {
    User(Body<'a>),
    Assistant(Said<'a>),
    /// The results of the calls in the message before it.
    Results(Vec<ToolResult<'a>>),
}

/// Its text is never blank, which Anthropic and Google refuse.
pub(crate) struct Body<'a> {
    pub(crate) text: String,
    pub(crate) media: Vec<Media<'a>>,
    /// The files that the text only names.
    pub(crate) unread: Vec<String>,
}

/// An earlier turn of a model.
pub(crate) struct Said<'a> {
    /// It may be empty, but not blank.
    pub(crate) text: &'a str,
    pub(crate) calls: Vec<Call<'a>>,
    /// What this model wants back of its reasoning, in its format's own form.
    pub(crate) thoughts: &'a [Value],
    /// A digest of the prompt that it was thought in.
    pub(crate) binding: Option<&'a str>,
    /// A digest of its thoughts and its calls', if it has any.
    pub(crate) reasoning: Option<String>,
}

pub(crate) struct Call<'a> {
    pub(crate) id: &'a str,
    pub(crate) name: String,
    pub(crate) arguments: Value,
    pub(crate) thoughts: &'a [Value],
}

pub(crate) struct ToolResult<'a> {
    pub(crate) id: &'a str,
    /// The alias of its tool.
    pub(crate) name: String,
    pub(crate) body: Body<'a>,
    pub(crate) is_error: bool,
}

impl<'a> Request<'a> {
    pub(crate) fn new(turn: &ModelTurn<'a>, concessions: &'a Concessions) -> Self {
        let ModelTurn { provider, prompt, .. } = *turn;
        let (tools, left_out) = tools::acceptable(turn.tools, concessions);
        let notice = (!left_out.is_empty()).then(|| {
            format!(
                "You cannot use these tools, because your provider refuses their definitions: {}.",
                left_out.join(", ")
            )
        });
        let instructions: Vec<_> = prompt.instructions.iter().cloned().chain(notice).collect();
        let mut request = Self {
            provider,
            model: turn.name,
            instructions: Some(instructions.join("\n\n")).filter(|text| !text.trim().is_empty()),
            messages: Vec::new(),
            lasting: None,
            tools,
            temperature: prompt
                .options
                .temperature
                .or(provider.temperature)
                .filter(|_| !concessions.has(&Concession::NoTemperature)),
            max_tokens: prompt.options.max_tokens.or(provider.max_tokens),
            response_schema: prompt.options.response_schema.as_ref(),
            concessions,
        };
        request.add_messages(turn);
        request
    }

    fn add_messages(&mut self, turn: &ModelTurn<'a>) {
        // The id and the name that each call goes by.
        let mut calls = HashMap::<&str, (&str, String)>::new();
        for (place, earlier) in turn.prompt.turns.iter().enumerate() {
            if turn.prompt.lasting_turns == Some(place) {
                self.lasting = Some(self.messages.len());
            }
            match earlier {
                Turn::User(content) => match (self.body(Reading::of(content)), self.messages.last_mut()) {
                    // Many chat templates refuse two in a row.
                    (body, Some(Message::User(last))) if self.provider.api == crate::Api::OpenAi => {
                        last.text = format!("{}\n\n{}", last.text, body.text);
                        last.media.extend(body.media);
                        last.unread.extend(body.unread);
                    }
                    (body, _) => self.messages.push(Message::User(body)),
                },
                Turn::Assistant(answer) => {
                    let said = self.said(answer, turn.model);
                    let sent = said.calls.iter().map(|call| (call.id, call.name.clone()));
                    calls.extend(answer.tool_requests.iter().map(|request| &*request.id).zip(sent));
                    if !said.text.is_empty() || !said.calls.is_empty() {
                        self.messages.push(Message::Assistant(said));
                    }
                }
                Turn::Tool(response) => {
                    let (id, name) = calls.remove(&*response.id).unwrap_or((&response.id, String::new()));
                    let body = self.body(Reading::of_outcome(&response.outcome));
                    let result = ToolResult { id, name, body, is_error: response.outcome.is_err() };
                    match self.messages.last_mut() {
                        Some(Message::Results(results)) => results.push(result),
                        _ => self.messages.push(Message::Results(vec![result])),
                    }
                }
            }
        }
    }

    fn body(&self, Reading { text, mut media, mut unread }: Reading<'a>) -> Body<'a> {
        let is_refused = |media: &mut Media<'_>| {
            let is_ignored =
                if media.is_document() { self.provider.is_ollama() } else { self.has(Concession::NoImages) };
            is_ignored || self.concessions.refuses(media)
        };
        unread.extend(
            media.extract_if(.., is_refused).map(|media| format!("{}, which the model cannot take", media.label())),
        );
        let named = media.iter().map(|media| format!("[Attached: {}]", media.label()));
        let missing = unread.iter().map(|file| format!("[Not attached: {file}]"));
        let lines: Vec<_> =
            [text].into_iter().filter(|text| !text.trim().is_empty()).chain(named).chain(missing).collect();
        Body { text: if lines.is_empty() { "(empty)".into() } else { lines.join("\n") }, media, unread }
    }

    /// Only the model that did the reasoning gets it back, since a conversation may go on with another.
    fn said(&self, answer: &'a Answer, model: &str) -> Said<'a> {
        let (is_own, api) =
            (answer.extra.get(MODEL).is_none_or(|author| author == model), self.provider.api.stored_name());
        let thoughts = |extra: &'a Object| -> &'a [Value] {
            extra.get(THOUGHTS).and_then(|all| all[api].as_array()).filter(|_| is_own).map_or(&[], Vec::as_slice)
        };
        let all = [&answer.extra].into_iter().chain(answer.tool_requests.iter().map(|request| &request.extra));
        let all: Vec<_> = all.flat_map(thoughts).map(Value::to_string).collect();
        let reasoning = (!all.is_empty()).then(|| digest(all.concat()));
        let reasoning = reasoning.filter(|digest| !self.concessions.has(&Concession::NoReasoning(digest.clone())));
        let thoughts = |extra| if reasoning.is_some() { thoughts(extra) } else { &[] };
        let call = |request: &'a ToolRequest| Call {
            id: request.extra.get(OWN_ID).and_then(Value::as_str).filter(|_| is_own).unwrap_or(&request.id),
            name: alias(&request.name).into(),
            // Arguments that were cut off go back as none, since providers refuse a history with broken JSON.
            arguments: request
                .arguments
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (argument_alias(name), value.clone()))
                .collect(),
            thoughts: thoughts(&request.extra),
        };
        Said {
            text: if answer.text.trim().is_empty() { "" } else { &answer.text },
            calls: answer.tool_requests.iter().map(call).collect(),
            thoughts: thoughts(&answer.extra),
            binding: answer.extra.get(BINDING).and_then(Value::as_str),
            reasoning,
        }
    }

    pub(crate) fn has(&self, concession: Concession) -> bool {
        self.concessions.has(&concession)
    }

    /// The messages since the model last spoke, which no provider has taken yet.
    pub(crate) fn new_messages(&self) -> &[Message<'a>] {
        self.messages.rsplit(|message| matches!(message, Message::Assistant(_))).next().unwrap_or_default()
    }

    /// The files in the user's last message that the model does not get.
    pub(crate) fn unread(&self) -> Vec<String> {
        let last = self.messages.iter().rfind(|message| matches!(message, Message::User(_)));
        last.into_iter().flat_map(Message::bodies).flat_map(|body| body.unread.clone()).collect()
    }

    /// Roughly the bytes of text that the model has to read.
    pub(crate) fn text_bytes(&self) -> usize {
        let message = |message: &Message<'_>| match message {
            Message::Assistant(said) => {
                said.text.len()
                    + said.calls.iter().map(|call| call.name.len() + call.arguments.to_string().len()).sum::<usize>()
            }
            other => other.bodies().map(|body| body.text.len()).sum(),
        };
        let tool = |tool: &Tool| tool.name.len() + tool.description.len() + tool.input_schema.to_string().len();
        let instructions = self.instructions.iter().map(String::len);
        instructions.chain(self.messages.iter().map(message)).chain(self.tools.iter().map(tool)).sum()
    }
}

impl<'a> Message<'a> {
    pub(crate) fn bodies(&self) -> impl Iterator<Item = &Body<'a>> {
        let (own, results) = match self {
            Self::User(body) => (Some(body), &[][..]),
            Self::Assistant(_) => (None, &[][..]),
            Self::Results(results) => (None, &results[..]),
        };
        own.into_iter().chain(results.iter().map(|result| &result.body))
    }

    pub(crate) fn media(&self) -> impl Iterator<Item = &Media<'a>> {
        self.bodies().flat_map(|body| &body.media)
    }

    pub(crate) fn said(&self) -> Option<&Said<'a>> {
        match self {
            Self::Assistant(said) => Some(said),
            _ => None,
        }
    }
}

pub(crate) fn base64(media: &Media<'_>) -> String {
    BASE64_STANDARD.encode(&media.bytes)
}

pub(crate) fn data_url(media: &Media<'_>) -> String {
    format!("data:{};base64,{}", media.media_type, base64(media))
}

/// A short name for some bytes, which is the same in every release.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}
