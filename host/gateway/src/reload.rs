//! Hot reload. A new generation takes over only once its components work, and calls in flight end on the old one.

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures::future::join_all;
use sandgate_core::{FailureKind, Result};

use crate::{
    Config, Gateway,
    wiring::{Generation, Stamp, stamp},
};

const POLL: Duration = Duration::from_millis(250);
/// How long a reload waits for a new upstream, so that its tools do not vanish in between.
const UPSTREAM_WAIT: Duration = Duration::from_secs(10);

/// Reloads whenever a file that the config names has changed, and on each `signal`. `adjust` applies the flags.
pub(crate) async fn keep_current(gateway: &Gateway, adjust: impl Fn(&mut Config), mut signal: impl AsyncFnMut()) -> ! {
    let mut files = watched(&gateway.generation().config);
    let mut loaded = stamps(&files);
    loop {
        let forced = tokio::select! {
            never = warn_of_idle_patterns(gateway.generation()) => never,
            () = signal() => true,
            () = changed(&files, &loaded) => false,
        };
        let before: Vec<_> = files.iter().cloned().zip(stamps(&files)).collect();
        let config = gateway.generation().config.reread().map(|mut config| {
            adjust(&mut config);
            // Also if it fails, the new config's files are the ones whose change may mend it.
            files = watched(&config);
            config
        });
        loaded = files
            .iter()
            .map(|file| before.iter().find(|(known, _)| known == file).map_or_else(|| stamp(file), |(_, stamp)| *stamp))
            .collect();
        match async { reload(gateway, config?, forced).await }.await {
            Ok(()) => tracing::info!("Reloaded"),
            Err(failure) => tracing::error!("Reload failed: {failure}; the earlier version keeps serving"),
        }
    }
}

async fn warn_of_idle_patterns(generation: Arc<Generation>) -> ! {
    generation.idle_patterns().await.iter().for_each(|idle| tracing::warn!("{idle}"));
    match std::future::pending::<std::convert::Infallible>().await {}
}

async fn reload(gateway: &Gateway, config: Config, forced: bool) -> Result<()> {
    let old = gateway.generation();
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
    let new = Generation::start(config, &gateway.sandbox, gateway.runtime.store(), &kept)?;
    let started = new.parts.iter().filter(|part| kept.iter().all(|kept| !Arc::ptr_eq(kept, part)));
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
    new.toolbox.rebuild().await;
    let faults = |generation: &Generation| {
        generation
            .toolbox
            .sources()
            .into_iter()
            .filter(|source| source.kind == "policy")
            .filter_map(|source| source.error)
            .collect::<Vec<_>>()
    };
    if let Some(fault) = faults(&new).into_iter().find(|fault| !faults(&old).contains(fault)) {
        return Err(FailureKind::Invalid.because(fault));
    }
    gateway.runtime.replace(new.toolbox.clone());
    gateway.current.store(Arc::new(new));
    Ok(())
}

fn watched(config: &Config) -> Vec<PathBuf> {
    let settings = &config.settings;
    let translators = settings.upstreams.values().map(|upstream| match &upstream.translator {
        crate::config::Short::Value(source) => source,
        crate::config::Short::Table(plugin) => &plugin.source,
    });
    let components =
        settings.plugins.values().chain(&settings.policies).map(|plugin| &plugin.source).chain(translators);
    let named = components.chain(settings.upstreams.values().filter_map(|upstream| upstream.openapi.as_ref()));
    // What is a URL or bundled is simply a file that never appears.
    let named = named.flat_map(|source| crate::plugins::with_signatures(&config.path(source)));
    let own = [config.file.clone().unwrap_or_else(|| config.path(crate::config::NATIVE_NAME)), config.path(".env")];
    named.chain(settings.trusted_keys.iter().map(|key| config.path(key))).chain(own).collect()
}

fn stamps(files: &[PathBuf]) -> Vec<Stamp> {
    files.iter().map(|file| stamp(file)).collect()
}

/// Waits until the files differ from what was loaded, and have stopped changing.
async fn changed(files: &[PathBuf], loaded: &[Stamp]) {
    let mut seen = loaded.to_vec();
    loop {
        tokio::time::sleep(POLL).await;
        let now = stamps(files);
        if now != loaded && now == seen {
            return;
        }
        seen = now;
    }
}
