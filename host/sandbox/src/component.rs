//! A component that is ready to run, and the life of one instance of it.

use std::sync::Arc;

use futures::future::BoxFuture;
use sandgate_core::{FailureKind, Folder, Invocation, Limits, Result, abridge};
use wasmtime::{
    Store,
    component::{Instance, InstancePre, Linker},
};

use crate::{
    Sandbox, aside,
    bindings::{policy, skill, translator},
    guest::Guest,
    meter::Meter,
    plain::Functions,
    script::Script,
};

/// What the sandbox itself gives one plugin. Its other grants are the `Host`'s to enforce.
#[derive(Clone, Default)]
pub struct Confinement {
    /// Its name, for logs. A part of the gateway itself has none.
    pub name: String,
    /// The JSON that `runtime.config` returns.
    pub config: String,
    /// What one call may use.
    pub limits: Limits,
    /// The folders that it sees.
    pub folders: Vec<Folder>,
    /// Its environment variables.
    pub env: Vec<(String, String)>,
}

impl Confinement {
    pub(crate) fn check_folders(&self) -> Result<()> {
        self.folders.iter().find(|folder| !folder.path.is_dir()).map_or(Ok(()), |folder| {
            let key = if folder.writable { "allow.write" } else { "allow.read" };
            Err(FailureKind::Invalid
                .because(format!("{key} names {}, which is no folder; create it", folder.path.display())))
        })
    }
}

/// A component with its imports resolved and its exports found.
pub(crate) struct Linked {
    pub(crate) digest: String,
    /// Kept, since the store needs them once a task depends on this build, and their source may have changed by then.
    pub(crate) bytes: Arc<[u8]>,
    pub(crate) pre: InstancePre<Guest>,
    imports: Vec<String>,
    pub(crate) skill: Option<skill::GuestIndices>,
    pub(crate) policy: Option<policy::GuestIndices>,
    pub(crate) translator: Option<translator::GuestIndices>,
    /// Its functions as tools, if it has none of our interfaces.
    pub(crate) plain: Functions,
}

impl Linked {
    pub(crate) fn new(
        linker: &Linker<Guest>,
        compiled: &wasmtime::component::Component,
        bytes: Arc<[u8]>,
        digest: String,
    ) -> Result<Self> {
        let misfit = |error: wasmtime::Error| {
            let cause = abridge(&format!("{error:#}"), 400);
            FailureKind::Invalid.because(format!("it does not fit sandgate:plugin@0.1 and WASI 0.2: {cause}"))
        };
        let pre = linker.instantiate_pre(compiled).map_err(misfit)?;
        let (shape, engine) = (compiled.component_type(), linker.engine());
        let exports = |interface: &str| {
            shape.exports(engine).any(|(name, _)| name.starts_with(&format!("sandgate:plugin/{interface}")))
        };
        Ok(Self {
            imports: crate::package::interfaces(&bytes)?.0,
            skill: exports("skill").then(|| skill::GuestIndices::new(&pre)).transpose().map_err(misfit)?,
            policy: exports("policy").then(|| policy::GuestIndices::new(&pre)).transpose().map_err(misfit)?,
            translator: exports("translator")
                .then(|| translator::GuestIndices::new(&pre))
                .transpose()
                .map_err(misfit)?,
            plain: if exports("") { Functions::default() } else { Functions::of(compiled, &bytes) },
            pre,
            bytes,
            digest,
        })
    }
}

/// A loaded plugin.
#[derive(Clone)]
pub struct Component {
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) linked: Arc<Linked>,
    pub(crate) script: Option<Arc<Script>>,
    pub(crate) confinement: Arc<Confinement>,
}

impl Component {
    /// The interfaces that it imports, such as `wasi:http/outgoing-handler@0.2.0`.
    pub fn imports(&self) -> &[String] {
        &self.linked.imports
    }

    /// Whether it could use one of our interfaces. The engine imports them all, so a script goes by the names in it.
    pub(crate) fn may_use(&self, interface: &str) -> bool {
        let names_it =
            |script: &Arc<Script>| script.bytecode.windows(interface.len()).any(|name| name == interface.as_bytes());
        self.imports().iter().any(|import| import.starts_with(&format!("sandgate:plugin/{interface}@")))
            && self.script.as_ref().is_none_or(names_it)
    }

    /// Runs `export` in a fresh instance. Its outer error ends the guest; its inner one is the guest's own answer.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        with: Invocation,
        export: impl for<'a> FnOnce(&'a mut Store<Guest>, Instance) -> BoxFuture<'a, wasmtime::Result<Result<T>>>
        + Send
        + 'static,
    ) -> Result<T> {
        let (component, meter) = (self.clone(), Meter::default());
        let own_meter = meter.clone();
        let life = async move {
            let Self { sandbox, linked, .. } = &component;
            let _slot = sandbox.admit(&with.claimant).await?;
            let _ticking = sandbox.ticker.running();
            let mut store = Guest::store(&component, with.host, own_meter.clone());
            let running = async {
                let instance = linked.pre.instantiate_async(&mut store).await?;
                export(&mut store, instance).await
            };
            let ended = own_meter.charging(running).await;
            let guest = store.data_mut();
            // Flushes what it printed without a line break.
            guest.wasi = None;
            guest.report_usage();
            ended.unwrap_or_else(|error| Err(guest.ended_by(&error))).map_err(|failure| guest.explained(failure))
        };
        aside::drive(meter, Box::pin(life)).await
    }
}
