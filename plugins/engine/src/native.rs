//! The parts of the web's globals that a library does better than JavaScript would.

use url::{Url, quirks};

use crate::values::record;

pub fn decode_utf8(bytes: Vec<u8>, fatal: bool) -> Option<String> {
    if fatal { String::from_utf8(bytes).ok() } else { Some(String::from_utf8_lossy(&bytes).into_owned()) }
}

macro_rules! url_parts {
    ($($part:ident),*) => {
        /// A URL's attributes, as the WHATWG names them.
        pub struct UrlParts { $($part: String),* }

        record!(UrlParts { $($part),* });

        impl From<Url> for UrlParts {
            fn from(url: Url) -> Self {
                Self { $($part: quirks::$part(&url).into()),* }
            }
        }
    };
}

url_parts!(href, origin, protocol, username, password, host, hostname, port, pathname, search, hash);

pub fn parse_url(input: &str, base: Option<&str>) -> Option<UrlParts> {
    let base = base.map(Url::parse).transpose().ok()?;
    Url::options().base_url(base.as_ref()).parse(input).ok().map(Into::into)
}

/// As the standard has it, a value that does not fit changes nothing.
pub fn change_url(href: &str, part: &str, value: &str) -> Option<UrlParts> {
    let mut url = Url::parse(href).ok()?;
    match part {
        "protocol" => quirks::set_protocol(&mut url, value).unwrap_or_default(),
        "username" => quirks::set_username(&mut url, value).unwrap_or_default(),
        "password" => quirks::set_password(&mut url, value).unwrap_or_default(),
        "host" => quirks::set_host(&mut url, value).unwrap_or_default(),
        "hostname" => quirks::set_hostname(&mut url, value).unwrap_or_default(),
        "port" => quirks::set_port(&mut url, value).unwrap_or_default(),
        "pathname" => quirks::set_pathname(&mut url, value),
        "search" => quirks::set_search(&mut url, value),
        "hash" => quirks::set_hash(&mut url, value),
        _ => return None,
    }
    Some(url.into())
}
