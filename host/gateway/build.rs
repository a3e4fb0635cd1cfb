//! Embeds the console; and the SDKs, the templates and the WIT, so that `sandgate plugin` works anywhere.
//!
//! The latter reach `assets/` by links, which `cargo package` follows. It leaves out a folder that has a `Cargo.toml`,
//! so there that file is `Cargo.toml.in`.

use std::{env, fmt::Write, fs, io, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    embed(&["sdk", "wit"], "kit.rs")?;
    println!("cargo::rerun-if-changed=assets/ui");
    embed(&["ui"], "ui.rs")
}

/// Writes a table of the folders' files, by name.
fn embed(folders: &[&str], table_file: &str) -> Result<(), Box<dyn std::error::Error>> {
    let assets = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("assets");
    let mut names = Vec::new();
    for folder in folders {
        walk(&assets, folder, &mut names)?;
    }
    names.sort();
    let mut table = String::from("&[\n");
    for name in names {
        let file = assets.join(&name);
        println!("cargo::rerun-if-changed={}", file.display());
        writeln!(table, "({:?}, include_str!({file:?})),", name.trim_end_matches(".in"))?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join(table_file), table + "]")?)
}

fn walk(assets: &Path, folder: &str, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(assets.join(folder))? {
        let own = entry?.file_name().to_string_lossy().into_owned();
        let name = format!("{folder}/{own}");
        match own.as_str() {
            "__pycache__" | "node_modules" | "target" => {}
            _ if own.starts_with('.') => {}
            _ if assets.join(&name).is_dir() => walk(assets, &name, names)?,
            _ => names.push(name),
        }
    }
    Ok(())
}
