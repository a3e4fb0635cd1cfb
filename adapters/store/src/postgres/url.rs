//! A connection URL, with libpq's parameters, which the client library knows only in part.
//!
//! No error quotes the URL or a value, since either may hold a password.

use std::{path::Path, time::Duration};

use percent_encoding::percent_decode_str;
use sandgate_core::{Failure, FailureKind, Result, abridge};
use tokio_postgres::{
    Config,
    config::{SslMode, TargetSessionAttrs},
};

use super::tls::{Check, Tls};

const OURS: [&str; 6] = ["sslmode", "sslrootcert", "sslcert", "sslkey", "gssencmode", "target_session_attrs"];

pub(super) fn parse(url: &str, directory: &Path) -> Result<(Config, Tls)> {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let pairs = || {
        query.split('&').filter(|pair| !pair.is_empty()).map(|pair| (pair.split('=').next().unwrap_or_default(), pair))
    };
    let option = |wanted: &str| {
        Some(percent_decode_str(pairs().rfind(|(name, _)| *name == wanted)?.1.split_once('=')?.1).decode_utf8_lossy())
    };
    let others = || pairs().filter(|(name, _)| !OURS.contains(name));

    let malformed = |_| wrong("write it like postgres://USER:PASSWORD@HOST/DATABASE?sslmode=verify-full");
    base.parse::<Config>().map_err(malformed)?;
    if let Some((name, _)) = others().find(|(_, pair)| format!("postgres://?{pair}").parse::<Config>().is_err()) {
        return Err(wrong(format_args!(
            "the parameter `{}` is not supported, or has a wrong value",
            abridge(name, 40)
        )));
    }
    let others: Vec<_> = others().map(|(_, pair)| pair).collect();
    let mut config: Config = format!("{base}?{}", others.join("&")).parse().map_err(malformed)?;

    if !matches!(option("gssencmode").as_deref(), None | Some("disable" | "prefer")) {
        return Err(wrong("`gssencmode` is disable or prefer, since Sandgate has no GSSAPI; use `sslmode`"));
    }
    let writable = match option("target_session_attrs").as_deref() {
        None => config.get_hosts().len() > 1,
        Some("any") => false,
        Some("read-write" | "primary") => true,
        Some(_) => {
            return Err(wrong("`target_session_attrs` is any, read-write or primary, since the store is written"));
        }
    };
    let roots = option("sslrootcert");
    let (mode, check) = match option("sslmode").as_deref() {
        Some("disable") => (SslMode::Disable, Check::Nothing),
        None if roots.as_deref() == Some("system") => (SslMode::Require, Check::Name),
        None | Some("prefer" | "allow") => (SslMode::Prefer, Check::Nothing),
        Some("require") if roots.is_none() => (SslMode::Require, Check::Nothing),
        Some("require" | "verify-ca") => (SslMode::Require, Check::Issuer),
        Some("verify-full") => (SslMode::Require, Check::Name),
        Some(_) => return Err(wrong("`sslmode` is disable, prefer, require, verify-ca or verify-full")),
    };
    let identity = match (option("sslcert"), option("sslkey")) {
        (Some(certificate), Some(key)) => Some((directory.join(&*certificate), directory.join(&*key))),
        (None, None) => None,
        _ => return Err(wrong("`sslcert` and `sslkey` go together")),
    };

    config.ssl_mode(mode);
    config.target_session_attrs(if writable { TargetSessionAttrs::ReadWrite } else { TargetSessionAttrs::Any });
    if option("keepalives_idle").is_none() {
        config.keepalives_idle(Duration::from_secs(30));
    }
    if config.get_application_name().is_none() {
        config.application_name("sandgate");
    }
    let roots = roots.filter(|file| file != "system").map(|file| directory.join(&*file));
    Ok((config, Tls { check, roots, identity }))
}

pub(super) fn wrong(reason: impl std::fmt::Display) -> Failure {
    FailureKind::Invalid.because(format!("the PostgreSQL URL in `store` is wrong: {reason}"))
}
