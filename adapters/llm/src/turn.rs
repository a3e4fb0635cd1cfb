//! One turn at a provider: it is asked again while it is busy, and with less while it refuses.

use std::time::Duration;

use sandgate_core::{Answer, Cause, Failure, FailureKind, Prompt, Result, TokenMeter, Tool};
use sandgate_net::Redactor;

use crate::{
    Api, Provider,
    concessions::{Concession, Concessions, Negotiation},
    mock,
    refusal::Refusal,
    reply::Reply,
    request::Request,
    transport,
};

/// How often a provider that is rate-limited or overloaded is asked again, and the longest wait that it may ask for.
const RETRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(crate) struct ModelTurn<'a> {
    pub(crate) provider: &'a Provider,
    /// `provider:model`.
    pub(crate) model: &'a str,
    /// The part after the colon.
    pub(crate) name: &'a str,
    pub(crate) prompt: &'a Prompt,
    pub(crate) tools: &'a [Tool],
    pub(crate) on_text: &'a (dyn Fn(&str) + Send + Sync),
    pub(crate) meter: &'a TokenMeter,
}

impl ModelTurn<'_> {
    /// There is no further try once the model has spoken, since text that has been streamed cannot be taken back.
    pub(crate) async fn run(&self) -> Result<Answer> {
        let (mut negotiation, mut retries) = (Negotiation::new(self.prompt, self.model), 0..RETRIES);
        if self.provider.is_ollama() && self.has_media() && transport::is_blind(self.provider, self.name).await {
            negotiation.assume(Concession::NoImages);
        }
        loop {
            let concessions = negotiation.concessions();
            let (request, mut reply) = (Request::new(self, &concessions), Reply::new(self));
            self.meter.add_bytes(request.text_bytes());
            let outcome = self.attempt(&request, &mut reply).await;
            self.settle(&outcome, &reply);
            let has_spoken = reply.has_spoken();
            let refusal = match outcome.and_then(|()| Ok(reply.into_answer()?)) {
                Ok(mut answer) => {
                    answer.unread = request.unread();
                    negotiation.conclude(&mut answer);
                    for concession in &mut answer.concessions {
                        *concession = self.redactor().text(concession);
                        tracing::warn!("model {}: {concession}", self.model);
                    }
                    return Ok(answer);
                }
                Err(refusal) if has_spoken => return Err(self.explain(refusal)),
                Err(refusal) => refusal,
            };
            negotiation.hear(&refusal);
            if negotiation.concede(&refusal, &Request::new(self, &negotiation.concessions())) {
                continue;
            }
            negotiation.pause();
            match retries.next().and_then(|retry| wait_before(retry, &refusal)) {
                Some(wait) => tokio::time::sleep(wait).await,
                None => return Err(self.explain(refusal)),
            }
        }
    }

    fn has_media(&self) -> bool {
        Request::new(self, &Concessions::default()).messages.iter().any(|message| message.media().next().is_some())
    }

    async fn attempt(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Result<(), Refusal> {
        let Provider { api, timeout, .. } = self.provider;
        self.provider.require_key()?;
        if *api == Api::Mock {
            mock::complete(request, reply);
            return Ok(());
        }
        let late = |_| {
            FailureKind::Timeout
                .because(format!("it did not finish a turn within {timeout:?} (the provider's `timeout`)"))
        };
        tokio::time::timeout(*timeout, transport::send(request, reply)).await.map_err(late)?
    }

    /// A try costs what the provider has counted, or nothing if it was turned away. Otherwise the estimate stands.
    fn settle(&self, outcome: &Result<(), Refusal>, reply: &Reply<'_>) {
        let was_turned_away =
            |refusal: &Refusal| refusal.status().is_some() || refusal.failure.kind == FailureKind::Unavailable;
        self.meter.settle(match outcome {
            Ok(()) if reply.end.is_some() => {
                reply.usage.map(|usage| usage.input.saturating_add(usage.output)).filter(|tokens| *tokens > 0)
            }
            Err(refusal) if !reply.has_spoken() && was_turned_away(refusal) => Some(0),
            _ => None,
        });
    }

    /// Adds the fix where one is known, and takes out the secrets, which some providers quote.
    fn explain(&self, mut refusal: Refusal) -> Failure {
        let provider = self.provider;
        let fix = match (refusal.status(), provider.api) {
            (Some(401 | 403), _) => {
                format!("; check {}", provider.key_source.as_deref().unwrap_or("the provider's api_key"))
            }
            (_, Api::OpenAi) if refusal.mentions(&["/responses", "responses api"]) => {
                "; set the provider's `api` to \"openai-responses\"".into()
            }
            (Some(404), Api::Ollama) => "; get the model with `ollama pull`".into(),
            (None, Api::Ollama) if refusal.failure.kind == FailureKind::Unavailable => {
                "; start `ollama serve`, or set OLLAMA_HOST".into()
            }
            _ => String::new(),
        };
        refusal.failure.message.push_str(&fix);
        self.redactor().failure(refusal.into_failure())
    }

    fn redactor(&self) -> Redactor {
        let Provider { headers, api_key, address, .. } = self.provider;
        let mut redactor = headers.redactor(headers.lister());
        redactor.add(api_key.as_deref().unwrap_or_default());
        redactor.add_setting("", address.as_str());
        redactor
    }
}

/// None for a failure that would only come again, such as a server that is not there.
fn wait_before(retry: u32, refusal: &Refusal) -> Option<Duration> {
    let failure = &refusal.failure;
    let passes = match refusal.status() {
        Some(status) => matches!(status, 408 | 409 | 429 | 500..) && !refusal.is_too_long(),
        None => failure.kind == FailureKind::OutcomeUnknown || failure.cause() == Some(&Cause::CutOff),
    };
    // Callers that failed together should not come back together.
    let backoff = || Duration::from_millis(500 << retry).mul_f64(rand::random_range(0.75..=1.0));
    let wait = failure.retry_after().map_or_else(backoff, Duration::from_secs);
    (passes && !refusal.is_final && wait <= LONGEST_WAIT).then_some(wait)
}
