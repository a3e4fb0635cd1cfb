//! `sandgate plugin remove`. The rest of the config keeps its layout and comments.

use toml_edit::{DocumentMut, Item, Table, Value};

use super::{config_file::ConfigFile, unexpanded};
use crate::{
    cli::{Common, Done, terminal::aside, usage},
    config::settings,
    plugins::{policy_names, stem},
};

pub(super) fn run(name: &str, common: &Common) -> Done {
    let config = unexpanded(common)?;
    let file = ConfigFile::open(&config)?;
    let mut document: DocumentMut = file.text.parse().map_err(|error: toml_edit::TomlError| usage(error.message()))?;
    let settings = &config.settings;
    let plays_role = |agent: &settings::Agent| {
        agent
            .memory
            .iter()
            .chain(agent.knowledge.iter().map(|knowledge| &knowledge.source))
            .any(|source| source == name)
    };
    if settings.all_agents().any(plays_role) {
        return Err(usage(format!("an agent has {name} as its `memory` or `knowledge`; take that out first")));
    }
    let names = policy_names(&settings.policies);
    let place = names.iter().position(|own| own == name);
    // A policy's storage goes by its name, so one that is numbered after this one must keep its number.
    let policies = document.get_mut("policies").and_then(Item::as_array_of_tables_mut).filter(|_| place.is_some());
    for (policy, own) in
        policies.into_iter().flat_map(|all| all.iter_mut()).zip(&names).skip(place.map_or(0, |place| place + 1))
    {
        let source = policy.get("source").and_then(Item::as_str).unwrap_or_default();
        if !policy.contains_key("name") && stem(source) != *own {
            policy.insert("name", toml_edit::value(own));
        }
    }
    let has_plugin = document.get("plugins").is_some_and(|plugins| plugins.get(name).is_some());
    match (has_plugin, place, document.get_mut(if has_plugin { "plugins" } else { "policies" })) {
        (true, _, Some(plugins)) => {
            match plugins.get_mut(name).and_then(Item::as_table_mut).filter(|table| !table.is_dotted()) {
                Some(table) => hollow(table),
                None => drop(plugins.as_table_like_mut().and_then(|plugins| plugins.remove(name))),
            }
        }
        (_, Some(place), Some(Item::ArrayOfTables(policies))) => policies.get_mut(place).into_iter().for_each(hollow),
        (_, Some(place), Some(Item::Value(Value::Array(policies)))) => drop(policies.remove(place)),
        _ => {
            return Err(usage(format!(
                "{} has no plugin or policy {name:?}; `sandgate plugin list` shows them",
                file.path.display()
            )));
        }
    }
    let edited: String = document.to_string().split_inclusive('\n').filter(|line| !line.contains(HOLLOW)).collect();
    file.save(&edited)?;
    aside(&format!("Removed {name} from {}.", file.path.display()));
    Ok(())
}

/// Marks the header of an emptied table, for its line to be dropped.
const HOLLOW: &str = "# removed by sandgate plugin remove";

/// Empties a table. The comments right above it go with it; those that a blank line sets apart are another's, and stay.
fn hollow(table: &mut Table) {
    let above = table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default();
    let kept = above.rfind("\n\n").map_or("", |end| &above[..=end]).to_owned();
    table.clear();
    table.set_implicit(false);
    *table.decor_mut() = toml_edit::Decor::new(kept, format!(" {HOLLOW}"));
}
