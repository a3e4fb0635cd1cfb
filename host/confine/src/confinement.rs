//! One upstream's confinement, and starting its program under that.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use sandgate_core::{Audience, Failure, FailureKind, Result};
use sandgate_net::{GuestWeb, OriginPattern};
use sha2::{Digest, Sha256};

use crate::{
    Denial, Process, Program,
    group::Group,
    homes,
    links::Links,
    own_code,
    package::Package,
    plan::{Plan, Protected, SINKS, SYSTEM, real, with_names},
    program::{CERTIFICATES, inherited},
    relay::{Denials, Relay},
    system,
    temporary::Temporary,
};

/// How far a program is confined.
pub enum Level {
    /// Not at all.
    None,
    /// It has all but the gateway.
    Default,
    /// It has only these.
    Grants(Allow),
}

/// What a program is granted.
#[derive(Default)]
pub struct Allow {
    /// Folders or files.
    pub read: Vec<PathBuf>,
    /// The same, which it may read too.
    pub write: Vec<PathBuf>,
    /// Origins.
    pub http: Vec<OriginPattern>,
    /// Whether a granted name may resolve to a private address.
    pub private_network: bool,
    /// What any server may write to, this one included. A link there is not followed.
    pub writable_by_any: Vec<PathBuf>,
}

/// One upstream's confinement.
pub struct Confinement {
    level: Level,
    protected: Protected,
    /// Where its packages and its private folders are. It lies in a protected folder.
    pub(crate) folder: PathBuf,
    denials: Arc<Denials>,
}

/// What a process has that the operator did not write.
#[derive(Default)]
pub(crate) struct Own {
    /// Its code, outside the confinement's folder.
    pub(crate) code: Vec<PathBuf>,
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
}

impl Confinement {
    /// `protected` are the gateway's own files and folders, one of which holds `folder`.
    pub fn new(upstream: &str, level: Level, protected: Vec<PathBuf>, folder: PathBuf) -> Self {
        Self { level, protected: Arc::new(protected.into()), folder, denials: Arc::new(Denials::new(upstream)) }
    }

    /// How far it confines.
    pub fn level(&self) -> &Level {
        &self.level
    }

    /// The origins that its programs were refused, the latest first.
    pub fn denials(&self) -> Vec<Denial> {
        self.denials.all()
    }

    /// The protected paths that a process is kept from only if it started after they were known.
    pub fn fixed_at_start(&self) -> Vec<PathBuf> {
        let mut protected = self.protected.lock().clone();
        match &self.level {
            Level::Grants(allow) => {
                let granted = real(allow.read.iter().chain(&allow.write));
                let is_within = |path: &PathBuf| granted.iter().any(|folder| path.starts_with(folder));
                protected.retain(|path| with_names(std::slice::from_ref(path)).iter().any(is_within));
            }
            Level::Default if !system::hides_later_files() => {}
            _ => protected.clear(),
        }
        protected
    }

    /// Whether a program could make a protected file that does not exist yet.
    pub fn lets_make_missing_files(&self) -> bool {
        matches!(self.level, Level::Default) && system::hides_later_files()
    }

    /// Protects what a newer config's confinement does.
    pub fn follow(&self, newer: &Self) {
        *self.protected.lock() = newer.protected.lock().clone();
    }

    /// What to say of a program that has ended before it served.
    pub fn hint(&self) -> Option<String> {
        match (&self.level, self.denials().first()) {
            (Level::Grants(_), Some(denial)) => Some(format!("under `allow`, {}", denial.message)),
            (Level::Grants(_), None) => Some(
                "under `allow` it has only what is granted, so it may lack a folder in `allow.read` or `allow.write`"
                    .into(),
            ),
            _ => None,
        }
    }

    /// Fetches the package that the program names, if it is to run under grants and has not been fetched.
    pub async fn prepare(&self, program: &Program) -> Result<()> {
        match (&self.level, Package::of(program)) {
            (Level::Grants(_), Some(package)) => match package? {
                package if package.installed_beside(program).is_some() => Ok(()),
                package => package.fetch(self, program).await,
            },
            _ => Ok(()),
        }
    }

    /// Starts a program that has been prepared. Each audience has a private home of its own.
    pub fn start(&self, program: &Program, audience: &Audience) -> Result<Process> {
        let allow = match &self.level {
            Level::None => return program.spawn(program.command(inherited()), Group::new()?),
            Level::Default => return system::start_apart(program, &self.protected, &made(self.folder.clone())?),
            Level::Grants(allow) => allow,
        };
        let (program, own) = self.resolve(program)?;
        self.start_within(&program, allow, own, &made(self.folder.join(homes::name(audience)))?)
    }

    /// What runs under grants for this program, and what that has without one.
    pub(crate) fn resolve(&self, program: &Program) -> Result<(Program, Own)> {
        let package = Package::of(program).transpose()?;
        match (package.as_ref().and_then(|package| package.installed_beside(program)), package) {
            (None, Some(package)) => package.program(self, program),
            (installed, _) => {
                let program = installed.unwrap_or_else(|| program.clone());
                let path = program
                    .look_up(&program.path)
                    .ok_or_else(|| program.not_started(&io::ErrorKind::NotFound.into()))?;
                let code = own_code::of(&program, &path, &with_names(&self.protected.lock()), &self.links());
                Ok((Program { path, ..program }, Own { code, ..Own::default() }))
            }
        }
    }

    pub(crate) fn links(&self) -> Links {
        Links::new(if let Level::Grants(allow) = &self.level { &allow.writable_by_any } else { &[] })
    }

    pub(crate) fn start_within(&self, program: &Program, allow: &Allow, own: Own, home: &Path) -> Result<Process> {
        let links = self.links();
        let granted = |path: &PathBuf| {
            let fault = if path.exists() { "has a link in it that a server could have made" } else { "does not exist" };
            links.follow(path).ok_or_else(|| {
                FailureKind::Unavailable.because(format!("`allow` names {}, which {fault}", path.display()))
            })
        };
        let [read, write] =
            [&allow.read, &allow.write].map(|paths| paths.iter().map(granted).collect::<Result<Vec<_>>>());
        let temporary = Temporary::new(&self.folder)?;
        let mut env = inherited();
        // The gateway goes through the operator's proxy for it.
        env.retain(|name, _| !name.to_string_lossy().to_uppercase().ends_with("_PROXY"));
        env.insert("HOME".into(), home.into());
        env.extend(["TMPDIR", "TMP", "TEMP"].map(|name| (name.into(), temporary.path().into())));

        let web = GuestWeb::new(allow.http.clone(), allow.private_network, Vec::new(), 0);
        let plan = Plan {
            read: [links.follow_all(system_files(program).chain(own.code)), read?].concat(),
            write: [real(SINKS), write?].concat(),
            protected: with_names(&self.protected.lock()),
            own_read: real(own.read),
            own_write: real(own.write.iter().map(PathBuf::as_path).chain([home, temporary.path()])),
            relay: Arc::new(Relay::new(web, self.denials.clone())),
        };
        let mut process = system::start_within(program, env, plan)?;
        process.companions.push(Box::new(temporary));
        Ok(process)
    }
}

/// What any program may read: the system's own files, and the certificates that its variables name.
pub(crate) fn system_files(program: &Program) -> impl Iterator<Item = PathBuf> {
    let certificates = CERTIFICATES.iter().filter_map(|name| program.variable(name)).map(PathBuf::from);
    SYSTEM.split_whitespace().map(PathBuf::from).chain(certificates)
}

/// A file name for any text.
pub fn label(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

/// The folder, which is made for its owner alone if it is missing.
pub(crate) fn made(folder: PathBuf) -> Result<PathBuf> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(&folder)
        .and_then(|()| folder.canonicalize())
        .map_err(|error| unwritable(&folder, &error))
}

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Failure {
    FailureKind::Unavailable.because(format!("{} cannot be written: {error}; set `sandbox.cache`", path.display()))
}
