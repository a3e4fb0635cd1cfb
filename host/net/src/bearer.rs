//! Putting a caller's OAuth token on each request, and another when the service refuses it.

use std::sync::Arc;

use reqwest::{
    RequestBuilder, Response,
    header::{AUTHORIZATION, HeaderMap, WWW_AUTHENTICATE},
};
use sandgate_core::{Caller, FailureKind, Result, TokenSource};

use crate::{Redactor, RotatingSecret, headers::secret_value};

/// One caller's tokens for one service. The default has none, and adds nothing to a request.
#[derive(Clone, Default)]
pub struct Bearer(Option<Arc<Holder>>);

struct Holder {
    source: Arc<dyn TokenSource>,
    caller: Caller,
    sent: RotatingSecret,
}

impl Bearer {
    /// From now on, `redactor` knows each token that this has sent.
    pub fn new(source: Option<&Arc<dyn TokenSource>>, caller: &Caller, redactor: &mut Redactor) -> Self {
        Self(source.map(|source| {
            let sent = RotatingSecret::default();
            redactor.follow(sent.clone());
            Arc::new(Holder { source: source.clone(), caller: caller.clone(), sent })
        }))
    }

    /// Has `send` make a request with these further headers.
    pub async fn send<F: Future<Output = Result<Response>>>(&self, send: impl Fn(HeaderMap) -> F) -> Result<Response> {
        self.authorize(send, |sent| challenge_in(sent.as_ref().ok()?)).await
    }

    /// The same for a request that is built already, with its body in memory.
    pub async fn send_built<F: Future<Output = Result<Response>>>(
        &self,
        request: RequestBuilder,
        send: impl Fn(RequestBuilder) -> F,
    ) -> Result<Response> {
        if self.0.is_none() {
            return send(request).await;
        }
        let with_token = |token| {
            let sending = request.try_clone().map(|request| send(request.headers(token)));
            async { sending.ok_or_else(|| FailureKind::Invalid.because("no request can be made of it"))?.await }
        };
        Box::pin(self.send(with_token)).await
    }

    /// The same for a request whose outcome is no response, and fails with the `status` 401 if it is refused.
    pub async fn call<T, F: Future<Output = Result<T>>>(&self, call: impl Fn(HeaderMap) -> F) -> Result<T> {
        self.authorize(call, |called| (*called.as_ref().err()?.detail("status")? == 401).then(String::new)).await
    }

    /// A request that is refused for its token has done nothing, so it is made once more if there is another.
    async fn authorize<T, F: Future<Output = Result<T>>>(
        &self,
        attempt: impl Fn(HeaderMap) -> F,
        challenge_of: impl Fn(&Result<T>) -> Option<String>,
    ) -> Result<T> {
        let Some(Holder { source, caller, sent }) = self.0.as_deref() else { return attempt(HeaderMap::new()).await };
        let mut may_renew = true;
        loop {
            let (token, mut headers) = (source.token(caller).await?, HeaderMap::new());
            if let Some(token) = &token {
                sent.set(token);
                headers.insert(AUTHORIZATION, secret_value(&AUTHORIZATION, &format!("Bearer {token}"))?);
            }
            let done = attempt(headers).await;
            let Some(challenge) = challenge_of(&done) else { return done };
            if !(std::mem::take(&mut may_renew) && source.renew(caller, token.as_deref(), &challenge).await?) {
                return source.remedy(caller, &challenge).map_or(done, Err);
            }
        }
    }
}

fn challenge_in(response: &Response) -> Option<String> {
    let challenge = response.headers().get(WWW_AUTHENTICATE).map(|text| String::from_utf8_lossy(text.as_bytes()));
    match (response.status().as_u16(), challenge.unwrap_or_default()) {
        (401, challenge) => Some(challenge.into()),
        (403, challenge) if challenge.contains("insufficient_scope") => Some(challenge.into()),
        _ => None,
    }
}
