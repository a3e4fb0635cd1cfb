//! Generated call trees, each crashed at every moment at which something outside the process changes.
//!
//! Whatever the crashes and the store's outages, no task is lost, no effect repeats, and no approval covers another
//! call. The last line of a failed test's output is the scenario, with its seed.

mod labels;

use std::collections::HashMap;

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use sandgate_core::{Caller, Content, FailureKind, Result, Task, TaskState, Wait};
use serde_json::Value;

use crate::testing::{Client, Faults, Node, Process, Rules, World, ann};

/// The seeds are shared between the two tests, which run side by side.
const CRASHES_PER_TEST: usize = 5_000;

#[test]
fn trees_of_even_seeds_survive_a_crash_at_every_moment() {
    simulate((0..).step_by(2));
}

#[test]
fn trees_of_odd_seeds_survive_a_crash_at_every_moment() {
    simulate((1..).step_by(2));
}

fn simulate(mut seeds: impl Iterator<Item = u64>) {
    let mut crashes = 0;
    while crashes < CRASHES_PER_TEST {
        let scenario = Scenario::generate(seeds.next().unwrap());
        println!("{scenario:?}");
        for moment in 1.. {
            match scenario.play(moment) {
                0 => break,
                more => crashes += more,
            }
        }
    }
}

#[derive(Debug)]
struct Scenario {
    seed: u64,
    tree: Node,
    leaves: Vec<Node>,
    has_outages: bool,
    /// Whether each restart brings a policy that gives held calls other arguments.
    changes_policy: bool,
    /// Whether the caller cancels the task when it first waits.
    cancels: bool,
}

/// What the people have done, which they remember through a crash.
#[derive(Default)]
struct People {
    task: Option<String>,
    /// The arguments of each call that an approver has seen and approved.
    approved: Vec<Value>,
    /// The held call that they last decided.
    last_hold: Option<String>,
    /// How many effects there were when a cancel was acknowledged.
    canceled_after: Option<usize>,
}

impl Scenario {
    fn generate(seed: u64) -> Self {
        let (mut random, mut leaves) = (SmallRng::seed_from_u64(seed), Vec::new());
        let kinds = [Node::Effect, Node::Effect, Node::Held, Node::Held, Node::Ask, Node::Count];
        let tree = Node::Nested(branches(&mut random, 2, &kinds, &mut leaves));
        let [has_outages, changes_policy, cancels] = [2, 3, 6].map(|odds| random.random_ratio(1, odds));
        Self { seed, tree, leaves, has_outages, changes_policy, cancels }
    }

    /// Runs the tree to its end, with a crash at this moment and perhaps more later. Gives how many there were.
    fn play(&self, moment: usize) -> usize {
        let (world, mut people) = (World::default(), People::default());
        let mut random = SmallRng::seed_from_u64(self.seed << 16 | moment as u64);
        let (mut crash_at, mut crashes) = (Some(moment), 0);
        let task = loop {
            let rules = Rules { edition: if self.changes_policy { crashes as u32 } else { 0 }, ..Rules::default() };
            let faults =
                Faults { crash_at, outages: self.has_outages.then(|| [(); 2].map(|()| random.random_range(1..40))) };
            match Process::new(&world, rules, faults)
                .run(async |client| self.attend(&client, &world, &mut people).await)
            {
                Some(task) => break task,
                None => crashes += 1,
            }
            crash_at = random.random_ratio(2, 3).then(|| random.random_range(1..12));
        };
        if let Err(fault) = self.check(&task, &world, &people) {
            panic!("{fault}\nafter a crash at moment {moment} of {self:?}\n{task:#?}");
        }
        crashes
    }

    /// Sends the message, and does as the task asks until it ends.
    async fn attend(&self, client: &Client, world: &World, people: &mut People) -> Task {
        loop {
            match self.act(client, world, people).await {
                Ok(Some(task)) => return task,
                Ok(None) => {}
                Err(failure) if failure.kind == FailureKind::Unavailable => {}
                Err(failure) => panic!("{failure} in {self:?}"),
            }
        }
    }

    async fn act(&self, client: &Client, world: &World, people: &mut People) -> Result<Option<Task>> {
        let id = match &people.task {
            Some(id) => id.clone(),
            None => people.task.insert(client.send(&self.tree).await?.task.id).clone(),
        };
        let task = client.at_rest(&id).await?.for_approver();
        match &task.control.wait {
            None => return Ok(Some(task)),
            Some(_) if self.cancels => {
                client.0.cancel(&ann(), &id).await?;
                people.canceled_after = Some(world.state().effects.len());
            }
            Some(Wait::Consent(_)) => panic!("no source has accounts"),
            Some(Wait::Question { .. }) => {
                let question = task.status.message.as_ref().unwrap();
                let answer = format!("answer-{}", task.status.text().trim_start_matches("[tree] "));
                client.0.answer(&Caller::local(), &id, Content::text(answer), Some(question.id.clone())).await?;
            }
            Some(Wait::Approval(hold)) => {
                // The last approval comes again, with and without its id, as one does that is retried.
                if let Some(last) = people.last_hold.as_deref().filter(|last| *last != hold.id) {
                    for call in [Some(last), None] {
                        drop(client.decide(&id, call, true).await);
                    }
                }
                let approves = hold.call.arguments["n"].as_u64().unwrap() % 3 != 0;
                if approves {
                    people.approved.push(hold.call.arguments.clone());
                }
                people.last_hold = Some(hold.id.clone());
                client.decide(&id, Some(&hold.id), approves).await?;
            }
        }
        Ok(None)
    }

    fn check(&self, task: &Task, world: &World, people: &People) -> Result<(), String> {
        let require = |holds: bool, fault: &str| if holds { Ok(()) } else { Err(fault.to_owned()) };
        let world = world.state();
        require(world.tables.tasks.len() == 1, "one message made several tasks")?;
        require(world.tables.tasks[&task.id].record.task.status == task.status, "the task's end is not stored")?;
        require(people.canceled_after.is_none_or(|count| count == world.effects.len()), "an effect followed a cancel")?;
        let is_approved = |effect: &Value| effect.get("edition").is_none() || people.approved.contains(effect);
        require(world.effects.iter().all(is_approved), "a call ran that nobody had approved")?;

        let is_complete = task.status.state == TaskState::Completed;
        // A call that had begun under other arguments cannot be resumed, and the task says so.
        let has_diverged = self.changes_policy && task.status.text().contains("the replay diverged");
        let was_canceled = self.cancels && task.status.state == TaskState::Canceled;
        require(is_complete || has_diverged || was_canceled, "the task did not complete")?;

        let answer = task.answer.only_text();
        let said: HashMap<_, _> = answer.lines().filter_map(|line| line.split_once(' ')).collect();
        for (n, leaf) in self.leaves.iter().enumerate() {
            let times = match leaf {
                Node::Count(_) => world.tables.values.get(&n.to_string()).map_or(0, |(value, _)| value.len()),
                _ => world.effects.iter().filter(|effect| effect["n"] == n).count(),
            };
            require(times <= 1, &format!("{leaf:?} happened {times} times"))?;
            let is_true = match (leaf, said.get(&*n.to_string()).copied()) {
                _ if !is_complete => true,
                (Node::Ask(_), said) => said == Some(&format!("answer-{n}")),
                (_, Some("done" | "counted")) => times == 1,
                (Node::Held(_), Some("denied")) => times == 0 && n % 3 == 0,
                (Node::Effect(_) | Node::Held(_), Some("outcome-unknown")) => true,
                _ => false,
            };
            require(is_true, &format!("the answer is wrong about {leaf:?}, which happened {times} times"))?;
        }
        Ok(())
    }
}

/// Two or three nodes. Each leaf is of one of these kinds, and has its place in `leaves` as its number.
fn branches(random: &mut SmallRng, depth: u32, kinds: &[fn(u32) -> Node], leaves: &mut Vec<Node>) -> Vec<Node> {
    let mut nodes = Vec::new();
    for _ in 0..random.random_range(2..=3) {
        if depth > 0 && leaves.len() < 4 && random.random_ratio(1, 2) {
            let forks = [Node::Nested, Node::Parallel, Node::Parallel, Node::Model];
            nodes.push(forks[random.random_range(0..forks.len())](branches(random, depth - 1, kinds, leaves)));
        } else {
            leaves.push(kinds[random.random_range(0..kinds.len())](leaves.len() as u32));
            nodes.extend(leaves.last().cloned());
        }
    }
    nodes
}
