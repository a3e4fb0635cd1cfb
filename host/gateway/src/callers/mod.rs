//! Who a key or a token belongs to, and what they may do.

mod jwt;
mod rates;

use std::collections::BTreeMap;

use sandgate_core::{AgentId, Caller, Directory, FailureKind, Identity, Patterns, Quotas, Result};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use self::jwt::Issuer;
pub(crate) use self::rates::Rates;
use crate::{Config, config::settings};

/// The role that every anonymous caller has.
const ANONYMOUS: &str = "anonymous";

/// What the name of a caller starts with whom only a token names.
const BY_TOKEN: &str = "jwt:";

/// The configured callers.
pub(crate) struct Callers {
    /// Digests, so that comparing takes the same time whatever a key's length.
    keys: Vec<([u8; 32], Caller)>,
    named: BTreeMap<String, settings::Caller>,
    roles: BTreeMap<String, settings::Role>,
    anonymous: Caller,
    pub(crate) issuer: Option<Issuer>,
}

impl Callers {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let settings::Settings { callers: named, roles, jwt, .. } = config.settings.clone();
        if roles.get(ANONYMOUS).is_some_and(|role| role.admin || !role.approve.is_empty()) {
            return Err(config.fault("roles.anonymous", "it may not have `admin` or `approve`"));
        }
        let issuer = jwt.map(|jwt| Issuer::new(jwt).map_err(|failure| config.fault("jwt", failure))).transpose()?;
        let mut callers = Self { keys: Vec::new(), named, roles, anonymous: Caller::anonymous(), issuer };
        let own = callers.roles.contains_key(ANONYMOUS).then(|| ANONYMOUS.into());
        callers.anonymous = callers.with_rights(None, &settings::Caller::default(), own.into_iter().collect());
        callers.anonymous.token_roles.clear();
        for (name, own) in &config.settings.callers {
            let digest =
                callers.check(name, own).map_err(|reason| config.fault(format_args!("callers.{name}"), reason))?;
            // A role needs no table if only policies go by it. The warning is for a misspelt one.
            for role in own.roles.iter().filter(|role| !callers.roles.is_empty() && !callers.roles.contains_key(*role))
            {
                tracing::warn!("callers.{name}: the role {role:?} has no [roles.{role}], so it sets no rights");
            }
            let caller = callers.with_rights(Some(name.clone()), own, Vec::new());
            callers.keys.extend(digest.map(|digest| (digest, caller)));
        }
        Ok(callers)
    }

    /// The digest of the caller's key, if it has one.
    fn check(&self, name: &str, own: &settings::Caller) -> Result<Option<[u8; 32]>, String> {
        // The name fills {CLIENT_AGENT_ID}, and keys the caller's data.
        if name.parse::<AgentId>().is_err()
            || name.contains(':')
            || [ANONYMOUS, Caller::LOCAL, "notifications"].contains(&name)
        {
            return Err("choose another name, of letters, digits and _ - . @".into());
        }
        let digest = match (own.key.trim(), &own.key_sha256, &own.subject) {
            ("", None, None) => return Err("it needs a `key`, a `key_sha256` or a `subject`".into()),
            (key, None, None) => digest(key),
            ("", Some(hex), None) => {
                let bytes = hex::decode(hex.trim()).ok().and_then(|bytes| bytes.try_into().ok());
                bytes.ok_or("`key_sha256` must be 64 hex digits, as `printf %s KEY | sha256sum` prints them")?
            }
            ("", None, Some(_)) if self.issuer.is_none() => return Err("a `subject` needs [jwt]".into()),
            ("", None, Some(_)) => {
                let twin = self.named.iter().find(|(other, theirs)| *other != name && theirs.subject == own.subject);
                return twin.map_or(Ok(None), |(other, _)| Err(format!("it has the same subject as {other}")));
            }
            _ => return Err("it may have only one of `key`, `key_sha256` and `subject`".into()),
        };
        match self.keys.iter().find(|(taken, _)| *taken == digest) {
            Some((_, other)) => Err(format!("it has the same key as {}; give each caller its own", other.id())),
            None => Ok(Some(digest)),
        }
    }

    /// Whether nobody can be told from anybody else.
    pub(crate) fn is_empty(&self) -> bool {
        self.named.is_empty() && self.issuer.is_none()
    }

    pub(crate) fn anonymous(&self, admin: bool) -> Caller {
        Caller { admin, ..self.anonymous.clone() }
    }

    /// The callers that the config names.
    pub(crate) fn all(&self) -> impl Iterator<Item = Caller> {
        self.named.iter().map(|(name, own)| self.with_rights(Some(name.clone()), own, Vec::new()))
    }

    pub(crate) fn with_key(&self, key: &str) -> Option<Caller> {
        let digest = digest(key);
        self.keys.iter().find(|(known, _)| known.ct_eq(&digest).into()).map(|(_, caller)| caller.clone())
    }

    /// Fails as `denied` for a token that is not valid, and as `unavailable` if that cannot be known.
    pub(crate) async fn with_token(&self, token: &str) -> Result<Caller> {
        let issuer = self.issuer.as_ref().filter(|_| token.matches('.').count() == 2);
        let (subject, roles) =
            issuer.ok_or_else(|| FailureKind::Denied.because("that key is not valid"))?.verify(token).await?;
        Ok(match self.named.iter().find(|(_, own)| own.subject.as_ref() == Some(&subject)) {
            Some((name, own)) => self.with_rights(Some(name.clone()), own, roles),
            None => self.with_rights(Some(name_of(&subject)), &settings::Caller::default(), roles),
        })
    }

    /// A caller has its own rights and those of its roles. Its own quota wins, and otherwise the highest.
    fn with_rights(&self, name: Option<String>, own: &settings::Caller, token_roles: Vec<String>) -> Caller {
        let names: Vec<_> =
            own.roles.iter().chain(token_roles.iter().filter(|role| !own.roles.contains(role))).cloned().collect();
        let roles = || names.iter().filter_map(|role| self.roles.get(role));
        let bounds: Vec<_> = own.tools.iter().chain(roles().flat_map(|role| &role.tools)).collect();
        let quotas = Quotas {
            requests_per_minute: own
                .requests_per_minute
                .or(roles().filter_map(|role| role.requests_per_minute).max())
                .map(Into::into),
            concurrent_tasks: own.concurrent_tasks.or(roles().filter_map(|role| role.concurrent_tasks).max()),
            tokens_per_day: own.tokens_per_day.or(roles().filter_map(|role| role.tokens_per_day).max()),
        };
        Caller {
            name,
            agent_id: None,
            tools: if bounds.is_empty() { Patterns::all() } else { Patterns::new(bounds.into_iter().flatten()) },
            approve: Patterns::new(own.approve.iter().chain(roles().flat_map(|role| &role.approve))),
            admin: own.admin || roles().any(|role| role.admin),
            secrets: own.secrets.clone().into_iter().collect(),
            quotas,
            roles: names.clone(),
            token_roles,
        }
    }
}

impl Directory for Callers {
    fn current(&self, Identity { name, agent_id, token_roles, admin }: &Identity) -> Result<Caller> {
        let with_rights = |own| self.with_rights(name.clone(), own, token_roles.clone());
        let caller = match name.as_deref().map(|name| (name, self.named.get(name))) {
            None => self.anonymous(*admin && self.is_empty()),
            Some((Caller::LOCAL, _)) => Caller::local(),
            Some((_, Some(own))) => with_rights(own),
            Some((name, None)) if name.starts_with(BY_TOKEN) && self.issuer.is_some() => {
                with_rights(&settings::Caller::default())
            }
            Some((name, None)) => {
                return Err(FailureKind::Denied.because(format!("the config no longer has the caller {name}")));
            }
        };
        Ok(Caller { agent_id: agent_id.as_deref().map(str::parse).transpose()?, ..caller })
    }
}

fn digest(key: &str) -> [u8; 32] {
    Sha256::digest(key.trim()).into()
}

/// A name goes into headers and commands, so a subject that could not is replaced by its hash.
fn name_of(subject: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "_-.@:|".contains(c);
    match subject.len() <= 200 && subject.chars().all(is_safe) && !subject.contains("..") {
        // A name may fill a command's arguments, where a shell would read a bar.
        true => format!("{BY_TOKEN}{}", subject.replace('|', "+")),
        false => format!("{BY_TOKEN}={}", hex::encode(Sha256::digest(subject))),
    }
}
