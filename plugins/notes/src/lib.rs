//! Notes that each caller keeps for itself.

use sandgate_sdk::{FailureKind, Result, kv, skill, task, tool};

/// Saves a note, in place of any with the same title.
#[tool(idempotent)]
fn save(title: &str, text: &str) -> Result<String> {
    kv::set(&key(title)?, text.as_bytes())?;
    Ok(format!("Saved {title:?}."))
}

/// Reads the note with this title.
#[tool(read_only)]
fn read(title: &str) -> Result<String> {
    let missing = || FailureKind::NotFound.because(format!("there is no note titled {title:?}"));
    Ok(String::from_utf8(kv::get(&key(title)?)?.ok_or_else(missing)?)?)
}

/// Lists the titles of the saved notes.
#[tool(read_only)]
fn list() -> Result<Vec<String>> {
    let (prefix, mut keys) = (prefix(), Vec::<String>::new());
    loop {
        let page = kv::keys(&prefix, keys.last().map(String::as_str), 1000)?;
        if page.is_empty() {
            return Ok(keys.iter().map(|key| key[prefix.len()..].to_owned()).collect());
        }
        keys.extend(page);
    }
}

/// Deletes the note with this title.
#[tool(idempotent)]
fn delete(title: &str) -> Result<String> {
    read(title)?;
    kv::remove(&key(title)?)?;
    Ok(format!("Deleted {title:?}."))
}

skill!(save, read, list, delete);

/// The length comes first, so that no caller's prefix is the start of another's.
fn prefix() -> String {
    let scope = task::current_caller().scope;
    format!("{}:{scope}/", scope.len())
}

fn key(title: &str) -> Result<String> {
    match title.trim() {
        "" => Err(FailureKind::Invalid.because("a note needs a title")),
        title => Ok(prefix() + title),
    }
}
