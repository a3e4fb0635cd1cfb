//! The store in memory. It refuses what `sandgate-store` does: a stale epoch or version, a change to a task that has
//! ended, and a write that was made before. Each task has a context of its own, so none queues.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures::{StreamExt, stream::BoxStream};
use sandgate_core::*;

use super::Machine;

#[derive(Default)]
pub(crate) struct Tables {
    pub(crate) tasks: BTreeMap<String, Row>,
    pub(crate) values: HashMap<String, (Vec<u8>, LabelSet)>,
    pub(crate) labels: HashMap<Holder, Labels>,
    pub(super) runners: HashSet<String>,
}

pub(crate) struct Row {
    pub(crate) record: TaskRecord,
    steps: BTreeMap<String, Arc<Step>>,
    key: Option<String>,
    runner: Option<String>,
    runs: i64,
    wake: Option<DateTime<Utc>>,
}

impl Row {
    fn put(&mut self, steps: &[Arc<Step>]) {
        self.steps.extend(steps.iter().map(|step| (step.path.clone(), step.clone())));
    }

    fn give_to(&mut self, runner: &str) {
        self.runs += 1;
        (self.runner, self.record.epoch, self.wake) = (Some(runner.into()), Some(self.runs), None);
    }
}

impl Tables {
    fn leased(&mut self, lease: &Lease) -> Option<&mut Row> {
        self.tasks.get_mut(&lease.task).filter(|row| row.record.epoch == Some(lease.epoch))
    }
}

impl Machine {
    /// The process may die, or the request fail, on either side of the commit.
    pub(super) async fn commit<T>(&self, change: impl FnOnce(&mut Tables) -> T) -> Result<T> {
        tokio::task::yield_now().await;
        self.moment().await;
        self.outage()?;
        let done = change(&mut self.world.state().tables);
        self.moment().await;
        self.outage()?;
        Ok(done)
    }

    pub(super) fn read<T>(&self, look: impl FnOnce(&Tables) -> T) -> Result<T> {
        self.outage()?;
        Ok(look(&self.world.state().tables))
    }
}

#[async_trait]
impl TaskStore for Machine {
    async fn admit(&self, new: Admission<'_>) -> Result<Admitted> {
        self.commit(|tables| {
            if let Some((id, _)) =
                tables.tasks.iter().find(|(_, row)| new.key.is_some() && row.key.as_deref() == new.key)
            {
                return Admitted::Known(id.clone());
            }
            let (task, plan, key) = (new.task.clone(), new.plan.clone(), new.key.map(Into::into));
            let record = TaskRecord { task, plan, suspension: None, version: 1, epoch: None };
            let mut row = Row { record, steps: BTreeMap::new(), key, runner: None, runs: 0, wake: None };
            row.give_to(new.runner);
            row.put(new.steps);
            tables.tasks.insert(new.task.id.clone(), row);
            Admitted::Running
        })
        .await
    }

    async fn save(&self, save: Save<'_>) -> Result<Option<Saved>> {
        self.commit(|tables| {
            let row = tables.tasks.get_mut(&save.task.id)?;
            let holds = match save.guard {
                Guard::Epoch(epoch) => row.record.epoch == Some(epoch),
                Guard::Version(version) => row.record.version == version,
            };
            if !holds || row.record.task.status.state.is_terminal() {
                return None;
            }
            (row.record.task, row.record.suspension) = (save.task.clone(), save.suspension.cloned());
            row.record.version += 1;
            row.put(save.steps);
            match save.custody {
                Custody::Keep => {}
                Custody::Take(runner) => row.give_to(runner),
                Custody::Release(wake) => (row.runner, row.record.epoch, row.wake) = (None, None, wake),
            }
            Some(Saved { version: row.record.version, epoch: row.record.epoch, frees_context: false, has_hooks: false })
        })
        .await
    }

    async fn append_steps(&self, lease: &Lease, steps: &[Arc<Step>]) -> Result<bool> {
        self.commit(|tables| tables.leased(lease).map(|row| row.put(steps)).is_some()).await
    }

    async fn task(&self, id: &str) -> Result<Option<TaskRecord>> {
        self.read(|tables| tables.tasks.get(id).map(|row| row.record.clone()))
    }

    async fn steps(&self, id: &str) -> Result<Vec<Step>> {
        self.read(|tables| tables.tasks[id].steps.values().map(|step| Step::clone(step)).collect())
    }

    async fn versions(&self, ids: &[String]) -> Result<Vec<(String, i64)>> {
        self.read(|tables| ids.iter().map(|id| (id.clone(), tables.tasks[id].record.version)).collect())
    }

    async fn renew_lease(&self, runner: &str, _: Duration) -> Result<()> {
        self.world.state().tables.runners.insert(runner.into());
        Ok(())
    }

    async fn claim(&self, runner: &str, which: Unattended<'_>, _: usize) -> Result<Vec<TaskRecord>> {
        let is_chosen = |row: &Row, runners: &HashSet<String>| match which {
            Unattended::Due => row.wake.is_some_and(|wake| wake <= Utc::now()),
            Unattended::Orphaned => row.runner.as_ref().is_some_and(|own| !runners.contains(own)),
            Unattended::Forgotten(own) => row.runner.as_deref() == Some(runner) && !own.contains(&row.record.task.id),
            Unattended::Next(_) => false,
        };
        let chosen = self.read(|tables| {
            let chosen = tables.tasks.iter().filter(|(_, row)| is_chosen(row, &tables.runners));
            chosen.map(|(id, row)| (id.clone(), row.record.version)).collect::<Vec<_>>()
        })?;
        let mut taken = Vec::new();
        for (id, version) in chosen {
            let taking = self.commit(|tables| {
                let row = tables.tasks.get_mut(&id).filter(|row| row.record.version == version)?;
                row.give_to(runner);
                row.record.version += 1;
                Some(row.record.clone())
            });
            taken.extend(taking.await?);
        }
        Ok(taken)
    }

    async fn signal(&self, _: &Signal) -> Result<()> {
        Ok(())
    }

    fn signals(&self) -> BoxStream<'static, Signal> {
        futures::stream::empty().boxed()
    }

    async fn keep_component(&self, _: &str, _: &[u8]) -> Result<()> {
        Ok(())
    }

    async fn prune(&self, _: Option<DateTime<Utc>>) -> Result<()> {
        Ok(())
    }

    async fn component(&self, _: &str) -> Result<Option<Vec<u8>>> {
        unimplemented!("the skill has one build")
    }

    async fn tasks(&self, _: &TaskFilter) -> Result<TaskPage> {
        unimplemented!("no test lists tasks")
    }

    async fn has_holds(&self) -> Result<bool> {
        Ok(false)
    }

    async fn task_with_key(&self, _: &str) -> Result<Option<Task>> {
        unimplemented!("no test joins a task")
    }

    async fn replace_key(&self, _: &str, _: &str, _: Option<&str>) -> Result<bool> {
        unimplemented!("no test joins a task")
    }

    async fn unfinished(&self) -> Result<Vec<(String, u64)>> {
        unimplemented!("no test counts tasks")
    }
}

#[async_trait]
impl DataStore for Machine {
    async fn write(&self, write: Write<'_>, journal: Option<(&Lease, &[Arc<Step>])>) -> Result<Written> {
        let Write::Value { key, value: Some(value), expected, labels, .. } = write else {
            unimplemented!("tests only set values")
        };
        self.commit(|tables| {
            let is_expected =
                expected.is_none_or(|expected| tables.values.get(key).map(|(own, _)| &own[..]) == expected);
            if let Some((lease, steps)) = journal {
                let Some(row) = tables.leased(lease) else { return Written::Fenced };
                if steps.last().is_some_and(|own| row.steps.contains_key(&own.path)) {
                    return Written::Done;
                }
                if is_expected {
                    row.put(steps);
                }
            }
            if !is_expected {
                return Written::Unexpected;
            }
            tables.values.insert(key.into(), (value.into(), labels));
            Written::Done
        })
        .await
    }

    async fn value(&self, _: &str, key: &str) -> Result<(Option<Vec<u8>>, LabelSet)> {
        let (value, labels) = self.read(|tables| tables.values.get(key).cloned())?.unzip();
        Ok((value, labels.unwrap_or_default()))
    }

    async fn keep_active(&self, _: &[ConversationId]) -> Result<()> {
        Ok(())
    }

    async fn history(&self, _: &ConversationId, _: Option<DateTime<Utc>>) -> Result<History> {
        unimplemented!("no test has a history")
    }

    async fn whole_result(&self, _: &ConversationId, _: &str) -> Result<Option<String>> {
        unimplemented!("no test has a history")
    }

    async fn link(&self, _: LinkId<'_>) -> Result<Link> {
        unimplemented!("no test has an upstream agent")
    }

    async fn forget(&self, _: &ConversationId) -> Result<()> {
        unimplemented!("no test has a history")
    }

    async fn keys(&self, _: &str, _: &str, _: Option<&str>, _: u32) -> Result<(Vec<String>, LabelSet)> {
        unimplemented!("no test lists keys")
    }

    async fn spend(&self, _: &str, _: u64) -> Result<()> {
        unimplemented!("no test has a quota")
    }

    async fn spent(&self, _: &str) -> Result<u64> {
        unimplemented!("no test has a quota")
    }
}

#[async_trait]
impl sandgate_core::UsageStore for Machine {
    async fn add_usage(&self, _: &str, _: i64, _: &[(sandgate_core::UsageKey, sandgate_core::Tally)]) -> Result<()> {
        Ok(())
    }

    async fn usage(&self, _: &sandgate_core::UsageQuery) -> Result<Vec<sandgate_core::UsageRow>> {
        unimplemented!("no test reads usage")
    }

    async fn prune_usage(&self, _: chrono::NaiveDate) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl HookStore for Machine {
    async fn take_due_hooks(&self, _: usize, _: Duration) -> Result<Vec<Delivery>> {
        Ok(Vec::new())
    }

    async fn set_hook(&self, _: &str, _: &Hook) -> Result<()> {
        unimplemented!("no test has a webhook")
    }

    async fn hooks(&self, _: &str) -> Result<Vec<Hook>> {
        unimplemented!("no test has a webhook")
    }

    async fn remove_hook(&self, _: &str, _: &str) -> Result<()> {
        unimplemented!("no test has a webhook")
    }

    async fn settle_hook(&self, _: &Delivery, _: Option<Duration>) -> Result<()> {
        unimplemented!("no test has a webhook")
    }
}
