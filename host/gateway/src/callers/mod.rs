//! Who a key or a token belongs to, and what they may do.

mod gate;
mod guesses;
mod jwt;
pub(crate) mod key_file;
mod operator;
mod rates;

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use sandgate_core::{AgentId, Caller, Claims, FailureKind, Identity, Patterns, Quotas, Result};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use self::jwt::{Issuer, Verified};
pub(crate) use self::{gate::Gate, guesses::Guesses, operator::Operator, rates::Rates};
use crate::{Config, config::settings};

/// The role that every anonymous caller has.
pub(crate) const ANONYMOUS: &str = "anonymous";

/// The names that the gateway gives to callers that no table does.
pub(crate) const OWN_NAMES: [&str; 3] = [ANONYMOUS, Caller::LOCAL, "notifications"];

/// What the name of a caller starts with whom only a token names.
pub(crate) const BY_TOKEN: &str = "jwt:";

/// The callers of one revision of the config.
pub(crate) struct Callers {
    pub(crate) revision: u64,
    /// Digests, so that comparing takes the same time whatever a key's length.
    keys: Vec<([u8; 32], Caller)>,
    named: BTreeMap<String, settings::Caller>,
    roles: BTreeMap<String, settings::Role>,
    /// Every caller's name, in lower case.
    names: Patterns,
    anonymous: Caller,
    pub(crate) issuer: Option<Arc<Issuer>>,
    /// Whether this revision or an earlier one has callers. A config that has lost them must not open the gateway.
    pub(crate) uses_keys: bool,
    pub(crate) allow_anonymous: bool,
    /// While its config has not taken effect whole: the last revision that did. Nobody has more than that gave.
    bound: Option<Arc<Callers>>,
}

impl Callers {
    fn new(config: &Config, earlier: Option<&Self>, bound: Option<Arc<Self>>) -> Result<Self> {
        let settings::Settings { callers: named, roles, jwt, allow_anonymous, public_url, .. } =
            config.settings.clone();
        if roles.get(ANONYMOUS).is_some_and(|role| role.admin || !role.approve.is_empty()) {
            return Err(config.fault("roles.anonymous", "it may not have `admin` or `approve`"));
        }
        if jwt
            .as_ref()
            .is_some_and(|jwt| jwt.issuer.is_empty() || (jwt.audience.given().is_empty() && public_url.is_none()))
        {
            return Err(config.fault("jwt", "it needs an `issuer` and an `audience`, which `public_url` can stand for"));
        }
        // One that is kept still has its keys.
        let issuer = jwt.map(|jwt| match earlier.and_then(|earlier| earlier.issuer.clone()) {
            Some(issuer) if issuer.settings == jwt => Ok(issuer),
            _ => Issuer::new(jwt).map(Arc::new).map_err(|failure| config.fault("jwt", failure)),
        });
        let issuer = issuer.transpose()?;
        let has_callers = !named.is_empty() || issuer.is_some();
        let has_lost_callers = !has_callers && earlier.is_some_and(|earlier| earlier.uses_keys);
        let mut names: Vec<_> = named.keys().map(|name| name.to_lowercase()).chain(OWN_NAMES.map(Into::into)).collect();
        names.push(format!("{BY_TOKEN}*"));
        let mut callers = Self {
            revision: earlier.map_or(0, |earlier| earlier.revision + 1),
            keys: Vec::new(),
            named,
            roles,
            names: Patterns::new(&names),
            anonymous: Caller::anonymous(),
            issuer,
            uses_keys: has_callers || has_lost_callers,
            allow_anonymous: allow_anonymous
                && (!has_lost_callers || earlier.is_some_and(|earlier| earlier.allow_anonymous)),
            bound,
        };

        let own_role = callers.roles.contains_key(ANONYMOUS).then(|| ANONYMOUS.into());
        let anonymous = settings::Caller { roles: own_role.into_iter().collect(), ..Default::default() };
        names.extend(callers.named.values().flat_map(|own| &own.agent_ids).map(|ids| ids.to_lowercase()));
        let claims = Claims { allowed: Patterns::all(), reserved: Patterns::new(names) };
        callers.anonymous = Caller { claims, ..callers.with_rights(None, &anonymous, Vec::new()) };

        for (name, own) in &config.settings.callers {
            let digests =
                callers.check(name, own).map_err(|reason| config.fault(format_args!("callers.{name}"), reason))?;
            let caller = callers.with_rights(Some(name.clone()), own, Vec::new());
            callers.keys.extend(digests.into_iter().map(|digest| (digest, caller.clone())));
        }
        if let Some(bound) = &callers.bound {
            callers.anonymous = callers.anonymous().no_wider_than(bound.anonymous());
            callers.allow_anonymous &= bound.allow_anonymous;
            let bound_issuer = bound.issuer.as_ref().map(|issuer| &issuer.settings);
            callers.issuer.take_if(|issuer| Some(&issuer.settings) != bound_issuer);
        }
        Ok(callers)
    }

    /// Fails for a caller that the bound does not have.
    fn within_bound(&self, caller: Caller) -> Result<Caller> {
        let Some(bound) = &self.bound else { return Ok(caller) };
        let before = bound.current(&caller.identity())?;
        Ok(caller.no_wider_than(before))
    }

    /// The digests of the caller's keys.
    fn check(&self, name: &str, own: &settings::Caller) -> Result<Vec<[u8; 32]>, String> {
        // The name fills {CLIENT_AGENT_ID}, and keys the caller's data.
        if name.parse::<AgentId>().is_err() || name.contains(':') || OWN_NAMES.contains(&name) {
            return Err("choose another name, of letters, digits and _ - . @".into());
        }
        let digests: Vec<_> = match (&own.key.given()[..], own.key_sha256.as_ref().map(|all| all.given()), &own.subject)
        {
            ([], None, None) => return Err("it needs a `key`, a `key_sha256` or a `subject`".into()),
            (keys, None, None) => keys.iter().map(|key| digest(key)).collect(),
            ([], Some(all), None) => {
                let digests: Option<Vec<_>> = all.iter().map(|hex| hex::decode(hex).ok()?.try_into().ok()).collect();
                let digests = digests.filter(|digests| !digests.is_empty());
                digests.ok_or("`key_sha256` must be 64 hex digits, as `printf %s KEY | sha256sum` prints them")?
            }
            ([], None, Some(_)) if self.issuer.is_none() => return Err("a `subject` needs [jwt]".into()),
            ([], None, Some(_)) => {
                let twin = self.named.iter().find(|(other, theirs)| *other != name && theirs.subject == own.subject);
                return twin.map_or(Ok(Vec::new()), |(other, _)| Err(format!("it has the same subject as {other}")));
            }
            _ => return Err("it may have only one of `key`, `key_sha256` and `subject`".into()),
        };
        match self.keys.iter().find(|(taken, _)| digests.contains(taken)) {
            Some((_, other)) => Err(format!("it has the same key as {}; give each caller its own", other.id())),
            None => Ok(digests),
        }
    }

    pub(crate) fn anonymous(&self) -> Caller {
        self.anonymous.clone()
    }

    /// The callers that the config names.
    pub(crate) fn all(&self) -> impl Iterator<Item = Caller> {
        let all = self.named.iter().map(|(name, own)| self.with_rights(Some(name.clone()), own, Vec::new()));
        all.filter_map(|caller| self.within_bound(caller).ok())
    }

    pub(crate) fn with_key(&self, key: &str) -> Option<Caller> {
        let digest = digest(key);
        let (_, caller) = self.keys.iter().find(|(known, _)| known.ct_eq(&digest).into())?;
        self.within_bound(caller.clone()).ok()
    }

    /// The token's caller, and when it expires. None for what is no token. It fails as `denied` for one that is not
    /// valid, and as `unavailable` if that cannot be known. `resources` are the gateway's URLs that it may be for.
    pub(crate) async fn with_token(
        &self,
        token: &str,
        resources: impl FnOnce() -> Vec<String>,
    ) -> Option<Result<(Caller, DateTime<Utc>)>> {
        let issuer = self.issuer.as_ref().filter(|_| token.matches('.').count() == 2)?;
        Some(Box::pin(issuer.verify(token, resources())).await.and_then(
            |Verified { subject, roles, sign_in, expires }| {
                let caller = match self.named.iter().find(|(_, own)| own.subject.as_ref() == Some(&subject)) {
                    Some((name, own)) => self.with_rights(Some(name.clone()), own, roles),
                    None => self.with_rights(Some(name_of(&subject)), &settings::Caller::default(), roles),
                };
                Ok((self.within_bound(Caller { sign_in: Some(sign_in.into()), ..caller })?, expires))
            },
        ))
    }

    /// A caller has its own rights and those of its roles. Its own quota wins.
    fn with_rights(&self, name: Option<String>, own: &settings::Caller, token_roles: Vec<String>) -> Caller {
        let names: Vec<_> =
            own.roles.iter().chain(token_roles.iter().filter(|role| !own.roles.contains(role))).cloned().collect();
        let roles = || names.iter().filter_map(|role| self.roles.get(role));
        let bounds: Vec<_> = own.tools.iter().chain(roles().flat_map(|role| &role.tools)).collect();
        let admin = own.admin || roles().any(|role| role.admin);
        // Where roles give tools, having no role must not give more than having one.
        let roles_give_tools = self.roles.iter().any(|(name, role)| name != ANONYMOUS && role.tools.is_some());
        let is_unbounded = bounds.is_empty() && (admin || !roles_give_tools);
        let agents: Vec<_> = own.agents.iter().chain(roles().flat_map(|role| &role.agents)).collect();
        let roles_give_agents = self.roles.iter().any(|(name, role)| name != ANONYMOUS && role.agents.is_some());
        let has_every_agent = agents.is_empty() && (admin || !roles_give_agents);
        let is_unlisted = bounds.is_empty() && !is_unbounded && roles().next().is_none();
        let quotas = Quotas {
            requests_per_minute: own
                .requests_per_minute
                .or(self.quota(&names, is_unlisted, |role| role.requests_per_minute))
                .map(Into::into),
            concurrent_tasks: own.concurrent_tasks.or(self.quota(&names, is_unlisted, |role| role.concurrent_tasks)),
            tokens_per_day: own.tokens_per_day.or(self.quota(&names, is_unlisted, |role| role.tokens_per_day)),
        };
        Caller {
            name,
            agent_id: None,
            claims: Claims { allowed: Patterns::new(&own.agent_ids), reserved: self.names.clone() },
            tools: if is_unbounded { Patterns::all() } else { Patterns::new(bounds.into_iter().flatten()) },
            agents: if has_every_agent { Patterns::all() } else { Patterns::new(agents.into_iter().flatten()) },
            approve: Patterns::new(own.approve.iter().chain(roles().flat_map(|role| &role.approve))),
            admin,
            on_loopback: false,
            secrets: own.secrets.clone().into_iter().collect(),
            quotas,
            roles: names.clone(),
            token_roles,
            sign_in: None,
            is_lister: false,
            revision: Some(self.revision),
        }
    }

    /// The highest quota of these roles. A caller that has neither a role nor tools gets the lowest of any role.
    fn quota<T: Ord>(
        &self,
        roles: &[String],
        is_unlisted: bool,
        of: impl Fn(&settings::Role) -> Option<T>,
    ) -> Option<T> {
        if is_unlisted {
            return self.roles.values().filter_map(of).min();
        }
        roles.iter().filter_map(|role| of(self.roles.get(role)?)).max()
    }

    fn current(&self, Identity { name, agent_id, token_roles, on_loopback, sign_in }: &Identity) -> Result<Caller> {
        let with_rights = |own| self.with_rights(name.clone(), own, token_roles.clone());
        let mut caller = match name.as_deref().map(|name| (name, self.named.get(name))) {
            None => Caller { on_loopback: *on_loopback, ..self.anonymous() },
            Some((Caller::LOCAL, _)) => Caller::local(),
            Some((_, Some(own))) => with_rights(own),
            Some((name, None)) if name.starts_with(BY_TOKEN) && self.issuer.is_some() => {
                with_rights(&settings::Caller::default())
            }
            Some((name, None)) => {
                return Err(FailureKind::Denied.because(format!("the config no longer has the caller {name}")));
            }
        };
        caller.sign_in.clone_from(sign_in);
        if let Some(id) = agent_id {
            caller.claim(id)?;
        }
        self.within_bound(caller)
    }
}

fn digest(key: &str) -> [u8; 32] {
    Sha256::digest(key.trim()).into()
}

/// A name goes into headers and commands, so a subject that could not is replaced by its hash.
pub(crate) fn name_of(subject: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "_-.@:|".contains(c);
    match subject.len() <= 200 && subject.chars().all(is_safe) && !subject.contains("..") {
        // A name may fill a command's arguments, where a shell would read a bar.
        true => format!("{BY_TOKEN}{}", subject.replace('|', "+")),
        false => format!("{BY_TOKEN}={}", hex::encode(Sha256::digest(subject))),
    }
}
