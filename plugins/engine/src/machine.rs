//! The one QuickJS context: setting it up, loading the script, and running a promise to its end.

use std::cell::OnceCell;

use rquickjs::{
    CatchResultExt, Coerced, Context, Ctx, Exception, Function, Module, Object, Persistent, Promise, Result, Runtime,
    Value, WriteOptions, function::Rest,
};

use crate::{
    bindings::{
        runtime, script,
        types::{Failure, FailureKind},
    },
    imports,
    values::Js,
};

/// `js/main.ts` and all that it imports, as a CommonJS module.
const PRELUDE: &str = include_str!("../../../target/wasm/prelude.js");

/// Deeper recursion is a `RangeError`.
const MAX_STACK: usize = 256 << 10;

struct Machine {
    context: Context,
    /// What `js/main.ts` exports.
    prelude: Persistent<Object<'static>>,
}

thread_local! {
    static MACHINE: OnceCell<Machine> = const { OnceCell::new() };
}

/// Runs once, when the engine is built, and may call no import.
#[unsafe(export_name = "initialize")]
extern "C" fn initialize() {
    let runtime = Runtime::new().expect("there is memory for a runtime");
    runtime.set_max_stack_size(MAX_STACK);
    let context = Context::full(&runtime).expect("there is memory for a context");
    let prelude =
        context.with(|ctx| Persistent::save(&ctx, evaluate_prelude(&ctx).catch(&ctx).expect("the prelude runs")));
    let tracker = prelude.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, is_handled| {
        let track = tracker.clone().restore(&ctx).and_then(|prelude| prelude.get::<_, Function>("trackRejection"));
        // Only a full stack fails it, and that is reported by whatever filled it.
        drop(track.and_then(|track| track.call::<_, ()>((promise, reason, is_handled))).catch(&ctx));
    })));
    // No call should begin by collecting what the prelude left.
    runtime.run_gc();
    runtime.set_gc_threshold(4 << 20);
    MACHINE.with(|machine| drop(machine.set(Machine { context, prelude })));
    crate::heap::prepare_for_snapshot();
}

/// QuickJS's only way to the time.
#[unsafe(no_mangle)]
extern "C" fn __rquickjs_host_now_us() -> f64 {
    if MACHINE.with(|machine| machine.get().is_some()) { runtime::unix_millis() as f64 * 1000.0 } else { 0.0 }
}

fn evaluate_prelude<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let wrapped =
        format!("export default (exports, imports) => {{ const require = (name) => imports[name]; {PRELUDE}\n}}");
    let prelude = Object::new(ctx.clone())?;
    evaluate(ctx, "sandgate:engine", wrapped)?
        .get::<_, Function>("default")?
        .call::<_, ()>((prelude.clone(), imports::modules(ctx)?))?;
    for module in prelude.get::<_, Object>("modules")?.props::<String, Object>() {
        let (name, exports) = module?;
        let names = exports.keys::<String>().collect::<Result<Vec<_>>>()?.join(", ");
        ctx.globals().set("exported", exports)?;
        evaluate(ctx, &name, format!("export const {{ {names} }} = exported;"))?;
    }
    ctx.globals().remove("exported")?;
    while ctx.drain_jobs().is_err() {}
    Ok(prelude)
}

fn evaluate<'js>(ctx: &Ctx<'js>, name: &str, source: String) -> Result<Object<'js>> {
    let (module, evaluated) = Module::declare(ctx.clone(), name, source)?.eval()?;
    evaluated.finish::<()>()?;
    module.namespace()
}

fn with<T>(work: impl for<'js> FnOnce(&Ctx<'js>, &Object<'js>) -> Result<T>) -> std::result::Result<T, Failure> {
    MACHINE.with(|machine| {
        let Machine { context, prelude } = machine.get().expect("the engine was snapshotted");
        context.with(|ctx| {
            let done = prelude.clone().restore(&ctx).and_then(|prelude| work(&ctx, &prelude));
            done.map_err(|error| Failure { kind: FailureKind::Failed, message: sentence(&ctx, &error), extra: None })
        })
    })
}

/// What was thrown, and where.
fn sentence(ctx: &Ctx<'_>, error: &rquickjs::Error) -> String {
    if !error.is_exception() {
        return error.to_string();
    }
    let thrown = ctx.catch();
    let stack = thrown.as_exception().and_then(Exception::stack).unwrap_or_default();
    let place = stack.lines().map(str::trim).find(|line| !line.contains("sandgate:") && !line.contains("(native)"));
    let what = thrown.get::<Coerced<String>>().map_or_else(|_| "it threw".into(), |text| text.0);
    place.map_or_else(|| what.clone(), |place| format!("{what}, {place}"))
}

pub fn compile(name: &str, source: &str) -> std::result::Result<Vec<u8>, Failure> {
    with(|ctx, _| {
        Module::declare(ctx.clone(), name, source)?
            .write(WriteOptions { strip_source: true, ..WriteOptions::default() })
    })
}

/// Calls a function of one of the three exported interfaces, as the SDK binds the script to it.
pub fn call<T: Js>(interface: &str, function: &str, arguments: impl Js) -> std::result::Result<T, Failure> {
    with(|ctx, prelude| {
        // SAFETY: the bytecode is what this engine compiled, and it outlives the context. If a plugin's author has
        // forged it, they have no more than the sandbox gives any component.
        let (script, loading) = unsafe { Module::load(ctx.clone(), script::bytecode().leak()) }?.eval()?;
        finish(ctx, prelude, &loading)?;
        let arguments = Rest(vec![script.namespace()?.into_value(), arguments.lift(ctx)?]);
        let running = prelude.get::<_, Function>("dispatch")?.call((interface, function, arguments))?;
        T::lower(finish(ctx, prelude, &running)?)
    })
}

/// Runs jobs until none is left, then lets `js/loop.ts` wait for the host, and so on until the promise settles.
fn finish<'js>(ctx: &Ctx<'js>, prelude: &Object<'js>, promise: &Promise<'js>) -> Result<Value<'js>> {
    loop {
        if ctx.drain_jobs().is_err() {
            return Err(rquickjs::Error::Exception);
        }
        if let Some(settled) = promise.result() {
            return settled;
        }
        if !prelude.get::<_, Function>("turn")?.call::<_, bool>(())? {
            return Err(Exception::throw_message(ctx, "it awaits a promise that nothing is left to settle"));
        }
    }
}
