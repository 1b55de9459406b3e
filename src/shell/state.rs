//! What a shell holds that another would need to take its place, kept in memory only.
//!
//! The shell reports all its variables when it is ready, after each command and after its hooks.
//! What differs from the first report passes to another shell. What commands changed, as opposed to
//! hooks, counts as set by the chat, and only the loss of that is worth a refusal.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::declarations::{self, Declarations, OWN_PREFIX};
use super::dialect::Dialect;
use super::mailbox::Message;

/// Stands for the names in a report that was over the limit.
const UNLISTED: &str = "very large ones";

/// Told the names of the variables that the chat has set, after each report.
pub type NamesListener = Box<dyn Fn(Vec<String>) + Send>;

/// Declarations by name, with `None` for a variable that does not exist.
type Changes = BTreeMap<String, Option<Vec<u8>>>;

/// Why a shell reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Ready,
    /// In the middle of a command, before hooks run.
    Command,
    Hooks,
    End,
    /// It has taken what Longarm gave it.
    Received,
    /// It exits or hands over, so it also gives its functions, aliases and options.
    Last,
}

/// Follows one shell's reports, and outlives the shell.
pub struct StateTracker {
    dialect: Dialect,
    tracked: Mutex<Tracked>,
    reported: Condvar,
}

#[derive(Default)]
struct Tracked {
    initial: Declarations,
    current: Declarations,
    /// The latest report as it came, if that was at a command's end.
    last_listing: Option<Vec<u8>>,
    /// The variables that the chat has set, each as it was before.
    replaced: Changes,
    /// Only while the latest report is [`Occasion::Last`].
    definitions: Option<Vec<Vec<u8>>>,
    awaited: Option<Occasion>,
    listener: Option<NamesListener>,
    is_too_large: bool,
    is_forgotten: bool,
    has_ended: bool,
}

/// A shell's state at one moment, for a new shell.
pub struct SavedState {
    /// Each sets or removes a variable.
    pub variables: Vec<Vec<u8>>,
    /// These define its options, functions and aliases, if the shell could tell them.
    pub definitions: Option<Vec<Vec<u8>>>,
    /// The variables that the chat set, and that no other shell can be given.
    pub left_out: Vec<String>,
    /// Whether the shell has not said what its last command did.
    pub lacks_last_command: bool,
    replaced: Changes,
}

impl StateTracker {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            tracked: Mutex::default(),
            reported: Condvar::new(),
        }
    }

    /// Takes a report: its occasion, the variables, and then any definitions.
    pub fn on_report(&self, message: Message) {
        let mut fields = message.fields.into_iter();
        let Some(occasion) = fields.next().and_then(|word| Occasion::parse(&word)) else {
            return;
        };
        let listing = fields.next();

        let mut tracked = self.tracked.lock();
        // Most commands change no variable.
        let both = listing.as_ref().zip(tracked.last_listing.as_ref());
        let is_repeat = occasion == Occasion::End
            && both.is_some_and(|(new, last)| declarations::are_alike(new, last));
        if !tracked.is_forgotten && !is_repeat {
            tracked.is_too_large = listing.is_none();
            if let Some(listing) = &listing {
                tracked.update(occasion, declarations::parse(self.dialect, listing));
            }
            tracked.last_listing = listing.filter(|_| occasion == Occasion::End);
            let has_definitions = occasion == Occasion::Last && message.is_whole;
            tracked.definitions = has_definitions.then(|| fields.collect());
            tracked.publish();
        }
        if occasion == Occasion::Last || tracked.awaited == Some(occasion) {
            tracked.awaited = None;
            self.reported.notify_all();
        }
    }

    /// To be called before the shell is told to do what leads to that report.
    pub fn await_next(&self, occasion: Occasion) {
        self.tracked.lock().awaited = Some(occasion);
    }

    /// Blocks until the awaited report has come, and gives whether it has.
    pub fn wait(&self, limit: Duration) -> bool {
        let mut tracked = self.tracked.lock();
        let is_pending = |tracked: &mut Tracked| tracked.awaited.is_some() && !tracked.has_ended;
        self.reported
            .wait_while_for(&mut tracked, is_pending, limit);
        tracked.awaited.is_none()
    }

    /// No more reports will come.
    pub fn on_exit(&self) {
        self.tracked.lock().has_ended = true;
        self.reported.notify_all();
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.tracked.lock().current.contains_key(name)
    }

    /// The variables that the chat has set, of those that programs see or that are wanted besides.
    /// `None` if that is not known.
    pub fn exported_or(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Vec<String>> {
        let tracked = self.tracked.lock();
        if tracked.is_forgotten || tracked.is_too_large {
            return None;
        }
        let mut names = Vec::new();
        for (name, before) in &tracked.replaced {
            let mut both = before.iter().chain(tracked.current.get(name));
            let is_exported = both.any(|text| declarations::is_exported(text));
            if !name.starts_with(OWN_PREFIX) && (is_exported || is_wanted(name)) {
                names.push(name.clone());
            }
        }
        Some(names)
    }

    /// The plain variables that the shell exported when it became ready.
    pub fn first_environment(&self) -> BTreeMap<OsString, OsString> {
        let tracked = self.tracked.lock();
        let plain = |(name, declaration): (&String, &Vec<u8>)| {
            let value = declarations::plain_export(declaration)?;
            Some((name.into(), value.into()))
        };
        tracked.initial.iter().filter_map(plain).collect()
    }

    /// `None` if the state was forgotten, or is too large to keep.
    pub fn save(&self) -> Option<SavedState> {
        let tracked = self.tracked.lock();
        if tracked.is_forgotten || tracked.is_too_large {
            return None;
        }
        let mut variables = Vec::new();
        let mut left_out = Vec::new();
        for name in differing(&tracked.initial, &tracked.current) {
            let declaration = tracked.current.get(name).map(Vec::as_slice);
            if declaration.is_none_or(|text| declarations::can_pass(self.dialect, text)) {
                variables.push(declarations::restore(self.dialect, name, declaration));
            } else if tracked.replaced.contains_key(name) {
                left_out.push(name.clone());
            }
        }
        Some(SavedState {
            variables,
            definitions: tracked.definitions.clone(),
            left_out,
            lacks_last_command: tracked.awaited == Some(Occasion::End),
            replaced: tracked.replaced.clone(),
        })
    }

    /// Once the shell has received `saved`, counts what the chat had set there as set here.
    pub fn continue_from(&self, saved: SavedState) {
        let mut tracked = self.tracked.lock();
        tracked.replaced = saved.replaced;
        tracked.drop_undone_changes();
    }

    pub fn listen(&self, listener: NamesListener) {
        let mut tracked = self.tracked.lock();
        tracked.listener = Some(listener);
        tracked.publish();
    }

    /// Stops counting `names` as set by the chat, which has been told of their loss.
    pub fn give_up(&self, names: &[String]) {
        let mut tracked = self.tracked.lock();
        tracked.replaced.retain(|name, _| !names.contains(name));
        tracked.publish();
    }

    /// Drops the state and the listener, for good.
    pub fn forget(&self) {
        let mut tracked = self.tracked.lock();
        *tracked = Tracked {
            awaited: tracked.awaited,
            has_ended: tracked.has_ended,
            is_forgotten: true,
            ..Tracked::default()
        };
    }
}

impl Tracked {
    fn update(&mut self, occasion: Occasion, variables: Declarations) {
        match occasion {
            Occasion::Ready => self.initial.clone_from(&variables),
            Occasion::Hooks | Occasion::Received => {}
            Occasion::Command | Occasion::End | Occasion::Last => {
                for name in differing(&self.current, &variables) {
                    let before = || self.current.get(name).cloned();
                    self.replaced.entry(name.clone()).or_insert_with(before);
                }
            }
        }
        self.current = variables;
        self.drop_undone_changes();
    }

    fn drop_undone_changes(&mut self) {
        self.replaced
            .retain(|name, before| before.as_ref() != self.current.get(name));
    }

    fn publish(&self) {
        let Some(listener) = &self.listener else {
            return;
        };
        let mut names: Vec<String> = self.replaced.keys().cloned().collect();
        names.retain(|name| !name.starts_with(OWN_PREFIX));
        if self.is_too_large {
            names.push(UNLISTED.to_owned());
        }
        listener(names);
    }
}

impl Occasion {
    /// The scripts in `init/` use these words.
    fn parse(word: &[u8]) -> Option<Self> {
        Some(match word {
            b"ready" => Self::Ready,
            b"command" => Self::Command,
            b"hooks" => Self::Hooks,
            b"end" => Self::End,
            b"received" => Self::Received,
            b"last" => Self::Last,
            _ => return None,
        })
    }
}

/// The names of the variables that were added, changed or removed.
fn differing<'a>(before: &'a Declarations, after: &'a Declarations) -> Vec<&'a String> {
    let removed = before.keys().filter(|name| !after.contains_key(*name));
    let changed = after
        .iter()
        .filter(|(name, declaration)| before.get(*name) != Some(*declaration))
        .map(|(name, _)| name);
    removed.chain(changed).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    /// Each report is an occasion and some assignments. Also gives the names last published.
    fn after(reports: &[(&str, &str)]) -> (StateTracker, Vec<String>) {
        let tracker = StateTracker::new(Dialect::Bash);
        let published = Arc::new(Mutex::new(Vec::new()));
        let in_listener = published.clone();
        tracker.listen(Box::new(move |names| *in_listener.lock() = names));
        for (occasion, assignments) in reports {
            let lines: Vec<String> = assignments
                .split(' ')
                .map(|assignment| format!("declare -- {assignment}"))
                .collect();
            tracker.on_report(Message {
                fields: vec![occasion.as_bytes().to_vec(), lines.join("\n").into_bytes()],
                is_whole: true,
            });
        }
        let names = published.lock().clone();
        (tracker, names)
    }

    #[test]
    fn what_hooks_set_passes_on_but_is_not_the_chats() {
        let (tracker, names) = after(&[
            ("ready", "A=1 B=1"),
            ("hooks", "A=1 B=1 HOOK=1"),
            ("end", "A=1 HOOK=1 OUT=1"),
        ]);
        assert_eq!(names, ["B", "OUT"]);
        assert_eq!(tracker.save().unwrap().variables.len(), 3);
    }

    #[test]
    fn a_variable_that_is_put_back_is_not_the_chats() {
        let (_, names) = after(&[("ready", "A=1"), ("end", "A=2 B=1"), ("end", "A=1")]);
        assert!(names.is_empty(), "{names:?}");
    }

    #[test]
    fn a_command_with_no_report_is_known_to_be_missing() {
        let (tracker, _) = after(&[("ready", "A=1")]);
        tracker.await_next(Occasion::End);
        tracker.on_exit();
        assert!(!tracker.wait(Duration::from_secs(60)));
        assert!(tracker.save().unwrap().lacks_last_command);
    }

    #[test]
    fn a_report_over_the_limit_leaves_no_stale_state() {
        let (tracker, _) = after(&[("ready", "A=1"), ("end", "A=2")]);
        tracker.on_report(Message {
            fields: vec![b"end".to_vec()],
            is_whole: false,
        });
        assert!(tracker.save().is_none());
    }
}
