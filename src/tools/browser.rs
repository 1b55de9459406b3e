//! `browser_act` and `browser_read`.

use std::fs::File;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::Instant;
use url::Url;

use super::browser_steps::{Checked, Verb, WrittenStep};
use super::paging::{budget, matching_lines, page};
use super::saving::Saving;
use super::{Action, Call, Tool, ToolKind};
use crate::browser::{BrowserCall, BrowserCaller, Download, PageView, Step, TabId, ViewKind};
use crate::failure::{Failure, Result, fail, failure};
use crate::files::CheckedPath;
use crate::gate::{Effect, Permit, RuleAction, Site, Zone};
use crate::reply::{Image, Reply};
use crate::{text, web};

const MAX_STEPS: usize = 50;
/// How much of the page comes with a failure.
const FAILURE_BYTES: usize = 6000;
const NOTES_BYTES: usize = 10_000;
const SIGNED_IN: Effect = Effect::Sensitive("a page where the browser may be signed in");

/// Drive this chat's tabs in a real browser. The steps run in order, and the result is the settled page, in lines like
/// `button "Save" [e12]`. Start with open. Downloads go to downloads/.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BrowserAct {
    steps: Vec<WrittenStep>,
    /// Switch to this tab first
    tab: Option<TabId>,
}

impl Tool for BrowserAct {
    const NAME: &'static str = "browser_act";
    const KIND: ToolKind = ToolKind::Runs;

    async fn prepare(self, call: Call) -> Result<Action> {
        if !(1..=MAX_STEPS).contains(&self.steps.len()) {
            fail!(
                InvalidArgument,
                "give 1 to {MAX_STEPS} steps. browser_read shows the page with none."
            );
        }
        let check = |(index, step): (usize, &WrittenStep)| {
            step.check(&call)
                .map_err(|failure| at_step(index, step, failure, "No step ran."))
        };
        let steps: Vec<Checked> = self
            .steps
            .iter()
            .enumerate()
            .map(check)
            .collect::<Result<_>>()?;
        let leaves_page = matches!(
            self.steps[0].action,
            Verb::Open | Verb::NewTab | Verb::CloseTab
        );
        let mut addresses = if leaves_page {
            Vec::new()
        } else {
            call.app.browser().addresses(&call.chat.id, self.tab)
        };
        let place = addresses
            .iter()
            .map(|address| format!("at {address} "))
            .collect::<String>();
        let mut effects = vec![Effect::Browse];
        for step in &steps {
            match step {
                Checked::Ready(Step::Open(url) | Step::NewTab(Some(url))) => {
                    addresses.push(url.clone())
                }
                Checked::Upload(_, places) => effects.extend(
                    places
                        .iter()
                        .map(|place| Effect::Read(place.path().to_owned())),
                ),
                Checked::Ready(_) => {}
            }
        }
        let sites = sites_of(&call, &addresses).await;
        // Where the owner is asked, approving the site covers its page.
        effects.extend(
            (is_elsewhere(&sites) && call.scope.policy.sensitive_reads == RuleAction::Deny)
                .then_some(SIGNED_IN),
        );
        effects.extend(sites.iter().cloned().map(Effect::Contact));
        let summary = place
            + &self
                .steps
                .iter()
                .map(WrittenStep::brief)
                .collect::<Vec<_>>()
                .join(", ");
        let detail = self
            .steps
            .iter()
            .map(|step| format!("{}\n", serde_json::json!(step)))
            .collect();
        let action = Action::new(summary, effects, async move |permit| {
            let _turn = call.chat.browsing.lock().await;
            self.run(
                &call,
                steps,
                visit(&call, sites, self.tab, &permit)?,
                &permit,
            )
            .await
        });
        Ok(Action { detail, ..action })
    }
}

impl BrowserAct {
    async fn run(
        &self,
        call: &Call,
        steps: Vec<Checked>,
        mut visit: BrowserCall,
        permit: &Permit,
    ) -> Result<Reply> {
        let (mut failed, mut last_element) = (None, None);
        for (index, step) in steps.into_iter().enumerate() {
            let take = async {
                let step = step.open(permit)?;
                last_element = step.reference().or(last_element);
                visit.take(step).await
            };
            if let Err(failure) = take.await {
                let ran = if self.steps.len() > 1 {
                    "The steps before it ran, and those after it did not."
                } else {
                    ""
                };
                failed = Some(at_step(index, &self.steps[index], failure, ran));
                break;
            }
        }
        for download in visit.downloads().await {
            visit.notes.push(save(call, download, permit).await);
        }
        let sight = visit.see(ViewKind::Snapshot).await;
        let notes = text::clip(
            &visit
                .notes
                .iter()
                .map(|note| format!("{note}\n"))
                .collect::<String>(),
            NOTES_BYTES,
        )
        .into_owned();
        let room = budget(failed.as_ref().map(|_| FAILURE_BYTES))
            .saturating_sub(notes.len() + 300)
            .max(1000);
        let reply = match sight {
            Ok(sight) => describe(&sight, &notes, around(&sight.content, last_element, room)),
            Err(_) if call.app.browser().list(&call.chat.id).is_empty() => {
                Reply::new(notes + "No tab is open.").with("tabs", 0)
            }
            Err(failure) => {
                Reply::new(format!("{notes}The page is not shown: {}", failure.message))
                    .with("shown", false)
            }
        };
        match failed {
            Some(failure) => Err(Failure {
                message: format!("{}\n{}", failure.message.trim_end(), reply.text()),
                ..failure
            }),
            None => Ok(reply),
        }
    }
}

/// Look at a tab of this chat without acting.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BrowserRead {
    /// Default snapshot
    view: Option<Wanted>,
    tab: Option<TabId>,
    /// Only the lines around this text
    find: Option<String>,
    offset: Option<usize>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Wanted {
    Snapshot,
    Screenshot,
    Text,
    Tabs,
    Console,
    Network,
}

impl Tool for BrowserRead {
    const NAME: &'static str = "browser_read";
    const KIND: ToolKind = ToolKind::Reads;

    async fn prepare(self, call: Call) -> Result<Action> {
        let view = match self.view.unwrap_or(Wanted::Snapshot) {
            Wanted::Tabs => return list_tabs(call).await,
            Wanted::Snapshot => ViewKind::Snapshot,
            Wanted::Screenshot => ViewKind::Screenshot,
            Wanted::Text => ViewKind::Text,
            Wanted::Console => ViewKind::Console,
            Wanted::Network => ViewKind::Network,
        };
        let sites = sites_of(
            &call,
            &call.app.browser().addresses(&call.chat.id, self.tab),
        )
        .await;
        let summary = sites
            .iter()
            .map(Site::to_string)
            .collect::<Vec<_>>()
            .join(", ");
        Ok(Action::new(
            summary,
            Vec::from_iter(is_elsewhere(&sites).then_some(SIGNED_IN)),
            async move |permit| {
                let _turn = call.chat.browsing.lock().await;
                let mut visit = visit(&call, sites, self.tab, &permit)?;
                let sight = visit.see(view).await?;
                let notes: String = visit.notes.iter().map(|note| format!("{note}\n")).collect();
                if view == ViewKind::Screenshot {
                    let image = Some(Image {
                        base64: sight.content.clone(),
                        mime_type: "image/jpeg",
                    })
                    .filter(|_| sight.dialog.is_none());
                    return Ok(describe(&sight, &notes, Reply::default()).showing(image));
                }
                let found = self
                    .find
                    .filter(|wanted| !wanted.is_empty())
                    .map(|wanted| matching_lines(&sight.content, &wanted));
                let (content, room) = (
                    found.as_ref().map_or(&sight.content, |found| &found.0),
                    budget(None) - 300,
                );
                let part = page(
                    content,
                    self.offset.unwrap_or(0),
                    room.saturating_sub(notes.len()),
                    "browser_read",
                );
                Ok(describe(
                    &sight,
                    &notes,
                    part.with_some("matches", found.as_ref().map(|found| found.1)),
                ))
            },
        ))
    }
}

async fn list_tabs(call: Call) -> Result<Action> {
    let tabs = call.app.browser().list(&call.chat.id);
    let addresses: Vec<Url> = tabs
        .iter()
        .filter_map(|(_, url, ..)| web::parse_url(url).ok())
        .collect();
    let effects =
        Vec::from_iter(is_elsewhere(&sites_of(&call, &addresses).await).then_some(SIGNED_IN));
    let line = |(id, url, title, is_current): &(TabId, String, String, bool)| {
        format!(
            "tab={id}{} {url} {}\n",
            if *is_current { " current" } else { "" },
            text::one_line(title)
        )
    };
    let reply = Reply::new(tabs.iter().map(line).collect::<String>()).with("tabs", tabs.len());
    Ok(Action::new("tabs".to_owned(), effects, async |_| Ok(reply)))
}

fn visit(
    call: &Call,
    sites: Vec<Site>,
    tab: Option<TabId>,
    permit: &Permit,
) -> Result<BrowserCall> {
    let (allowlist, has_network) = (
        call.allowlist(sites)?.with(Zone::Local),
        call.scope.policy.network,
    );
    let visitor = BrowserCaller {
        chat: call.chat.id.clone(),
        allowlist,
        has_network,
        deadline: Instant::now() + call.work_time(),
    };
    Ok(call.app.browser().visit(visitor, tab, permit))
}

async fn sites_of(call: &Call, addresses: &[Url]) -> Vec<Site> {
    let mut sites = futures_util::future::join_all(
        addresses
            .iter()
            .map(|url| web::site_of(url, &call.scope.policy)),
    )
    .await;
    sites.dedup();
    sites
}

fn is_elsewhere(sites: &[Site]) -> bool {
    sites.iter().any(|site| site.zone != Zone::Local)
}

fn at_step(index: usize, step: &WrittenStep, failure: Failure, sequel: &str) -> Failure {
    Failure {
        message: format!(
            "step {} ({}): {} {sequel}",
            index + 1,
            step.brief(),
            failure.message
        ),
        ..failure
    }
}

/// The snapshot from its top, or from a little before an element that was acted on further down.
fn around(snapshot: &str, element: Option<u64>, room: usize) -> Reply {
    let place = element
        .and_then(|element| snapshot.find(&format!("[e{element}]\n")))
        .filter(|place| *place > room * 3 / 4);
    let start = place
        .and_then(|place| snapshot[..snapshot.floor_char_boundary(place - room / 4)].rfind('\n'))
        .map(|end| end + 1);
    let mut part = page(
        snapshot,
        start.unwrap_or(0),
        room - 100,
        "browser_read with find searches, or",
    );
    if let Some(start) = start {
        part.body.insert_str(
            0,
            &format!("[… {start} bytes come before this; browser_read shows them …]\n"),
        );
    }
    part
}

fn describe(sight: &PageView, notes: &str, mut part: Reply) -> Reply {
    let dialog = sight.dialog.as_ref().map(|(kind, message)| {
        format!(
            "A {kind} dialog holds the page: \"{}\". Answer it with a dialog step.\n",
            text::one_line(message)
        )
    });
    part.body = format!(
        "{notes}title: {}\n{}{}",
        text::one_line(&sight.title),
        dialog.unwrap_or_default(),
        part.body
    );
    part.with("tab", sight.tab)
        .with_some("status", sight.status.filter(|status| *status >= 400))
        .flag("loading", sight.is_loading)
        .with_some(
            "console_errors",
            Some(sight.new_errors).filter(|count| *count > 0),
        )
        .with("url", sight.url.replace(char::is_whitespace, "%20"))
}

/// Says what became of a download.
async fn save(call: &Call, Download { name, content }: Download, permit: &Permit) -> String {
    let shown = text::one_line(&name);
    let Some(content) = content else {
        return format!("{shown} is still downloading. A later browser_act saves it.");
    };
    match async { save_as_new(call, Path::new(&name), content?, permit).await }.await {
        Ok(reply) => format!(
            "Downloaded {}",
            reply.text().lines().next().unwrap_or_default()
        ),
        Err(failure) => format!("The download {shown} was not saved: {}", failure.message),
    }
}

/// The page chose the name, so no file is replaced, and nothing is written that the owner would be asked about.
async fn save_as_new(call: &Call, name: &Path, file: File, permit: &Permit) -> Result<Reply> {
    let (folder, stem) = (
        call.chat.folder().join("downloads"),
        name.file_prefix().unwrap_or_default().to_string_lossy(),
    );
    let ending = name.to_string_lossy()[stem.len()..].to_owned();
    let numbered = (2..1000).map(|number| format!("{stem}-{number}{ending}").into());
    let mut paths = std::iter::once(name.to_owned())
        .chain(numbered)
        .map(|name| folder.join(name));
    let path = paths.find(|path| path.symlink_metadata().is_err());
    let path = path.ok_or_else(|| {
        failure!(
            Conflict,
            "{} has too many files of that name.",
            folder.display()
        )
    })?;
    let saving = Saving::plan(call, CheckedPath::target(&call.scope, &path)?).await?;
    let Some(permit) = call.permit_also(&saving.effects, permit)? else {
        fail!(
            PermissionDenied,
            "{} is a protected path. Use http_request with save_to.",
            path.display()
        );
    };
    saving.commit(call, file, permit).await
}
