//! Tests of the real binary, with real shells and a real browser. They share one link step, and talk only to loopback.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod approvals;
mod architecture;
mod bridge;
mod browser;
mod changes;
mod compatibility;
mod credentials;
mod dashboard;
mod desktop;
mod docs;
mod limits;
mod ngrok;
mod oauth;
mod openai_tunnel;
mod operations;
mod policy;
mod project;
mod protocol;
mod reading;
mod sandbox;
mod settings;
mod shell_lifetime;
mod shell_output;
mod subagents;
mod support;
mod trust;
mod web;
