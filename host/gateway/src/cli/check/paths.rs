//! The paths that a confined server is told of, and cannot use.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crate::{Config, config::settings::Upstream};

/// Those in its arguments and variables that it has no grant for. Each exists, so none is a secret's text.
pub(super) fn ungranted(config: &Config, upstream: &Upstream) -> BTreeSet<PathBuf> {
    let Some(allow) = &upstream.allow else { return BTreeSet::new() };
    let cwd = config.path(upstream.cwd.as_deref().unwrap_or(".".as_ref()));
    let grants = allow.read.iter().chain(&allow.write).map(|path| config.path(path));
    let usable: Vec<_> =
        grants.chain(own_code(config, upstream, &cwd)).filter_map(|path| path.canonicalize().ok()).collect();

    let arguments =
        upstream.args.iter().map(|argument| argument.split_once('=').map_or(&**argument, |(_, value)| value));
    let variables = upstream.env.values().map(String::as_str).filter(|value| value.contains('/'));
    let paths = arguments.chain(variables).filter_map(|text| existing(&cwd, text));
    paths
        .filter(|path| !sandgate_confine::is_common(path) && !usable.iter().any(|folder| path.starts_with(folder)))
        .collect()
}

/// Its script, which is its first argument that is no flag. It has the script's folder too, unless the config is in that.
fn own_code(config: &Config, upstream: &Upstream, cwd: &Path) -> Option<PathBuf> {
    let script = cwd.join(upstream.args.iter().find(|argument| !argument.starts_with('-'))?).canonicalize().ok()?;
    let folder = script.parent().filter(|folder| !config.directory.starts_with(folder));
    script.is_file().then(|| folder.unwrap_or(&script).into())
}

/// The path that the text names, or the folder of an absolute one that is yet to be made.
fn existing(cwd: &Path, text: &str) -> Option<PathBuf> {
    let folder = Path::new(text).parent().filter(|folder| folder.is_absolute());
    let found = cwd.join(text).canonicalize().ok().or_else(|| folder?.canonicalize().ok());
    found.filter(|path| !text.is_empty() && path.parent().is_some())
}
