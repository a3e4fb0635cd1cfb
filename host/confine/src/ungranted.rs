//! The paths that a confined program is told of, and cannot use.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crate::{
    Confinement, Level, Program,
    confinement::system_files,
    plan::{SINKS, real},
};

/// These name a process's own streams, and so another file for the program than for the gateway.
const STREAMS: [&str; 4] = ["/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd"];

impl Confinement {
    /// Those in the program's arguments and variables that it has no grant for. Each exists, so none is a secret's text.
    pub fn ungranted_paths(&self, program: &Program) -> BTreeSet<PathBuf> {
        let Level::Grants(allow) = self.level() else { return BTreeSet::new() };
        // A program that cannot be found says so when it is started.
        let Ok((program, own)) = self.resolve(program) else { return BTreeSet::new() };
        let granted = real([&allow.read, &allow.write, &own.code, &own.read, &own.write].into_iter().flatten());
        let usable = [granted, real(system_files(&program)), real(SINKS)].concat();

        let arguments =
            program.args.iter().map(|argument| argument.split_once('=').map_or(&**argument, |(_, value)| value));
        let variables = program.env.iter().map(|(_, value)| value.as_str()).filter(|value| value.contains('/'));
        let is_stream = |text: &str| STREAMS.iter().any(|stream| Path::new(text).starts_with(stream));
        let paths =
            arguments.chain(variables).filter(|text| !is_stream(text)).filter_map(|text| existing(&program.cwd, text));
        paths.filter(|path| !usable.iter().any(|folder| path.starts_with(folder))).collect()
    }
}

/// The path that the text names, or the folder of an absolute one that is yet to be made.
fn existing(cwd: &Path, text: &str) -> Option<PathBuf> {
    let folder = Path::new(text).parent().filter(|folder| folder.is_absolute());
    let found = cwd.join(text).canonicalize().ok().or_else(|| folder?.canonicalize().ok());
    found.filter(|path| !text.is_empty() && path.parent().is_some())
}
