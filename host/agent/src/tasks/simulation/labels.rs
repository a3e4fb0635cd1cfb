//! The same for labels: whatever comes after a stranger's text is judged as untrusted, and stored as that.
//!
//! A tree is a message, or a plain call whose caller's labels are cleared each time that it is held.

use std::{collections::HashMap, sync::Arc};

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use sandgate_core::{CallOutcome, Caller, FailureKind, LabelSet, Result, ToolCall, Unwatched};
use serde_json::json;

use super::branches;
use crate::testing::{Client, Faults, Node, Process, Rules, World, ann};

const CRASHES: usize = 5_000;

#[test]
fn no_order_of_calls_crashes_and_replays_loses_a_label() {
    let (mut crashes, mut after_reads, mut clean) = (0, 0, 0);
    for seed in 0.. {
        let scenario = Scenario::generate(seed);
        println!("{scenario:?}");
        for moment in 1.. {
            let (world, more) = scenario.play(moment);
            after_reads += scenario.check(&world, moment);
            clean += world.state().effects.iter().filter(|effect| effect["untrusted"] == false).count();
            crashes += more;
            if more == 0 {
                break;
            }
        }
        if crashes >= CRASHES {
            break;
        }
    }
    assert!(after_reads > 1000 && clean > 1000, "{after_reads} calls came after a read, and {clean} were clean");
}

#[derive(Debug)]
struct Scenario {
    seed: u64,
    tree: Node,
    leaves: Vec<Node>,
    /// For each leaf, the reads that have ended before it begins.
    reads_before: HashMap<u32, Vec<u32>>,
    has_outages: bool,
    is_plain_call: bool,
}

impl Scenario {
    fn generate(seed: u64) -> Self {
        let (mut random, mut leaves) = (SmallRng::seed_from_u64(seed), Vec::new());
        let kinds = [Node::Read, Node::Load, Node::Effect, Node::Effect, Node::Held, Node::Held, Node::Count];
        let (tree, mut reads_before) = (Node::Nested(branches(&mut random, 2, &kinds, &mut leaves)), HashMap::new());
        order(&tree, Vec::new(), &mut reads_before);
        let [has_outages, is_plain_call] = [(); 2].map(|()| random.random());
        Self { seed, tree, leaves, reads_before, has_outages, is_plain_call }
    }

    /// Runs the tree to its end, with a crash at this moment and perhaps more later. Gives how many there were.
    fn play(&self, moment: usize) -> (World, usize) {
        let (world, mut random) = (World::default(), SmallRng::seed_from_u64(self.seed << 16 | moment as u64));
        world.state().tables.values.insert(Node::LOADED.into(), (Vec::new(), LabelSet::BOTH));
        let (mut crash_at, mut crashes) = (Some(moment), 0);
        loop {
            let rules = Rules { stamps_labels: true, ..Rules::default() };
            let outages = self.has_outages.then(|| [(); 2].map(|()| random.random_range(1..60)));
            let attending = async |client| loop {
                match self.act(&client, &world).await {
                    Ok(true) => return,
                    Err(failure) if failure.kind != FailureKind::Unavailable && !self.has_outages => {
                        panic!("{failure}")
                    }
                    _ => {}
                }
            };
            if Process::new(&world, rules, Faults { crash_at, outages }).run(attending).is_some() {
                return (world, crashes);
            }
            crashes += 1;
            crash_at = random.random_ratio(2, 3).then(|| random.random_range(1..16));
        }
    }

    /// Starts the work, or approves what it holds. Says whether it has ended.
    async fn act(&self, client: &Client, world: &World) -> Result<bool> {
        let Some(id) = world.state().tables.tasks.keys().next().cloned() else {
            if !self.is_plain_call {
                return client.send(&self.tree).await.map(|_| false);
            }
            let call = ToolCall::new("tree__run", json!({ "nodes": [self.tree] }));
            let called = client.0.main_agent().call(ann(), call.into(), Arc::new(Unwatched)).await?;
            return Ok(matches!(called, CallOutcome::Done(_)));
        };
        let task = client.at_rest(&id).await?;
        let Some(hold) = task.control.hold() else { return Ok(true) };
        client.0.clear_caller(&Caller::local(), "ann").await?;
        client.decide(&id, Some(&hold.id), true).await.map(|_| false)
    }

    /// Gives how many calls had to be untrusted.
    fn check(&self, world: &World, moment: usize) -> usize {
        let (world, mut count) = (world.state(), 0);
        let place = format!("after a crash at moment {moment} of {self:?}: {:?}", world.effects);
        assert_eq!(world.unlabelled_reads, 0, "a read was sent before its label was stored, {place}");
        let is_after_read = |n: u32, earlier: &[serde_json::Value]| {
            earlier.iter().any(|effect| self.reads_before[&n].iter().any(|read| effect["n"] == *read))
        };
        for (at, effect) in world.effects.iter().enumerate() {
            let n = effect["n"].as_u64().unwrap() as u32;
            if matches!(self.leaves[n as usize], Node::Load(_)) || is_after_read(n, &world.effects[..at]) {
                assert_eq!(effect["untrusted"], true, "call {n} was judged as clean, {place}");
                count += 1;
            }
        }
        // A plain call that a crash ends is made again, so its values may be from before a read.
        for (key, (_, labels)) in world.tables.values.iter().filter(|_| !self.is_plain_call) {
            let is_due = key.parse().is_ok_and(|n| is_after_read(n, &world.effects));
            assert!(labels.untrusted || !is_due, "value {key} was stored as clean, {place}");
        }
        count
    }
}

/// Notes the reads before each leaf of a node, and gives those that have ended when the node has.
fn order(node: &Node, before: Vec<u32>, found: &mut HashMap<u32, Vec<u32>>) -> Vec<u32> {
    match node {
        Node::Nested(nodes) => nodes.iter().fold(before, |before, node| order(node, before, found)),
        Node::Parallel(nodes) | Node::Model(nodes) => {
            nodes.iter().flat_map(|node| order(node, before.clone(), found)).collect()
        }
        Node::Read(n) | Node::Load(n) | Node::Effect(n) | Node::Held(n) | Node::Ask(n) | Node::Count(n) => {
            found.insert(*n, before.clone());
            before.into_iter().chain(matches!(node, Node::Read(_) | Node::Load(_)).then_some(*n)).collect()
        }
    }
}
