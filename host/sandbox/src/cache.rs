//! Compiled components on disk. A cache that is missing, stale or unwritable only costs time.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::SystemTime,
};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sandgate_core::{FailureKind, Result, abridge};
use wasmtime::{Engine, Module, component::Component};

/// Beyond this, the components that were used longest ago are removed.
const MAX_BYTES: u64 = 4 << 30;

/// A component, or a module that several have.
pub(crate) trait Compiled: Sized + Send {
    fn compile(engine: &Engine, bytes: &[u8]) -> wasmtime::Result<Self>;
    fn save(&self) -> wasmtime::Result<Vec<u8>>;
    /// # Safety
    /// The file must be one that `save` made, and must never change.
    #[expect(unsafe_code, reason = "loading machine code cannot be made safe")]
    unsafe fn load(engine: &Engine, path: &Path) -> wasmtime::Result<Self>;
}

macro_rules! compiled {
    ($($kind:ty),*) => {$(
        impl Compiled for $kind {
            fn compile(engine: &Engine, bytes: &[u8]) -> wasmtime::Result<Self> {
                Self::new(engine, bytes)
            }

            fn save(&self) -> wasmtime::Result<Vec<u8>> {
                self.serialize()
            }

            #[expect(unsafe_code, reason = "loading machine code cannot be made safe")]
            unsafe fn load(engine: &Engine, path: &Path) -> wasmtime::Result<Self> {
                // SAFETY: the caller promises what this needs.
                unsafe { Self::deserialize_file(engine, path) }
            }
        }
    )*};
}

compiled!(Component, Module);

pub(crate) struct Cache {
    engine: Engine,
    root: PathBuf,
    /// Tells this build of wasmtime, on this processor, from others that share the folder.
    compatibility: u64,
    threads: Mutex<Weak<ThreadPool>>,
}

impl Cache {
    pub(crate) fn new(engine: &Engine, root: PathBuf) -> Self {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        let cache = Self { engine: engine.clone(), root, compatibility: hasher.finish(), threads: Mutex::default() };
        if let Err(error) = private_folder(&cache.compiled()).and_then(|()| private_folder(&cache.empty_folder())) {
            tracing::warn!(
                "components will compile at every start: {}: {error}; set sandbox.cache",
                cache.root.display()
            );
        }
        cache
    }

    /// A folder with nothing in it.
    pub(crate) fn empty_folder(&self) -> PathBuf {
        self.root.join("empty")
    }

    fn compiled(&self) -> PathBuf {
        self.root.join("compiled")
    }

    pub(crate) fn compile<T: Compiled>(&self, digest: &str, bytes: &[u8]) -> Result<T> {
        let path = self.compiled().join(format!("{digest}-{:016x}", self.compatibility));
        if let Some(component) = self.read(&path) {
            return Ok(component);
        }
        if bytes.len() > 2 << 20 {
            tracing::info!(target: "sandgate::progress", "Compiling a component of {}; later starts use the cache",
                bytesize::ByteSize(bytes.len() as u64)
            );
        }
        let component = self.threads()?.install(|| T::compile(&self.engine, bytes)).map_err(|error| {
            FailureKind::Invalid.because(format!("it is no valid component: {}", abridge(&format!("{error:#}"), 300)))
        })?;
        if let Err(error) = self.write(&path, &component) {
            tracing::warn!("a compiled component could not be kept in {}: {error:#}", self.root.display());
        }
        // The mapped file is shared between processes, and can be paged out.
        Ok(self.read(&path).unwrap_or(component))
    }

    /// The threads that compile. They end with the last compilation, since an idle one would keep the memory it used.
    fn threads(&self) -> Result<Arc<ThreadPool>> {
        let mut known = self.threads.lock();
        let threads = match known.upgrade() {
            Some(threads) => threads,
            None => Arc::new(
                ThreadPoolBuilder::new().stack_size(8 << 20).thread_name(|_| "compile".into()).build().map_err(
                    |error| FailureKind::Unavailable.because(format!("there are no threads to compile it: {error}")),
                )?,
            ),
        };
        *known = Arc::downgrade(&threads);
        Ok(threads)
    }

    #[expect(unsafe_code, reason = "loading machine code cannot be made safe")]
    fn read<T: Compiled>(&self, path: &Path) -> Option<T> {
        let file = fs::File::open(path).ok()?;
        // SAFETY: the folder is the operator's alone, and `write` puts only whole files there and never changes one.
        // Wasmtime refuses a file that is cut short or was made by another version.
        let loaded = unsafe { T::load(&self.engine, path) };
        // Marks it as used. In a read-only cache that fails, and nothing is pruned either.
        drop(file.set_modified(SystemTime::now()));
        loaded.inspect_err(|error| tracing::warn!("{} is compiled again: {error}", path.display())).ok()
    }

    fn write(&self, path: &Path, component: &impl Compiled) -> wasmtime::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(self.compiled())?;
        file.write_all(&component.save()?)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(self.prune()?)
    }

    fn prune(&self) -> io::Result<()> {
        let entries = fs::read_dir(self.compiled())?.flatten();
        let described = entries
            .filter_map(|entry| entry.metadata().ok().map(|about| (about.modified().ok(), about.len(), entry.path())));
        let mut files: Vec<_> = described.collect();
        files.sort();
        let mut kept = 0;
        for (_, size, path) in files.into_iter().rev() {
            kept += size;
            if kept > MAX_BYTES {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

fn private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
