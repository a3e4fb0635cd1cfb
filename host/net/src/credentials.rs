//! Which of the things that an upstream is given are credentials. The config does not say, so their names must.

use percent_encoding::percent_decode_str;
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

/// But not one whose last word says that it is only about a credential, as `KEY_FILE` and `AUTH_MODE` are.
const ABOUT: [&str; 31] = [
    "algorithm",
    "audience",
    "count",
    "dir",
    "directory",
    "domain",
    "email",
    "endpoint",
    "file",
    "format",
    "header",
    "host",
    "id",
    "issuer",
    "limit",
    "method",
    "mode",
    "name",
    "path",
    "prefix",
    "provider",
    "region",
    "scheme",
    "scope",
    "scopes",
    "sock",
    "type",
    "uri",
    "url",
    "user",
    "username",
];

/// Nor a key that comes after such a word, as `SORT_KEY` does.
const OTHER_KEYS: [&str; 10] =
    ["cache", "foreign", "group", "issue", "partition", "project", "public", "routing", "sort", "space"];

/// The credentials in a header, a variable or a flag: all of its value, and those in a URL or a list within it.
pub(crate) fn in_setting(name: &str, value: &str) -> Vec<String> {
    let mut found = Vec::new();
    if names_credential(name) {
        found.push(value.to_owned());
        // A cookie holds several, and so may a login.
        found.extend(value.split(';').filter_map(|pair| Some(pair.split_once('=')?.1.trim_matches('=').to_owned())));
    }
    if let Ok(url) = Url::parse(value) {
        found.extend(url.password().map(|password| percent_decode_str(password).decode_utf8_lossy().into_owned()));
        found.extend(url.query_pairs().filter(|(name, _)| names_credential(name)).map(|(_, value)| value.into_owned()));
    }
    match serde_json::from_str::<sandgate_core::Object>(value) {
        Ok(fields) => {
            found.extend(fields.iter().flat_map(|(name, value)| in_setting(name, value.as_str().unwrap_or_default())))
        }
        Err(_) => {
            let pairs = value.split(';').filter_map(|pair| pair.split_once(['=', ':']));
            let named = pairs.filter(|(name, _)| names_credential(name) && !name.trim().contains([' ', '/']));
            found.extend(named.map(|(_, value)| value.to_owned()));
        }
    }
    found
}

/// The credentials in a command's arguments, as `--api-key VALUE`, `--token=VALUE` or `Authorization: VALUE`.
pub(crate) fn in_arguments(arguments: &[String]) -> Vec<String> {
    let flags = [""].into_iter().chain(arguments.iter().map(String::as_str));
    let flags = flags.map(|before| if before.starts_with('-') && !before.contains('=') { before } else { "" });
    let setting = |(flag, value): (&str, &String)| in_setting(if value.starts_with('-') { "" } else { flag }, value);
    flags.zip(arguments).flat_map(setting).collect()
}

fn names_credential(name: &str) -> bool {
    let words = words(name);
    let is_other_key =
        |place: usize| words[place] == "key" && place > 0 && OTHER_KEYS.contains(&words[place - 1].as_str());
    let says_secret = |(place, word): (usize, &String)| {
        (WORDS.contains(&word.as_str()) || ENDINGS.iter().any(|ending| word.ends_with(ending))) && !is_other_key(place)
    };
    words.iter().enumerate().any(says_secret) && words.last().is_some_and(|last| !ABOUT.contains(&last.as_str()))
}

/// In lower case and without digits. `apiKey2` is `api` and `key`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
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
                        JIRA_PROJECT_KEY OAUTH_CLIENT_ID AUTH_URL SSH_AUTH_SOCK PASSTHROUGH X-Team";
        assert_eq!(secret.split_whitespace().find(|name| !names_credential(name)), None);
        assert_eq!(harmless.split_whitespace().find(|name| names_credential(name)), None);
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
