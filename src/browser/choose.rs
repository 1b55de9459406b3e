//! Choosing an option, in a `<select>` or in a list that a page draws itself.

use tokio::time::Instant;

use super::accessibility::NodeIdentity;
use super::element::{Element, ElementCommand};
use super::frames::Frames;
use super::snapshot::read_lines;
use super::tab::Tab;
use super::timeout::settle;
use crate::failure::{Result, fail};
use crate::text;

/// Whether a click would take the option out of the choice again.
const IS_ONE_OF_THE_CHOSEN: &str = "function () {
    return this.matches('[aria-multiselectable=true] [aria-selected=true]');
}";

/// An option that is showing.
#[derive(PartialEq)]
struct ShownOption {
    identity: NodeIdentity,
    label: String,
}

pub async fn choose(tab: &Tab, frames: &Frames, list: &Element<'_>, wanted: &str) -> Result<()> {
    if !list
        .run(ElementCommand::Select(wanted))
        .await?
        .opens_on_click
    {
        return Ok(());
    }
    // Options that show already belong to other lists.
    let of_other_lists = shown_options(tab, frames).await?;
    let began = Instant::now();
    list.click().await?;
    settle(tab, began).await;
    let mut options = shown_options(tab, frames).await?;
    options.retain(|option| !of_other_lists.contains(option));

    let wanted = wanted.trim();
    let exact = options.iter().find(|option| option.label == wanted);
    let is_alike = |option: &&ShownOption| option.label.to_lowercase() == wanted.to_lowercase();
    let Some(option) = exact.or_else(|| options.iter().find(is_alike)) else {
        let labels: Vec<&str> = options.iter().map(|option| option.label.as_str()).collect();
        fail!(
            Conflict,
            "{} was clicked, and shows no such option, only {}.",
            list.name(),
            text::quoted(&labels.join(" | "), 2000)
        );
    };
    let option = list.part(option.identity)?;
    if option.call(IS_ONE_OF_THE_CHOSEN).await? == true {
        return Ok(());
    }
    option.click().await
}

async fn shown_options(tab: &Tab, frames: &Frames) -> Result<Vec<ShownOption>> {
    let mut options = Vec::new();
    for line in read_lines(tab, frames).await? {
        if line.role.as_deref() == Some("option")
            && let Some(identity) = line.identity
        {
            let label = line.name.trim().to_owned();
            options.push(ShownOption { identity, label });
        }
    }
    Ok(options)
}
