//! One seller, called over each protocol from a program, and then asked in words.
//!
//! ```sh
//! cargo run --example unified_client -- examples/media-buying/sandgate.toml
//! ```

use sandgate::{Config, Failure, Gateway, Protocol};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let file = std::env::args().nth(1).unwrap_or_else(|| "sandgate.toml".into());
    let gateway = Gateway::start(Config::load(file)?).await?;

    for protocol in [Protocol::Mcp, Protocol::A2a, Protocol::Rest] {
        let products = gateway.call("seller__list_products", json!({}), Some(protocol)).await?;
        println!("{protocol}: {}", products.to_text());
    }
    let first = gateway.ask("seller", "List all available advertising products", None).await?;
    let second = gateway.ask("seller", "List all orders", Some(&first)).await?;
    println!("in one context: {}", first.context_id.is_some() && first.context_id == second.context_id);

    gateway.shutdown().await;
    Ok(())
}
