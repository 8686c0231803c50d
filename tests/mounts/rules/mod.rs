//! Path rules, the agent preset, and the explanations of what they refuse.

mod case_folding;
mod explain;
mod git_config;
mod log;
mod ordinary_work;
mod patterns;
mod preset;
mod races;
mod tracked;
