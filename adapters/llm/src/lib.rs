//! Model providers: OpenAI, Anthropic and Google through `genai`, and Ollama's own API.
//!
//! This crate implements `sandgate-core`'s `Models`, and knows no other adapter.
//! It is internal: its API may change in any release.

mod hosted;
mod mock;
mod ollama;
mod openai_frames;
mod provider;
mod render;
mod tools;

use std::{
    collections::{BTreeMap, HashSet},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use async_trait::async_trait;
use sandgate_core::{Answer, Failure, FailureKind, ModelOptions, Models, Prompt, Result, Tool, Turn, new_id};
use sandgate_net::Redactor;
use serde_json::Value;

pub use self::provider::{Api, Provider, base_url};

/// How often a provider that is rate-limited or overloaded is asked again, and the longest wait that it may ask for.
const RETRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// The detail of a failure which the provider says not to try again.
const FINAL: &str = "final";

/// The configured providers, by name.
pub struct Providers(pub BTreeMap<String, Provider>);

/// One turn, as it goes to a provider. Its tools have their aliases.
struct Exchange<'a> {
    provider: &'a Provider,
    model: &'a str,
    prompt: &'a Prompt,
    options: ModelOptions,
    tools: Vec<Tool>,
    on_text: &'a (dyn Fn(&str) + Send + Sync),
}

impl Providers {
    /// The provider and the model's own name, from `provider:model`.
    pub fn resolve<'a>(&self, model: &'a str) -> Result<(&Provider, &'a str)> {
        let Some((provider, name)) = model.split_once(':').filter(|(_, name)| !name.is_empty()) else {
            let reason = format!("the model {model:?} must be written provider:model, such as \"ollama:qwen2.5:3b\"");
            return Err(FailureKind::Invalid.because(reason));
        };
        self.0.get(provider).map(|provider| (provider, name)).ok_or_else(|| {
            let known = self.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let reason =
                format!("there is no provider {provider:?}; use one of {known}, or add [providers.{provider}]");
            FailureKind::Invalid.because(reason)
        })
    }
}

#[async_trait]
impl Models for Providers {
    async fn complete(
        &self,
        model: &str,
        prompt: &Prompt,
        tools: &[Tool],
        on_text: &(dyn for<'a> Fn(&'a str) + Send + Sync),
    ) -> Result<Answer> {
        let (provider, name) = self.resolve(model)?;
        let options = ModelOptions {
            temperature: prompt.options.temperature.or(provider.temperature),
            max_tokens: prompt.options.max_tokens.or(provider.max_tokens),
            ..prompt.options.clone()
        };
        let spoke = AtomicBool::new(false);
        let on_text = |text: &str| {
            if !text.is_empty() {
                spoke.store(true, Ordering::Relaxed);
                on_text(text);
            }
        };
        let exchange =
            Exchange { provider, model: name, prompt, options, tools: tools::acceptable(tools), on_text: &on_text };

        let mut retries = 0..RETRIES;
        let mut answer = loop {
            let failure = match exchange.run().await {
                Ok(answer) => break answer,
                Err(failure) => failure,
            };
            // Text that has been streamed cannot be taken back.
            match retries
                .next()
                .filter(|_| !spoke.load(Ordering::Relaxed))
                .and_then(|retry| wait_before(retry, &failure))
            {
                Some(wait) => tokio::time::sleep(wait).await,
                None => return Err(explain(provider, failure).about(format_args!("model {model}"))),
            }
        };
        let earlier = prompt
            .turns
            .iter()
            .filter_map(|turn| if let Turn::Tool(response) = turn { Some(response.id.clone()) } else { None });
        let mut ids: HashSet<_> = earlier.collect();
        for request in &mut answer.tool_requests {
            if request.arguments.is_null() || request.arguments == "" {
                request.arguments = Value::Object(Default::default());
            }
            tools::restore(request, tools);
            if !tools::is_portable_id(&request.id) || !ids.insert(request.id.clone()) {
                request.id = format!("call_{}", &new_id().replace('-', "")[..24]);
            }
        }
        Ok(answer)
    }
}

impl Exchange<'_> {
    async fn run(&self) -> Result<Answer> {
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

/// None for a failure that would only come again, such as a server that is not there.
fn wait_before(retry: u32, failure: &Failure) -> Option<Duration> {
    let number = |key| failure.detail(key).and_then(Value::as_u64);
    let passes = match number("status") {
        Some(status) => matches!(status, 408 | 409 | 429 | 500..),
        None => failure.kind == FailureKind::OutcomeUnknown || *failure == cut_off(),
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
fn within_limit(received: usize) -> Result<()> {
    if received > sandgate_net::MAX_REPLY {
        return Err(FailureKind::OverLimit.because("its answer is over the limit of 32 MiB"));
    }
    Ok(())
}

fn cut_off() -> Failure {
    FailureKind::Unavailable.because("its stream ended before the answer did")
}
