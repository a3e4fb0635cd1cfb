//! What `npx` and `uvx` would fetch and run, as two steps.
//!
//! The first reaches only the registry, and has no grant or secret. The second cannot change what the first wrote, so
//! it can leave nothing there for a later fetch to carry away.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use sandgate_core::{FailureKind, Result, abridge};
use sandgate_net::{OriginPattern, web_url};
use serde_json::Value;
use tokio::io::AsyncReadExt;

use crate::{
    Allow, Confinement, Program,
    confinement::{Own, label, made, unwritable},
    own_code::installation,
    program::CERTIFICATES,
    registry::{self, PYPI},
    temporary::Temporary,
};

const PYPI_FILES: &str = "https://files.pythonhosted.org";

/// How long `@latest` stands for what was fetched.
const FRESH: Duration = Duration::from_secs(24 * 3600);
const MAX_OUTPUT: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Runner {
    Npx,
    Uvx,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Package {
    runner: Runner,
    /// The first has the program.
    specs: Vec<String>,
    /// The program's name, where it is not just the package's.
    binary: Option<String>,
    /// The runner's options that the installer takes too.
    options: Vec<String>,
    registry: String,
    args: Vec<String>,
}

impl Package {
    /// None if the program is neither `npx` nor `uvx`.
    pub(crate) fn of(program: &Program) -> Option<Result<Self>> {
        let runner = match program.path.file_name()?.to_str()? {
            "npx" => Runner::Npx,
            "uvx" => Runner::Uvx,
            _ => return None,
        };
        Some(Self::read(runner, program))
    }

    fn read(runner: Runner, program: &Program) -> Result<Self> {
        let invalid = |reason: String| {
            FailureKind::Invalid
                .because(format!("under `allow`, {reason}; install the package, and name its program in `command`"))
        };
        let (mut args, mut specs, mut options) = (program.args.iter().cloned(), Vec::new(), Vec::new());
        let mut registry = None;
        let first = loop {
            let arg = args.next().ok_or_else(|| invalid("its `args` name no package".into()))?;
            let (option, given) =
                arg.split_once('=').map_or((&*arg, None), |(option, value)| (option, Some(value.to_owned())));
            let mut value = || given.clone().or_else(|| args.next()).unwrap_or_default();
            match (runner, option) {
                _ if !arg.starts_with('-') => break arg,
                (_, "--" | "-q" | "--quiet") | (Runner::Npx, "-y" | "--yes" | "--silent") => {}
                (Runner::Npx, "-p" | "--package") | (Runner::Uvx, "--from") => specs.push(value()),
                (Runner::Npx, "--registry") | (Runner::Uvx, "-i" | "--index-url" | "--default-index") => {
                    registry = Some(value())
                }
                (Runner::Uvx, "-w" | "--with" | "-p" | "--python") => options.extend([option.to_owned(), value()]),
                _ => return Err(invalid(format!("the option {} is not supported", abridge(option, 40)))),
            }
        };
        let binary = (!specs.is_empty()).then(|| first.clone());
        specs.extend(binary.is_none().then_some(first));
        let registry = registry.map_or_else(|| registry::configured(runner, program, &specs[0]), Ok).map_err(|setting| {
            FailureKind::Invalid.because(format!(
                "under `allow`, {setting} is not followed; name the package's registry in `args`, with --registry or --index-url"
            ))
        })?;
        Ok(Self { runner, specs, binary, options, registry, args: args.collect() })
    }

    /// The program of a package that is installed in or above the working directory, which `npx` would run.
    pub(crate) fn installed_beside(&self, program: &Program) -> Option<Program> {
        let name = self.specs.first().filter(|_| self.runner == Runner::Npx && self.binary.is_none())?;
        let within = |folder: &Path| {
            let binary = npm_binary(folder, name).unwrap_or_else(|| name.clone());
            Some(folder.join("node_modules/.bin").join(binary)).filter(|path| path.is_file())
        };
        Some(Program { path: program.cwd.ancestors().find_map(within)?, args: self.args.clone(), ..program.clone() })
    }

    fn folder(&self, confinement: &Confinement) -> PathBuf {
        let Self { runner, specs, options, registry, .. } = self;
        confinement.folder.join(format!("package-{}", label(&format!("{runner:?} {specs:?} {options:?} {registry}"))))
    }

    pub(crate) async fn fetch(&self, confinement: &Confinement, program: &Program) -> Result<()> {
        let folder = made(self.folder(confinement))?;
        let (done, lock) = (folder.with_extension("done"), folder.with_extension("lock"));
        let lock = fs::File::create(&lock).map_err(|error| unwritable(&lock, &error))?;
        while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        let age = done.metadata().and_then(|about| about.modified()).ok().map(|at| at.elapsed().unwrap_or_default());
        let moves = self.specs.iter().any(|spec| spec.ends_with("@latest"));
        if age.is_some_and(|age| !moves || age < FRESH) {
            return Ok(());
        }
        match self.install(confinement, program, &folder).await {
            Ok(()) => fs::write(&done, "").map_err(|error| unwritable(&done, &error)),
            Err(failure) if age.is_some() => {
                tracing::warn!("{failure}; the copy that was fetched earlier is used");
                Ok(())
            }
            Err(failure) => Err(failure),
        }
    }

    async fn install(&self, confinement: &Confinement, program: &Program, folder: &Path) -> Result<()> {
        let failed =
            |reason: &str| FailureKind::Unavailable.because(format!("its package cannot be fetched: {reason}"));
        let runner =
            program.look_up(&program.path).ok_or_else(|| program.not_started(&std::io::ErrorKind::NotFound.into()))?;
        let text = |path: &Path| path.display().to_string();
        let kept =
            CERTIFICATES.iter().chain(&["PATH"]).filter_map(|name| Some(((*name).to_owned(), program.variable(name)?)));
        let mut env: Vec<_> = kept.collect();
        let mut set = |name: &str, value: String| env.push((name.into(), value));
        let (installer, args) = match self.runner {
            Runner::Npx => {
                set("npm_config_registry", self.registry.clone());
                let args =
                    ["install", "--no-audit", "--no-fund", "--no-update-notifier", "--prefix", &text(folder), "--"];
                ("npm", args.map(String::from).into_iter().chain(self.specs.clone()).collect())
            }
            Runner::Uvx => {
                set("UV_DEFAULT_INDEX", self.registry.clone());
                set("UV_TOOL_DIR", text(&folder.join("tools")));
                set("UV_TOOL_BIN_DIR", text(&folder.join("bin")));
                set("UV_PYTHON_INSTALL_DIR", uv_pythons(program).as_deref().map(text).unwrap_or_default());
                let args = [
                    "tool",
                    "install",
                    "--no-config",
                    "--no-python-downloads",
                    "--compile-bytecode",
                    "--link-mode=copy",
                ];
                (
                    "uv",
                    args.map(String::from).into_iter().chain(self.options.clone()).chain(self.specs.clone()).collect(),
                )
            }
        };
        let installer = Program { path: runner.with_file_name(installer), args, env, cwd: folder.into() };

        let origins =
            [&*self.registry].into_iter().chain((self.registry.trim_end_matches('/') == PYPI).then_some(PYPI_FILES));
        let http = origins.map(|url| web_url(url).map(|url| OriginPattern::Exact(url.origin()))).collect::<Option<_>>();
        let allow = Allow {
            http: http.ok_or_else(|| failed("its registry is no URL"))?,
            private_network: true,
            ..Allow::default()
        };
        let code =
            [installation(&installer.path, &confinement.links()), self.interpreters(confinement, program)].concat();
        let (own, home) =
            (Own { code, write: vec![folder.into()], ..Own::default() }, Temporary::new(&confinement.folder)?);
        let mut process = confinement.start_within(&installer, &allow, own, home.path())?;

        let (child, mut said) = (&mut process.child, Vec::new());
        drop(child.stdin.take());
        let (Some(mut stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else {
            return Err(failed("it has no pipes"));
        };
        let reading = async {
            let mut stderr = stderr.take(MAX_OUTPUT);
            let errors = async {
                stderr.read_to_end(&mut said).await?;
                tokio::io::copy(stderr.get_mut(), &mut tokio::io::sink()).await
            };
            drop(tokio::join!(errors, async { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await }));
        };
        // A process that it has started may keep the pipes open.
        let ended = async {
            drop(child.wait().await);
            tokio::time::sleep(Duration::from_millis(250)).await;
        };
        tokio::select! { () = reading => {}, () = ended => {} }
        let status = child.wait().await;
        match status {
            Ok(status) if status.success() => Ok(()),
            _ => Err(failed(&abridge(
                &String::from_utf8_lossy(&said).replace(self.registry.trim_end_matches('/'), "[registry]"),
                600,
            ))),
        }
    }

    /// They are found by our `PATH`. The package's links must not count, since it could point them anywhere.
    fn interpreters(&self, confinement: &Confinement, program: &Program) -> Vec<PathBuf> {
        let (names, managed) = match self.runner {
            Runner::Npx => (&["node"][..], None),
            Runner::Uvx => (&["python3", "python"][..], uv_pythons(program)),
        };
        names
            .iter()
            .filter_map(|name| program.look_up(name))
            .flat_map(|path| installation(&path, &confinement.links()))
            .chain(managed)
            .collect()
    }

    /// The package's own program, in place of its runner.
    pub(crate) fn program(&self, confinement: &Confinement, program: &Program) -> Result<(Program, Own)> {
        let folder = made(self.folder(confinement))?;
        let path = match (self.runner, &self.binary) {
            (Runner::Npx, Some(name)) => Some(folder.join("node_modules/.bin").join(name)),
            (Runner::Npx, None) => only_dependency(&folder)
                .and_then(|name| npm_binary(&folder, &name))
                .map(|name| folder.join("node_modules/.bin").join(name)),
            (Runner::Uvx, name) => {
                let name = name
                    .as_ref()
                    .or(self.specs.first())
                    .and_then(|spec| spec.split(['@', '=', '<', '>', '~', '!', '[']).next());
                name.map(|name| folder.join("bin").join(name))
            }
        };
        let unclear = || {
            FailureKind::Invalid
                .because("its package has no such program; name both, with npx's --package or uvx's --from")
        };
        let path = path.filter(|path| path.exists()).ok_or_else(unclear)?;
        let own = Own { code: self.interpreters(confinement, program), read: vec![folder], ..Own::default() };
        Ok((Program { path, args: self.args.clone(), ..program.clone() }, own))
    }
}

/// Where the Pythons are that the user has had `uv` install.
fn uv_pythons(program: &Program) -> Option<PathBuf> {
    let usual = || Some(std::env::home_dir()?.join(".local/share/uv/python"));
    program.variable("UV_PYTHON_INSTALL_DIR").map(PathBuf::from).or_else(usual)
}

fn manifest(folder: &Path) -> Option<Value> {
    let is_small = |file: &PathBuf| file.metadata().is_ok_and(|about| about.is_file() && about.len() < MAX_OUTPUT);
    serde_json::from_slice(&fs::read(Some(folder.join("package.json")).filter(is_small)?).ok()?).ok()
}

fn only_dependency(folder: &Path) -> Option<String> {
    manifest(folder)?["dependencies"].as_object()?.keys().next().cloned()
}

/// The program that `npx` would choose: the package's only one, or the one with its name.
fn npm_binary(folder: &Path, name: &str) -> Option<String> {
    let (own, short) = (manifest(&folder.join("node_modules").join(name))?, name.rsplit('/').next()?);
    let first = own["bin"].as_object().filter(|all| !all.contains_key(short)).and_then(|all| all.keys().next());
    Some(first.map_or(short, |name| name.rsplit('/').next().unwrap_or(name)).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<Package> {
        let mut words = line.split(' ').map(String::from);
        let path = words.next().unwrap().into();
        Package::of(&Program { path, args: words.collect(), env: Vec::new(), cwd: ".".into() }).unwrap()
    }

    #[test]
    fn the_runners_options_end_at_the_package() {
        let npm = read("npx -y @acme/server@1.2 --registry x").unwrap();
        assert_eq!(
            (npm.specs, npm.binary, npm.args),
            (vec!["@acme/server@1.2".into()], None, vec!["--registry".into(), "x".into()])
        );
        let uv = read("/opt/uvx --from=acme==1 --with httpx serve -v").unwrap();
        assert_eq!((uv.specs, uv.binary, uv.options.len()), (vec!["acme==1".into()], Some("serve".into()), 2));
        assert!(read("npx --call evil").unwrap_err().message.contains("--call"));
    }
}
