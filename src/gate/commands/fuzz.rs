//! Properties of any script. One that a standing approval covers has no way to hide a further
//! command, or to open a file.

use std::path::Path;

use super::{Script, removals};

pub fn fuzz_commands(source: &str) {
    let rules = ["git push --force", "hidden"].map(String::from);
    let script = Script::parse(source);
    assert!(script.find_asked(&rules).is_none() || script.find_denied(&rules).is_some());
    // A `cd` that may fail only adds folders that a deletion may run in.
    let deletes = |exists: bool| !removals(source, Path::new("top"), &|_| exists).is_empty();
    assert_eq!(deletes(false), deletes(true));
    // A `find` that takes a file still does when its deletion becomes recursive.
    for removal in removals(source, Path::new("top"), &|_| true) {
        for search in removal.targets.into_iter().filter_map(|it| it.search) {
            let reaches = |is_recursive| search.reaches(".", Path::new(".git/HEAD"), is_recursive);
            assert!(reaches(true) || !reaches(false));
        }
    }

    let Some(prefix) = script.standing_prefix() else {
        return;
    };
    if prefix.contains("hidden") {
        return;
    }
    let longer = Script::parse(&format!("{source}\nhidden"));
    assert!(longer.find_asked(&rules).is_some());
    assert!(!longer.is_covered_by(&[prefix]));

    if !source.contains(['\'', '"', '\\', '#']) {
        let mut words = source
            .split([' ', '\t', '\n', ';', '|'])
            .flat_map(|word| word.split("&&"));
        assert!(
            words.all(|word| word == "2>&1" || !word.contains(['$', '`', '<', '>', '(', ')', '&']))
        );
    }
}
