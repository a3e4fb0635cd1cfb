//! A peer's push notification config.

use sandgate_core::{FailureKind, Hook, MAX_ID, Result, new_id};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Version, read, sparse};

const MAX_TEXT: usize = 4096;

/// What a peer says of its webhook, in any dialect. This form is stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct Config {
    pub(crate) id: String,
    pub(crate) url: String,
    pub(crate) token: Option<String>,
    pub(crate) scheme: Option<String>,
    pub(crate) credentials: Option<String>,
    /// The dialect that it is posted to in.
    pub(crate) version: Version,
    /// The task's id, where the peer chose that.
    pub(crate) task_id: Option<String>,
}

impl Config {
    pub(crate) fn read(config: &Value, version: Version) -> Result<Self> {
        let (text, authentication) = (|value, what| read::label(value, what, MAX_TEXT), &config["authentication"]);
        let url = text(&config["url"], "a webhook's `url`")?;
        let id = read::label(&config["id"], "a webhook's `id`", MAX_ID)?;
        Ok(Self {
            // Before 1.0, a config with no id is the task's one config.
            id: id.unwrap_or_else(|| if version == Version::V1 { new_id() } else { "default".into() }),
            url: url.ok_or_else(|| FailureKind::Invalid.because("a webhook must have a `url`"))?,
            token: text(&config["token"], "a webhook's `token`")?,
            scheme: text(authentication.get("scheme").unwrap_or(&authentication["schemes"][0]), "a webhook's scheme")?,
            credentials: text(&authentication["credentials"], "a webhook's `credentials`")?,
            version,
            task_id: None,
        })
    }

    pub(crate) fn of(hook: &Hook) -> Result<Self> {
        Self::deserialize(&hook.settings).map_err(|_| FailureKind::Invalid.because("a stored webhook is damaged"))
    }

    pub(crate) fn to_hook(&self) -> Hook {
        Hook { id: self.id.clone(), url: self.url.clone(), settings: json!(self) }
    }

    pub(super) fn before_v1(&self) -> Value {
        let Self { id, url, token, scheme, credentials, .. } = self;
        let authentication =
            scheme.as_ref().map(|scheme| sparse(json!({"schemes": [scheme], "credentials": credentials})));
        sparse(json!({"id": id, "url": url, "token": token, "authentication": authentication}))
    }
}
