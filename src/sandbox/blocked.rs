//! Guessing from a command's output that the sandbox stopped it.

use crate::gate::Policy;

/// What programs say, in lower case, when a file or socket is kept from them.
const FILE_ERRORS: [&str; 16] = [
    "path too long",
    "unable to create",
    "/.ssh",
    "/.aws",
    "locate credentials",
    "read-only file system",
    "erofs",
    "permission denied",
    "eacces",
    "operation not permitted",
    "resource busy",
    "no new privileges",
    "sudo:",
    "host key verification failed",
    "could not read username",
    "docker.sock",
];
/// What they say when there is no network.
const NETWORK_ERRORS: [&str; 6] = [
    "unreachable",
    "resolve host",
    "name resolution",
    "eai_again",
    "connection refused",
    "failed to connect",
];

/// Whether a command's end reads as if the sandbox had stopped it.
pub fn may_have_blocked(output: &str, status: i32, policy: &Policy) -> bool {
    if status == 0 {
        // Git goes on when it cannot record a branch's upstream.
        return output.contains("could not write config file");
    }
    let output = output.to_lowercase();
    let mentions = |errors: &[&str]| errors.iter().any(|error| output.contains(error));
    mentions(&FILE_ERRORS) || (!policy.network && mentions(&NETWORK_ERRORS))
}
