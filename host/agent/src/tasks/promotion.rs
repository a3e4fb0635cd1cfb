//! A plain call is no task, until a policy holds it.

use std::sync::Arc;

use async_trait::async_trait;
use sandgate_core::{CallOutcome, Held, Outcome, Question, Result, Update, Watcher};
use tokio::sync::{Notify, SetOnce};

use super::{Live, NewTask, Runner};

/// Runs a call in the caller's own future. If it is held, the runner takes it over where it stands.
pub(crate) async fn run_promotable<F>(
    runner: &Arc<Runner>,
    watcher: Arc<dyn Watcher>,
    work: impl FnOnce(Arc<dyn Watcher>) -> F,
    as_task: impl FnOnce() -> NewTask,
) -> Result<CallOutcome>
where
    F: Future<Output = Outcome> + Send + 'static,
{
    let promotable = Arc::new(Promotable { caller: watcher, held: Notify::new(), task: SetOnce::new() });
    let mut work = Box::pin(work(promotable.clone()));
    tokio::select! {
        outcome = &mut work => return outcome.map(CallOutcome::Done),
        () = promotable.held.notified() => {}
    }
    let taking_over = move |live| {
        drop(promotable.task.set(live));
        work
    };
    let mut following = runner.start(as_task(), taking_over).await?;
    while !following.task.is_at_rest() && following.next().await.is_some() {}
    Ok(CallOutcome::Held(Box::new(following)))
}

struct Promotable {
    caller: Arc<dyn Watcher>,
    held: Notify,
    task: SetOnce<Arc<Live>>,
}

impl Promotable {
    fn watcher(&self) -> &dyn Watcher {
        self.task.get().map_or(&*self.caller, |live| &**live)
    }
}

#[async_trait]
impl Watcher for Promotable {
    fn update(&self, update: Update) {
        self.watcher().update(update);
    }

    async fn ask(&self, question: Question) -> Outcome {
        self.watcher().ask(question).await
    }

    async fn approve(&self, call: Held) -> Result<()> {
        self.held.notify_one();
        self.task.wait().await.approve(call).await
    }
}
