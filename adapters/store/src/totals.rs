//! How many tasks a list has in all. Counting a million takes far longer than reading a page of them.

use std::{
    collections::HashMap,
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

/// The large totals that were counted lately, and until when each may be used.
#[derive(Default)]
pub(crate) struct Totals(Mutex<HashMap<Query, (usize, Instant)>>);

impl Totals {
    pub(crate) async fn count(&self, db: &dyn Database, count: Statement) -> Result<usize> {
        let (query, began) = ((count.sql.to_string(), count.values.clone()), Instant::now());
        if let Some((total, _)) = self.0.lock().get(&query).filter(|(_, until)| *until > began) {
            return Ok(*total);
        }
        let total = db.read(count).await?.first().map_or(0, |row| row.number(0) as usize);
        let (mut known, now) = (self.0.lock(), Instant::now());
        known.retain(|_, (_, until)| *until > now);
        if total >= LARGE {
            known.insert(query, (total, now + LONGEST.min((now - began) * REUSE)));
        }
        Ok(total)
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
        let keep_until = |until| totals.0.lock().values_mut().for_each(|(_, own)| *own = until);
        keep_until(Instant::now() + LONGEST);
        set("ann", LARGE + 1).await;
        assert_eq!(count("ann").await, LARGE);
        keep_until(Instant::now());
        assert_eq!(count("ann").await, LARGE + 1);
        keep_until(Instant::now() + LONGEST);
        set("bob", 2).await;
        assert_eq!(count("bob").await, 2);
    }
}
