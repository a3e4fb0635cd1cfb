//! macOS: the program runs under `sandbox-exec`, and reaches the web only if it honours the proxy variables.
#![cfg_attr(target_os = "linux", expect(dead_code, reason = "it is compiled here only for its profile to be tested"))]

use std::path::{Path, PathBuf};

use sandgate_core::Result;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Process, Program, cannot_enforce,
    group::Group,
    plan::{Plan, Protected, with_names},
    program::{Environment, inherited},
};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

const BASE: &str = r#"(version 1) (deny default)
(allow process-exec process-fork sysctl-read file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/") (subpath "/private/var/db/timezone"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.trustd.agent"))
"#;

pub(crate) fn hides_later_files() -> bool {
    false
}

pub(crate) fn start_apart(program: &Program, protected: &Protected, _: &Path) -> Result<Process> {
    let hidden = rule("deny file-read* file-write*", &with_names(&protected.lock()));
    let others = "(deny signal process-info*) (allow signal process-info* (target same-sandbox))";
    start(program, inherited(), format!("(version 1) (allow default)\n{hidden}{others}"))
}

pub(crate) fn start_within(program: &Program, mut env: Environment, plan: Plan) -> Result<Process> {
    let listening = || {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        Ok::<_, std::io::Error>((listener.local_addr()?.port(), TcpListener::from_std(listener)?))
    };
    let (port, listener) = listening().map_err(cannot_enforce)?;
    let proxy = format!("http://127.0.0.1:{port}");
    env.extend(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|name| (name.into(), (&proxy).into())));
    env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    let mut process = start(program, env, profile(&plan, port))?;
    process.companions.push(Box::new(AbortOnDropHandle::new(tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let relay = plan.relay.clone();
            tokio::spawn(async move {
                if let Some(_place) = relay.place() {
                    relay.serve(stream, "localhost:80".into()).await;
                }
            });
        }
    }))));
    Ok(process)
}

fn start(program: &Program, env: Environment, profile: String) -> Result<Process> {
    if !Path::new(SANDBOX_EXEC).exists() {
        return Err(cannot_enforce("this system has neither Landlock nor sandbox-exec"));
    }
    let args =
        ["-p".into(), profile, program.path.display().to_string()].into_iter().chain(program.args.clone()).collect();
    program.spawn(Program { path: SANDBOX_EXEC.into(), args, ..program.clone() }.command(env), Group::new()?)
}

/// Of the rules that fit, the last one counts.
fn profile(plan: &Plan, proxy_port: u16) -> String {
    let rules = [
        rule("allow file-read*", &plan.read),
        rule("allow file-read* file-write*", &plan.write),
        rule("deny file-read-data file-write*", &plan.protected),
        rule("allow file-read*", &plan.own_read),
        rule("allow file-read* file-write*", &plan.own_write),
        // Or it could put a link in the place of its own folder, which the next start would follow.
        rule_for("literal", "deny file-write-unlink", &plan.own_write),
    ];
    format!("{BASE}{}(allow network-outbound (remote ip \"localhost:{proxy_port}\"))", rules.concat())
}

/// For the paths, and all that is in them.
fn rule(action: &str, paths: &[PathBuf]) -> String {
    rule_for("subpath", action, paths)
}

/// With no path there is no rule, since that would be one for every path.
fn rule_for(filter: &str, action: &str, paths: &[PathBuf]) -> String {
    let quoted = |path: &PathBuf| path.display().to_string().replace('\\', "\\\\").replace('"', "\\\"");
    paths.iter().map(|path| format!("({action} ({filter} \"{}\"))\n", quoted(path))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_string_of_the_profile() {
        let rule = rule("allow file-read*", &[r#"/a") (allow default) ("\"#.into()]);
        assert_eq!(rule.trim(), r#"(allow file-read* (subpath "/a\") (allow default) (\"\\"))"#);
    }
}
