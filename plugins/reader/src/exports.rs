//! The functions that a script exports.

use oxc_ast::ast::*;
use oxc_span::GetSpan;

use crate::{Fault, jsdoc::Doc};

pub struct Exported<'p, 'a> {
    pub name: String,
    /// Where it is declared.
    pub at: u32,
    pub doc: Doc,
    pub parameters: &'p FormalParameters<'a>,
}

/// The declarations at the top level, each with where its statement begins.
pub fn declarations<'p, 'a>(program: &'p Program<'a>) -> impl Iterator<Item = (u32, &'p Declaration<'a>)> {
    program.body.iter().filter_map(|statement| match statement {
        Statement::ExportDeclaration(export) => Some((export.span.start, &export.declaration)),
        _ => statement.as_declaration().map(|declaration| (statement.span().start, declaration)),
    })
}

pub fn names(declaration: &Declaration<'_>) -> Vec<String> {
    match declaration {
        Declaration::VariableDeclaration(variables) => variables
            .declarations
            .iter()
            .filter_map(|each| each.id.get_identifier_name())
            .map(|name| name.to_string())
            .collect(),
        _ => declaration.id().map(|id| id.name.to_string()).into_iter().collect(),
    }
}

pub fn functions<'p, 'a>(program: &'p Program<'a>) -> Result<Vec<Exported<'p, 'a>>, Fault> {
    let mut pairs = Vec::new();
    for statement in &program.body {
        match statement {
            Statement::ExportDeclaration(export) => {
                pairs.extend(names(&export.declaration).into_iter().map(|name| (name.clone(), name)));
            }
            Statement::ExportNamedDeclaration(export) => {
                pairs.extend(
                    export
                        .specifiers
                        .iter()
                        .map(|each| (each.exported.name().to_string(), each.local.name().to_string())),
                );
            }
            Statement::ExportDefaultDeclaration(export) => {
                return Err(Fault::at(export.span.start, "a default export has no name; export the function by name"));
            }
            _ => {}
        }
    }
    // An overloaded function is declared several times.
    pairs.dedup();
    Ok(pairs.into_iter().filter_map(|(name, local)| Some(Exported { name, ..function(program, &local, 0)? })).collect())
}

/// A tool that a call makes, as in `export const get = logged(...)`, has no parameters to read.
pub fn require_unwrapped(program: &Program<'_>) -> Result<(), Fault> {
    let is_function = |argument: &Expression<'_>| {
        argument.is_function()
            || argument.get_identifier_reference().is_some_and(|it| function(program, &it.name, 0).is_some())
    };
    for (at, declaration) in declarations(program) {
        let Declaration::VariableDeclaration(variables) = declaration else { continue };
        for variable in &variables.declarations {
            if let (Some(name), Some(Expression::CallExpression(call))) =
                (variable.id.get_identifier_name(), &variable.init)
                && has(program, &name)
                && call.callee.is_identifier_reference()
                && call.arguments.iter().filter_map(Argument::as_expression).any(is_function)
            {
                let reason =
                    format!("{name} is made by a call; export a plain function, or use `sandgate plugin build`");
                return Err(Fault::at(at, reason));
            }
        }
    }
    Ok(())
}

/// How often `const a = b` is followed.
const MAX_ALIASES: usize = 8;

fn function<'p, 'a>(program: &'p Program<'a>, name: &str, aliases: usize) -> Option<Exported<'p, 'a>> {
    declarations(program).find_map(|(at, declaration)| {
        let found =
            |at, parameters| Some(Exported { name: name.into(), at, doc: Doc::before(program, at), parameters });
        match declaration {
            Declaration::FunctionDeclaration(function) if function.name()? == name => found(at, &function.params),
            Declaration::VariableDeclaration(variables) => {
                let is_it = |each: &&VariableDeclarator| each.id.get_identifier_name().is_some_and(|own| own == name);
                let place = variables.declarations.iter().position(|each| is_it(&each))?;
                let variable = &variables.declarations[place];
                // The statement's comment is the first variable's alone.
                let found = |parameters| found(if place == 0 { at } else { variable.span.start }, parameters);
                match variable.init.as_ref()?.get_inner_expression() {
                    Expression::ArrowFunctionExpression(arrow) => found(&arrow.params),
                    Expression::FunctionExpression(function) => found(&function.params),
                    Expression::Identifier(other) if aliases < MAX_ALIASES => {
                        function(program, &other.name, aliases + 1)
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    })
}

/// Whether it exports this name, whatever makes its value.
pub fn has(program: &Program<'_>, name: &str) -> bool {
    program.body.iter().any(|statement| match statement {
        Statement::ExportDeclaration(export) => names(&export.declaration).iter().any(|own| own == name),
        Statement::ExportNamedDeclaration(export) => export.specifiers.iter().any(|each| each.exported.name() == name),
        _ => false,
    })
}
