//! The tests that run on every system, through `longarm stdio`. `TEST_LONGARM` names another binary to try, and
//! `TEST_POWERSHELL` another PowerShell.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod client;
mod job;
mod powershell;
