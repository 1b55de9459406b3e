//! What the expression of a `find` would act on, as far as names and types settle that.

use std::iter::Peekable;
use std::path::Path;
use std::slice::Iter;

use globset::{GlobBuilder, GlobMatcher};

/// The words of an expression that take no value. All others take one, or a command.
#[rustfmt::skip]
const WITHOUT_VALUE: &[&str] = &[
    "!", "(", ")", ",", "-a", "-and", "-daystart", "-delete", "-depth", "-empty", "-executable",
    "-false", "-follow", "-ls", "-mount", "-nogroup", "-noleaf", "-not", "-nouser", "-o", "-or",
    "-print", "-print0", "-prune", "-quit", "-readable", "-true", "-writable", "-xdev",
];
/// The actions that a command follows.
pub const COMMAND_RUNNERS: &[&str] = &["-exec", "-execdir", "-ok", "-okdir"];
/// Bounds the recursion, through parentheses and negations.
const MAX_DEPTH: usize = 32;

/// The arguments of a `find`.
pub struct Find<'a> {
    /// Where it looks, as written.
    pub starts: Vec<&'a str>,
    /// Each operator, test or action, with its values.
    pub terms: Vec<&'a [String]>,
}

/// Which files a `find` hands to one kind of action.
#[derive(Debug)]
pub struct Search {
    expression: Expression,
    min_depth: usize,
    max_depth: usize,
}

#[derive(Debug)]
enum Expression {
    Any(Vec<Self>),
    All(Vec<Self>),
    Not(Box<Self>),
    Name(GlobMatcher),
    Path(GlobMatcher),
    Type(String),
    Prune,
    Action,
    Constant(Truth),
}

/// A test of size or age is `Maybe`. In this order, "and" is the least and "or" the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    No,
    Maybe,
    Yes,
}

/// One file that `find` comes to, and what the expression has done with it.
struct Visit<'a> {
    path: &'a Path,
    is_folder: bool,
    may_act: bool,
    is_pruned: bool,
}

struct Parser<'a> {
    terms: Peekable<Iter<'a, &'a [String]>>,
    is_action: &'a dyn Fn(&[String]) -> bool,
}

impl<'a> Find<'a> {
    pub fn split(arguments: &'a [String]) -> Self {
        let is_link_option = |word: &&String| ["-H", "-L", "-P"].contains(&word.as_str());
        let words = &arguments[arguments.iter().take_while(is_link_option).count()..];
        let is_start = |word: &&String| !word.starts_with(['-', '(', '!']);
        let (starts, mut rest) = words.split_at(words.iter().take_while(is_start).count());
        let mut starts: Vec<&str> = starts.iter().map(String::as_str).collect();
        if starts.is_empty() {
            starts.push(".");
        }
        let mut terms = Vec::new();
        while let Some(first) = rest.first() {
            let length = if COMMAND_RUNNERS.contains(&first.as_str()) {
                let end = rest.iter().position(|word| word == ";" || word == "+");
                end.map_or(rest.len(), |end| end + 1)
            } else if WITHOUT_VALUE.contains(&first.as_str()) {
                1
            } else {
                rest.len().min(2)
            };
            terms.push(&rest[..length]);
            rest = &rest[length..];
        }
        Self { starts, terms }
    }

    /// The files for which it reaches a term that `is_action` accepts.
    pub fn acting_by(&self, is_action: &dyn Fn(&[String]) -> bool) -> Search {
        let depth = |option: &str| {
            let term = self.terms.iter().find(|term| term[0] == option)?;
            term.get(1)?.parse().ok()
        };
        let mut parser = Parser {
            terms: self.terms.iter().peekable(),
            is_action,
        };
        Search {
            expression: parser.alternatives(0),
            min_depth: depth("-mindepth").unwrap_or(0),
            max_depth: depth("-maxdepth").unwrap_or(usize::MAX),
        }
    }

    /// The files whose paths it prints.
    pub fn printing(&self) -> Search {
        let prints = |term: &[String]| term[0] == "-print" || term[0] == "-print0";
        let mut search = self.acting_by(&prints);
        let acts = |term: &&[String]| {
            prints(term) || command_in(term).is_some() || ["-ls", "-printf"].contains(&&*term[0])
        };
        if !self.terms.iter().any(acts) {
            search.expression = Expression::All(vec![search.expression, Expression::Action]);
        }
        search
    }
}

/// The command of an `-exec` or its like.
pub fn command_in(term: &[String]) -> Option<&[String]> {
    let (first, command) = term.split_first()?;
    COMMAND_RUNNERS.contains(&first.as_str()).then_some(command)
}

impl Search {
    /// Whether it may act on `file`, whose path is from `start`. With `takes_folders`, acting on a
    /// folder on the way there counts too.
    pub fn reaches(&self, start: &str, file: &Path, takes_folders: bool) -> bool {
        let mut path = Path::new(start).to_owned();
        let mut names = file.iter().peekable();
        for depth in 0..=self.max_depth {
            let mut visit = Visit {
                path: &path,
                is_folder: names.peek().is_some(),
                may_act: false,
                is_pruned: false,
            };
            if depth >= self.min_depth {
                self.expression.evaluate(Truth::Yes, &mut visit);
            }
            if visit.may_act && (takes_folders || !visit.is_folder) {
                return true;
            }
            match names.next() {
                Some(name) if !visit.is_pruned => path.push(name),
                _ => break,
            }
        }
        false
    }
}

impl Parser<'_> {
    fn alternatives(&mut self, depth: usize) -> Expression {
        let mut any = vec![self.sequence(depth)];
        while self.skip(&["-o", "-or"]) {
            any.push(self.sequence(depth));
        }
        Expression::Any(any)
    }

    fn sequence(&mut self, depth: usize) -> Expression {
        let continues = |term: &&&[String]| !["-o", "-or", ")"].contains(&&*term[0]);
        let mut all = Vec::new();
        while let Some(term) = self.terms.next_if(continues) {
            all.push(self.operand(term, depth));
        }
        Expression::All(all)
    }

    fn operand(&mut self, term: &[String], depth: usize) -> Expression {
        let value = term.get(1).map_or("", String::as_str);
        let unknown = Expression::Constant(Truth::Maybe);
        match term[0].as_str() {
            _ if (self.is_action)(term) => Expression::Action,
            "(" if depth < MAX_DEPTH => {
                let inner = self.alternatives(depth + 1);
                self.skip(&[")"]);
                inner
            }
            "!" | "-not" if depth < MAX_DEPTH => match self.terms.next() {
                Some(next) => Expression::Not(Box::new(self.operand(next, depth + 1))),
                None => unknown,
            },
            "-name" => matcher(value, false).map_or(unknown, Expression::Name),
            "-iname" => matcher(value, true).map_or(unknown, Expression::Name),
            "-path" | "-wholename" => matcher(value, false).map_or(unknown, Expression::Path),
            "-ipath" => matcher(value, true).map_or(unknown, Expression::Path),
            "-type" | "-xtype" => Expression::Type(value.to_owned()),
            "-prune" => Expression::Prune,
            // Regular expressions come in too many dialects to be matched here.
            "-regex" | "-iregex" => Expression::Constant(value.contains(".git").into()),
            "-empty" | "-false" => Expression::Constant(Truth::No),
            "-a" | "-and" | "-depth" | "-maxdepth" | "-mindepth" | "-true" | "-xdev" => {
                Expression::Constant(Truth::Yes)
            }
            _ => unknown,
        }
    }

    fn skip(&mut self, operators: &[&str]) -> bool {
        let is_one = |term: &&&[String]| operators.contains(&&*term[0]);
        self.terms.next_if(is_one).is_some()
    }
}

fn matcher(pattern: &str, ignores_case: bool) -> Option<GlobMatcher> {
    let glob = GlobBuilder::new(pattern)
        .case_insensitive(ignores_case)
        .build();
    Some(glob.ok()?.compile_matcher())
}

impl Expression {
    /// `is_reached` is whether the terms before it let `find` get this far.
    fn evaluate(&self, is_reached: Truth, visit: &mut Visit<'_>) -> Truth {
        match self {
            Self::Any(parts) => parts.iter().fold(Truth::No, |so_far, part| {
                so_far.max(part.evaluate(is_reached.min(so_far.opposite()), visit))
            }),
            Self::All(parts) => parts.iter().fold(Truth::Yes, |so_far, part| {
                so_far.min(part.evaluate(is_reached.min(so_far), visit))
            }),
            Self::Not(inner) => inner.evaluate(is_reached, visit).opposite(),
            Self::Name(glob) => {
                let name = visit.path.iter().next_back().unwrap_or_default();
                glob.is_match(name).into()
            }
            Self::Path(glob) => glob.is_match(visit.path).into(),
            Self::Type(letters) => {
                let letter = if visit.is_folder { 'd' } else { 'f' };
                letters.contains(letter).into()
            }
            Self::Prune => {
                visit.is_pruned |= is_reached == Truth::Yes;
                Truth::Yes
            }
            Self::Action => {
                visit.may_act |= is_reached != Truth::No;
                Truth::Yes
            }
            Self::Constant(truth) => *truth,
        }
    }
}

impl Truth {
    fn opposite(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Maybe => Self::Maybe,
            Self::Yes => Self::No,
        }
    }
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a recursive deletion of all that is printed would take `.git/HEAD`.
    fn takes_head(arguments: &str) -> bool {
        let words: Vec<String> = arguments.split(' ').map(str::to_owned).collect();
        let find = Find::split(&words);
        let search = find.printing();
        search.reaches(find.starts[0], Path::new(".git/HEAD"), true)
    }

    #[test]
    fn an_expression_is_followed_as_find_would() {
        for arguments in [
            ".",
            "-name .git",
            "-L . -name .git -type d -prune",
            ". -type f -not -name *.go",
            ". -type f -mtime +30",
            ". -mindepth 1 -maxdepth 1 ! -name src",
            ". ( -name a -o -iname .G* ) -print0",
            ". -type f -not -path ./.git",
            ". -mtime +1 -prune -o -type f -print",
        ] {
            assert!(takes_head(arguments), "{arguments}");
        }
        for arguments in [
            ". -name *.pyc",
            ". -type d -name __pycache__ -prune",
            ". -type d -empty",
            ". -type l",
            ". -maxdepth 1 -type f",
            ". -path ./.git -prune -o -type f -print",
            ". -type f -not -path */.git/*",
            ". -type f ! ( -name HEAD -o -name a )",
            ". -name .git -o -name a -print",
            ". -type f -exec grep -l a {} +",
        ] {
            assert!(!takes_head(arguments), "{arguments}");
        }
    }

    #[test]
    fn deep_nesting_is_bounded() {
        assert!(takes_head(&format!(". {}-name .git", "( ".repeat(100_000))));
    }
}
