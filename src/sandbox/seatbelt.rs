//! The arguments of macOS's `sandbox-exec`. Paths travel as parameters, so none can alter the profile.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Lodging, Walls};

const BASE: &str = include_str!("base.sbpl");
const NETWORK: &str = include_str!("network.sbpl");

pub fn arguments(walls: &Walls, lodging: &Lodging<'_>) -> Vec<OsString> {
    let mut profile = format!("{BASE}{}", if walls.network { NETWORK } else { "" });
    let mut arguments: Vec<OsString> = Vec::new();
    let mut rule = |rule: &str, path: &Path| {
        let name = format!("PATH_{}", arguments.len());
        profile += &rule.replace('?', &format!("(param \"{name}\")"));
        profile.push('\n');
        arguments.push([format!("-D{name}=").into(), OsString::from(path)].into_iter().collect());
    };
    // The last rule that matches decides.
    for folder in &walls.writable {
        rule("(allow file-write* network-bind network-outbound (subpath ?))", folder);
    }
    for path in &walls.read_only {
        rule("(deny file-write* (subpath ?))", path);
        if let Some(parent) = path.parent() {
            rule("(deny file-write-unlink (literal ?))", parent);
        }
    }
    for path in &walls.hidden {
        rule("(deny file-read-data file-read-xattr file-write* (subpath ?))", path);
    }
    rule("(allow file-read* (subpath ?))", lodging.scratch);
    let mailboxes = lodging.mailboxes.iter().map(|mailbox| lodging.scratch.join(mailbox));
    for path in mailboxes.chain([lodging.temp].into_iter().chain(lodging.terminal).map(PathBuf::from)) {
        rule("(allow file-read* file-write* file-ioctl network-bind network-outbound (subpath ?))", &path);
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_out_of_the_profile_and_exceptions_follow_grants() {
        let walls =
            Walls { writable: vec!["/a\")(allow default)".into()], hidden: vec!["/keys".into()], ..Walls::default() };
        let lodging = Lodging { scratch: Path::new("/s"), mailboxes: &[], temp: Path::new("/t"), terminal: None };
        let arguments = arguments(&walls, &lodging);
        let profile = arguments[arguments.len() - 2].to_str().unwrap();
        assert_eq!(arguments[..2], ["-DPATH_0=/a\")(allow default)", "-DPATH_1=/keys"]);
        assert!(!profile.contains("allow default") && !profile.contains("remote ip"));
        assert!(profile.find("PATH_0").unwrap() < profile.find("(deny file-read-data file-read-xattr").unwrap());
    }
}
