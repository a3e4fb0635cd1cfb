//! A value that counts how often the validator looks at it, and ends a check that costs too much.
//!
//! The validator has no way to be interrupted, so a check is ended by unwinding out of it. That runs no panic hook.

use std::{
    borrow::Cow,
    cell::RefCell,
    iter::Map,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::{Duration, Instant},
};

use jsonschema::{
    JsonType,
    json::{self, Array, Json, Node, NodeIdentity, Object, SerdeJson},
};
use serde_json::{Number, Value};

/// Reading this many bytes of text counts as one step.
pub(super) const BYTES_PER_STEP: usize = 64;

/// An error holds those of each branch that failed below it, so few steps are left once one has begun.
const STEPS_FOR_ERRORS: usize = 10_000;

/// References can nest deeper than either the schema or the value does.
const MAX_STACK: usize = 512 << 10;

/// A pattern that backtracks is slow within one step, so reading text also looks at the clock.
const MAX_TIME: Duration = Duration::from_secs(5);

thread_local! {
    static METER: RefCell<Meter> = RefCell::default();
}

#[derive(Default)]
struct Meter {
    steps_left: usize,
    stack_base: usize,
    deadline: Option<Instant>,
    /// Set for a check that builds errors.
    steps_for_errors: Option<usize>,
    first_fault: Option<*const Value>,
}

/// A check that was ended.
pub(super) struct TooCostly {
    /// The address of the value that its first error was about.
    pub(super) first_fault: Option<*const Value>,
}

/// What a check unwinds with.
struct Exhausted;

/// Runs the check for at most this many steps.
pub(super) fn within<T>(steps: usize, check: impl FnOnce() -> T) -> Result<T, TooCostly> {
    run(Meter { steps_left: steps, ..Meter::default() }, check)
}

/// The same for a check that builds errors.
pub(super) fn errors_within<T>(steps: usize, check: impl FnOnce() -> T) -> Result<T, TooCostly> {
    run(Meter { steps_left: steps, steps_for_errors: Some(STEPS_FOR_ERRORS), ..Meter::default() }, check)
}

fn run<T>(meter: Meter, check: impl FnOnce() -> T) -> Result<T, TooCostly> {
    METER.set(Meter { stack_base: stack_position(), ..meter });
    match catch_unwind(AssertUnwindSafe(check)) {
        Ok(done) => Ok(done),
        Err(cause) if cause.is::<Exhausted>() => Err(TooCostly { first_fault: METER.take().first_fault }),
        Err(panic) => resume_unwind(panic),
    }
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

fn charge(steps: usize) {
    let is_exhausted = METER.with_borrow_mut(|meter| {
        meter.steps_left = meter.steps_left.saturating_sub(steps);
        meter.steps_left == 0 || meter.stack_base.abs_diff(stack_position()) > MAX_STACK
    });
    if is_exhausted {
        resume_unwind(Box::new(Exhausted));
    }
}

fn charge_text(text: &str) {
    let now = Instant::now();
    let is_late = METER.with_borrow_mut(|meter| now > *meter.deadline.get_or_insert(now + MAX_TIME));
    charge(if is_late { usize::MAX } else { text.len() / BYTES_PER_STEP });
}

/// The validator's name for this way to hold JSON.
pub(super) struct MeteredJson;

/// A value, an object or an array.
#[derive(Clone, Copy)]
pub(super) struct Metered<T>(pub(super) T);

impl Json for MeteredJson {
    type Node<'a> = Metered<&'a Value>;
    type PreparedKey = String;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.into()
    }

    fn with_string_node<T>((): &mut (), string: &str, check: impl FnOnce(Metered<&Value>) -> T) -> T {
        check(Metered(&string.into()))
    }
}

impl<'a> Metered<&'a Value> {
    fn look(&self) -> &'a Value {
        charge(1);
        self.0
    }
}

impl<'a> Node<'a, MeteredJson> for Metered<&'a Value> {
    type Object = Metered<&'a sandgate_core::Object>;
    type Array = Metered<&'a [Value]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        self.look().as_object().map(Metered)
    }

    fn as_array(&self) -> Option<Self::Array> {
        self.look().as_array().map(|items| Metered(items.as_slice()))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.look().as_str().inspect(|text| charge_text(text)).map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<&'a Number> {
        self.look().as_number()
    }

    fn as_boolean(&self) -> Option<bool> {
        self.look().as_bool()
    }

    fn is_null(&self) -> bool {
        self.look().is_null()
    }

    fn json_type(&self) -> JsonType {
        Node::<SerdeJson>::json_type(&self.look())
    }

    fn equals_value(&self, expected: &Value) -> bool {
        json::cmp::equal(self.look(), expected)
    }

    /// The validator asks for this to quote the value in an error.
    fn to_value(&self) -> Cow<'a, Value> {
        METER.with_borrow_mut(|meter| {
            meter.first_fault.get_or_insert(self.0);
            meter.steps_left = meter.steps_left.min(meter.steps_for_errors.unwrap_or(usize::MAX));
        });
        Cow::Borrowed(self.look())
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Node::<SerdeJson>::identity(&self.look())
    }
}

type Member<'a> = (&'a str, Metered<&'a Value>);

impl<'a> Object<'a, MeteredJson> for Metered<&'a sandgate_core::Object> {
    type Node = Metered<&'a Value>;
    type MemberName = &'a str;
    type MembersIter = Map<serde_json::map::Iter<'a>, fn((&'a String, &'a Value)) -> Member<'a>>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, key: &String) -> Option<Self::Node> {
        charge(1);
        self.0.get(key).map(Metered)
    }

    fn members(&self) -> Self::MembersIter {
        self.0.iter().map(|(name, value)| {
            charge(1);
            charge_text(name);
            (name, Metered(value))
        })
    }
}

impl<'a> Array<'a, MeteredJson> for Metered<&'a [Value]> {
    type Node = Metered<&'a Value>;
    type ElementsIter = Map<std::slice::Iter<'a, Value>, fn(&'a Value) -> Self::Node>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        self.0.iter().map(|item| {
            charge(1);
            Metered(item)
        })
    }

    fn is_unique(&self) -> bool {
        charge(self.0.iter().map(super::size).sum());
        Array::<SerdeJson>::is_unique(&self.0)
    }
}
