//! `sandgate init` and `sandgate config`.

use std::{fs::File, io::Write};

use serde_json::json;

use super::{
    Common, Done, Exit,
    terminal::{aside, put, put_json},
    usage,
};
use crate::config::{NATIVE_NAME, Settings, native};

const STARTER: &str = include_str!("../../assets/starter.toml");

pub(super) fn init(common: &Common) -> Done {
    let path = common.directory().join(common.config.clone().unwrap_or_else(|| NATIVE_NAME.into()));
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder.and_then(|()| File::create_new(&path)?.write_all(STARTER.as_bytes())).map_err(|error| {
        usage(match error.kind() {
            std::io::ErrorKind::AlreadyExists => format!("{} already exists, and is left as it is", path.display()),
            _ => format!("{} cannot be written: {error}", path.display()),
        })
    })?;
    aside(&format!("Wrote {}. Next: `sandgate check`, then `sandgate serve`.", path.display()));
    Ok(())
}

#[derive(clap::Subcommand)]
pub(super) enum ConfigCommand {
    /// Print the config as sandgate.toml, whatever its format
    Convert,
    /// Print the JSON Schema of sandgate.toml
    Schema,
}

impl ConfigCommand {
    pub(super) fn run(self, common: &Common) -> Done {
        if let Self::Schema = self {
            put_json(&json!(schemars::schema_for!(Settings)));
            return Ok(());
        }
        let document = common.document()?;
        document.warnings.iter().for_each(|warning| aside(&format!("warning: {warning}")));
        // Variables stay as they are written, so the result holds no secret that the file did not.
        let native: serde_json::Value =
            native::parse(&document.toml, None).map_err(|fault| Exit::Usage(document.failure(fault)))?;
        let upstreams = native["upstreams"].as_object().into_iter().flatten();
        for (name, _) in upstreams.filter(|(_, own)| own.get("command").is_some() && own.get("allow").is_none()) {
            aside(&format!(
                "note: {name} can reach all your other files and the network until it has `allow`, such as \
                 `allow.write = [\"FOLDER\"]`. Any secret in its `env` can move to .env, as ${{NAME}}"
            ));
        }
        if common.json {
            put_json(&native)
        } else {
            put(&document.toml)
        }
        Ok(())
    }
}
