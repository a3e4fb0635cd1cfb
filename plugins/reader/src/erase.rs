//! TypeScript to JavaScript. Types become spaces, so an error at run time names the author's own line.

use std::collections::HashSet;

use oxc_ast::ast::*;
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};
use oxc_syntax::scope::ScopeFlags;

use crate::{Fault, types::enum_members};

const MODIFIERS: [&str; 6] = ["public", "private", "protected", "readonly", "override", "abstract"];

/// What a script may import. The second is for `builtin:code`.
const MODULES: [&str; 2] = ["sandgate", "sandgate:code"];

pub fn to_javascript(program: &Program<'_>) -> Result<String, Fault> {
    let mut eraser = Eraser { source: program.source_text, code: program.source_text.into(), ..Eraser::default() };
    eraser.visit_program(program);
    program.body.iter().for_each(|statement| eraser.link(statement, program));
    let Eraser { mut code, mut additions, fault, .. } = eraser;
    additions.sort();
    for (at, text) in additions.into_iter().rev() {
        code.splice(at as usize..at as usize, text.into_bytes());
    }
    fault.map_or_else(|| String::from_utf8(code).map_err(Fault::of_all), Err)
}

#[derive(Default)]
struct Eraser<'a> {
    source: &'a str,
    code: Vec<u8>,
    /// Code that TypeScript implies, and where it goes.
    additions: Vec<(u32, String)>,
    /// The names that are used as values.
    used: HashSet<String>,
    fault: Option<Fault>,
}

impl Eraser<'_> {
    fn blank(&mut self, span: Span) {
        let bytes = &mut self.code[span.start as usize..span.end as usize];
        bytes.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }

    /// The semicolon keeps what came before from running into what follows.
    fn remove(&mut self, span: Span) {
        self.blank(span);
        self.code[span.start as usize] = b';';
    }

    /// The same, for what ends in a type.
    fn close(&mut self, span: Span) {
        let is_enclosed = self.additions.last().is_some_and(|(at, _)| *at == span.end);
        if let (last @ b' ', false) = (&mut self.code[span.end as usize - 1], is_enclosed) {
            *last = b';';
        }
    }

    /// Blanks the next such mark, such as the `?` after a name.
    fn blank_next(&mut self, from: u32, mark: u8) {
        if let Some(found) = self.code[from as usize..].iter_mut().find(|byte| **byte == mark) {
            *found = b' ';
        }
    }

    fn blank_item(&mut self, span: Span) {
        self.blank(span);
        if self.source[span.end as usize..].trim_start().starts_with(',') {
            self.blank_next(span.end, b',');
        }
    }

    fn blank_modifiers(&mut self, start: u32, end: u32) {
        let mut at = start;
        for word in self.source[start as usize..end as usize].split(|c: char| c.is_ascii_whitespace() || c == '[') {
            if MODIFIERS.contains(&word) {
                self.blank(Span::sized(at, word.len() as u32));
            }
            at += word.len() as u32 + 1;
        }
    }

    fn member_head(&mut self, member: Span, key: Span, mark: Option<u8>) {
        self.blank_modifiers(member.start, key.start);
        if self.code[member.start as usize] == b' ' {
            self.code[member.start as usize] = b';';
        }
        mark.into_iter().for_each(|mark| self.blank_next(key.end, mark));
    }

    fn refuse(&mut self, span: Span, what: &str) {
        let reason = format!("a script cannot {what}; `sandgate plugin build` makes a component that can");
        self.fault.get_or_insert(Fault::at(span.start, reason));
    }

    /// Drops the imports and exports that name only types, and checks the rest.
    fn link(&mut self, statement: &Statement<'_>, program: &Program<'_>) {
        let source = match statement {
            Statement::ImportDeclaration(import) if program.source_type.is_typescript() => {
                let specifiers = import.specifiers.as_ref().map_or(&[][..], |all| all);
                let is_unused = |each: &&ImportDeclarationSpecifier| !self.used.contains(each.local().name.as_str());
                let unused: Vec<_> = specifiers.iter().filter(is_unused).collect();
                if import.import_kind.is_type() || (!unused.is_empty() && unused.len() == specifiers.len()) {
                    return self.remove(import.span);
                }
                let named =
                    unused.into_iter().filter(|each| matches!(each, ImportDeclarationSpecifier::ImportSpecifier(_)));
                named.for_each(|each| self.blank_item(each.span()));
                &import.source
            }
            Statement::ImportDeclaration(import) => &import.source,
            Statement::ExportFromDeclaration(export) if export.export_kind.is_value() => &export.source,
            Statement::ExportAllDeclaration(export) if export.export_kind.is_value() => &export.source,
            Statement::ExportNamedDeclaration(export) if export.export_kind.is_value() => {
                let is_type =
                    |each: &&ExportSpecifier| each.export_kind.is_type() || is_only_a_type(program, &each.local.name());
                return export.specifiers.iter().filter(is_type).for_each(|each| self.blank_item(each.span));
            }
            _ => return,
        };
        if !MODULES.contains(&source.value.as_str()) {
            self.refuse(source.span, &format!("import {:?}, but only \"sandgate\"", source.value.as_str()));
        }
    }

    /// `constructor(private name)` also assigns `this.name`, after any `super()`.
    fn assign_parameters(&mut self, constructor: &Function<'_>) {
        let Some(body) = &constructor.body else { return };
        let properties = constructor.params.items.iter().filter(|parameter| parameter.has_modifier());
        let names = properties.filter_map(|parameter| parameter.pattern.get_identifier_name());
        let assignments: String = names.map(|name| format!(";this.{name} = {name};")).collect();
        let calls_super = |statement: &&Statement| matches!(statement, Statement::ExpressionStatement(it) if it.expression.is_super_call_expression());
        let at = body.statements.iter().find(calls_super).map_or(body.span.start + 1, |call| call.span().end);
        self.additions.push((at, assignments));
    }
}

fn is_only_a_type(program: &Program<'_>, name: &str) -> bool {
    let declared = || {
        let all = program.body.iter().filter_map(Statement::as_declaration);
        all.flat_map(|declaration| {
            crate::exports::names(declaration).into_iter().map(|name| (name, declaration.is_type()))
        })
    };
    declared().any(|(own, _)| own == name) && declared().all(|(own, is_type)| own != name || is_type)
}

/// Whether it leaves nothing at run time.
fn is_ambient(declaration: &Declaration<'_>) -> bool {
    match declaration {
        Declaration::TSTypeAliasDeclaration(_) | Declaration::TSInterfaceDeclaration(_) => true,
        Declaration::FunctionDeclaration(function) => function.body.is_none(),
        _ => declaration.declare(),
    }
}

impl<'a> Visit<'a> for Eraser<'_> {
    fn visit_statement(&mut self, it: &Statement<'a>) {
        let is_erased = match it {
            Statement::ExportDeclaration(export) => is_ambient(&export.declaration),
            Statement::ExportNamedDeclaration(export) => export.export_kind.is_type(),
            Statement::ExportFromDeclaration(export) => export.export_kind.is_type(),
            Statement::ExportAllDeclaration(export) => export.export_kind.is_type(),
            _ => it.as_declaration().is_some_and(is_ambient),
        };
        if is_erased {
            return self.remove(it.span());
        }
        walk::walk_statement(self, it);
        self.close(it.span());
    }

    fn visit_identifier_reference(&mut self, it: &IdentifierReference<'a>) {
        self.used.insert(it.name.to_string());
    }

    fn visit_numeric_literal(&mut self, it: &NumericLiteral<'a>) {
        let digits = it.span.source_text(self.source).replace('_', "");
        if digits.bytes().all(|byte| byte.is_ascii_digit()) && format!("{:.0}", it.value) != digits {
            let reason = format!("{digits} would be rounded to {:.0}; write it as a bigint, {digits}n", it.value);
            self.fault.get_or_insert(Fault::at(it.span.start, reason));
        }
    }

    fn visit_ts_type_annotation(&mut self, it: &TSTypeAnnotation<'a>) {
        self.blank(it.span);
    }

    fn visit_ts_type_parameter_declaration(&mut self, it: &TSTypeParameterDeclaration<'a>) {
        self.blank(it.span);
    }

    fn visit_ts_type_parameter_instantiation(&mut self, it: &TSTypeParameterInstantiation<'a>) {
        self.blank(it.span);
    }

    fn visit_ts_this_parameter(&mut self, it: &TSThisParameter<'a>) {
        self.blank_item(it.span);
    }

    fn visit_ts_index_signature(&mut self, it: &TSIndexSignature<'a>) {
        self.remove(it.span);
    }

    fn visit_ts_class_implements(&mut self, _: &TSClassImplements<'a>) {}

    fn visit_ts_as_expression(&mut self, it: &TSAsExpression<'a>) {
        self.visit_expression(&it.expression);
        self.blank(Span::new(it.expression.span().end, it.span.end));
    }

    fn visit_ts_satisfies_expression(&mut self, it: &TSSatisfiesExpression<'a>) {
        self.visit_expression(&it.expression);
        self.blank(Span::new(it.expression.span().end, it.span.end));
    }

    fn visit_ts_non_null_expression(&mut self, it: &TSNonNullExpression<'a>) {
        self.visit_expression(&it.expression);
        self.blank(Span::new(it.span.end - 1, it.span.end));
    }

    /// In parentheses, since `=> <T>{}` would otherwise become a block.
    fn visit_ts_type_assertion(&mut self, it: &TSTypeAssertion<'a>) {
        self.visit_expression(&it.expression);
        self.blank(Span::new(it.span.start, it.expression.span().start));
        self.code[it.span.start as usize] = b'(';
        self.additions.push((it.span.end, ")".into()));
    }

    fn visit_ts_enum_declaration(&mut self, it: &TSEnumDeclaration<'a>) {
        let Some(members) = enum_members(it) else { return self.refuse(it.span, "compute an enum's values") };
        let entry = |(name, value): (sandgate_sdk::Value, sandgate_sdk::Value)| match value.is_number() {
            true => format!("[{name}]: {value}, [{value}]: {name}, "),
            false => format!("[{name}]: {value}, "),
        };
        self.remove(it.span);
        self.additions.push((
            it.span.start,
            format!("let {} = {{ {} }}", it.id.name, members.into_iter().map(entry).collect::<String>()),
        ));
    }

    fn visit_ts_namespace_declaration(&mut self, it: &TSNamespaceDeclaration<'a>) {
        self.refuse(it.span, "have a namespace");
    }

    fn visit_decorator(&mut self, it: &Decorator<'a>) {
        self.refuse(it.span, "have a decorator");
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        if it.definite {
            self.blank_next(it.id.span().end, b'!');
        }
        walk::walk_variable_declarator(self, it);
    }

    fn visit_formal_parameter(&mut self, it: &FormalParameter<'a>) {
        self.blank_modifiers(it.span.start, it.pattern.span().start);
        if it.optional {
            self.blank_next(it.pattern.span().end, b'?');
        }
        walk::walk_formal_parameter(self, it);
    }

    /// No line may break before `=>`, nor after `async` or `return`, so the parentheses take in the types.
    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        walk::walk_arrow_function_expression(self, it);
        if let Some(generics) = &it.type_parameters {
            self.code.swap(generics.span.start as usize, it.params.span.start as usize);
        }
        if let Some(returned) = &it.return_type {
            self.code.swap(returned.span.end as usize - 1, it.params.span.end as usize - 1);
        }
    }

    fn visit_class(&mut self, it: &Class<'a>) {
        if it.r#abstract {
            self.blank(Span::sized(it.span.start, "abstract".len() as u32));
        }
        if let Some(keyword) =
            it.implements.first().and_then(|first| self.source[..first.span.start as usize].rfind("implements"))
        {
            self.blank(Span::new(keyword as u32, it.body.span.start));
        }
        walk::walk_class(self, it);
    }

    fn visit_method_definition(&mut self, it: &MethodDefinition<'a>) {
        if it.value.body.is_none() {
            return self.remove(it.span);
        }
        self.member_head(it.span, it.key.span(), it.optional.then_some(b'?'));
        if it.kind.is_constructor() {
            self.assign_parameters(&it.value);
        }
        self.visit_decorators(&it.decorators);
        self.visit_property_key(&it.key);
        self.visit_function(&it.value, ScopeFlags::Function);
    }

    fn visit_property_definition(&mut self, it: &PropertyDefinition<'a>) {
        if it.declare || it.r#type.is_abstract() {
            return self.remove(it.span);
        }
        self.member_head(it.span, it.key.span(), it.optional.then_some(b'?').or(it.definite.then_some(b'!')));
        walk::walk_property_definition(self, it);
        self.close(it.span);
    }
}
