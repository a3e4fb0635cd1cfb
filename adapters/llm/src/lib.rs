//! Model providers: OpenAI, Anthropic and Google through `genai`, and Ollama's own API.
//!
//! This crate implements `sandgate-core`'s `Models`, and knows no other adapter.
//! It is internal: its API may change in any release.

mod exchange;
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
};

use async_trait::async_trait;
use sandgate_core::{Answer, FailureKind, ModelOptions, Models, Prompt, Result, TokenMeter, Tool, Turn, new_id};
use serde_json::json;

use self::exchange::Exchange;
pub use self::provider::{Api, Provider, base_url};

/// The configured providers, by name.
pub struct Providers(pub BTreeMap<String, Provider>);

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
        meter: &TokenMeter,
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
                meter.add_bytes(text.len());
                on_text(text);
            }
        };
        let exchange = Exchange {
            provider,
            model: name,
            prompt,
            options,
            tools: tools::acceptable(tools),
            on_text: &on_text,
            meter,
        };
        let mut answer = exchange.run(&spoke).await.map_err(|failure| failure.about(format_args!("model {model}")))?;
        mend_requests(&mut answer, prompt, tools);
        Ok(answer)
    }
}

/// Gives each tool request its arguments, the tool's own names, and an id that is new to the conversation.
fn mend_requests(answer: &mut Answer, prompt: &Prompt, tools: &[Tool]) {
    let earlier = prompt.turns.iter().filter_map(|turn| match turn {
        Turn::Tool(response) => Some(response.id.clone()),
        _ => None,
    });
    let mut ids: HashSet<_> = earlier.collect();
    for request in &mut answer.tool_requests {
        if request.arguments.is_null() || request.arguments == "" {
            request.arguments = json!({});
        }
        tools::restore(request, tools);
        if !tools::is_portable_id(&request.id) || !ids.insert(request.id.clone()) {
            request.id = format!("call_{}", &new_id().replace('-', "")[..24]);
        }
    }
}
