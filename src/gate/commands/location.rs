//! Following a script's changes of folder, for bash and PowerShell alike.
//!
//! The text does not always settle where a command runs, so a location is a list of folders. A `cd`
//! in a block may or may not outlast it: bash's parentheses start a process, and PowerShell's do
//! not. A `cd` to a variable may lead back to any folder that the script has been in. One to a
//! folder that is not there yet may fail, and one after `&&` may be skipped. Either leaves the rest
//! of the script where it was.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Script;
use super::programs::is_among;
use super::reader::Commands;

const MOVERS: &[&str] = &[
    "cd",
    "chdir",
    "push-location",
    "pushd",
    "set-location",
    "sl",
];
/// Those of the [`MOVERS`] that remember where they were, and the commands that go back there.
const PUSHERS: &[&str] = &["push-location", "pushd"];
const POPPERS: &[&str] = &["pop-location", "popd"];
/// Commands that skip what follows, as in `cd build || exit`.
const LEAVERS: &[&str] = &["break", "continue", "exit", "return", "throw"];
const CURRENT_FOLDER: &[&str] = &["$PWD", "${PWD}", "$pwd"];
const PREVIOUS_FOLDER: &[&str] = &["-", "$OLDPWD", "${OLDPWD}"];
const HOME_FOLDER: &[&str] = &["$HOME", "${HOME}"];
/// Each uncertain move can double the possible folders.
const FOLDER_LIMIT: usize = 32;

/// Paths from where the script starts, with the likeliest first.
type Folders = Vec<PathBuf>;

/// Tells whether a folder exists, given its path from where the script starts.
pub type FolderTest<'a> = &'a dyn Fn(&Path) -> bool;

/// Where a script's changes of folder may have led so far.
pub struct Location<'a> {
    commands: &'a Commands,
    exists: FolderTest<'a>,
    /// Of the command that was reached last.
    index: usize,
    /// Whether `set -e` has been seen.
    stops_at_failure: bool,
    current: Folders,
    previous: Folders,
    pushed: Vec<Folders>,
    /// Those that a variable may hold.
    known: Folders,
    /// The last one begins next.
    blocks_ahead: Vec<Range<usize>>,
    /// The innermost is last.
    open_blocks: Vec<OpenBlock>,
    /// The one whose chain ends first is last.
    doubtful_moves: Vec<DoubtfulMove>,
}

/// A `cd` that may not happen. That skips the rest of its chain, and no more.
struct DoubtfulMove {
    chain_end: usize,
    from: Folders,
}

/// How things stood when a block began.
struct OpenBlock {
    end: usize,
    current: Folders,
    previous: Folders,
    pushed_count: usize,
}

/// Where the plain `cd`s in `source` may lead, from where it starts.
pub fn entered_folders(source: &str) -> Vec<PathBuf> {
    let mut words = source.split(|next: char| !next.is_alphanumeric() && next != '-');
    if !words.any(|word| is_among(word, MOVERS)) {
        return Vec::new();
    }
    let script = Script::parse(source);
    let mut folders = Vec::new();
    let mut location = Location::new(&script.commands, Path::new(""), &|_| true);
    for (index, words) in script.commands.list.iter().enumerate() {
        location.reach(index);
        if let Some((program, arguments)) = words.split_first()
            && location.follow(program, arguments)
        {
            folders.extend(location.folders().first().cloned());
        }
    }
    folders
}

impl<'a> Location<'a> {
    /// An earlier script may have left `project` in a variable, or on the shell's stack.
    pub fn new(commands: &'a Commands, project: &Path, exists: FolderTest<'a>) -> Self {
        let start = vec![PathBuf::new()];
        let known = union(&start, &[project.to_owned()]);
        let mut blocks_ahead = commands.blocks.clone();
        blocks_ahead.sort_by_key(|block| (Reverse(block.start), block.end));
        Self {
            commands,
            exists,
            index: 0,
            stops_at_failure: false,
            current: start,
            previous: known.clone(),
            pushed: Vec::new(),
            known,
            blocks_ahead,
            open_blocks: Vec::new(),
            doubtful_moves: Vec::new(),
        }
    }

    /// Where the command that was reached last may run.
    pub fn folders(&self) -> &[PathBuf] {
        &self.current
    }

    /// Leaves and enters the blocks before the command at `index`. Each is reached in turn.
    pub fn reach(&mut self, index: usize) {
        self.index = index;
        while let Some(failed) = self.doubtful_moves.pop_if(|it| it.chain_end <= index) {
            self.current = union(&self.current, &failed.from);
        }
        while let Some(block) = self.open_blocks.pop_if(|block| block.end <= index) {
            self.current = union(&block.current, &self.current);
            self.previous = union(&block.previous, &self.previous);
            self.pushed.truncate(block.pushed_count);
        }
        let keyword = self
            .commands
            .list
            .get(index)
            .and_then(|words| words.first());
        if keyword.is_some_and(|word| word == "else" || word == "elif")
            && let Some(block) = self.open_blocks.last()
        {
            self.current = union(&block.current, &self.current);
        }
        while let Some(block) = self.blocks_ahead.pop_if(|block| block.start <= index) {
            self.open_blocks.push(OpenBlock {
                end: block.end,
                current: self.current.clone(),
                previous: self.previous.clone(),
                pushed_count: self.pushed.len(),
            });
        }
    }

    /// Gives whether the command changes folder.
    pub fn follow(&mut self, program: &str, arguments: &[String]) -> bool {
        let next = if is_among(program, POPPERS) {
            self.pushed.pop()
        } else if is_among(program, MOVERS) {
            destination(arguments).map(|word| self.resolve(word))
        } else {
            self.note_guard(program, arguments);
            return false;
        };
        let may_fail = next.iter().flatten().any(|folder| !(self.exists)(folder));
        self.doubt_move(may_fail);
        let mut next = next.unwrap_or_else(|| union(&self.current, &self.known));
        if self.commands.has_unseen_blocks {
            next = union(&next, &[PathBuf::new()]);
        }
        if is_among(program, PUSHERS) {
            self.pushed.push(self.current.clone());
        }
        self.known = union(&self.known, &next);
        self.previous = std::mem::replace(&mut self.current, next);
        true
    }

    /// Takes note of a command that keeps a script from going on after a failed `cd`.
    fn note_guard(&mut self, program: &str, arguments: &[String]) {
        if is_among(program, LEAVERS) {
            let innermost = self.doubtful_moves.last().map(|it| it.chain_end);
            let is_guarded = |it: &mut DoubtfulMove| Some(it.chain_end) == innermost;
            while self.doubtful_moves.pop_if(is_guarded).is_some() {}
        }
        let is_errexit =
            |word: &String| word == "errexit" || (word.starts_with('-') && word.contains('e'));
        self.stops_at_failure |= program == "set" && arguments.iter().any(is_errexit);
    }

    fn doubt_move(&mut self, may_fail: bool) {
        let chain_ends = &self.commands.chain_ends;
        let Some(&Some(chain_end)) = chain_ends.get(self.index) else {
            return;
        };
        let may_be_skipped = chain_ends[..self.index].last() == Some(&Some(chain_end));
        // `set -e` heeds only the last command of a chain.
        let stops = self.stops_at_failure && chain_end == self.index + 1;
        if may_be_skipped || (may_fail && !stops) {
            let from = self.current.clone();
            self.doubtful_moves.push(DoubtfulMove { chain_end, from });
        }
    }

    fn resolve(&self, word: &str) -> Folders {
        if PREVIOUS_FOLDER.contains(&word) {
            return self.previous.clone();
        }
        if let Some(path) = literal(word) {
            return below(&self.current, &path);
        }
        // In `$root/src`, only the start is unknown.
        match word.split_once('/').filter(|(_, rest)| !rest.contains('$')) {
            Some((_, rest)) => union(&self.current, &below(&self.known, rest)),
            None => union(&self.current, &self.known),
        }
    }
}

/// Where `path` leads from each of `folders`.
fn below(folders: &[PathBuf], path: &str) -> Folders {
    let path = Path::new(path);
    if path.starts_with("~") || path.is_absolute() {
        return vec![path.to_owned()];
    }
    folders.iter().map(|folder| folder.join(path)).collect()
}

fn union(likelier: &[PathBuf], others: &[PathBuf]) -> Folders {
    let added = others.iter().filter(|folder| !likelier.contains(folder));
    let all = likelier.iter().chain(added);
    all.take(FOLDER_LIMIT).cloned().collect()
}

/// The argument of a `cd` that names its folder.
fn destination(arguments: &[String]) -> Option<&str> {
    let mut words = arguments.iter().map(String::as_str);
    words.find(|word| *word == "-" || !word.starts_with('-'))
}

/// The path that a word stands for, unless that depends on a variable or another command.
pub fn literal(word: &str) -> Option<String> {
    let (first, rest) = word.split_at(word.find('/').unwrap_or(word.len()));
    let path = if CURRENT_FOLDER.contains(&first) {
        format!(".{rest}")
    } else if HOME_FOLDER.contains(&first) {
        format!("~{rest}")
    } else {
        word.to_owned()
    };
    (!path.contains('$')).then_some(path)
}
