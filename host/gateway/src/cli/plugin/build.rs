//! `sandgate plugin build`: drives a language's toolchain, and embeds the manifest.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use sandgate_core::{FailureKind, Result};
use sandgate_sandbox::package;
use serde_json::Value;

use super::{kit, unwritable};
use crate::{
    cli::{Done, terminal::put_line, usage},
    config::text,
    plugins::{
        MAX_COMPONENT,
        manifest::{Language, Manifest},
    },
};

/// The first has files, clocks and prints in `std`; conda-forge has only the second.
const RUST_TARGETS: [&str; 2] = ["wasm32-wasip2", "wasm32-unknown-unknown"];

pub(super) fn run(project: &Path) -> Done {
    let file = project.join("plugin.toml");
    let unread = |failure: sandgate_core::Failure| {
        let hint = if failure.kind == FailureKind::NotFound {
            "; run this in a folder made by `sandgate plugin new`"
        } else {
            ""
        };
        usage(format!("{}: {failure}{hint}", file.display()))
    };
    let written = text::read(&file).map_err(unread)?;
    let manifest = Manifest::parse(&written).map_err(unread)?;
    kit::install(project, manifest.language)?;

    let built = match manifest.language {
        Language::Rust => cargo(project)?,
        Language::Python => driver(project, "python3", "build.py", "Python 3.11 or later")?,
        Language::Javascript | Language::Typescript => driver(project, "node", "build.mjs", "Node.js 20 or later")?,
        Language::C => driver(project, "sh", "build.sh", "a POSIX shell")?,
    };
    let mut component = text::read_bytes(&built, MAX_COMPONENT)
        .and_then(package::componentize)
        .map_err(|failure| failure.about(built.display()))?;
    package::embed_manifest(&mut component, &written);

    // Renamed into place, because a running gateway may be watching the file.
    let (staged, output) =
        (project.join(kit::FOLDER).join("staged.wasm"), project.join(format!("{}.wasm", manifest.name)));
    fs::write(&staged, &component)
        .and_then(|()| fs::rename(&staged, &output))
        .map_err(|error| unwritable(&output, &error))?;
    let shown: PathBuf = output.components().skip_while(|part| *part == std::path::Component::CurDir).collect();
    put_line(&format!("Built {} ({})", shown.display(), bytesize::ByteSize(component.len() as u64)));
    Ok(())
}

/// Runs the SDK's own build script, which knows its toolchain and says what is missing of it.
fn driver(project: &Path, interpreter: &str, script: &str, install: &str) -> Result<PathBuf> {
    let output = Path::new(kit::FOLDER).join("built.wasm");
    let mut command = Command::new(interpreter);
    command.arg(Path::new(kit::FOLDER).join("sdk").join(script)).arg(&output).stdout(io::stderr());
    execute(command.current_dir(project), install).map(|_| project.join(output))
}

fn cargo(project: &Path) -> Result<PathBuf> {
    const INSTALL: &str = "Rust, from https://rustup.rs";
    let mut targets = Vec::new();
    for target in RUST_TARGETS {
        let folder = execute(
            Command::new("rustc").args(["--print", "target-libdir", "--target", target]).current_dir(project),
            INSTALL,
        )?;
        targets.extend(Path::new(folder.trim()).is_dir().then_some(target));
    }
    let target = targets.first().ok_or_else(|| {
        FailureKind::Unavailable.because("Rust has no WebAssembly target; run `rustup target add wasm32-wasip2`")
    })?;
    let arguments = ["build", "--release", "--target", target, "--message-format", "json-render-diagnostics"];
    let messages = execute(Command::new("cargo").args(arguments).current_dir(project), INSTALL)?;
    let files = messages
        .lines()
        .rev()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok()?["filenames"].as_array().cloned());
    let wasm = files.flatten().find_map(|file| file.as_str().filter(|file| file.ends_with(".wasm")).map(PathBuf::from));
    wasm.ok_or_else(|| {
        FailureKind::Invalid
            .because("cargo wrote no .wasm file; put `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml")
    })
}

/// The command's stdout, unless it was sent elsewhere. Its stderr is the author's to read.
fn execute(command: &mut Command, install: &str) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stderr(Stdio::inherit()).output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            FailureKind::Unavailable.because(format!("{program} was not found; install {install}"))
        }
        _ => FailureKind::Unavailable.because(format!("{program} cannot be started: {error}")),
    })?;
    if !output.status.success() {
        return Err(FailureKind::Failed.because("the build failed; the lines above say why"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
