//! Hot reload. A new config takes over only once its components work, and calls in flight end on the old one.

mod watch;
mod writers;

use std::{collections::HashMap, convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use futures::{FutureExt, future::join_all};
use sandgate_core::{FailureKind, Result};
use serde::Serialize;

pub(crate) use self::watch::Watch;
use crate::{
    Config, Gateway,
    http::{require_long_keys, require_no_loop},
    plugins::policy_names,
    wiring::Deployment,
};

/// How long a reload waits for a new upstream, so that its tools do not vanish in between.
const UPSTREAM_WAIT: Duration = Duration::from_secs(10);

/// The last reload, if it failed.
#[derive(Serialize)]
pub(crate) struct ReloadFailure {
    /// In seconds since 1970.
    at: i64,
    message: String,
}

/// Reloads whenever a watched file has changed, and on each `signal`. `adjust` applies the flags.
pub(crate) async fn keep_current(
    gateway: &Gateway,
    mut watch: Watch,
    address: SocketAddr,
    adjust: impl Fn(&mut Config),
    mut signal: impl AsyncFnMut(),
) -> ! {
    let mut under_way = warn_of_idle_patterns(gateway).boxed_local();
    loop {
        // A later change takes the place of a reload that is slow, since it may revoke a key.
        let (forced, may_read) = tokio::select! {
            never = under_way => match never {},
            () = signal() => (true, Ok(())),
            changed = watch.changed() => (false, changed),
        };
        let config = match may_read {
            Ok(()) => watch.read(|| gateway.deployment().config.reread()).await,
            Err(failure) => Err(failure),
        };
        let adjusted = |mut config| {
            adjust(&mut config);
            config
        };
        under_way = apply(gateway, config.map(adjusted), address, forced).boxed_local();
    }
}

async fn apply(gateway: &Gateway, config: Result<Config>, address: SocketAddr, forced: bool) -> Infallible {
    let failure = async { reload(gateway, config?, address, forced).await }.await.err();
    let at = chrono::Utc::now().timestamp();
    gateway
        .reload_failure
        .store(failure.as_ref().map(|failure| Arc::new(ReloadFailure { at, message: failure.message.clone() })));
    match failure {
        None => tracing::info!("Reloaded"),
        Some(failure) => tracing::error!("Reload failed: {failure}; the earlier version keeps serving"),
    }
    warn_of_idle_patterns(gateway).await
}

async fn warn_of_idle_patterns(gateway: &Gateway) -> Infallible {
    gateway.deployment().idle_patterns().await.iter().for_each(|idle| tracing::warn!("{idle}"));
    std::future::pending().await
}

/// A generator that fails half way leaves a valid file that lacks a policy, or a policy's config.
fn require_policies_kept(before: &Config, now: &Config) -> Result<()> {
    let (before, kept) = (&before.settings.policies, &now.settings.policies);
    let kept: HashMap<_, _> = policy_names(kept).into_iter().zip(kept).collect();
    for (name, policy) in policy_names(before).into_iter().zip(before) {
        let loss = match kept.get(&name) {
            None => "is gone",
            Some(now) if now.config.is_empty() && !policy.config.is_empty() => "has lost its config",
            Some(_) => continue,
        };
        return Err(
            now.fault("policies", format_args!("the policy {name} {loss}; to remove it, send SIGHUP or restart"))
        );
    }
    Ok(())
}

async fn reload(gateway: &Gateway, config: Config, address: SocketAddr, forced: bool) -> Result<()> {
    let old = gateway.deployment();
    if forced {
        old.parts.iter().for_each(|part| part.source.list_again());
    }
    let started = start(&old, gateway, config.clone(), address, forced);
    // A key is revoked whatever else is wrong. A new right waits for the policies that came with it.
    if started.is_ok() && old.config.settings.policies == config.settings.policies {
        gateway.gate.replace(&config)?;
    } else {
        gateway.gate.narrow(&config)?;
    }
    for removed in old.config.settings.callers.keys().filter(|name| !config.settings.callers.contains_key(*name)) {
        old.parts.iter().flat_map(|part| &part.mcp).for_each(|server| server.forget_caller(removed));
    }
    let new = started?;
    require_working(&old, &new).await?;
    gateway.current.store(Arc::new(new));
    gateway.runtime.generation_changed();
    gateway.gate.replace(&config)
}

/// Checks the config, and starts those of its parts that differ from the old ones.
fn start(old: &Deployment, gateway: &Gateway, config: Config, address: SocketAddr, forced: bool) -> Result<Deployment> {
    require_long_keys(&config, address)?;
    require_no_loop(&config, address)?;
    if !forced {
        require_policies_kept(&old.config, &config)?;
    }
    let (before, now) = (&old.config.settings, &config.settings);
    let fixed = [
        ("listen", before.listen == now.listen),
        ("store", before.store == now.store),
        ("log", before.log == now.log),
        ("audit", before.audit == now.audit),
        ("tls", before.tls == now.tls),
        ("connections", before.connections == now.connections),
        ("tasks.lease", before.tasks.lease == now.tasks.lease),
        ("sandbox", before.sandbox == now.sandbox),
        ("reverse_mcp", before.reverse_mcp == now.reverse_mcp),
    ];
    for (key, _) in fixed.iter().filter(|(_, same)| !same) {
        tracing::warn!("the change of `{key}` takes effect at the next start");
    }
    config
        .warnings
        .iter()
        .filter(|warning| !old.config.warnings.contains(warning))
        .for_each(|warning| tracing::warn!("{warning}"));

    // A URL or a tag may now stand for other bytes, which only asking can tell.
    let is_stale =
        |part: &&Arc<crate::wiring::Part>| forced && part.loader.as_ref().is_some_and(|loader| loader.may_have_moved());
    let kept: Vec<_> = old.parts.iter().filter(|part| !is_stale(part)).cloned().collect();
    Deployment::start(config, &gateway.foundation, &kept)
}

/// Waits for the new parts, and fails if a component does not work.
async fn require_working(old: &Deployment, new: &Deployment) -> Result<()> {
    let started = new.parts.iter().filter(|part| old.parts.iter().all(|kept| !Arc::ptr_eq(kept, part)));
    for tried in join_all(started.map(async |part| {
        if !part.source.is_upstream() {
            return part.source.tried().await.error.map_or(Ok(()), |error| Err(FailureKind::Invalid.because(error)));
        }
        // An upstream that is down is no fault of the config, but a translator that does not load is.
        drop(tokio::time::timeout(UPSTREAM_WAIT, part.source.tried()).await);
        let Some(translator) = &part.loader else { return Ok(()) };
        translator
            .loaded()
            .await
            .map(drop)
            .map_err(|failure| failure.about(format_args!("the translator of {}", part.name)))
    }))
    .await
    {
        tried?;
    }
    new.generation.rebuild().await;
    let faults = |deployment: &Deployment| {
        deployment
            .generation
            .sources()
            .into_iter()
            .filter(|source| source.kind == "policy")
            .filter_map(|source| source.error)
            .collect::<Vec<_>>()
    };
    if let Some(fault) = faults(new).into_iter().find(|fault| !faults(old).contains(fault)) {
        return Err(FailureKind::Invalid.because(fault));
    }
    Ok(())
}
