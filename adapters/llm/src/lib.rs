//! Model providers: OpenAI's two APIs, Anthropic's, Google's and Ollama's.
//!
//! A prompt becomes a `request`, which one of the `formats` writes and whose stream it reads into a `reply`. A `turn`
//! sends it, and makes `concessions` to a provider that refuses a part of it.
//!
//! This crate implements `sandgate-core`'s `Models`, and knows no other adapter.
//! It is internal: its API may change in any release.

mod address;
mod concessions;
mod formats;
mod mock;
mod provider;
mod refusal;
mod reply;
mod request;
mod schemas;
mod tools;
mod transport;
mod turn;

use std::collections::BTreeMap;

use async_trait::async_trait;
use sandgate_core::{Answer, FailureKind, ModelOptions, Models, Prompt, Result, TokenMeter, Tool};

use self::turn::ModelTurn;
pub use self::{
    address::Address,
    provider::{Api, Provider},
};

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
        let turn = ModelTurn { provider, model, name, prompt, tools, on_text, meter };
        turn.run().await.map_err(|failure| failure.about(format_args!("model {model}")))
    }

    async fn probe(&self, model: &str, in_doubt: bool) -> Result<()> {
        let probing = transport::probe(self.resolve(model)?.0, in_doubt);
        probing.await.map_err(|failure| failure.about(format_args!("model {model}")))
    }

    fn prompt_budget(&self, model: &str, options: &ModelOptions) -> Result<usize> {
        let (provider, _) = self.resolve(model)?;
        let window = provider.context_length();
        let answer = options.max_tokens.or(provider.max_tokens).unwrap_or(provider.usual_answer());
        Ok((window - answer.min(window / 2)) as usize)
    }
}
