//! A config file, in each format that is read.
#![no_main]

#[path = "../../host/gateway/src/config/mod.rs"]
mod config;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = std::env::temp_dir().join(format!("sandgate-fuzz-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    for name in ["sandgate.toml", "config.json", "buyer.env"] {
        std::fs::write(folder.join(name), bytes).unwrap();
        drop(config::Config::load(folder.join(name)));
    }
});
