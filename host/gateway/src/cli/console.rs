//! `sandgate console`.

use serde_json::json;

use super::{
    Common, Done,
    api::{Api, no_sandgate},
    terminal::put_line,
};

#[derive(clap::Args)]
pub(super) struct Console {
    /// The gateway's URL [default: the config's address]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
}

impl Console {
    pub(super) async fn run(self, common: &Common) -> Done {
        let api = Api::new(common, self.server, None)?;
        let base = api.base.as_str().trim_end_matches('/');
        let made =
            api.post(&["sign-in", "links"], json!({})).await.map_err(|failure| match failure.detail("status") {
                Some(status) if status == 401 => sandgate_core::FailureKind::Denied
                    .because(format!("that gateway has callers; open {base}/ui/ and sign in with a key")),
                _ => failure,
            })?;
        put_line(&format!("{base}/{}", made["link"].as_str().ok_or_else(|| no_sandgate(()))?));
        Ok(())
    }
}
