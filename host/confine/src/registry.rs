//! Which registry a package comes from. Where that is unclear nothing is fetched, since a public registry may have a
//! stranger's package of the same name.

use std::{fs, path::Path};

use crate::{Program, package::Runner};

const NPM: &str = "https://registry.npmjs.org";
pub(crate) const PYPI: &str = "https://pypi.org/simple";

/// The registry that the operator has set up for a package, or the setting that makes it unclear.
pub(crate) fn configured(runner: Runner, program: &Program, package: &str) -> Result<String, String> {
    let home = std::env::home_dir().unwrap_or_default();
    let variable = |names: [&str; 2]| names.iter().find_map(|name| program.variable(name));
    let mentions = |file: &Path, word| file.is_file() && fs::read_to_string(file).is_ok_and(|text| text.contains(word));
    match runner {
        Runner::Npx => {
            let text = fs::read_to_string(home.join(".npmrc")).unwrap_or_default();
            let setting = |key: &str| {
                text.lines()
                    .rev()
                    .find_map(|line| Some(line.strip_prefix(key)?.trim().strip_prefix('=')?.trim().to_owned()))
            };
            let of_scope = package.split_once('/').and_then(|(scope, _)| setting(&format!("{scope}:registry")));
            match of_scope.or_else(|| variable(["npm_config_registry", "NPM_CONFIG_REGISTRY"])) {
                Some(registry) => Ok(registry),
                // A server may be able to write there.
                None if mentions(&program.cwd.join(".npmrc"), "registry") => Err("the .npmrc in its `cwd`".into()),
                None => Ok(setting("registry").unwrap_or_else(|| NPM.into())),
            }
        }
        Runner::Uvx => {
            let files = [home.join(".config/uv/uv.toml"), "/etc/uv/uv.toml".into()];
            match (variable(["UV_DEFAULT_INDEX", "UV_INDEX_URL"]), files.iter().find(|file| mentions(file, "index"))) {
                _ if variable(["UV_INDEX", "UV_EXTRA_INDEX_URL"]).is_some() => {
                    Err("UV_INDEX or UV_EXTRA_INDEX_URL".into())
                }
                (Some(index), _) => Ok(index),
                (None, Some(file)) => Err(file.display().to_string()),
                (None, None) => Ok(PYPI.into()),
            }
        }
    }
}
