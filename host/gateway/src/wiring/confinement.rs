//! What a server's program may reach, and the gateway's own files that none may.

use std::{io, path::PathBuf, sync::Arc};

use sandgate_confine::{Allow, Confinement, Level, label};
use sandgate_core::Result;

use super::Wiring;
use crate::{
    Config,
    callers::key_file,
    config::{FOREIGN_NAMES, NATIVE_NAME, Short, settings},
    plugins::with_companions,
    storage::{KEY_SUFFIX, Storage},
};

/// The folder in the cache that has a folder for each upstream of each config.
const SERVERS: &str = "servers";

impl Wiring<'_> {
    /// None for an upstream that is no program.
    pub(super) fn confinement(&self, name: &str, settings: &settings::Upstream) -> Result<Option<Arc<Confinement>>> {
        let (config, key) = (self.config, format!("upstreams.{name}"));
        // Not from `.env`, which a server may have made.
        let is_off = config.is_foreign && std::env::var("SANDGATE_CONFINE").is_ok_and(|value| value == "off");
        let level = match (&settings.command, settings.confine, &settings.allow) {
            (None, true, None) => return Ok(None),
            (None, ..) => return Err(config.fault(key, "`allow` and `confine` are for an upstream with `command`")),
            (_, false, Some(_)) => return Err(config.fault(key, "with `confine = false`, its `allow` would not hold")),
            (_, confine, _) if !confine || is_off => Level::None,
            (.., None) => Level::Default,
            (.., Some(allow)) => {
                let paths = |written: &[String]| written.iter().map(|path| config.path(path)).collect();
                let all_grants = config.settings.upstreams.values().flat_map(|upstream| &upstream.allow);
                let http = allow.http.iter().map(|origin| origin.parse()).collect::<Result<_>>();
                Level::Grants(Allow {
                    read: paths(&allow.read),
                    write: paths(&allow.write),
                    http: http.map_err(|failure| config.fault(format_args!("{key}.allow.http"), failure))?,
                    private_network: allow.private_network,
                    writable_by_any: all_grants.flat_map(|allow| &allow.write).map(|path| config.path(path)).collect(),
                })
            }
        };
        let folder = config.cache().join(SERVERS).join(format!("{}{}", folder_prefix(config), label(name)));
        let confinement = Confinement::new(name, level, protected(config)?, folder);
        if confinement.lets_make_missing_files() {
            reserve_names(config);
        }
        Ok(Some(Arc::new(confinement)))
    }
}

/// The folders that this config's servers have had in the cache, those of removed upstreams included.
pub(crate) fn server_folders(config: &Config) -> io::Result<Vec<PathBuf>> {
    sandgate_confine::entries(&config.cache().join(SERVERS), &folder_prefix(config))
}

/// The same for a config however the path to its folder is written.
fn folder_prefix(config: &Config) -> String {
    let (file, folder) = (config_file(config), config.directory.canonicalize());
    let real = folder.ok().zip(file.file_name()).map(|(folder, name)| folder.join(name));
    format!("{}-", label(&real.unwrap_or(file).to_string_lossy()))
}

/// Makes the files, empty, that we would read if a server made them. Where we cannot, neither can the server.
fn reserve_names(config: &Config) {
    let is_outranked = FOREIGN_NAMES.iter().any(|name| config_file(config).ends_with(name));
    let names = config.file.iter().flat_map(|_| [".env"].into_iter().chain(is_outranked.then_some(NATIVE_NAME)));
    for file in names.map(|name| config.path(name)).filter(|file| !file.exists()) {
        drop(crate::private_file::append_to(&file));
    }
}

fn config_file(config: &Config) -> PathBuf {
    config.directory.join(config.file.as_deref().and_then(|file| file.file_name()).unwrap_or(NATIVE_NAME.as_ref()))
}

fn protected(config: &Config) -> Result<Vec<PathBuf>> {
    let settings = &config.settings;
    let mut paths = vec![config_file(config), config.path(NATIVE_NAME), config.cache()];
    // A Python virtual environment often has this name too.
    paths.extend(Some(config.path(".env")).filter(|file| !file.is_dir()));
    // With no home, there is no key either.
    paths.extend(key_file::made_folder(config));
    if let Storage::File(file) = Storage::of(config)? {
        paths.extend(
            ["", "-wal", "-shm", "-journal", "-lock", KEY_SUFFIX]
                .map(|suffix| format!("{}{suffix}", file.display()).into()),
        );
    }
    let translators = settings.upstreams.values().map(|upstream| match &upstream.translator {
        Short::Value(source) => source,
        Short::Table(plugin) => &plugin.source,
    });
    let sources = settings.plugins.values().chain(&settings.policies).map(|plugin| &plugin.source).chain(translators);
    let is_file = |source: &&String| !source.is_empty() && !source.contains("://") && !source.starts_with("builtin:");
    paths.extend(sources.filter(is_file).flat_map(|source| with_companions(&config.path(source))));

    let listeners = settings.tls.iter().chain(settings.reverse_mcp.iter().flat_map(|listener| &listener.tls));
    let log =
        Some(PathBuf::from(&settings.log.file)).filter(|_| !["stderr", "stdout", "off"].contains(&&*settings.log.file));
    let postgres = settings.store.split(['?', '&']).filter_map(|pair| pair.strip_prefix("sslkey=")).map(PathBuf::from);
    let env_files = settings.upstreams.values().filter_map(|upstream| upstream.env_file.clone());
    let others = listeners.map(|tls| tls.key.clone()).chain(log).chain(settings.audit.file.clone()).chain(postgres);
    let others = others.chain(env_files).chain(settings.trusted_keys.clone()).map(|path| config.path(path));
    // A log may go to a device, such as /dev/stdout.
    paths.extend(others.filter(|path| !path.starts_with("/dev")));
    Ok(paths.into_iter().filter_map(|path| std::path::absolute(path).ok()).collect())
}
