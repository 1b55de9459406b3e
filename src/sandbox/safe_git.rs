//! What keeps git from running programs that a repository names, since a command may have written
//! its settings.

/// Settings, as `-c` takes them.
pub const NO_PROGRAMS: [&str; 2] = ["core.fsmonitor=false", "core.hooksPath=/dev/null"];

/// Variables for a git that only reads. It then writes no index, and so runs no hook.
pub const READING: [(&str, &str); 2] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_CONFIG_PARAMETERS", "'core.fsmonitor=false'"),
];

/// Without these variables, a partial clone would fetch what it lacks, through a transport that its
/// settings name.
pub const OFFLINE: [(&str, &str); 2] = [("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none")];
