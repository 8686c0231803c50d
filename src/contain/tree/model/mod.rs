//! A model check of the promise that no served link leads out of the mount, run on the real [`Tree`](super::Tree).
//!
//! It visits every state within some [`Bounds`], starting from an empty mount:
//!
//! - `kernel`: the dentries, which lag behind the tree, and the walkers that are in the middle of a link.
//! - `host`: what a request may find on the backing store.
//! - `daemon`: the calls that the door makes on the tree, and the variants that each lack one defence.
//! - `steps`: what can happen next.
//! - `search` and `key`: breadth-first search, over states that differ in more than their ids and names.
//!
//! `ROOTBOUND_MODEL=NODES,PENDING[,STEPS]` sets other bounds. `--nocapture` shows state counts and traces.

mod daemon;
mod host;
mod kernel;
mod key;
mod search;
mod steps;

use daemon::Variant;

#[derive(Clone, Copy, Debug)]
struct Bounds {
    /// The most nodes in the tree at one time, not counting the root.
    nodes: usize,
    /// The most answers that the kernel has yet to act on at one time.
    pending: usize,
    /// The longest history. Without it the search goes on until it finds no new state.
    steps: Option<usize>,
}

impl Bounds {
    const SMALL: Self = Self {
        nodes: 3,
        pending: 1,
        steps: None,
    };

    /// The bounds in the environment, or else `usual`.
    fn chosen(usual: &[Self]) -> Vec<Self> {
        let Ok(text) = std::env::var("ROOTBOUND_MODEL") else {
            return usual.into();
        };
        let numbers: Result<Vec<usize>, _> = text.split(',').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(
                &[
                    nodes @ 3..=key::MAX_NODES,
                    pending @ 1..=key::MAX_PENDING,
                    ref steps @ ..,
                ],
            ) if steps.len() < 2 => {
                vec![Self {
                    nodes,
                    pending,
                    steps: steps.first().copied(),
                }]
            }
            _ => panic!("ROOTBOUND_MODEL must be NODES,PENDING[,STEPS], with 3 to 5 nodes and 1 to 3 pending answers"),
        }
    }
}

fn assert_contained(variant: Variant, bounds: Bounds) {
    let outcome = search::explore(variant, bounds);
    println!("{variant:?}, {bounds:?}: {outcome}");
    assert!(outcome.escape.is_none(), "{outcome}");
    assert_eq!(
        outcome.longest_climb as usize,
        bounds.nodes - 1,
        "the deepest links were never served"
    );
}

fn assert_escapes(variant: Variant) {
    let outcome = search::explore(variant, Bounds::SMALL);
    println!("{variant:?}: {outcome}");
    assert!(outcome.escape.is_some(), "{outcome}");
}

/// Small enough for a debug build, so that a plain `cargo test` notices when the real tree loses a defence.
#[test]
fn no_link_escapes_in_short_histories() {
    let short = Bounds {
        steps: Some(4),
        ..Bounds::SMALL
    };
    assert_contained(Variant::Real, short);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "needs --release")]
fn no_link_escapes_and_every_node_is_freed() {
    let wide = Bounds {
        nodes: 4,
        pending: 2,
        steps: Some(5),
    };
    Bounds::chosen(&[Bounds::SMALL, wide])
        .into_iter()
        .for_each(|bounds| assert_contained(Variant::Real, bounds));
}

#[test]
#[cfg_attr(debug_assertions, ignore = "needs --release")]
fn no_link_escapes_in_long_random_histories_of_larger_trees() {
    let bounds = Bounds {
        nodes: key::MAX_NODES,
        pending: key::MAX_PENDING,
        steps: Some(100),
    };
    for seed in 0..10_000 {
        let trace = search::wander(Variant::Real, bounds, seed);
        assert!(trace.is_none(), "{}", trace.unwrap().join("\n"));
    }
    assert!((0..10_000).any(|seed| search::wander(Variant::NoWindow, bounds, seed).is_some()));
}

#[test]
fn a_link_escapes_without_floors() {
    assert_escapes(Variant::NoFloors);
}

#[test]
fn a_link_escapes_without_the_second_parent() {
    assert_escapes(Variant::NoWindow);
}

/// On Linux 6.19 to 7.1.3.
#[test]
fn a_link_escapes_if_the_barrier_takes_a_missing_entry_for_proof() {
    assert_escapes(Variant::AnyAnswerPasses);
}

#[test]
fn a_link_escapes_if_a_lookup_moves_a_directory() {
    assert_escapes(Variant::LookupMoves);
}

#[test]
fn a_link_escapes_if_a_rename_goes_by_the_backing_store() {
    assert_escapes(Variant::RenameByBacking);
}

#[test]
fn a_link_escapes_if_a_rename_ignores_superseded_nodes() {
    assert_escapes(Variant::OneNodePerName);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "needs --release")]
fn a_link_escapes_if_a_contested_directory_is_taken_to_have_moved() {
    assert_escapes(Variant::ContestIgnored);
}

#[test]
fn a_link_escapes_if_the_kernel_caches_a_rewritten_entry() {
    assert_escapes(Variant::VolatileCached);
}

/// The comparison keeps a rename from acting on the wrong object. Containment does not rest on it.
#[test]
#[cfg_attr(debug_assertions, ignore = "needs --release")]
fn carrying_every_node_of_a_name_makes_up_for_the_identity_check() {
    let short = Bounds {
        steps: Some(8),
        ..Bounds::SMALL
    };
    Bounds::chosen(&[short])
        .into_iter()
        .for_each(|bounds| assert_contained(Variant::NoIdentityCheck, bounds));
}
