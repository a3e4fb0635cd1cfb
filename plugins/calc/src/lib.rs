//! Exact arithmetic with units.

use sandgate_sdk::{FailureKind, Result, skill, tool};

/// Evaluates an arithmetic expression exactly. Knows units, percentages and functions such as sqrt and sin.
#[tool(read_only)]
fn evaluate(
    /// For example `1234 * 5678`, `15% of 80` or `5 ft + 3 in to cm`.
    expression: &str,
) -> Result<String> {
    let invalid = |reason: String| FailureKind::Invalid.because(format!("cannot evaluate the expression: {reason}"));
    let attempt = |expression: &str| fend_core::evaluate(expression, &mut fend_core::Context::new());
    let result = attempt(expression).or_else(|error| attempt(&with_inches(expression)).map_err(|_| invalid(error)))?;
    match result.get_main_result() {
        "" => Err(invalid("it is empty".into())),
        value => Ok(value.into()),
    }
}

skill!(evaluate);

/// To fend, `in` always converts. After a number, people mean the unit.
fn with_inches(expression: &str) -> String {
    let mut words: Vec<_> = expression.split_whitespace().collect();
    for place in 1..words.len() {
        if words[place] == "in" && words[place - 1].ends_with(|c: char| c.is_ascii_digit()) {
            words[place] = "inch";
        }
    }
    words.join(" ")
}
