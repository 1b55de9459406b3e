//! The files that a step of `git bisect` may change.
//!
//! Only git knows which commit it will pick, so every commit that is still in question counts.

use std::fs;

use super::arguments::is_listed;
use super::touched::Forecast;

/// The commits that bound a search.
#[derive(Default)]
struct Marks {
    bad: Option<String>,
    good: Vec<String>,
}

impl Forecast<'_> {
    pub(super) fn bisect(&self) -> Vec<String> {
        let verb = self.arguments.verb();
        let git = &self.repository.git;
        let operands = self.arguments.operands.iter().skip(1);
        let mut named: Vec<String> = operands.filter_map(|name| git.commit(name)).collect();
        let start = self.bisect_file("BISECT_START");
        let back_to = |commit: Option<&String>| {
            commit.map_or_else(Vec::new, |commit| self.diff(&["HEAD", commit.trim()], &[]))
        };
        match verb {
            "" | "help" | "log" | "terms" | "view" | "visualize" => Vec::new(),
            "start" if self.arguments.has("--no-checkout") => back_to(start.as_ref()),
            "start" => {
                let bad = (!named.is_empty()).then(|| named.remove(0));
                let marks = Marks { bad, good: named };
                [back_to(start.as_ref()), self.between(&marks)].concat()
            }
            "replay" => [back_to(start.as_ref()), self.replayed_search()].concat(),
            _ if start.is_none() || self.bisect_file("BISECT_HEAD").is_some() => Vec::new(),
            "reset" => back_to(named.first().or(start.as_ref())),
            _ => self.between(&self.marks_after(verb, named)),
        }
    }

    /// The marks once `verb` has marked the commits `named`, or else HEAD.
    fn marks_after(&self, verb: &str, mut named: Vec<String>) -> Marks {
        let git = &self.repository.git;
        let terms = self.bisect_file("BISECT_TERMS").unwrap_or_default();
        let mut terms = terms.lines();
        let bad_term = terms.next().unwrap_or("bad");
        let good_term = terms.next().unwrap_or("good");
        let pattern = format!("refs/bisect/{good_term}-*");
        let good = git.read(&["for-each-ref", "--format=%(objectname)", &pattern]);
        let good = good.unwrap_or_default();
        let mut marks = Marks {
            bad: git.commit(&format!("refs/bisect/{bad_term}")),
            good: good.lines().map(str::to_owned).collect(),
        };
        if named.is_empty() {
            named.extend(git.commit("HEAD"));
        }
        if verb == bad_term {
            marks.bad = named.pop();
        } else if verb == good_term {
            marks.good.extend(named);
        }
        marks
    }

    /// The files in which HEAD may differ from a commit that is still in question.
    fn between(&self, marks: &Marks) -> Vec<String> {
        let Some(bad) = marks.bad.as_deref().filter(|_| !marks.good.is_empty()) else {
            return Vec::new();
        };
        let git = &self.repository.git;
        let good: Vec<&str> = marks.good.iter().map(String::as_str).collect();
        let range = [["--do-walk", bad, "--not"].as_slice(), &good].concat();
        let count = git.read(&[["rev-list", "--count"].as_slice(), &range].concat());
        let base = git.read(&[["merge-base", bad].as_slice(), &good].concat());
        // Git first checks out a merge base that is not known to be good.
        let has_good_base = base.is_some_and(|base| marks.good.contains(&base));
        if has_good_base && count.is_some_and(|count| is_listed(&count, "0 1")) {
            return Vec::new();
        }
        [self.diff(&["HEAD", bad], &[]), self.log(&range)].concat()
    }

    /// A log may end anywhere between the commits that it names.
    fn replayed_search(&self) -> Vec<String> {
        let Some(file) = self.arguments.operands.get(1) else {
            return Vec::new();
        };
        let git = &self.repository.git;
        let log = fs::read_to_string(self.repository.folder.join(file)).unwrap_or_default();
        let words = log.split(|character: char| !character.is_ascii_hexdigit());
        let commits: Vec<&str> = words.filter(|word| word.len() >= 40).collect();
        let base = git.read(&[["merge-base", "--octopus"].as_slice(), &commits].concat());
        let Some(base) = base else {
            return Vec::new();
        };
        let range = [commits.as_slice(), &["--do-walk", "--not", base.as_str()]].concat();
        [self.diff(&["HEAD", &base], &[]), self.log(&range)].concat()
    }

    fn bisect_file(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.repository.git_folder.join(name)).ok()
    }
}
