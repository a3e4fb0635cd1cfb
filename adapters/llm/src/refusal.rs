//! How a try went wrong, with the provider's own words.

use reqwest::Response;
use sandgate_core::{Cause, Failure, FailureKind, abridge};
use sandgate_net::{read_body, refusal_of};
use serde_json::Value;

/// How providers say that a prompt is more than the model can read.
const TOO_LONG: [&str; 12] = [
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "maximum prompt length",
    "input token count",
    "reduce the length",
    "request too large",
];

pub(crate) struct Refusal {
    pub(crate) failure: Failure,
    /// The provider's error in lower case, whole. It is empty if the provider said nothing.
    pub(crate) said: String,
    /// Whether the provider says not to try again.
    pub(crate) is_final: bool,
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self { failure, said: String::new(), is_final: false }
    }
}

impl Refusal {
    /// A response with an error status.
    pub(crate) async fn of_response(response: Response) -> Self {
        let (url, status, headers) = (response.url().clone(), response.status(), response.headers().clone());
        let body = read_body(response, 1 << 20).await.unwrap_or_else(|failure| failure.message.into());
        let json = serde_json::from_slice(&body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&body)));
        let json = json.get(0).unwrap_or(&json);
        let mut refusal = Self::new(refusal_of(&url, status, &headers, &body), json.get("error").unwrap_or(json));
        refusal.is_final |= headers.get("x-should-retry").is_some_and(|said| said == "false");
        refusal
    }

    /// An error that came inside a stream that had begun well.
    pub(crate) fn in_stream(error: &Value) -> Self {
        let message = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), Into::into);
        let by_name = |name: &Value| match name.as_str()? {
            "rate_limit_error" | "rate_limit_exceeded" => Some(429),
            "api_error" | "server_error" => Some(500),
            "timeout_error" => Some(504),
            "overloaded_error" | "server_is_overloaded" => Some(529),
            "invalid_request_error" | "invalid_prompt" => Some(400),
            _ => None,
        };
        let status = by_name(&error["type"]).or(by_name(&error["code"])).or(error["code"].as_u64());
        let kind = if matches!(status, Some(429 | 500..600)) { FailureKind::Unavailable } else { FailureKind::Failed };
        let failure = kind.because(abridge(&message, 400));
        Self::new(status.into_iter().fold(failure, |failure, status| failure.with("status", status)), error)
    }

    fn new(mut failure: Failure, error: &Value) -> Self {
        // OpenRouter's own message says only that the provider behind it has failed.
        if let Some(raw) = error["metadata"].get("raw").filter(|raw| !raw.is_null()) {
            let inner = raw.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| raw.clone());
            let message = inner["error"]["message"].as_str().or(inner.as_str());
            failure.message += &format!(": {}", abridge(&message.map_or_else(|| inner.to_string(), Into::into), 400));
        }
        let said = error.to_string().to_lowercase();
        Self { failure, is_final: said.contains("insufficient_quota"), said }
    }

    pub(crate) fn status(&self) -> Option<u64> {
        self.failure.detail("status")?.as_u64()
    }

    pub(crate) fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.said.contains(phrase))
    }

    /// Whether the provider lays the fault on the request. Google answers a wrong key with the same status.
    pub(crate) fn is_bad_request(&self) -> bool {
        matches!(self.status(), Some(400 | 413 | 415 | 422))
            && !self.mentions(&["api key", "api_key", "credit balance"])
    }

    pub(crate) fn is_too_long(&self) -> bool {
        // A limit on tokens for each minute is worded much the same, and passes unless the one request is over it.
        match self.status() {
            Some(413) => true,
            Some(429) => self.mentions(&["request too large"]),
            _ => self.mentions(&TOO_LONG),
        }
    }

    /// The failure, with the cause that the LLM loop acts on.
    pub(crate) fn into_failure(self) -> Failure {
        if self.is_too_long() {
            Failure { kind: FailureKind::OverLimit, ..self.failure }.caused_by(Cause::PromptTooLong)
        } else if self.mentions(&["error parsing tool call", "tool_use_failed"]) {
            self.failure.caused_by(Cause::BrokenTurn)
        } else if self.is_bad_request() {
            self.failure.caused_by(Cause::PromptRefused)
        } else {
            self.failure
        }
    }
}
