//! Git's settings, and which of them a command may change unasked.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Keys that name no program, file, credential or proxy. A `*` in the middle stands for a name such
/// as a branch's, and one at the end for any variable of the section.
const HARMLESS: &str = "\
    user.name user.email user.useconfigonly author.name author.email committer.name \
    committer.email advice.* color.* color.*.* column.* status.* pull.rebase pull.ff push.default \
    push.autosetupremote push.followtags fetch.prune fetch.prunetags fetch.parallel \
    fetch.recursesubmodules merge.ff merge.conflictstyle merge.autostash merge.renames \
    merge.renamelimit merge.log rebase.autostash rebase.autosquash rebase.updaterefs \
    rerere.enabled rerere.autoupdate diff.algorithm diff.renames diff.renamelimit diff.colormoved \
    diff.context diff.mnemonicprefix diff.noprefix log.date log.decorate log.follow \
    commit.verbose commit.cleanup tag.sort init.defaultbranch checkout.defaultremote \
    apply.whitespace blame.ignorerevsfile gc.auto maintenance.auto index.sparse core.autocrlf \
    core.eol core.safecrlf core.filemode core.ignorecase core.quotepath core.whitespace \
    core.abbrev core.commentchar core.longpaths core.precomposeunicode core.untrackedcache \
    core.sparsecheckout core.sparsecheckoutcone extensions.worktreeconfig \
    core.repositoryformatversion branch.autosetupmerge branch.autosetuprebase branch.sort \
    branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base \
    branch.*.gh-merge-base branch.*.github-pr-owner-number branch.*.github-pr-base-branch \
    remote.*.fetch remote.*.tagopt remote.*.prune remote.*.prunetags remote.*.promisor \
    remote.*.partialclonefilter remote.*.skipdefaultupdate remote.*.skipfetchall \
    remote.*.gh-resolved submodule.active submodule.recurse submodule.*.active \
    submodule.*.branch submodule.*.ignore submodule.*.shallow \
    submodule.*.fetchrecursesubmodules lfs.repositoryformatversion";
/// Keys whose value is a remote's name or address.
const ADDRESSES: &str = "branch.*.remote branch.*.pushremote remote.pushdefault submodule.*.url";
pub const REMOTE_URLS: &str = "remote.*.url remote.*.pushurl";

/// One line of a config. The key's section and variable are in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    pub key: String,
    pub value: String,
}

/// All the values that a key is to have. With none, it is removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyChange {
    pub key: String,
    pub values: Vec<String>,
}

impl Setting {
    fn parse(entry: &str) -> Self {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        Self {
            key: key.to_owned(),
            value: value.to_owned(),
        }
    }

    pub fn is_harmless(&self) -> bool {
        let Self { key, value } = self;
        is_among(key, HARMLESS)
            || (is_among(key, ADDRESSES) && is_plain_address(value))
            || (is_among(key, "submodule.*.update") && !value.starts_with('!'))
    }

    /// Whether it may be given with `-c` to a git that the server runs. That git is sandboxed, so a
    /// local submodule shows it nothing new.
    pub fn may_be_passed_on(&self) -> bool {
        let is_for_one_run = is_among(&self.key, "protocol.file.allow commit.gpgsign");
        !self.key.contains('=') && (self.is_harmless() || is_for_one_run)
    }
}

impl KeyChange {
    /// Whether making this change to `current` needs no question to the owner.
    pub fn is_harmless(&self, current: &[Setting]) -> bool {
        let key = &self.key;
        if self.values.is_empty() {
            return is_among(key, HARMLESS)
                || is_among(key, ADDRESSES)
                || is_among(key, "branch.*.* remote.*.* submodule.*.*");
        }
        if is_among(key, REMOTE_URLS) {
            let remote = key.rsplit_once('.').map_or("", |(remote, _)| remote);
            let is_new = last_value(current, &format!("{remote}.url")).is_none();
            return is_new && self.values.iter().all(|url| is_plain_address(url));
        }
        self.values.iter().all(|value| {
            let setting = Setting {
                key: key.clone(),
                value: value.clone(),
            };
            setting.is_harmless()
        })
    }
}

/// Reads what `git config --list -z` prints.
pub fn parse(listing: &str) -> Vec<Setting> {
    listing.split_terminator('\0').map(Setting::parse).collect()
}

/// The same with `--show-scope`, keeping the scopes for which `is_wanted` holds.
pub fn parse_scoped(listing: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<Setting> {
    let mut fields = listing.split_terminator('\0');
    let mut settings = Vec::new();
    while let (Some(scope), Some(entry)) = (fields.next(), fields.next()) {
        if is_wanted(scope) {
            settings.push(Setting::parse(entry));
        }
    }
    settings
}

pub fn last_value<'a>(settings: &'a [Setting], key: &str) -> Option<&'a str> {
    let last = settings.iter().rfind(|setting| setting.key == key)?;
    Some(&last.value)
}

/// The keys whose values differ, in the order in which `new` has them.
pub fn changes(old: &[Setting], new: &[Setting]) -> Vec<KeyChange> {
    let values = |settings: &[Setting], key: &str| -> Vec<String> {
        let matching = settings.iter().filter(|setting| setting.key == key);
        matching.map(|setting| setting.value.clone()).collect()
    };
    let mut seen = BTreeSet::new();
    let mut changes = Vec::new();
    for Setting { key, .. } in new.iter().chain(old) {
        if seen.insert(key) && values(old, key) != values(new, key) {
            changes.push(KeyChange {
                key: key.clone(),
                values: values(new, key),
            });
        }
    }
    changes
}

/// Whether `key` matches one of `patterns`, which are separated by spaces.
pub fn is_among(key: &str, patterns: &str) -> bool {
    let Some((section, rest)) = key.split_once('.') else {
        return false;
    };
    let (name, variable) = match rest.rsplit_once('.') {
        Some((name, variable)) => (Some(name), variable),
        None => (None, rest),
    };
    let middle = if name.is_some() { ".*." } else { "." };
    let spellings = [
        key.to_owned(),
        format!("{section}{middle}{variable}"),
        format!("{section}{middle}*"),
    ];
    patterns
        .split(' ')
        .any(|pattern| spellings.iter().any(|spelling| spelling == pattern))
}

/// Not an option, and not `helper::address`, which runs a program.
pub fn is_plain_address(address: &str) -> bool {
    let names_helper = address
        .split_once("::")
        .is_some_and(|(start, _)| !start.contains(['/', '[']));
    !names_helper && !address.starts_with('-') && !address.contains(char::is_control)
}

/// The program with which git signs in `format`.
pub fn signing_program<'a>(settings: &'a [Setting], format: &str) -> &'a str {
    let own_key = format!("gpg.{format}.program");
    let configured = settings.iter().rfind(|setting| {
        let applies =
            setting.key == own_key || (setting.key == "gpg.program" && format == "openpgp");
        applies && !setting.value.ends_with(super::channel::SIGNER)
    });
    match (configured, format) {
        (Some(setting), _) => &setting.value,
        (None, "ssh") => "ssh-keygen",
        (None, "x509") => "gpgsm",
        (None, _) => "gpg",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_keys_that_run_and_redirect_nothing_are_harmless() {
        let current = parse("remote.origin.url\nhttps://a/b\0");
        for (key, value, expected) in [
            ("user.email", Some("a@b"), true),
            ("branch.release/1.2.merge", Some("refs/heads/a"), true),
            ("remote.fork.url", Some("git@a:b"), true),
            ("remote.origin.url", None, true),
            ("submodule.a.update", Some("rebase"), true),
            ("remote.origin.url", Some("https://c/d"), false),
            ("remote.origin.pushurl", Some("https://c/d"), false),
            ("remote.fork.url", Some("ext::sh -c a"), false),
            ("branch.main.remote", Some("ext::a"), false),
            ("remote.fork.uploadpack", Some("a"), false),
            ("submodule.a.update", Some("!a"), false),
            ("user.signingkey", Some("a"), false),
            ("core.fsmonitor", Some("a"), false),
            ("core.hookspath", None, false),
            ("include.path", Some("a"), false),
            ("url.a.insteadof", Some("b"), false),
        ] {
            let change = KeyChange {
                key: key.to_owned(),
                values: value.map(str::to_owned).into_iter().collect(),
            };
            assert_eq!(change.is_harmless(&current), expected, "{change:?}");
        }
    }
}
