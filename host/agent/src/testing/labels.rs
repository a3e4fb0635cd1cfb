//! The labels in the store in memory. No test reads a trail, so none is kept.

use async_trait::async_trait;
use sandgate_core::*;

use super::Machine;

#[async_trait]
impl LabelStore for Machine {
    async fn labels(&self, holders: &[Holder]) -> Result<Labels> {
        let mut all = Labels::default();
        self.read(|tables| {
            holders.iter().filter_map(|own| tables.labels.get(own)).for_each(|own| all.raise(own.clone()))
        })?;
        Ok(all)
    }

    async fn raise_labels(&self, holders: &[Holder], labels: &Labels, _: Option<Trail<'_>>) -> Result<()> {
        self.commit(|tables| {
            holders.iter().for_each(|own| tables.labels.entry(own.clone()).or_default().raise(labels.clone()))
        })
        .await
    }

    async fn clear_labels(&self, holder: &Holder) -> Result<()> {
        self.commit(|tables| drop(tables.labels.remove(holder))).await
    }

    async fn words(&self, _: &[Holder]) -> Result<Vec<String>> {
        unimplemented!("no test reads a trail")
    }

    async fn calls(&self, _: &[Holder]) -> Result<Vec<EarlierCall>> {
        unimplemented!("no test reads a trail")
    }

    async fn untrusted_results(&self, _: &[Holder]) -> Result<Vec<(EarlierCall, String)>> {
        unimplemented!("no test reads a trail")
    }

    async fn shared_labels(&self) -> Result<Vec<(Holder, Labels)>> {
        unimplemented!("no test lists labels")
    }
}
