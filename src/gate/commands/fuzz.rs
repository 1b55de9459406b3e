//! A script. One that a standing approval covers has no way to hide a further command, or to open a file.

use super::Script;

pub fn fuzz_commands(source: &str) {
    let (script, rules) = (
        Script::parse(source),
        ["git push --force", "hidden"].map(String::from),
    );
    script.find(&rules);
    let Some(prefix) = script
        .standing_prefix()
        .filter(|prefix| !prefix.contains("hidden"))
    else {
        return;
    };
    let longer = Script::parse(&format!("{source}\nhidden"));
    assert!(longer.find(&rules).is_some() && !longer.is_covered_by(&[prefix]));
    if !source.contains(['\'', '"', '\\', '#']) {
        let mut words = source
            .split([' ', '\t', '\n', ';', '|'])
            .flat_map(|word| word.split("&&"));
        assert!(
            words.all(|word| word == "2>&1" || !word.contains(['$', '`', '<', '>', '(', ')', '&']))
        );
    }
}
