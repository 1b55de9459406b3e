//! `longarm setup`: choosing the workspace, the policy and a tunnel, and connecting ChatGPT.
//!
//! `questions.rs` fills in what the flags left open, and `plan.rs` works out and checks what would
//! be saved. The owner reads what that grants (`consent.rs`) and agrees. Only then is anything
//! written, so an interrupted run changes nothing. Last, `connect.rs` starts the server.

mod connect;
mod consent;
mod current;
mod options;
mod plan;
mod questions;

use anyhow::Result;

use self::current::CurrentSettings;
pub use self::options::Options;
use self::plan::SetupPlan;
use crate::cli::context::CliContext;
use crate::cli::terminal::{confirm, print};
use crate::config;
use crate::gate::Policy;

pub async fn setup(context: &CliContext, mut options: Options) -> Result<()> {
    let home = &context.home;
    let current = CurrentSettings::read(home)?;
    if options.workspace.is_none() {
        options.workspace = config::chosen_workspace(home).filter(|folder| folder.is_dir());
    }
    if options.is_interactive() {
        questions::ask_for_settings(&mut options, &current)?;
    }

    let plan = SetupPlan::new(context, &options, &current)?;
    let policy = Policy::load(&plan.policy, &crate::tools::names())?;
    print(&consent::what_is_granted(&policy, &plan.workspace))?;
    confirm("Grant this?", options.yes)?;
    plan.save(home)?;

    if options.is_interactive() {
        questions::offer_extras(context, &mut options).await?;
    }
    connect::connect(context, &options).await
}
