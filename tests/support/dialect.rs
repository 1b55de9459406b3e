//! Commands for the system's usual shell: bash, or on Windows PowerShell.

/// Sets a variable that `$KEPT` reads.
pub const KEEP: &str = pick("KEPT=yes", "$KEPT = 'yes'");
/// Between double quotes, the current folder's own name.
pub const FOLDER_NAME: &str = pick("${PWD##*/}", "$(Split-Path -Leaf $PWD)");

pub const fn pick<'a>(bash: &'a str, powershell: &'a str) -> &'a str {
    if cfg!(windows) { powershell } else { bash }
}

pub fn await_file(name: &str) -> String {
    if cfg!(windows) {
        format!("while (-not (Test-Path {name})) {{ Start-Sleep -Milliseconds 20 }}")
    } else {
        format!("until [ -e {name} ]; do sleep 0.02; done")
    }
}

/// Adds `word` and a line feed, and nothing else, to a file.
pub fn append(word: &str, name: &str) -> String {
    if cfg!(windows) {
        format!("[IO.File]::AppendAllText(\"$PWD/{name}\", \"{word}`n\")")
    } else {
        format!("echo {word} >> {name}")
    }
}
