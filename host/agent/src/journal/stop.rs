//! The two ways in which a step stops short of a result.
//!
//! A step that has to wait for a person parks. Each step above it parks too, once its other calls have ended, and none
//! of them is recorded as ended. The runner then stores the task with what it waits for.

use sandgate_core::{Asked, Failure, Result, Step};

/// How a step went that may park.
pub(crate) type Flow<T> = Result<T, Stop>;

pub(crate) enum Stop {
    Failed(Failure),
    Parked(Box<Parked>),
}

/// What a call tree waits for.
#[derive(Clone)]
pub(crate) struct Parked {
    /// The first step that waits. Any other is asked when the task next runs.
    pub(crate) step: Step,
    pub(crate) asked: Asked,
    /// Upstream agents' tasks whose questions wait, as upstream and task id.
    pub(crate) upstream_tasks: Vec<(String, String)>,
}

/// The outcome of a step that has ended, well or not. With `?`, one that has parked parks the step above.
pub(crate) fn ended<T>(flow: Flow<T>) -> Result<Result<T>, Box<Parked>> {
    match flow {
        Ok(value) => Ok(Ok(value)),
        Err(stop) => stop.into_failure().map(Err),
    }
}

/// The same for steps that ran side by side.
pub(crate) fn all_ended<T>(flows: Vec<Flow<T>>) -> Result<Vec<Result<T>>, Box<Parked>> {
    let (mut outcomes, mut first) = (Vec::new(), None::<Box<Parked>>);
    for flow in flows {
        match (ended(flow), &mut first) {
            (Ok(outcome), _) => outcomes.push(outcome),
            (Err(parked), Some(first)) => first.upstream_tasks.extend(parked.upstream_tasks),
            (Err(parked), None) => first = Some(parked),
        }
    }
    first.map_or(Ok(outcomes), Err)
}

impl Stop {
    /// For work that has no task to park.
    pub(crate) fn without_task(self) -> Failure {
        self.into_failure().unwrap_or_else(|parked| parked.asked.unanswerable())
    }
}

/// The error of a step: a [`Stop`] for one that may park, and a [`Failure`] for one that cannot.
pub(crate) trait StepError: From<Failure> {
    type Parked: Into<Self>;

    fn into_failure(self) -> Result<Failure, Self::Parked>;
}

impl StepError for Stop {
    type Parked = Box<Parked>;

    fn into_failure(self) -> Result<Failure, Box<Parked>> {
        match self {
            Self::Failed(failure) => Ok(failure),
            Self::Parked(parked) => Err(parked),
        }
    }
}

impl StepError for Failure {
    type Parked = Self;

    fn into_failure(self) -> Result<Self, Self> {
        Ok(self)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Box<Parked>> for Stop {
    fn from(parked: Box<Parked>) -> Self {
        Self::Parked(parked)
    }
}
