//! What is changed in a request because its provider refuses it.
//!
//! No list says what each model takes, so a refusal is answered by the smallest change that its words point to. The
//! changes that led to an answer are kept with that answer. So they hold for the rest of its conversation, on any
//! replica, and for no other caller's.

use std::collections::BTreeSet;

use sandgate_core::{Answer, Media, Prompt, Turn};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Api,
    refusal::Refusal,
    reply::MODEL,
    request::{Message, Request, digest},
    schemas::Detail,
};

/// The key in an answer's `extra`.
const KEPT: &str = "concessions";

/// How many changed requests one turn may send.
const MAX_TRIES: usize = 16;

/// How many tools, or files, are tried one by one before all are changed at once.
const ONE_BY_ONE: usize = 3;

const ABOUT_SCHEMAS: [&str; 9] = [
    "schema",
    "pattern",
    "regex",
    "grammar",
    "declarations",
    "tools[",
    "tools.",
    "function.parameters",
    "tool parameters",
];
const ABOUT_REASONING: [&str; 5] = ["thinking", "reasoning", "thought", "signature", "encrypted"];
const ABOUT_IMAGES: [&str; 3] = ["image", "vision", "multimodal"];
const ABOUT_DOCUMENTS: [&str; 3] = ["pdf", "document", "file"];

/// One change. This form is stored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Concession {
    NoTemperature,
    /// `max_completion_tokens` for `max_tokens`, or the reverse.
    OtherLimitName,
    /// A smaller limit, where the format needs one and the operator has set none.
    ShortAnswers,
    NoCacheMarks,
    NoStreamOptions,
    NoEncryptedReasoning,
    /// Every turn of the model goes back with reasoning, even a turn that had none or had another prompt.
    AllReasoning,
    /// A Gemini behind another API gets its stand-in for a signature, on each call that has none.
    Unsigned,
    /// The reasoning with this digest does not go back.
    NoReasoning(String),
    /// The model has no eyes, so each image is only named.
    NoImages,
    /// The image or the PDF with this digest is only named.
    NoMedia(String),
    /// The tool with this alias, or with none each tool, has less of its schema.
    Schema(Option<String>, Detail),
}

#[derive(Clone, Default)]
pub(crate) struct Concessions(BTreeSet<Concession>);

impl Concessions {
    pub(crate) fn has(&self, concession: &Concession) -> bool {
        self.0.contains(concession)
    }

    pub(crate) fn refuses(&self, media: &Media<'_>) -> bool {
        self.0.iter().any(|made| matches!(made, Concession::NoMedia(_))) && self.has(&without(media))
    }

    pub(crate) fn detail_of(&self, alias: &str) -> Detail {
        let levels = self.0.iter().filter_map(|made| match made {
            Concession::Schema(tool, detail) if tool.as_ref().is_none_or(|tool| tool == alias) => Some(*detail),
            _ => None,
        });
        levels.max().unwrap_or(Detail::Full)
    }
}

/// Concessions that are made together, and how the operator is told of them.
#[derive(Clone, PartialEq)]
struct Offer {
    concessions: Vec<Concession>,
    words: String,
}

/// One turn's search for a request that the provider takes.
pub(crate) struct Negotiation {
    /// Those that the conversation's earlier turns have made.
    earlier: Concessions,
    /// Those of them that were made since the last message.
    recent: Concessions,
    /// Those that stand, each with the failure that led to it.
    offers: Vec<(Offer, String)>,
    tried: Vec<Offer>,
    last_said: String,
}

impl Negotiation {
    pub(crate) fn new(prompt: &Prompt, model: &str) -> Self {
        let kept_in = |turns: &[Turn]| {
            let kept = turns.iter().filter_map(|turn| match turn {
                Turn::Assistant(Answer { extra, .. }) if extra.get(MODEL)? == model => extra.get(KEPT)?.as_array(),
                _ => None,
            });
            Concessions(kept.flatten().filter_map(|made| Concession::deserialize(made).ok()).collect())
        };
        let since_message = prompt.turns.rsplit(|turn| matches!(turn, Turn::User(_))).next().unwrap_or_default();
        let (earlier, recent) = (kept_in(&prompt.turns), kept_in(since_message));
        Self { earlier, recent, offers: Vec::new(), tried: Vec::new(), last_said: String::new() }
    }

    /// Makes a concession that needs no refusal.
    pub(crate) fn assume(&mut self, concession: Concession) {
        self.earlier.0.insert(concession);
    }

    pub(crate) fn concessions(&self) -> Concessions {
        Concessions(self.earlier.0.iter().chain(self.new_concessions()).cloned().collect())
    }

    fn new_concessions(&self) -> impl Iterator<Item = &Concession> {
        self.offers.iter().flat_map(|(offer, _)| &offer.concessions)
    }

    /// Takes the last offer back if it has left the provider's words as they were.
    pub(crate) fn hear(&mut self, refusal: &Refusal) {
        if refusal.said == std::mem::replace(&mut self.last_said, refusal.said.clone()) && !refusal.said.is_empty() {
            self.offers.pop();
        }
    }

    /// Notes that the same request goes again, so that its refusal says nothing of the last offer.
    pub(crate) fn pause(&mut self) {
        self.last_said = String::new();
    }

    /// Makes the next offer, if there is one. `request` has the concessions that stand.
    pub(crate) fn concede(&mut self, refusal: &Refusal, request: &Request<'_>) -> bool {
        let is_new = |offer: &Offer| {
            !self.tried.contains(offer) && offer.concessions.iter().any(|one| !request.concessions.has(one))
        };
        let Some(offer) = offers(refusal, request).into_iter().find(is_new).filter(|_| self.tried.len() < MAX_TRIES)
        else {
            return false;
        };
        self.tried.push(offer.clone());
        self.offers.push((offer, refusal.failure.message.clone()));
        true
    }

    /// Keeps the concessions with the answer that they led to.
    pub(crate) fn conclude(self, answer: &mut Answer) {
        // Turns with calls leave the prompt before the message and its answer do.
        let recent = self.recent.0.iter().filter(|_| answer.tool_requests.is_empty());
        let kept: Vec<_> = recent.chain(self.new_concessions()).collect();
        if !kept.is_empty() {
            answer.extra.insert(KEPT.into(), json!(kept));
        }
        answer.concessions = self.offers.iter().map(|(offer, why)| format!("{}, because {why}", offer.words)).collect();
    }
}

/// All that might mend this refusal, the most likely and least harmful first.
fn offers(refusal: &Refusal, request: &Request<'_>) -> Vec<Offer> {
    if refusal.is_too_long() {
        return of_large_files(refusal, request);
    }
    // Local servers answer with 500 to a schema or an image that they cannot use, and OpenRouter with 404.
    if !refusal.is_bad_request() && !matches!(refusal.status(), None | Some(404 | 500)) {
        return Vec::new();
    }
    let mut offers = of_named_tool(refusal, request);
    offers.extend(of_parameters(refusal, request));
    offers.extend(of_reasoning(refusal, request));
    offers.extend(of_files(refusal, request));
    // Google gives no more than this for a schema that is too much for it.
    if !request.tools.is_empty()
        && (refusal.mentions(&ABOUT_SCHEMAS) || refusal.mentions(&["contains an invalid argument"]))
    {
        offers.extend([Detail::Plain, Detail::Bare].map(|detail| schema_offer(None, detail)));
    }
    offers
}

fn of_parameters(refusal: &Refusal, request: &Request<'_>) -> Vec<Offer> {
    let (api, has_limit) = (request.provider.api, request.max_tokens.is_some());
    let marks = matches!(api, Api::Anthropic | Api::Responses);
    let all: [(bool, &[&str], _, _); 6] = [
        (request.temperature.is_some(), &["temperature"], Concession::NoTemperature, "the temperature is left out"),
        (
            api == Api::OpenAi && has_limit,
            &["max_completion_tokens"],
            Concession::OtherLimitName,
            "`max_tokens` goes by its other name",
        ),
        (api == Api::Anthropic && !has_limit, &["max_tokens"], Concession::ShortAnswers, "answers are kept short"),
        (marks, &["cache_control", "prompt_cache"], Concession::NoCacheMarks, "nothing is marked for the cache"),
        (api == Api::OpenAi, &["stream_options"], Concession::NoStreamOptions, "no count of tokens is asked for"),
        (
            api == Api::Responses,
            &["\"include\"", "'include'", "encrypted content is not"],
            Concession::NoEncryptedReasoning,
            "no reasoning is asked for",
        ),
    ];
    let meant = all.into_iter().filter(|(is_sent, phrases, ..)| *is_sent && refusal.mentions(phrases));
    meant.map(|(.., concession, words)| Offer { concessions: vec![concession], words: words.into() }).collect()
}

fn of_reasoning(refusal: &Refusal, request: &Request<'_>) -> Vec<Offer> {
    let earlier: Vec<_> = request.messages.iter().filter_map(Message::said).collect();
    if earlier.is_empty() || !refusal.mentions(&ABOUT_REASONING) {
        return Vec::new();
    }
    let is_wanted = refusal.mentions(&["passed back", "missing", "expected `thinking`"]);
    let all =
        Offer { concessions: vec![Concession::AllReasoning], words: "every turn goes back with reasoning".into() };
    let none = earlier.iter().filter_map(|said| said.reasoning.clone().map(Concession::NoReasoning)).collect();
    let none = Offer { concessions: none, words: "the reasoning so far is left out".into() };
    let unsigned = Offer { concessions: vec![Concession::Unsigned], words: "calls go back marked as unsigned".into() };
    let unsigned = (is_wanted && refusal.mentions(&["thought_signature", "thought signature"])).then_some(unsigned);
    unsigned.into_iter().chain(is_wanted.then_some(all)).chain([none]).collect()
}

/// Providers word this in too many ways to list, so a new file is suspected in any refusal of the request.
fn of_files(refusal: &Refusal, request: &Request<'_>) -> Vec<Offer> {
    let is_named =
        |media: &&Media<'_>| refusal.mentions(if media.is_document() { &ABOUT_DOCUMENTS } else { &ABOUT_IMAGES });
    let new: Vec<_> = request.new_messages().iter().flat_map(Message::media).collect();
    let named: Vec<_> = new.iter().copied().filter(is_named).collect();
    let each = named.iter().take(ONE_BY_ONE).map(|media| vec![*media]);
    let all_named = request.messages.iter().flat_map(Message::media).filter(is_named).collect();
    let unexplained = refusal.is_bad_request().then_some(new);
    each.chain([named.clone(), all_named]).chain(unexplained).map(|media| files_offer(&media)).collect()
}

/// The LLM loop can shorten all else, so new files go only if they are a good part of the prompt.
fn of_large_files(refusal: &Refusal, request: &Request<'_>) -> Vec<Offer> {
    let mut new: Vec<_> = request.new_messages().iter().flat_map(Message::media).collect();
    // A PDF of text may have a token for every few bytes.
    let weigh =
        |media: &&Media<'_>| match (refusal.status(), media.tokens() * sandgate_core::TokenMeter::BYTES_PER_TOKEN) {
            (Some(413), _) => media.bytes.len(),
            (_, guess) if media.is_document() => guess.max(media.bytes.len()),
            (_, guess) => guess,
        };
    let weight: usize = new.iter().map(weigh).sum();
    if weight < request.text_bytes() / 2 {
        return Vec::new();
    }
    new.sort_by_key(|media| std::cmp::Reverse(media.bytes.len()));
    vec![files_offer(&new[..new.len().min(1)]), files_offer(&new)]
}

fn files_offer(files: &[&Media<'_>]) -> Offer {
    let labels: Vec<_> = files.iter().map(|media| media.label()).collect();
    Offer {
        concessions: files.iter().map(|media| without(media)).collect(),
        words: format!("the model does not get {}", labels.join(", ")),
    }
}

fn without(media: &Media<'_>) -> Concession {
    Concession::NoMedia(digest(&media.bytes))
}

/// A provider names the tool that it refuses, or gives its place in the list.
fn of_named_tool(refusal: &Refusal, request: &Request<'_>) -> Vec<Offer> {
    let place = ["declarations[", "tools[", "tools."].iter().find_map(|before| {
        let (_, after) = refusal.said.split_once(before)?;
        after.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()
    });
    let words: Vec<_> = refusal.said.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').collect();
    let by_name = request.tools.iter().find(|tool| words.contains(&&*tool.name.to_lowercase()));
    let named =
        place.and_then(|place| request.tools.get(place)).or(by_name.filter(|_| refusal.mentions(&ABOUT_SCHEMAS)));
    let Some(tool) = named else { return Vec::new() };
    let changed = request.tools.iter().filter(|tool| request.concessions.detail_of(&tool.name) != Detail::Full).count();
    let all = (changed >= ONE_BY_ONE).then(|| schema_offer(None, Detail::Plain));
    let less = [Detail::Plain, Detail::Bare, Detail::None]
        .into_iter()
        .filter(|less| *less > request.concessions.detail_of(&tool.name));
    all.into_iter().chain(less.map(|detail| schema_offer(Some(&tool.name), detail))).collect()
}

fn schema_offer(tool: Option<&str>, detail: Detail) -> Offer {
    let change = match detail {
        Detail::Full | Detail::Plain => "is offered with a simpler schema",
        Detail::Bare => "has its schema only in its description",
        Detail::None => "is left out",
    };
    Offer {
        concessions: vec![Concession::Schema(tool.map(Into::into), detail)],
        words: format!("{} {change}", tool.unwrap_or("each tool")),
    }
}
