//! The seccomp rules that Landlock's shells and read-only commands share.

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule, sock_filter,
};

/// From here on, x32 has a second number for each call, which a rule for the first does not match.
pub const FIRST_X32_CALL: u32 = 0x4000_0000;

/// The calls of `socketpair` to refuse. Programs use pairs as pipes, and only a pair for datagrams
/// could send to another socket.
pub fn datagram_pairs() -> Result<Vec<SeccompRule>> {
    let mut rules = Vec::new();
    for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
        let without_flags = SeccompCmpOp::MaskedEq(0xf);
        let kind = kind.unsigned_abs().into();
        let is_kind = SeccompCondition::new(1, SeccompCmpArgLen::Dword, without_flags, kind)?;
        rules.push(SeccompRule::new(vec![is_kind])?);
    }
    Ok(rules)
}

/// Answers `first_call` and all higher numbers as a kernel that lacks them would. `seccompiler`
/// cannot name a range of calls.
pub fn calls_from_filter(first_call: u32) -> BpfProgram {
    let instruction = |code: u32, k: u32, skip_if_false: u8| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    let not_implemented = libc::SECCOMP_RET_ERRNO | libc::ENOSYS.unsigned_abs();
    vec![
        // The call's number is the first word of what a filter is given.
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE, first_call, 1),
        instruction(libc::BPF_RET, not_implemented, 0),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ]
}
