//! One turn at a provider, with its retries.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use sandgate_core::{Answer, Cause, Failure, FailureKind, ModelOptions, Prompt, Result, TokenMeter, Tool, Turn, Usage};
use sandgate_net::Redactor;
use serde_json::Value;

use crate::{Api, Provider, hosted, mock, ollama, render};

/// How often a provider that is rate-limited or overloaded is asked again, and the longest wait that it may ask for.
const RETRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// The detail of a failure which the provider says not to try again.
pub(crate) const FINAL: &str = "final";

/// One turn, as it goes to a provider. Its tools have their aliases.
pub(crate) struct Exchange<'a> {
    pub(crate) provider: &'a Provider,
    pub(crate) model: &'a str,
    pub(crate) prompt: &'a Prompt,
    pub(crate) options: ModelOptions,
    pub(crate) tools: Vec<Tool>,
    pub(crate) on_text: &'a (dyn Fn(&str) + Send + Sync),
    pub(crate) meter: &'a TokenMeter,
}

impl Exchange<'_> {
    /// Asks again while the provider is busy, unless it `spoke`: text that has been streamed cannot be taken back.
    pub(crate) async fn run(&self, spoke: &AtomicBool) -> Result<Answer> {
        let mut retries = 0..RETRIES;
        loop {
            self.meter.add_bytes(self.prompt_bytes());
            let outcome = self.attempt().await;
            self.settle(&outcome, spoke.load(Ordering::Relaxed));
            let failure = match outcome {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let retry = retries.next().filter(|_| !spoke.load(Ordering::Relaxed));
            match retry.and_then(|retry| wait_before(retry, &failure)) {
                Some(wait) => tokio::time::sleep(wait).await,
                None => return Err(explain(self.provider, failure)),
            }
        }
    }

    /// Roughly what the model has to read.
    fn prompt_bytes(&self) -> usize {
        let turn = |turn: &Turn| match turn {
            Turn::User(content) => content.to_text().len(),
            Turn::Assistant(answer) => answer.text.len() + request_bytes(answer),
            Turn::Tool(response) => render::outcome(&response.outcome).text.len(),
        };
        let tool = |tool: &Tool| tool.name.len() + tool.description.len() + tool.input_schema.to_string().len();
        let instructions = self.prompt.instructions.iter().map(String::len);
        instructions.chain(self.prompt.turns.iter().map(turn)).chain(self.tools.iter().map(tool)).sum()
    }

    /// A try costs what the provider has counted, or nothing if it was turned away. Otherwise the estimate stands.
    fn settle(&self, outcome: &Result<Answer>, spoke: bool) {
        self.meter.settle(match outcome {
            Ok(answer) => {
                self.meter.add_bytes(request_bytes(answer));
                let Usage { input, output } = answer.usage();
                Some(input.saturating_add(output)).filter(|tokens| *tokens > 0)
            }
            Err(failure) if !spoke && was_turned_away(failure) => Some(0),
            Err(_) => None,
        });
    }

    async fn attempt(&self) -> Result<Answer> {
        let Provider { api, api_key, key_source, timeout, .. } = self.provider;
        if let (None, Some(source)) = (api_key, key_source) {
            return Err(FailureKind::Unavailable.because(format!("it has no API key; set {source}")));
        }
        let turn = async {
            match api {
                Api::Ollama => ollama::complete(self).await,
                Api::Mock => Ok(mock::complete(self)),
                Api::OpenAi | Api::Anthropic | Api::Google => hosted::complete(self).await,
            }
        };
        let late = || {
            FailureKind::Timeout
                .because(format!("it did not finish a turn within {timeout:?} (the provider's `timeout`)"))
        };
        tokio::time::timeout(*timeout, turn).await.map_err(|_| late())?
    }
}

fn request_bytes(answer: &Answer) -> usize {
    answer.tool_requests.iter().map(|request| request.name.len() + request.arguments.to_string().len()).sum()
}

/// Whether the provider refused the request, or was not reached.
fn was_turned_away(failure: &Failure) -> bool {
    failure.detail("status").is_some()
        || (failure.kind == FailureKind::Unavailable && failure.cause() != Some(&Cause::CutOff))
}

/// None for a failure that would only come again, such as a server that is not there.
fn wait_before(retry: u32, failure: &Failure) -> Option<Duration> {
    let number = |key| failure.detail(key).and_then(Value::as_u64);
    let passes = match number("status") {
        Some(status) => matches!(status, 408 | 409 | 429 | 500..),
        None => failure.kind == FailureKind::OutcomeUnknown || failure.cause() == Some(&Cause::CutOff),
    };
    // Callers that failed together should not come back together.
    let backoff = || Duration::from_millis(500 << retry).mul_f64(rand::random_range(0.75..=1.0));
    let wait = number(Failure::RETRY_AFTER).map_or_else(backoff, Duration::from_secs);
    (passes && failure.detail(FINAL).is_none() && wait <= LONGEST_WAIT).then_some(wait)
}

/// Adds the fix where one is known, and takes out the key, which some providers quote.
fn explain(provider: &Provider, mut failure: Failure) -> Failure {
    let fix = match (failure.detail("status").and_then(Value::as_u64), provider.api) {
        (Some(401 | 403), _) => {
            format!("; check {}", provider.key_source.as_deref().unwrap_or("the provider's api_key"))
        }
        (Some(404), Api::Ollama) => "; get the model with `ollama pull`".into(),
        (None, Api::Ollama) if failure.kind == FailureKind::Unavailable => {
            "; start `ollama serve`, or set OLLAMA_HOST".into()
        }
        _ => String::new(),
    };
    failure.message.push_str(&fix);
    let mut redactor = Redactor::default();
    redactor.add(provider.api_key.as_deref().unwrap_or_default());
    redactor.failure(failure)
}

/// What a provider may send in one turn.
pub(crate) fn within_limit(received: usize) -> Result<()> {
    if received > sandgate_net::MAX_REPLY {
        return Err(FailureKind::OverLimit.because("its answer is over the limit of 32 MiB"));
    }
    Ok(())
}

pub(crate) fn cut_off() -> Failure {
    FailureKind::Unavailable.because("its stream ended before the answer did").caused_by(Cause::CutOff)
}
