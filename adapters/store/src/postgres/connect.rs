//! Reaching the server, and bringing its database to the current format.

use std::{path::Path, time::Duration};

use deadpool_postgres::{Hook, HookError, Manager, Pool, Runtime};
use futures::{StreamExt, stream::BoxStream};
use sandgate_core::Result;
use tokio_postgres::{AsyncMessage, Client, Config, Transaction};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{
    migrations::{PAGE, Rewrite, rewrites},
    sql::{too_new, unavailable},
};

/// Each migration, and the format that it makes. A released one is never changed.
const MIGRATIONS: [(i32, &str); 3] = [
    (2, include_str!("../../migrations/postgres/2.sql")),
    (3, include_str!("../../migrations/postgres/3.sql")),
    (4, include_str!("../../migrations/postgres/4.sql")),
];

const FORMAT: &str = "SELECT coalesce(max(version), 0) FROM sandgate_format";

const CONNECTIONS: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A replica that is paused in a transaction must not keep its tasks' rows locked.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '5s'";

#[derive(Clone)]
pub(super) struct Address {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Address {
    pub(super) fn parse(url: &str, directory: &Path) -> Result<Self> {
        let (config, tls) = super::url::parse(url, directory)?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls.client_config()?) })
    }

    pub(super) fn pool(&self) -> Result<Pool> {
        let prepare = Hook::async_fn(|client, _| {
            Box::pin(async move { client.batch_execute(SESSION).await.map_err(HookError::Backend) })
        });
        Pool::builder(Manager::new(self.config.clone(), self.tls.clone()))
            .max_size(CONNECTIONS)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(CONNECT_TIMEOUT))
            .wait_timeout(Some(super::TIMEOUT))
            .post_create(prepare)
            .build()
            .map_err(unavailable)
    }

    /// What is said on the channel, until the connection is lost.
    pub(super) async fn listen(&self, channel: &str) -> Result<BoxStream<'static, String>> {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.config.connect(self.tls.clone()));
        let (client, mut connection) = connecting.await.map_err(unavailable)?.map_err(unavailable)?;
        let heard = futures::stream::poll_fn(move |context| connection.poll_message(context));
        let heard = heard.take_while(|message| std::future::ready(message.is_ok())).filter_map(async |message| {
            if let Ok(AsyncMessage::Notification(said)) = message { Some(said.payload().to_owned()) } else { None }
        });
        // The request goes out as the stream is polled, and the connection lasts as long as its client.
        let command = format!("LISTEN {channel}");
        let listening = async move {
            if client.batch_execute(&command).await.is_ok() {
                std::future::pending::<()>().await;
            }
        };
        Ok(heard.take_until(listening).boxed())
    }
}

/// Whether it has a store that connecting would migrate.
pub(super) async fn is_outdated(client: &Client) -> Result<bool, tokio_postgres::Error> {
    if client.query_one("SELECT to_regclass('sandgate_format') IS NULL", &[]).await?.try_get(0)? {
        return Ok(false);
    }
    let format: i32 = client.query_one(FORMAT, &[]).await?.try_get(0)?;
    Ok(MIGRATIONS.iter().any(|(made, _)| *made > format))
}

/// The inner error is a database that is not ours to change.
pub(super) async fn migrate(client: &mut Client) -> Result<Result<()>, tokio_postgres::Error> {
    let transaction = client.transaction().await?;
    // The number is "SAND". Replicas that start together take turns.
    let prepare = "SELECT pg_advisory_xact_lock(1396788804);
        CREATE TABLE IF NOT EXISTS sandgate_format (version INTEGER NOT NULL)";
    transaction.batch_execute(prepare).await?;
    let format: i32 = transaction.query_one(FORMAT, &[]).await?.try_get(0)?;
    if MIGRATIONS.iter().all(|(made, _)| *made < format) {
        return Ok(Err(too_new(format)));
    }
    for (made, migration) in MIGRATIONS.iter().filter(|(made, _)| *made > format) {
        transaction.batch_execute(migration).await?;
        for own in rewrites(*made) {
            rewrite(&transaction, own).await?;
        }
        transaction.execute("INSERT INTO sandgate_format (version) VALUES ($1)", &[made]).await?;
    }
    transaction.commit().await.map(Ok)
}

/// The portal sees the rows as they were when it was opened, so it comes to none twice.
async fn rewrite(transaction: &Transaction<'_>, rewrite: &Rewrite) -> Result<(), tokio_postgres::Error> {
    let Rewrite { table, columns, only, .. } = rewrite;
    let select = format!("SELECT ctid::text, {} FROM {table} WHERE {only}", columns.join(", "));
    let update = format!("UPDATE {table} SET {} WHERE ctid = ${}::text::tid", rewrite.assignments(), columns.len() + 1);
    let (portal, update) = (transaction.bind(&select, &[]).await?, transaction.prepare(&update).await?);
    loop {
        let page = transaction.query_portal(&portal, PAGE).await?;
        if page.is_empty() {
            return Ok(());
        }
        for row in page {
            let values = (1..=columns.len()).map(|column| row.try_get(column)).collect::<Result<_, _>>()?;
            if let Some(mut values) = rewrite.apply(values) {
                values.push(row.try_get(0)?);
                transaction.execute_raw(&update, values).await?;
            }
        }
    }
}
