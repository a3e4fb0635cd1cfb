//! `sandgate check`.

use sandgate_agent::Runtime;
use sandgate_confine::{Confinement, Level};
use sandgate_core::FailureKind;
use serde::Serialize;
use serde_json::json;

use super::{
    Common, Done, Exit,
    terminal::{put_json, put_table},
    with_gateway,
};
use crate::{
    plugins::{
        Loaded, Loader,
        imports::{self, Import},
    },
    storage::Storage,
    wiring::Deployment,
};

const OUTDATED: &str = "the store is an earlier release's, and was left as it is. `serve` migrates it, after which that \
    release cannot open it, so make a backup first. On PostgreSQL, stored tokens will need SANDGATE_STORE_KEY";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    /// Worth knowing, and no fault.
    Note,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    verdict: Verdict,
    text: String,
}

fn finding(verdict: Verdict, text: impl ToString) -> Finding {
    Finding { verdict, text: text.to_string() }
}

pub(super) async fn run(common: &Common) -> Done {
    let mut config = common.config()?;
    let address = super::serve::resolve(&config.settings.listen).await.map_err(Exit::Usage)?;
    if !config.is_foreign {
        crate::http::require_safe(&config, address).map_err(Exit::Usage)?;
    }
    crate::http::require_no_loop(&config, address).map_err(Exit::Usage)?;
    let is_outdated = Storage::leave_unchanged(&mut config).await.map_err(Exit::Usage)?;
    let name = config.file.as_ref().map_or("the default config".into(), |file| file.display().to_string());
    let findings = with_gateway(config, async |gateway| {
        let deployment = gateway.deployment();
        let (sources, models) = tokio::join!(sources(&deployment, is_outdated), models(&gateway.runtime));
        let left_behind = super::callers::left_behind(&deployment.config, &gateway.foundation.store).await?;
        let notes = [is_outdated.then(|| OUTDATED.into()), left_behind]
            .into_iter()
            .flatten()
            .map(|note: String| finding(Verdict::Note, note));
        Ok([finding(Verdict::Ok, name)].into_iter().chain(sources).chain(models).chain(notes).collect::<Vec<_>>())
    })
    .await?;

    let failed: Vec<_> = findings.iter().filter(|finding| finding.verdict == Verdict::Failed).collect();
    let label = |verdict| match verdict {
        Verdict::Ok => "ok",
        Verdict::Note => "note",
        Verdict::Failed => "FAILED",
    };
    match common.json {
        true => put_json(&json!({"ok": failed.is_empty(), "findings": findings})),
        false => put_table(findings.iter().map(|finding| [label(finding.verdict).into(), finding.text.clone()])),
    }
    if failed.is_empty() {
        Ok(())
    } else {
        Err(FailureKind::Failed.because(format!("{} of the checks failed", failed.len())).into())
    }
}

/// The tokens in a store that `is_outdated` have not been read.
async fn sources(deployment: &Deployment, is_outdated: bool) -> Vec<Finding> {
    let (generation, settings) = (&deployment.generation, &deployment.config.settings);
    generation.settled().await;
    futures::future::join_all(deployment.parts.iter().map(|part| part.source.probe())).await;
    let mut findings = Vec::new();
    for (part, status) in deployment.parts.iter().zip(generation.sources()) {
        let title = format!("{} {}", status.kind, status.name);
        let tools = if status.kind == "policy" {
            String::new()
        } else {
            format!(": {} tool{}", status.tools, if status.tools == 1 { "" } else { "s" })
        };
        // A server that dials in has nowhere to dial while the gateway is only being checked, and at first nobody
        // has connected an account.
        let dials_in = settings.upstreams.get(&status.name).is_some_and(|upstream| upstream.reverse.is_some());
        let trouble = if dials_in || part.source.lacks_lister() { Verdict::Note } else { Verdict::Failed };
        findings.push(match status.error {
            None => finding(Verdict::Ok, format!("{title}{tools}")),
            Some(_) if is_outdated && part.source.lacks_login() => {
                finding(Verdict::Note, format!("{title}: its login cannot be checked until the store is migrated"))
            }
            Some(error) => finding(trouble, error),
        });
        findings.extend(part.source.notes().iter().map(|note| finding(Verdict::Note, format!("{title}: {note}"))));
        let changes = (status.changes > 0).then(|| {
            format!("its tools have changed ({}); see `sandgate upstream diff {}`", status.changes, part.name)
        });
        let paths = part.mcp.iter().flat_map(|server| server.ungranted_paths()).map(|path| {
            format!("it is given a path at {}, which is in neither `allow.read` nor `allow.write`", path.display())
        });
        let notes =
            part.confinement.iter().flat_map(|confinement| confinement_notes(confinement)).chain(paths).chain(changes);
        findings.extend(notes.map(|note| finding(Verdict::Note, format!("{title}: {note}"))));
        if let Some(loader) = part.loader.as_ref().filter(|_| status.ready)
            && let Ok(loaded) = loader.loaded().await
        {
            findings.extend(
                grants(loader, loaded).into_iter().map(|note| finding(Verdict::Note, format!("{title} {note}"))),
            );
        }
    }
    findings.extend(deployment.idle_patterns().await.into_iter().map(|note| finding(Verdict::Note, note)));
    findings.extend(deployment.idle_destinations().into_iter().map(|fault| finding(Verdict::Failed, fault)));
    findings.extend(generation.uncheckable().into_iter().map(|reason| finding(Verdict::Note, reason)));
    for tool in settings.all_agents().filter_map(|agent| agent.chat.as_ref()) {
        if !generation.has_tool(tool).await {
            findings.push(finding(Verdict::Failed, format!("`chat` names {tool}, which is not in the catalog")));
        }
    }
    findings
}

fn confinement_notes(confinement: &Confinement) -> Vec<String> {
    match confinement.level() {
        Level::None => vec!["it is not confined, and can read the gateway's config, keys and store".into()],
        Level::Default => {
            vec!["it is kept only from the gateway's files and process; only `allow` stops a hostile server".into()]
        }
        Level::Grants(_) => confinement.denials().into_iter().map(|denial| denial.message).collect(),
    }
}

/// Where a component's imports, its manifest and its grants disagree.
fn grants(loader: &Loader, Loaded { component, manifest }: &Loaded) -> Vec<String> {
    let allow = &loader.settings.allow;
    let unused = imports::unused_grants(component, allow).into_iter();
    let mut notes: Vec<_> =
        unused.map(|grant| format!("has `allow.{grant}`, but imports nothing that uses it")).collect();
    let mut imported = imports::against_grants(component, allow);
    imported.retain(|import| !import.granted);
    let named = |Import { interface, grant, .. }| {
        Some(format!("{} ({})", interface.trim_start_matches("sandgate:plugin/").split('@').next()?, grant?))
    };
    let ungranted: Vec<_> = imported.into_iter().filter_map(named).collect();
    if !ungranted.is_empty() {
        notes.push(format!("imports, with no grant: {}", ungranted.join(", ")));
    }
    let asks = manifest.iter().flat_map(|manifest| manifest.needs.beyond(&loader.settings));
    notes.into_iter().chain(asks.map(|ask| format!("asks for `{ask}`, which is not granted"))).collect()
}

/// Only real turns show that the address, the key, the name and the tools are all right. They cost some tokens.
async fn models(runtime: &Runtime) -> Vec<Finding> {
    let findings = runtime.try_models().await.into_iter().flat_map(|(model, trial)| match trial {
        Ok(notes) => {
            let notes = notes.into_iter().map(|note| finding(Verdict::Note, format!("model {model}: {note}")));
            [finding(Verdict::Ok, format!("model {model}"))].into_iter().chain(notes).collect()
        }
        Err(failure) => vec![finding(Verdict::Failed, failure)],
    });
    findings.collect()
}
