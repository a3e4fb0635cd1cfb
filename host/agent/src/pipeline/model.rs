//! One turn of a model, whoever asks for it: within the caller's quota, counted, and with a fallback.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Instant,
};

use async_trait::async_trait;
use chrono::{Timelike, Utc};
use sandgate_core::{
    Answer, Failure, FailureKind, Prompt, Result, Sampler, Step, StepKind, TokenMeter, Tool, new_id, trace,
};
use tokio::task::JoinHandle;
use tracing::{Instrument, field::Empty};

use super::Scope;
use crate::journal::Durability;

type OnText<'a> = &'a (dyn for<'t> Fn(&'t str) + Send + Sync);

impl Scope {
    /// The turn at this scope's path.
    pub(crate) async fn model_turn(
        &self,
        model: &str,
        prompt: &Prompt,
        tools: &[Tool],
        on_text: OnText<'_>,
    ) -> Result<Answer> {
        self.record_turn(model, self.ask_with_fallback(model, prompt, tools, on_text)).await
    }

    /// Makes the step at this scope's path of a turn, however many requests that takes.
    pub(crate) async fn record_turn(&self, model: &str, turn: impl Future<Output = Result<Answer>>) -> Result<Answer> {
        let note = |step: &mut Step, answer: &Answer| step.usage = Some(answer.usage());
        self.cursor.record_with(self.cursor.begin(StepKind::Model, model, &()), Durability::Costly, turn, note).await
    }

    async fn ask_with_fallback(
        &self,
        model: &str,
        prompt: &Prompt,
        tools: &[Tool],
        on_text: OnText<'_>,
    ) -> Result<Answer> {
        let spoke = AtomicBool::new(false);
        let hearing = |text: &str| {
            spoke.store(true, Ordering::Relaxed);
            on_text(text);
        };
        let failure = match self.ask_alone(model, prompt, tools, &hearing).await {
            Ok(answer) => return Ok(answer),
            Err(failure) => failure,
        };
        let Some(fallback) = self.fallback_for(model, &failure, spoke.load(Ordering::Relaxed)) else {
            return Err(failure);
        };
        self.ask_alone(fallback, prompt, tools, on_text).await.map_err(|second| both_failed(&failure, second))
    }

    /// The agent's own model has the agent's fallback, unless it `spoke`: streamed text cannot be taken back.
    pub(crate) fn fallback_for(&self, model: &str, failure: &Failure, spoke: bool) -> Option<&str> {
        let takes_over = self.agent().model.as_deref() == Some(model) && is_outage(failure) && !spoke;
        let fallback = self.agent().fallback_model.as_deref().filter(|_| takes_over)?;
        tracing::warn!("{failure}; this turn goes to {fallback}");
        Some(fallback)
    }

    pub(crate) async fn ask_alone(
        &self,
        model: &str,
        prompt: &Prompt,
        tools: &[Tool],
        on_text: OnText<'_>,
    ) -> Result<Answer> {
        let scope = self.with_current_rights()?;
        let count = |refusal: &Failure| {
            scope.services().usage.turn(scope.caller(), model, Default::default(), Default::default(), Some(refusal));
        };
        scope.require_tokens().await.inspect_err(count)?;
        scope.ask_model(model, prompt, tools, on_text).await
    }

    async fn require_tokens(&self) -> Result<()> {
        let (Some(limit), caller) = (self.caller().quotas.tokens_per_day, self.caller().id()) else { return Ok(()) };
        if self.services().store.spent(caller).await? < limit {
            return Ok(());
        }
        metrics::counter!("sandgate_requests_refused_total", "reason" => "tokens_per_day").increment(1);
        let reason = format!("caller {caller} has used its {limit} tokens for today (tokens_per_day)");
        Err(FailureKind::OverLimit
            .because(reason)
            .with(Failure::RETRY_AFTER, 86_400 - Utc::now().num_seconds_from_midnight()))
    }

    async fn ask_model(&self, model: &str, prompt: &Prompt, tools: &[Tool], on_text: OnText<'_>) -> Result<Answer> {
        let (provider, name) = model.split_once(':').unwrap_or_default();
        let span = tracing::info_span!(
            target: trace::TARGET,
            "chat",
            otel.name = format!("chat {name}"),
            otel.kind = "client",
            otel.status_code = Empty,
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = provider,
            gen_ai.request.model = name,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.usage.cache_read.input_tokens = Empty,
            error.type = Empty,
        );
        let mut bill =
            Bill { scope: self, model, began: Instant::now(), meter: TokenMeter::default(), is_closed: false };
        let answer = self
            .generation()
            .models
            .complete(model, prompt, tools, on_text, &bill.meter)
            .instrument(span.clone())
            .await;
        if let Some(charging) = bill.close(answer.as_ref()) {
            // The next turn must find it counted. An error is a panic, which has been logged.
            drop(charging.await);
        }
        self.services().model_health.turn_ended(self.generation(), model, answer.as_ref().err());
        let answer = answer.inspect_err(|failure| {
            span.record("error.type", failure.kind.as_str()).record("otel.status_code", "error");
        })?;
        let usage = answer.usage();
        span.record("gen_ai.usage.input_tokens", usage.input as i64)
            .record("gen_ai.usage.output_tokens", usage.output as i64)
            .record("gen_ai.usage.cache_read.input_tokens", usage.cached as i64);
        metrics::counter!("sandgate_cached_tokens_total", "model" => model.to_owned()).increment(usage.cached);
        for (direction, tokens) in [("input", usage.input), ("output", usage.output)] {
            metrics::counter!("sandgate_tokens_total", "model" => model.to_owned(), "direction" => direction)
                .increment(tokens);
        }
        Ok(answer)
    }

    pub(super) fn own_model(&self) -> Result<&str> {
        self.agent().model.as_deref().ok_or_else(|| {
            FailureKind::Unavailable.because("the agent has no model; set `model` in [agent], or pass --model")
        })
    }
}

/// What one turn costs its caller. One that is dropped with its turn is charged too.
struct Bill<'a> {
    scope: &'a Scope,
    model: &'a str,
    began: Instant,
    meter: TokenMeter,
    is_closed: bool,
}

impl Bill<'_> {
    /// Counts the turn in the usage, and its tokens against the caller's quota. The latter goes on in the background.
    fn close(&mut self, ending: Result<&Answer, &Failure>) -> Option<JoinHandle<()>> {
        self.is_closed = true;
        let (caller, tokens) = (self.scope.caller(), self.meter.tokens());
        // What the provider has not told apart, such as the estimate for a turn that was cut off, counts as input.
        let mut usage = ending.map(Answer::usage).unwrap_or_default();
        usage.input = usage.input.max(tokens.saturating_sub(usage.output));
        self.scope.services().usage.turn(caller, self.model, self.began.elapsed(), usage, ending.err());
        if tokens == 0 || caller.quotas.tokens_per_day.is_none() {
            return None;
        }
        let (caller, store) = (caller.id().to_owned(), self.scope.services().store.clone());
        Some(tokio::runtime::Handle::try_current().ok()?.spawn(async move {
            if let Err(failure) = store.spend(&caller, tokens).await {
                tracing::error!("a turn's tokens were not counted: {failure}");
            }
        }))
    }
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        if !self.is_closed {
            self.close(Err(&FailureKind::Canceled.because("the turn was called off")));
        }
    }
}

pub(crate) fn both_failed(model: &Failure, fallback: Failure) -> Failure {
    fallback.about(format_args!("{model}; and its fallback"))
}

/// Whether the provider is at fault, and not the request.
pub(crate) fn is_outage(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Unavailable | FailureKind::Timeout | FailureKind::OutcomeUnknown)
        || failure.detail("status").and_then(|status| status.as_u64()).is_some_and(|status| status >= 500)
}

#[async_trait]
impl Sampler for Scope {
    async fn sample(&self, prompt: Prompt) -> Result<(Answer, String)> {
        let model = self.own_model()?;
        // An upstream that is called again asks anew, so this turn has a path that no replay comes to.
        Ok((self.named(&new_id()).model_turn(model, &prompt, &[], &|_| ()).await?, model.into()))
    }
}
