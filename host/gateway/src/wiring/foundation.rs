//! What each config's parts are built on, and no reload changes.

use std::sync::{Arc, OnceLock};

use sandgate_core::Result;
use sandgate_oauth::{Home, Subjects, Vault};
use sandgate_sandbox::Sandbox;
use sandgate_store::SqlStore;
use url::Url;

use crate::{Config, storage::Storage};

pub(crate) struct Foundation {
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) store: Arc<SqlStore>,
    pub(crate) vault: Arc<Vault>,
    pub(crate) subjects: Arc<Subjects>,
    /// Where this machine finds the listener, once there is one.
    pub(crate) served_at: Arc<OnceLock<Url>>,
}

impl Foundation {
    pub(crate) async fn open(config: &Config) -> Result<Self> {
        let (sandbox, store) = (crate::gateway::sandbox(config)?, Storage::open(config).await?);
        let vault = Arc::new(Storage::open_vault(config, store.clone()).await?);
        Ok(Self { sandbox, store, subjects: Arc::new(Subjects::new(vault.clone())), vault, served_at: Arc::default() })
    }

    /// The gateway's URL for links and redirects. No request has a say in it.
    pub(super) fn home(&self, mut public_url: Option<Url>) -> Home {
        if let Some(url) = &mut public_url {
            url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        }
        let served_at = self.served_at.clone();
        Arc::new(move || public_url.clone().or_else(|| served_at.get().cloned()))
    }
}
