//! Where a program's own code is, which it may read with no grant.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use crate::{Program, links::Links, plan::real};

const SCRIPTS: [&str; 9] = ["js", "mjs", "cjs", "ts", "mts", "py", "rb", "sh", "jar"];

/// That of the program at `path`, its interpreter and its script. A folder that holds a `protected` path is the
/// operator's own and not the program's, and so is a home.
pub(crate) fn of(program: &Program, path: &Path, protected: &[PathBuf], links: &Links) -> Vec<PathBuf> {
    let is_script = |file: &PathBuf| file.extension().is_some_and(|kind| SCRIPTS.iter().any(|known| kind == *known));
    // A later argument is the script's own, and may name anything.
    let script = program.args.iter().find(|arg| !arg.starts_with('-')).map(|arg| program.cwd.join(arg));
    let unchanged = links.follow(path).filter(|file| !links.is_writable(file));
    let interpreter = unchanged.and_then(|file| program.look_up(interpreter_of(&file)?));
    let mut found: Vec<_> =
        [path].into_iter().chain(interpreter.as_deref()).flat_map(|path| installation(path, links)).collect();
    found.extend(
        links
            .follow(path)
            .into_iter()
            .chain(links.follow_all(script))
            .filter(is_script)
            .flat_map(|file| project(&file)),
    );

    let homes =
        real(std::env::home_dir().into_iter().flat_map(|home| [home.join(".local"), home.join(".cargo"), home]));
    let is_shared = |path: &PathBuf| protected.iter().chain(&homes).any(|inner| inner.starts_with(path));
    let mut found = links.follow_all(found);
    found.retain(|path| !is_shared(path) && (path.is_file() || path.components().count() > 2));
    found
}

/// The program, and the prefix that it is installed in, as it is named and where that leads.
pub(crate) fn installation(program: &Path, links: &Links) -> Vec<PathBuf> {
    let mut found = vec![program.to_owned()];
    for file in [program.to_owned()].into_iter().chain(links.follow(program)) {
        let Some(prefix) = file.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent) else {
            continue;
        };
        found.extend(["bin", "lib", "lib64", "libexec", "include", "ssl", "pyvenv.cfg"].map(|name| prefix.join(name)));
        found.extend(["share/zoneinfo", "share/git-core"].map(|name| prefix.join(name)));
    }
    found
}

/// A script, its folder, and what Node looks for above it.
fn project(script: &Path) -> Vec<PathBuf> {
    let above =
        script.ancestors().skip(1).flat_map(|folder| [folder.join("node_modules"), folder.join("package.json")]);
    script.ancestors().take(2).map(Path::to_owned).chain(above).collect()
}

/// The program that a script's first line names.
fn interpreter_of(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    fs::File::open(script).ok()?.take(512).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let mut words = start.lines().next()?.strip_prefix("#!")?.split_whitespace();
    words.find(|word| !word.ends_with("/env") && !word.starts_with('-')).map(Into::into)
}
