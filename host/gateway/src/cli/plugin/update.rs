//! `sandgate plugin add` of a source that the config already has. What the operator wrote in its entry stays.

use toml_edit::{DocumentMut, Item, TableLike, TomlError, Value};

use crate::{
    cli::{Done, usage},
    config::Settings,
    plugins::policy_names,
};

/// Stands above the grants that are written as comments.
pub(super) const INVITATION: &str = "# It asks for the following. Uncomment what you grant.";

/// The config's text, with the entry pinned anew, and given the grants that these lines of TOML have.
pub(super) fn entry(text: &str, settings: &Settings, name: &str, pin: Option<&str>, grants: &[String]) -> Done<String> {
    let parse = |text: &str| text.parse::<DocumentMut>().map_err(|error: TomlError| usage(error.message()));
    let mut document = parse(text)?;
    let item = match policy_names(&settings.policies).iter().position(|own| own == name) {
        Some(place) if !settings.plugins.contains_key(name) => &mut document["policies"][place],
        _ => &mut document["plugins"][name],
    };
    let entry = item.as_table_like_mut().ok_or_else(|| usage(format!("the entry of {name} is no table")))?;
    if let Some(pin) = pin {
        // `insert` would drop a comment above the key.
        *entry.entry("sha256").or_insert(Item::None) = toml_edit::value(pin);
    }
    if !grants.is_empty() {
        widen(entry, parse(&grants.join("\n"))?.as_table());
        drop_comments(entry, grants);
    }
    Ok(document.to_string())
}

/// Adds what `table` lacks: keys, the items of lists, and flags that are off.
fn widen(table: &mut dyn TableLike, more: &dyn TableLike) {
    for (key, wanted) in more.iter() {
        if table.get(key).is_none_or(|own| own.as_bool() == Some(false)) {
            table.insert(key, wanted.clone());
        } else if let Some((own, wanted)) = table.get_mut(key).and_then(Item::as_array_mut).zip(wanted.as_array()) {
            for item in wanted.iter().filter_map(Value::as_str) {
                if own.iter().all(|own| own.as_str() != Some(item)) {
                    own.push(item);
                }
            }
        } else if let Some((own, wanted)) =
            table.get_mut(key).and_then(Item::as_table_like_mut).zip(wanted.as_table_like())
        {
            widen(own, wanted);
        }
    }
}

/// An earlier `add` wrote the grants as comments, above `source`.
fn drop_comments(entry: &mut dyn TableLike, grants: &[String]) {
    let Some(mut source) = entry.key_mut("source") else { return };
    let decor = source.leaf_decor_mut();
    let Some(above) = decor.prefix().and_then(|prefix| prefix.as_str()) else { return };
    let is_ours = |line: &str| line == INVITATION || grants.iter().any(|grant| line == format!("# {grant}"));
    let kept: String = above.split_inclusive('\n').filter(|line| !is_ours(line.trim())).collect();
    decor.set_prefix(kept);
}
