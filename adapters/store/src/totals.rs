//! How many tasks a list has in all. Counting a million takes far longer than reading a page of them.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sandgate_core::Result;

use crate::sql::{Cell, Database, Statement};

/// A smaller total is counted for every request.
const LARGE: usize = 1000;

/// A large one is used for this many times as long as it took, so counting it gets 1% of the store's time at most.
const REUSE: u32 = 100;
const LONGEST: Duration = Duration::from_secs(60);

/// A statement's text and its values.
type Query = (String, Vec<Cell>);

/// A total, and until when it may be used. It is locked while it is counted, so requests that come meanwhile share that.
type Total = Arc<tokio::sync::Mutex<Option<(usize, Instant)>>>;

/// The totals that are being counted, and the large ones that were counted lately.
#[derive(Default)]
pub(crate) struct Totals(Mutex<HashMap<Query, Total>>);

impl Totals {
    pub(crate) async fn count(&self, db: &dyn Database, count: Statement) -> Result<usize> {
        let known = self.of((count.sql.to_string(), count.values.clone()));
        let (mut known, began) = (known.lock().await, Instant::now());
        if let Some((total, _)) = known.filter(|(_, until)| *until > began) {
            return Ok(total);
        }
        let total = db.read(count).await?.first().map_or(Ok(0), |row| row.number(0))? as usize;
        *known = (total >= LARGE).then(|| (total, Instant::now() + LONGEST.min(began.elapsed() * REUSE)));
        Ok(total)
    }

    fn of(&self, query: Query) -> Total {
        let (mut all, now) = (self.0.lock(), Instant::now());
        let is_fresh = |total: &Total| total.try_lock().is_ok_and(|known| known.is_some_and(|(_, until)| until > now));
        all.retain(|_, total| Arc::strong_count(total) > 1 || is_fresh(total));
        all.entry(query).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{SqlStore, sql::sql};

    #[tokio::test]
    async fn a_small_total_is_exact_and_a_large_one_is_reused_for_its_own_query() {
        let SqlStore { db, totals, .. } = SqlStore::in_memory().unwrap();
        let count = async |owner: &str| {
            totals.count(&*db, sql!("SELECT tokens FROM spending WHERE owner = $1", owner)).await.unwrap()
        };
        let set = async |owner: &str, total: usize| {
            db.write(vec![sql!("REPLACE INTO spending VALUES ($1, 0, $2)", owner, total)]).await.unwrap().unwrap();
        };
        for total in [1, LARGE - 1, LARGE] {
            set("ann", total).await;
            assert_eq!(count("ann").await, total);
        }
        let keep_until = |until| {
            for total in totals.0.lock().values() {
                total.try_lock().unwrap().iter_mut().for_each(|(_, own)| *own = until);
            }
        };
        keep_until(Instant::now() + LONGEST);
        set("ann", LARGE + 1).await;
        assert_eq!(count("ann").await, LARGE);
        keep_until(Instant::now());
        assert_eq!(count("ann").await, LARGE + 1);
        keep_until(Instant::now() + LONGEST);
        set("bob", 2).await;
        assert_eq!(count("bob").await, 2);

        // A request that comes during a count waits for it, and makes none of its own.
        let under_way = totals.of(("SELECT tokens FROM spending WHERE owner = $1".into(), vec!["bob".into()]));
        let mut counted = under_way.lock().await;
        let finishing = async move { *counted = Some((LARGE, Instant::now() + LONGEST)) };
        assert_eq!(futures::join!(count("bob"), finishing).0, LARGE);
    }
}
