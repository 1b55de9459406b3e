//! The commands that say who may call and what is granted: `owner`, `pair`, `allow`, `grants` and
//! `revoke`. They work whether or not a server runs.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::context::CliContext;
use super::terminal::{confirm, print};
use crate::auth::{Devices, OAuth, Signer};
use crate::config::{self, Vault};
use crate::owner::requests::{AllowFolder, ListGrants, Revoke};

pub fn show_owner(context: &CliContext) -> Result<()> {
    print(&format!("Owner: {}", context.owner().describe()?))
}

pub fn reset_owner(context: &CliContext, keep_url: bool, yes: bool) -> Result<()> {
    confirm(
        "Forget the owner? ChatGPT loses access until it is bound again.",
        yes,
    )?;
    OAuth::new(&context.home.state).revoke_all()?;
    Devices::new(&context.home.state).revoke_all()?;
    if keep_url {
        context.owner().unbind().context("the URL cannot be kept")?;
        return print(
            "The owner, all devices and all OAuth grants are forgotten. The next ChatGPT user to \
             call a tool through the same URL becomes the owner.",
        );
    }
    context.owner().reset()?;
    print(
        "The owner, all devices and all OAuth grants are forgotten, and the old URL is dead. Add \
         the one from `longarm url` to ChatGPT as a new app.",
    )
}

pub fn pair(context: &CliContext) -> Result<()> {
    let state = &context.home.state;
    // The signing key is made now, while the owner is there to unlock a keychain.
    Signer::load(&Vault::new(state))?;
    print(&OAuth::new(state).pair()?)
}

pub async fn allow(context: &CliContext, given: &Path) -> Result<()> {
    let folder = match dunce::canonicalize(config::expand_tilde(given)) {
        Ok(folder) if folder.is_dir() => folder,
        _ => bail!(
            "{} is not a folder that exists; check the path",
            given.display()
        ),
    };
    print(&context.send_even_offline(AllowFolder { folder }).await?)
}

pub async fn list_grants(context: &CliContext) -> Result<()> {
    let grants = context.send_even_offline(ListGrants {}).await?;
    if grants.is_empty() {
        return print("There are no grants.");
    }
    for grant in grants {
        print(&format!("{}  {}", grant.id, grant.allows))?;
    }
    // The server's list passes over a file that it cannot read.
    let state = &context.home.state;
    for listed in [OAuth::new(state).list(), Devices::new(state).list()] {
        if let Err(error) = listed {
            print(&format!("Some grants are not listed: {error}."))?;
        }
    }
    Ok(())
}

pub async fn revoke(context: &CliContext, id: u64) -> Result<()> {
    print(&context.send_even_offline(Revoke { id }).await?)
}
