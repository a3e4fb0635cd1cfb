//! A translator for IAB Tech Lab seller agents: the sentences that the buyer agent's `UnifiedClient` sends.

mod python;

use sandgate_sdk::{Agent, Content, Result, Tool, ToolCall, Value, json, serde_json::Map, translator};

/// Each tool's name, description and arguments.
const TOOLS: [(&str, &str, &[&str]); 16] = [
    ("list_products", "Lists the advertising products.", &[]),
    ("get_product", "Gets one product.", &["id"]),
    ("search_products", "Searches the products.", &["query", "filters"]),
    ("list_accounts", "Lists the accounts.", &[]),
    ("get_account", "Gets one account.", &["id"]),
    ("create_account", "Creates an account.", &["name", "type", "status"]),
    ("list_orders", "Lists the orders.", &["accountId"]),
    ("get_order", "Gets one order.", &["id"]),
    ("create_order", "Creates an order.", &["accountId", "name", "budget", "startDate", "endDate"]),
    ("list_lines", "Lists the line items.", &["orderId"]),
    ("get_line", "Gets one line item.", &["id"]),
    ("create_line", "Creates a line item.", &["orderId", "productId", "name", "quantity", "startDate", "endDate"]),
    ("update_line", "Changes a line item.", &["id"]),
    ("list_creatives", "Lists the creatives.", &[]),
    ("create_creative", "Creates a creative.", &["name", "type", "url", "content"]),
    ("create_assignment", "Assigns a creative to a line item.", &["lineId", "creativeId"]),
];

fn tools_for(_: &Agent) -> Result<Vec<Tool>> {
    let tool = |(name, description, arguments): &(&str, &str, &[&str])| {
        // The buyer checks no argument, and its sentences have a form for any value, so the schemas only advise.
        let property = |argument: &&str| {
            let kind = match *argument {
                "budget" | "quantity" => "A number.",
                "filters" => "An object.",
                _ => "Text.",
            };
            ((*argument).to_owned(), json!({"description": kind}))
        };
        let properties: Map<_, _> = arguments.iter().map(property).collect();
        let tool = Tool::new(*name, *description, json!({"type": "object", "properties": properties}));
        let reads = ["list_", "get_", "search_"].iter().any(|verb| name.starts_with(verb));
        if reads { tool.with_hint("readOnlyHint") } else { tool }
    };
    Ok(TOOLS.iter().map(tool).collect())
}

fn message_for(_: &Agent, tool: &Tool, call: &ToolCall) -> Result<Content> {
    let arguments: Map<String, Value> = call.parse()?;
    Ok(Content::text(sentence(&tool.name, &arguments).unwrap_or_else(|| fallback(&tool.name, &arguments))))
}

translator!(tools_for, message_for);

fn sentence(tool: &str, arguments: &Map<String, Value>) -> Option<String> {
    let or = |name: &str, default: &str| arguments.get(name).map_or_else(|| default.into(), python::str);
    let field = |name: &str| or(name, "None");
    let zero = json!(0);
    let number = |name: &str| arguments.get(name).unwrap_or(&zero).as_number();
    let list = |what: &str| arguments.is_empty().then(|| format!("List all {what}"));
    Some(match tool.trim().to_lowercase().as_str() {
        "list_products" => list("available advertising products")?,
        "list_accounts" => list("accounts")?,
        "list_orders" => list("orders")?,
        "list_lines" => list("line items")?,
        "list_creatives" => list("creatives")?,
        "create_account" => format!("Create an account named '{}' of type {}", field("name"), or("type", "advertiser")),
        "create_order" => {
            let budget = number("budget")?;
            let budget = if budget.is_f64() { format!("{:.2}", budget.as_f64()?) } else { format!("{budget}.00") };
            let budget = python::with_commas(&budget);
            format!(
                "Create an order named '{}' for account {} with budget ${budget}",
                field("name"),
                field("accountId")
            )
        }
        "create_line" => format!(
            "Create a line item named '{}' for order {} using product {} with {} impressions",
            field("name"),
            field("orderId"),
            field("productId"),
            python::with_commas(&python::number(number("quantity")?))
        ),
        "get_product" => format!("Get product with ID {}", field("id")),
        "get_account" => format!("Get account with ID {}", field("id")),
        "get_order" => format!("Get order with ID {}", field("id")),
        _ => return None,
    })
}

fn fallback(tool: &str, arguments: &Map<String, Value>) -> String {
    if arguments.is_empty() {
        return format!("Execute {tool}");
    }
    let pairs: Vec<_> = arguments.iter().map(|(name, value)| format!("{name}={}", python::str(value))).collect();
    format!("Execute {tool} with {}", pairs.join(", "))
}
