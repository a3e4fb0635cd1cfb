//! A gateway in one process and with no I/O, for the tests of this crate.
//!
//! A [`World`] is what outlives a process: the store, and a ledger of effects. A [`Process`] is a gateway on it, with its
//! own paused clock. Dropping one is a crash.

mod labels;
mod sources;
mod store;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use sandgate_core::{
    Caller, Content, Directory, FailureKind, Following, Hook, Identity, Incoming, Patterns, Profile, Result, Task,
    WebhookSender,
};
use serde_json::Value;
use tokio::sync::SetOnce;

pub(crate) use self::sources::{Node, Rules};
use crate::{AgentSpec, Approvals, Decision, Generation, Hints, Runtime, Setup, TaskSettings};

pub(crate) const APPROVALS: Approvals = Approvals {
    timeout: Duration::from_secs(3600),
    allow_self: false,
    wait: Duration::from_secs(45),
    collect_within: Duration::from_secs(600),
};

#[derive(Clone, Default)]
pub(crate) struct World(Arc<Mutex<State>>);

#[derive(Default)]
pub(crate) struct State {
    pub(crate) tables: store::Tables,
    /// The arguments of each call that has reached the ledger.
    pub(crate) effects: Vec<Value>,
    /// How many reads have reached it while the store had no label.
    pub(crate) unlabelled_reads: usize,
}

impl World {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }
}

/// What goes wrong in one process.
#[derive(Clone, Copy, Default)]
pub(crate) struct Faults {
    /// It dies at this [moment](Machine::moment).
    pub(crate) crash_at: Option<usize>,
    /// The store fails at these of its chances to: before a read, and before and after a commit. They are few, since
    /// recovering from a later failure can make up for a fault in recovering from an earlier one.
    pub(crate) outages: Option<[usize; 2]>,
}

/// The world, as one process reaches it.
pub(crate) struct Machine {
    world: World,
    faults: Faults,
    moments: Mutex<usize>,
    chances: Mutex<usize>,
    dead: SetOnce<()>,
}

impl Machine {
    /// A point just before or after something outside the process changes. After the crash, it never returns.
    async fn moment(&self) {
        if !self.dead.initialized() {
            let mut moments = self.moments.lock();
            *moments += 1;
            if self.faults.crash_at != Some(*moments) {
                return;
            }
        }
        drop(self.dead.set(()));
        std::future::pending().await
    }

    fn outage(&self) -> Result<()> {
        let mut chances = self.chances.lock();
        *chances += 1;
        if self.faults.outages.is_some_and(|outages| outages.contains(&chances)) {
            return Err(FailureKind::Unavailable.because("the store is unavailable"));
        }
        Ok(())
    }
}

pub(crate) struct Process {
    machine: Arc<Machine>,
    rules: Rules,
}

impl Process {
    pub(crate) fn new(world: &World, rules: Rules, faults: Faults) -> Self {
        let (moments, chances) = Default::default();
        let machine = Machine { world: world.clone(), faults, moments, chances, dead: SetOnce::new() };
        Self { machine: Arc::new(machine), rules }
    }

    /// Starts the gateway, and does the work with it. Gives none if it crashes first.
    pub(crate) fn run<T>(&self, work: impl AsyncFnOnce(Client) -> T) -> Option<T> {
        let executor = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let working = async { work(self.start().await).await };
        executor.block_on(async {
            tokio::select! {
                biased;
                () = self.machine.dead.wait() => None,
                done = tokio::time::timeout(Duration::from_secs(600), working) => Some(done.expect("nothing goes on, so a task is lost")),
            }
        })
    }

    async fn start(&self) -> Client {
        let trusted = Hints { untrusted: Some(false), private: Some(false), ..Hints::default() };
        let generation = Generation::start(Setup {
            sources: sources::all(&self.machine, self.rules),
            hints: vec![(Patterns::new(["ledger__write", "ledger__guarded", "ledger__typed"]), trusted)],
            labels_per_session: false,
            main: agent(),
            others: Vec::new(),
            models: Arc::new(sources::Model),
            approvals: APPROVALS,
            tasks: TaskSettings {
                lease: Duration::from_secs(10),
                retention: None,
                usage_retention: Duration::ZERO,
                deduplicate: true,
                durable: true,
            },
            webhooks: Arc::new(Nobody),
            approval_hooks: Vec::new(),
            consents: None,
        });
        generation.settled().await;
        // The lease of the process before it has run out.
        self.machine.world.state().tables.runners.clear();
        let current = Box::new(move || generation.clone());
        let runtime = Runtime::start(self.machine.clone(), Arc::new(Nobody), current).await.unwrap();
        runtime.attend();
        Client(runtime)
    }
}

/// Ann, who sends the work, and the operator, who decides.
pub(crate) struct Client(pub(crate) Arc<Runtime>);

impl Client {
    /// Sends the tree as a message. Sent again, it gives the same task.
    pub(crate) async fn send(&self, tree: &Node) -> Result<Following> {
        let content = Content::data(serde_json::json!({ "nodes": [tree] }));
        let message =
            Incoming { message_id: "m".into(), content, skill: Some("tree__run".into()), ..Incoming::default() };
        self.0.main_agent().send(ann(), message).await
    }

    /// The task, once it has ended or waits for a person.
    pub(crate) async fn at_rest(&self, id: &str) -> Result<Task> {
        Ok(self.0.main_agent().follow(&ann(), id).await?.at_rest().await)
    }

    pub(crate) async fn decide(&self, task: &str, call: Option<&str>, approved: bool) -> Result<Task> {
        self.0.decide(&Caller::local(), task, Decision { approved, reason: None, call: call.map(Into::into) }).await
    }
}

pub(crate) fn ann() -> Caller {
    Caller { name: Some("ann".into()), ..Caller::anonymous() }
}

fn agent() -> AgentSpec {
    AgentSpec {
        profile: Profile::default(),
        model: Some("scripted:model".into()),
        fallback_model: None,
        max_tools: 100,
        instructions: None,
        tools: Patterns::all(),
        publish: Patterns::all(),
        chat: None,
        max_steps: 5,
        history_window: None,
        history_timeout: None,
        memory: None,
        knowledge: None,
        share_notifications: false,
    }
}

/// A config with one caller and no webhook.
struct Nobody;

impl Directory for Nobody {
    fn current(&self, _: &Identity) -> Result<Caller> {
        Ok(ann())
    }

    fn renew(&self, _: &Caller) -> Result<Option<Caller>> {
        Ok(None)
    }
}

#[async_trait]
impl WebhookSender for Nobody {
    async fn admit(&self, _: &str) -> Result<()> {
        unimplemented!("no test has a webhook")
    }

    async fn deliver(&self, _: &Hook, _: &Task) -> Result<()> {
        unimplemented!("no test has a webhook")
    }
}
