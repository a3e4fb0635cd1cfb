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
    cli::{Common, Done, Exit, terminal::put_line, usage},
    config::text,
    plugins::{
        MAX_COMPONENT,
        manifest::{Language, Manifest},
        script::Bundle,
    },
};

/// The first has files, clocks and prints in `std`; conda-forge has only the second.
const RUST_TARGETS: [&str; 2] = ["wasm32-wasip2", "wasm32-unknown-unknown"];

#[derive(clap::Args)]
pub(in crate::cli) struct Build {
    /// The folder with plugin.toml
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
    /// What runs JavaScript and TypeScript [default: quickjs]
    #[arg(long)]
    engine: Option<Engine>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Engine {
    /// Small and quick to start. Scripts run on it too
    Quickjs,
    /// Ten times the size, with more of the web's APIs
    Starlingmonkey,
}

pub(super) async fn run(Build { folder, engine }: Build, common: &Common) -> Done {
    let project = &common.directory().join(folder).components().collect::<PathBuf>();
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
    let unnamed = || usage(format!("{}: it needs a `language`, such as \"javascript\"", file.display()));
    let language = manifest.language.ok_or_else(unnamed)?;
    let is_javascript = matches!(language, Language::Javascript | Language::Typescript);
    if engine.is_some() && !is_javascript {
        return Err(usage("--engine is for JavaScript and TypeScript"));
    }
    kit::install(project, language)?;

    let is_bundle = is_javascript && engine != Some(Engine::Starlingmonkey);
    let built = match language {
        Language::Rust => cargo(project)?,
        Language::Python => driver(project, "python3", "build.py", &[], "Python 3.11 or later")?,
        Language::Javascript | Language::Typescript => {
            let flags: &[_] = if is_bundle { &["--engine", "quickjs"] } else { &[] };
            driver(project, "node", "build.mjs", flags, "Node.js 20 or later")?
        }
        Language::C => driver(project, "sh", "build.sh", &[], "a POSIX shell")?,
        Language::Go => go(project)?,
    };
    let in_built = |failure: sandgate_core::Failure| failure.about(built.display());
    let bytes = text::read_bytes(&built, MAX_COMPONENT).map_err(in_built)?;
    let mut component = if is_bundle {
        let bundle =
            serde_json::from_slice::<Bundle>(&bytes).map_err(|error| in_built(FailureKind::Invalid.because(error)))?;
        let sandbox = crate::gateway::sandbox(&super::unexpanded(common)?).map_err(Exit::Usage)?;
        bundle.into_component(&sandbox, "bundle.js").await?
    } else {
        package::componentize(bytes, &project.join(kit::FOLDER).join("wit")).map_err(in_built)?
    };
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
fn driver(project: &Path, interpreter: &str, script: &str, flags: &[&str], install: &str) -> Result<PathBuf> {
    let output = Path::new(kit::FOLDER).join("built.wasm");
    let mut command = Command::new(interpreter);
    // Python's driver takes its snapshot in our sandbox.
    command.envs(std::env::current_exe().map(|own| ("SANDGATE_BIN", own)));
    command.arg(Path::new(kit::FOLDER).join("sdk").join(script)).arg(&output).args(flags).stdout(io::stderr());
    execute(command.current_dir(project), install).map(|_| project.join(output))
}

fn go(project: &Path) -> Result<PathBuf> {
    let output = Path::new(kit::FOLDER).join("built.wasm");
    let mut command = Command::new("go");
    command.args(["build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-tags=timetzdata"]);
    command.args(["-ldflags=-checklinkname=0", "-o"]).arg(&output);
    command.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]).stdout(io::stderr());
    execute(command.current_dir(project), "Go 1.24 or later, from https://go.dev/dl").map(|_| project.join(output))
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
