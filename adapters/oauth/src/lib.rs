//! OAuth, as a client: one `TokenSource` for each grant, and the store's encrypted tokens.
//!
//! | Grant | Source | Whose tokens |
//! |---|---|---|
//! | Client credentials | [`ClientCredentials`] | The gateway's |
//! | Authorization code | [`Account`] | The operator's, or each person's |
//! | Token exchange | [`Exchange`] | Each person's |
//!
//! `rmcp` finds and registers at a service's authorization server. Token requests are our own, since it has no exchange,
//! and names a `resource` in each, which many APIs refuse.
//!
//! This crate knows no other adapter. It is internal: its API may change in any release.

mod account;
mod client;
mod client_credentials;
mod code_flow;
mod consents;
mod exchange;
mod lister;
mod login;
mod owners;
mod server;
mod sign_in;
mod subjects;
mod vault;

use url::Url;

pub use self::{
    account::{Account, Connection, Home, Visit},
    client_credentials::ClientCredentials,
    code_flow::Callback,
    consents::PersonalTokens,
    exchange::Exchange,
    owners::TokenIndex,
    sign_in::{ConsoleSignIn, Started},
    subjects::Subjects,
    vault::{KEY_VARIABLE, Vault},
};

/// What the operator says of one service's tokens. It holds a secret, so it has no `Debug`.
#[derive(Clone)]
pub struct Settings {
    /// What people know it by.
    pub name: String,
    /// Where it is. What the operator does not say is discovered there.
    pub service: Url,
    /// With none, the gateway registers itself.
    pub client_id: Option<String>,
    /// The client's secret.
    pub client_secret: Option<String>,
    /// A document that describes the client, and stands for its id.
    pub client_metadata_url: Option<String>,
    /// With none, the service says which.
    pub scopes: Vec<String>,
    /// The issuer's name for the service.
    pub audience: Option<String>,
    /// Where a person agrees.
    pub authorization_url: Option<Url>,
    /// Where tokens come from.
    pub token_url: Option<Url>,
    /// The person whose token lists the tools.
    pub list_as: Option<String>,
}

impl Settings {
    /// Those that leave all to discovery.
    pub fn new(name: &str, service: Url) -> Self {
        Self {
            name: name.into(),
            service,
            client_id: None,
            client_secret: None,
            client_metadata_url: None,
            scopes: Vec::new(),
            audience: None,
            authorization_url: None,
            token_url: None,
            list_as: None,
        }
    }
}

/// A short digest, for the name of a stored record.
fn digest(text: &str) -> String {
    use sha2::Digest;
    hex::encode(&sha2::Sha256::digest(text)[..16])
}
