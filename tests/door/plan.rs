//! Ways to write a plan that has not passed its check, which the compiler must reject. scripts/test-door adds this file
//! to `changes`, and expects an error on exactly the lines that say `rejected`.

use super::plan::{Approved, Bookkeeping, Plan, Verdict};
use crate::contain::door::Root;

fn without_a_check(plan: &Plan, root: &Root, books: &dyn Bookkeeping) {
    plan.write(root, None, books); // rejected
}

fn with_a_forged_approval(verdict: &Verdict) -> Approved<'_> {
    Approved(verdict) // rejected
}
