//! A program of its own, which `windows.rs` compiles: runs Chrome so that it looks up no name.

use std::env;
use std::io::{stdin, stdout};
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::process::{Command, Stdio, exit};

fn main() {
    let folders = ["ProgramFiles", "ProgramFiles(x86)"]
        .into_iter()
        .filter_map(env::var_os);
    let mut paths =
        folders.map(|folder| Path::new(&folder).join(r"Google\Chrome\Application\chrome.exe"));
    let mut command = Command::new(
        paths
            .find(|path| path.exists())
            .expect("Google Chrome is not installed"),
    );
    command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    let mut arguments = env::args_os().skip(1).peekable();
    let is_for_a_test = arguments
        .next_if(|first| first == "--pipes-on-stdio")
        .is_some();
    // Chrome inherits each handle that this process inherited, under the same number.
    if is_for_a_test {
        let input = stdin().as_raw_handle().addr();
        let output = stdout().as_raw_handle().addr();
        command
            .arg(format!("--remote-debugging-io-pipes={input},{output}"))
            .stderr(Stdio::null());
    }
    let mut chrome = command
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    if !is_for_a_test {
        std::fs::write(
            env::current_exe().unwrap().with_extension("pid"),
            chrome.id().to_string(),
        )
        .unwrap();
    }
    exit(chrome.wait().unwrap().code().unwrap_or(1));
}
