//! A service that people log in to: the operator for everyone, or each person for themselves.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;
use rmcp::transport::auth::WWWAuthenticateParams;
use sandgate_core::{Caller, Cause, Consent, Failure, FailureKind, Result, TokenSource, abridge, new_id};
use sandgate_net::shown;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    Callback, Settings, Vault,
    code_flow::{Asking, CodeFlow},
    digest,
    lister::Lister,
    login::{self, Login, Place},
    server::Server,
};

/// How long a person has at the authorization server.
const PATIENCE: TimeDelta = TimeDelta::minutes(10);

/// Gives the gateway's own URL, with a slash at its end, if it serves.
pub type Home = Arc<dyn Fn() -> Option<Url> + Send + Sync>;

/// One service's logins.
pub struct Account {
    settings: Arc<Settings>,
    /// Of its name and its URL, so that tokens do not follow a name to another server.
    id: String,
    per_caller: bool,
    vault: Arc<Vault>,
    home: Home,
    lister: Lister,
    /// What the service last said to a request with no token.
    challenge: Mutex<Option<String>>,
}

/// A person's login, as they see it.
pub struct Connection {
    /// What they have agreed to.
    pub scopes: Vec<String>,
    /// When.
    pub since: DateTime<Utc>,
}

/// Where to send a person's browser.
pub struct Visit {
    /// At the authorization server.
    pub url: Url,
    /// What the callback will have as its `state`.
    pub state: String,
    /// For that browser alone to keep. Without it, whoever was sent the URL would connect their account for another.
    pub proof: String,
}

/// A consent that has begun. A person has one at a time for each service. This form is stored.
#[derive(Serialize, Deserialize)]
struct Begun {
    person: String,
    flow: CodeFlow,
    /// A digest of its state and its proof.
    seal: String,
    expires: DateTime<Utc>,
}

impl Account {
    /// Nothing is read yet.
    pub fn new(settings: Settings, per_caller: bool, vault: Arc<Vault>, home: Home) -> Self {
        let id = digest(&serde_json::json!([settings.name, shown(&settings.service)]).to_string());
        let (lister, challenge) = Default::default();
        Self { settings: Arc::new(settings), id, per_caller, vault, home, lister, challenge }
    }

    /// What people know it by.
    pub fn name(&self) -> &str {
        &self.settings.name
    }

    /// The same in letters and digits.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Where this person connects it.
    pub fn link(&self, person: &str) -> Option<Url> {
        let mut link = (self.home)()?;
        link.path_segments_mut().ok()?.pop_if_empty().extend(["connect", self.name()]);
        link.query_pairs_mut().append_pair("for", person);
        Some(link)
    }

    /// The person's login, unless they have none or it has run out.
    pub async fn connection(&self, person: &str) -> Result<Option<Connection>> {
        let login = self.place(person).read().await?;
        let working = login.filter(|Login { tokens, .. }| tokens.refresh.is_some() || !tokens.have_expired());
        Ok(working.map(|login| Connection { scopes: login.tokens.scopes, since: login.since }))
    }

    /// Begins a consent. `challenge` is what the service says to a request with no token, if that was just asked.
    pub async fn begin(&self, person: &str, redirect: &str, challenge: Option<String>) -> Result<Visit> {
        self.vault.require_key()?;
        let challenge = challenge.or_else(|| self.challenge.lock().clone());
        let server = Server::of(&self.settings, challenge.as_deref()).await?;
        let mut scopes = self.settings.scopes.clone();
        if scopes.is_empty() {
            scopes = server.manager.select_initial_scopes(&[]).await;
        }
        let lacking = self.place(person).read().await?.filter(|login| !login.wanted.is_empty());
        for scope in lacking.into_iter().flat_map(|login| [login.tokens.scopes, login.wanted].concat()) {
            scopes.extend((!scopes.contains(&scope)).then_some(scope));
        }

        let slot = consent_slot(&self.id, person);
        let (state, proof) = (format!("{slot}.{}", new_id()), new_id());
        let asking = Asking { redirect, state: &state, scopes, resource: None };
        let (flow, url) = CodeFlow::begin(server, &self.settings, asking).await?;
        let (seal, expires) = (digest(&format!("{state} {proof}")), Utc::now() + PATIENCE);
        let begun =
            |_: Option<&Begun>| Some(Begun { person: person.into(), flow: flow.clone(), seal: seal.clone(), expires });
        self.vault.edit(&format!("consent/{slot}"), begun).await?;
        Ok(Visit { url, state, proof })
    }

    /// Whether a callback's state is of a consent to this service.
    pub fn has_begun(&self, state: &str) -> bool {
        state.starts_with(&self.id)
    }

    /// Ends a consent, once, and gives the person whose login is now stored.
    pub async fn finish(&self, callback: &Callback, proof: &str) -> Result<String> {
        let state = callback.get("state").map_or("", String::as_str);
        let name = format!("consent/{}", state.rsplit_once('.').unwrap_or_default().0);
        let is_open = |begun: &Begun| begun.seal == digest(&format!("{state} {proof}")) && Utc::now() < begun.expires;
        let unknown = || {
            FailureKind::Denied.because(
                "this consent was begun in another browser, is over, or is 10 minutes old; open your link again",
            )
        };
        let begun = self.vault.read(&name).await?.filter(|read| is_open(&read.record)).ok_or_else(unknown)?;
        if !self.vault.replace(&name, Some(&begun), None).await? {
            return Err(unknown());
        }
        let Begun { person, flow, .. } = begun.record;
        let login = Login::new(flow.client.clone(), flow.finish(&self.settings, callback).await?);
        self.vault.edit(&self.place(&person).name, |_| Some(login.clone())).await?;
        Ok(person)
    }

    /// Deletes the person's login, and asks its server to revoke it.
    pub async fn disconnect(&self, person: &str) -> Result<()> {
        if let Some(Login { client, tokens, .. }) = self.vault.edit(&self.place(person).name, |_| None).await?
            && let Err(failure) = client.revoke(&self.settings, tokens.refresh.as_ref().unwrap_or(&tokens.access)).await
        {
            tracing::warn!("a login to {} was deleted, but not revoked: {failure}", self.name());
        }
        Ok(())
    }

    fn place(&self, person: &str) -> Place {
        Place { vault: self.vault.clone(), settings: self.settings.clone(), name: login::prefix(&self.id) + person }
    }

    /// The person in whose name the caller's requests are made. The lister may have none.
    async fn person_for(&self, caller: &Caller) -> Result<Option<String>> {
        if !self.per_caller {
            return Ok(Some(Caller::LOCAL.into()));
        }
        if !caller.is_lister {
            let nobody =
                || FailureKind::Denied.because("each person uses their own account there; send a key or a token");
            return caller.person().map(|person| Some(person.into())).ok_or_else(nobody);
        }
        let candidates = match (&self.settings.list_as, self.connection(Caller::LOCAL).await?) {
            (Some(chosen), _) => vec![chosen.clone()],
            (None, Some(_)) => vec![Caller::LOCAL.into()],
            (None, None) if self.lister.needs_token() => {
                self.lister.in_turn(self.vault.names(&login::prefix(&self.id)).await?)
            }
            (None, None) => Vec::new(),
        };
        for person in candidates {
            if self.connection(&person).await?.is_some() {
                return Ok(Some(person));
            }
        }
        Ok(None)
    }

    fn lacking_scope(&self, challenge: &str) -> Option<String> {
        let challenge = WWWAuthenticateParams::parse(challenge, &self.settings.service);
        challenge.is_insufficient_scope().then(|| abridge(&challenge.scope.unwrap_or_default(), 1000))
    }

    fn consent(&self, person: &str, purpose: &str) -> Failure {
        let (account, url) = (self.name().to_owned(), self.link(person).map(String::from));
        let advice = match &url {
            Some(url) => format!("To go on, connect your {account} account{purpose}: {url}"),
            None => format!("To go on, connect your {account} account{purpose}: run `sandgate login {account}`"),
        };
        Consent { account, holder: person.into(), url, advice, at: Utc::now() }.missing()
    }
}

/// What a person's open consent to a service is stored under, and its state begins with. The server is a stranger's, so
/// this does not say who the person is.
pub(crate) fn consent_slot(service_id: &str, person: &str) -> String {
    format!("{service_id}.{}", digest(&format!("{service_id} {person}")))
}

#[async_trait]
impl TokenSource for Account {
    fn is_personal(&self) -> bool {
        self.per_caller
    }

    async fn token(&self, caller: &Caller) -> Result<Option<String>> {
        let Some(person) = self.person_for(caller).await? else { return Ok(None) };
        match self.place(&person).token(None).await? {
            None if self.per_caller && !caller.is_lister => Err(self.consent(&person, "")),
            token => Ok(token),
        }
    }

    async fn renew(&self, caller: &Caller, refused: Option<&str>, challenge: &str) -> Result<bool> {
        if refused.is_none() {
            *self.challenge.lock() = Some(challenge.into());
            self.lister.was_refused();
        }
        let Some(person) = self.person_for(caller).await? else { return Ok(false) };
        let place = self.place(&person);
        let Some(scope) = self.lacking_scope(challenge) else { return Ok(place.token(refused).await?.is_some()) };
        let wanted: Vec<_> = scope.split_whitespace().map(String::from).collect();
        let note = |login: Option<&Login>| Some(Login { wanted: wanted.clone(), ..login?.clone() });
        self.vault.edit(&place.name, note).await.map(|_| false)
    }

    fn listing_failed(&self) {
        self.lister.pass_on();
    }

    fn remedy(&self, caller: &Caller, challenge: &str) -> Option<Failure> {
        let (login, scope) = (format!("run `sandgate login {}`", self.name()), self.lacking_scope(challenge));
        let wants =
            |what: &str| FailureKind::Denied.because(format!("it wants {what}; {login}")).caused_by(Cause::NoLogin);
        Some(match (self.per_caller, caller.person().filter(|_| !caller.is_lister), scope) {
            (false, _, None) => wants("a valid token"),
            (false, _, Some(scope)) => wants(&format!("the scope {scope:?}")),
            (true, None, _) => self.lister.nobody(&format!("connect an account in the console, or {login}")),
            (true, Some(person), None) => self.consent(person, " again"),
            (true, Some(person), Some(_)) => self.consent(person, " again, with more permissions"),
        })
    }
}
