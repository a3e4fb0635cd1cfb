//! A place in a task's call tree.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use sandgate_core::Step;

use super::{Journal, fingerprint};

/// The path of an outermost call.
pub(crate) const ROOT: &str = "/0";

/// A step's place, such as `/0/run/2`. Steps are numbered as they begin, not as they end, so the same run gives the
/// same paths.
#[derive(Clone)]
pub(crate) struct Cursor {
    /// None for a call that cannot become a task.
    pub(crate) journal: Option<Arc<Journal>>,
    place: Arc<Place>,
}

struct Place {
    path: String,
    children: AtomicU32,
}

impl Cursor {
    pub(crate) fn root(journal: Option<Arc<Journal>>) -> Self {
        Self::at(journal, ROOT.into())
    }

    fn at(journal: Option<Arc<Journal>>, path: String) -> Self {
        Self { journal, place: Arc::new(Place { path, children: AtomicU32::new(0) }) }
    }

    pub(crate) fn path(&self) -> &str {
        &self.place.path
    }

    /// How many numbered steps it has taken.
    pub(super) fn children(&self) -> u32 {
        self.place.children.load(Ordering::Relaxed)
    }

    /// The next step below it.
    pub(crate) fn next(&self) -> Self {
        self.named(&self.reserve().to_string())
    }

    /// Takes the number of that step.
    pub(crate) fn reserve(&self) -> u32 {
        self.place.children.fetch_add(1, Ordering::Relaxed)
    }

    /// A step below it that does not depend on those before.
    pub(crate) fn named(&self, name: &str) -> Self {
        Self::at(self.journal.clone(), format!("{}/{name}", self.path()))
    }

    /// A step that belongs to this one, and follows it.
    pub(crate) fn beside(&self, name: &str) -> Self {
        Self::at(self.journal.clone(), format!("{}-{name}", self.path()))
    }

    /// A step below it that is taken anew whenever its key differs.
    pub(crate) fn keyed(&self, name: &str, key: &impl serde::Serialize) -> Self {
        match self.journal {
            Some(_) => self.named(&format!("{name}@{}", &fingerprint(key)[..16])),
            None => self.named(name),
        }
    }

    /// The steps of this name that earlier runs took below it, under any key.
    pub(crate) fn earlier_keyed(&self, name: &str) -> impl Iterator<Item = &Step> {
        self.journal.iter().flat_map(move |journal| journal.starting_with(format!("{}/{name}@", self.path())))
    }

    /// This step, as an earlier run left it.
    pub(crate) fn earlier(&self) -> Option<&Step> {
        self.journal.as_ref()?.recorded(self.path())
    }

    /// Whether an earlier run came to this step, and so has told of it.
    pub(crate) fn was_begun(&self) -> bool {
        self.earlier().is_some()
    }

    /// Whether an earlier run came to the step of this name below it.
    pub(crate) fn had_begun(&self, name: &str) -> bool {
        self.journal.as_ref().is_some_and(|journal| journal.is_resumed()) && self.named(name).was_begun()
    }

    /// Whether an earlier run took a step that is called this, anywhere below it.
    pub(crate) fn had_taken(&self, name: &str) -> bool {
        self.journal
            .iter()
            .any(|journal| journal.starting_with(format!("{}/", self.path())).any(|step| step.name == name))
    }

    pub(crate) fn task_id(&self) -> Option<&str> {
        self.journal.as_ref()?.task_id()
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| journal.is_dry_run())
    }
}
