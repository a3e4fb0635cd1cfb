//! Which of the things that an upstream is given are credentials. The config does not say, so their names must.

use percent_encoding::percent_decode_str;
use sandgate_core::space_camel_case;
use serde_json::Value;
use url::Url;

/// A name with a word that ends so holds a credential, as `PGPASSWORD` and `X-Api-Key` do.
const ENDINGS: [&str; 11] = [
    "key",
    "keys",
    "token",
    "secret",
    "secrets",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "credentials",
    "cookie",
];

/// So does one with such a word.
const WORDS: [&str; 13] = [
    "auth",
    "oauth",
    "authorization",
    "authentication",
    "bearer",
    "cred",
    "creds",
    "jwt",
    "pass",
    "pat",
    "pw",
    "pwd",
    "tok",
];

/// With such a word, a name holds one only if its value looks random.
const HINTS: [&str; 2] = ["session", "webhook"];

/// So it is where the last word says that a name is only about a credential, as in `KEY_FILE` and `AUTH_MODE`.
const ABOUT: [&str; 41] = [
    "age",
    "algorithm",
    "audience",
    "count",
    "dir",
    "directory",
    "domain",
    "email",
    "endpoint",
    "expiry",
    "file",
    "format",
    "header",
    "host",
    "id",
    "issuer",
    "length",
    "lifetime",
    "limit",
    "method",
    "mode",
    "ms",
    "name",
    "path",
    "port",
    "prefix",
    "provider",
    "region",
    "scheme",
    "scope",
    "scopes",
    "seconds",
    "size",
    "sock",
    "timeout",
    "ttl",
    "type",
    "uri",
    "url",
    "user",
    "username",
];

/// A key that comes after such a word is no credential, as in `SORT_KEY`.
const OTHER_KEYS: [&str; 10] =
    ["cache", "foreign", "group", "issue", "partition", "project", "public", "routing", "sort", "space"];

/// The credentials in a header, a variable or a flag: all of its value, and those in a URL or a list within it.
pub(crate) fn in_setting(name: &str, value: &str) -> Vec<String> {
    let mut found = Vec::new();
    if is_credential(name, value) {
        found.push(value.to_owned());
        // A cookie holds several, and so may a login.
        found.extend(value.split(';').filter_map(|pair| Some(pair.split_once('=')?.1.trim_matches('=').to_owned())));
    }
    if let Ok(url) = Url::parse(value) {
        let login = url.password().or(Some(url.username()).filter(|name| looks_random(name)));
        found.extend(login.map(|login| percent_decode_str(login).decode_utf8_lossy().into_owned()));
        let pairs = url.query_pairs().filter(|(name, value)| is_credential(name, value));
        found.extend(pairs.map(|(_, value)| value.into_owned()));
    }
    match serde_json::from_str::<Value>(value) {
        Ok(json @ (Value::Object(_) | Value::Array(_))) => found.extend(in_json(name, &json)),
        _ => {
            // `Name: value`, `Server=db;Password=x` and `host=db password=x`
            let pairs = value.split(';').filter_map(|pair| pair.split_once(['=', ':']));
            let spaced = value.split(' ').filter(|_| value.contains(' ')).filter_map(|pair| pair.split_once('='));
            let named = pairs.chain(spaced).filter(|(name, _)| !name.trim().contains([' ', '/']));
            found.extend(named.filter(|(name, value)| is_credential(name, value)).map(|(_, value)| value.to_owned()));
        }
    }
    found
}

fn in_json(name: &str, value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => in_setting(name, text),
        Value::Array(items) => items.iter().flat_map(|item| in_json(name, item)).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(name, field)| in_json(name, field)).collect(),
        _ => Vec::new(),
    }
}

/// The credentials in a command's arguments, as `--api-key VALUE`, `--token=VALUE` or `Authorization: VALUE`.
pub(crate) fn in_arguments(arguments: &[String]) -> Vec<String> {
    let flags = [""].into_iter().chain(arguments.iter().map(String::as_str));
    let flags = flags.map(|before| if before.starts_with('-') && !before.contains('=') { before } else { "" });
    let setting = |(flag, value): (&str, &String)| in_setting(if value.starts_with('-') { "" } else { flag }, value);
    flags.zip(arguments).flat_map(setting).collect()
}

fn is_credential(name: &str, value: &str) -> bool {
    let (words, value) = (words(name), value.trim());
    if let Some(("Bearer" | "Basic", token)) = value.split_once(' ')
        && looks_random(token)
    {
        return true;
    }
    // The shell's working directory, and what a login's address must carry, are no secrets.
    if (words == ["pwd"] && value.starts_with('/')) || words.ends_with(&["client".into(), "id".into()]) {
        return false;
    }
    let is_other_key =
        |place: usize| words[place] == "key" && place > 0 && OTHER_KEYS.contains(&words[place - 1].as_str());
    let says_secret = words.iter().enumerate().any(|(place, word)| {
        (WORDS.contains(&word.as_str()) || ENDINGS.iter().any(|ending| word.ends_with(ending))) && !is_other_key(place)
    });
    if says_secret && words.last().is_some_and(|last| !ABOUT.contains(&last.as_str())) {
        return true;
    }
    let is_webhook = words.iter().any(|word| word == "webhook");
    let telling = if is_webhook { value.rsplit('/').next().unwrap_or(value) } else { value };
    (says_secret || words.iter().any(|word| HINTS.contains(&word.as_str()))) && looks_random(telling)
}

/// Whether it is long, has letters and digits, and is no path, address or sentence.
fn looks_random(value: &str) -> bool {
    value.len() >= 16
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(char::is_alphabetic)
        && !value.starts_with(['/', '.', '~'])
        && !value.contains([' ', ':', '@', '\\'])
}

/// In lower case and without digits. `apiKey2` is `api` and `key`.
fn words(name: &str) -> Vec<String> {
    let spaced = space_camel_case(name);
    spaced.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_says_whether_it_holds_a_credential() {
        let secret = "Authorization X-API-Key apiKey APIKEY PGPASSWORD GITHUB_PAT GH_TOKEN_RO AWS_SECRET_ACCESS_KEY \
                      Cookie DB_PASS --access-token API_KEY2 X-Auth MYSQL_PWD PRIMARY_KEY";
        let harmless = "MAX_TOKENS TOKEN_LIMIT TOKENIZER AUTH_MODE KEY_FILE GIT_AUTHOR_NAME DATA_PATH KEYBOARD_LAYOUT \
                        JIRA_PROJECT_KEY OAUTH_CLIENT_ID AUTH_URL SSH_AUTH_SOCK PASSTHROUGH X-Team TOKEN_TTL";
        assert_eq!(secret.split_whitespace().find(|name| !is_credential(name, "x")), None);
        assert_eq!(harmless.split_whitespace().find(|name| is_credential(name, "x")), None);
    }

    #[test]
    fn a_value_that_looks_random_decides_where_the_name_does_not() {
        let random = "8f3kQ0zx71LmA9vb";
        let hook = format!("https://hooks.example.com/services/{random}");
        let bearer = format!("Bearer {random}");
        let secret = [("AUTH_HEADER", &*bearer), ("VAULT_SECRET_ID", random), ("SESSION_ID", random)];
        for (name, value) in secret.into_iter().chain([("SLACK_WEBHOOK_URL", &*hook)]) {
            assert!(is_credential(name, value), "{name}");
        }
        let harmless = [("PWD", "/srv/project"), ("OAUTH_CLIENT_ID", random), ("KEY_FILE", "/run/secrets/key-2024")];
        assert_eq!(harmless.into_iter().find(|(name, value)| is_credential(name, value)), None);
        assert_eq!(in_setting("REMOTE", &format!("https://{random}@example.com/a.git")), [random]);
        assert_eq!(in_setting("DSN", "host=db password=k1"), ["k1"]);
        assert_eq!(in_setting("SERVERS", r#"{"a": [{"headers": {"X-Key": "k1"}}]}"#), ["k1"]);
    }

    #[test]
    fn a_credential_is_found_inside_a_harmless_setting() {
        assert_eq!(in_setting("DATABASE_URL", "postgres://ann:p%40ss@db/app?sslmode=require"), ["p@ss"]);
        assert_eq!(in_setting("", "https://example.com/mcp?team=a&api_key=k1"), ["k1"]);
        assert_eq!(in_setting("HEADERS", r#"{"Authorization": "Bearer k1", "Version": "2"}"#), ["Bearer k1"]);
        assert_eq!(in_setting("DSN", "Server=db;Password=k1"), ["k1"]);
        let arguments = ["-y", "pkg", "--api-key", "k1", "--token=k2", "-H", "X-Key:k3", "--no-auth", "--port", "80"];
        assert_eq!(in_arguments(&arguments.map(String::from)), ["k1", "k2", "k3"]);
    }
}
