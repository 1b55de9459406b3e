# shellcheck shell=bash disable=SC2154,SC2016,SC2064
# Follows owner.sh: a command's traps, which last for that command.
#
# The shell needs INT to drop a command, ERR for `set -e`, and EXIT to pass its state on. So `trap`
# only notes a command's handlers for those three, and the shell's own handlers run them.

__longarm_int_handler='' __longarm_err_handler='' __longarm_exit_handler='' __longarm_trapped=()
# What `exit` ends while a handler runs: the command, or the shell.
__longarm_exit_ends=''
# Not empty once an interrupt has been left to the shell's handler for ERR.
__longarm_is_interrupted=''

# The handler for ERR runs outside any function, where $LINENO and `return` mean what it expects.
__longarm_err_trap='if { __longarm_before_error $?; } 2>/dev/null; then '
__longarm_err_trap+='{ __longarm_return $__longarm_error && :; } 2>/dev/null; builtin eval -- "$__longarm_due"; '
__longarm_err_trap+='fi; { __longarm_after_error; } 2>/dev/null'
__longarm_int_trap='{ __longarm_on_signal; } 2>/dev/null'

# Does the work of `trap`. Errors go to descriptor 9.
__longarm_parse_trap() {
    case $#:${1-} in
        0: | *:-p) __longarm_list_traps "$@" && return ;;
        *:--) shift ;;
        *:-?*) builtin trap "$@" 2>&9 && return || return ;;
    esac
    local handler=- signal result=0
    if (($# > 1)) && [[ -z $1 || $1 == *[!0-9]* ]]; then handler=$1 && shift; fi
    for signal in "$@"; do
        __longarm_set_trap "$handler" "$signal" && continue
        builtin printf 'trap: %s: invalid signal specification\n' "$signal" >&9
        result=1
    done
    return "$result"
}

# $1 is the handler; $2, the signal.
__longarm_set_trap() {
    local handler=$1
    if ((${BASH_SUBSHELL-$ZSH_SUBSHELL})); then
        __longarm_set_real_trap "$@"
        return
    fi
    [[ $handler != - ]] || handler=''
    case ${2#[Ss][Ii][Gg]} in
        2 | [Ii][Nn][Tt]) __longarm_int_handler=$handler && __longarm_catch_interrupts ;;
        0 | [Ee][Xx][Ii][Tt]) __longarm_exit_handler=$handler && __longarm_catch_interrupts ;;
        [Ee][Rr][Rr] | ZERR) __longarm_err_handler=$handler ;;
        *) __longarm_set_real_trap "$@" && __longarm_trapped+=("$2") ;;
    esac
}

# Prints what would set the traps again. The arguments are those of `trap`.
__longarm_list_traps() {
    local signal handler
    if (($# < 2)); then
        builtin trap | command grep -v __longarm_on_ | command grep -v __longarm_due || :
        builtin set -- -p EXIT INT ERR
    fi
    shift
    for signal in "$@"; do
        case ${signal#SIG} in
            2 | INT) handler=$__longarm_int_handler ;;
            0 | EXIT) handler=$__longarm_exit_handler ;;
            ERR) handler=$__longarm_err_handler ;;
            *) handler='' && builtin trap -p "$signal" ;;
        esac
        local quote="'\\''"
        handler=${handler//\'/$quote}
        [[ -z $handler ]] || builtin printf "trap -- '%s' %s\n" "$handler" "$signal"
    done
}

__longarm_return() {
    return "$1"
}

# Runs the handler $1 on the terminal, with $2 as the last status.
__longarm_run_handler() {
    [[ -n $1 ]] || return 0
    __longarm_catch_exit
    {
        __longarm_return "$2" && :
        builtin eval -- "$1"
    } 0<>"$__longarm_tty" 1>&0 2>&0
}

# $1 is the command's status.
__longarm_run_exit_handler() {
    local __longarm_handler=$__longarm_exit_handler
    __longarm_exit_handler='' __longarm_err_handler=''
    __longarm_run_handler "$__longarm_handler" "$1"
}

# Handlers often end with `exit`, and mean the end of the script by it.
__longarm_catch_exit() {
    __longarm_exit_ends=${__longarm_exit_ends:-command}
    # shellcheck disable=SC2317
    exit() { __longarm_exit "${1-$?}"; }
}

__longarm_exit() {
    __longarm_may_misreport=''
    if ((${BASH_SUBSHELL-$ZSH_SUBSHELL} == 0)); then
        case $__longarm_exit_ends in
            command) __longarm_end_early "$1" ;;
            shell) __longarm_leave ;;
        esac
    fi
    builtin exit "$1"
}

# Drops the rest of the command, with the status $1. Its handler for EXIT still sees its locals.
__longarm_end_early() {
    builtin set +eu
    __longarm_failed=$1 __longarm_int_handler=''
    __longarm_release_interrupts
    __longarm_run_exit_handler "$1"
    builtin kill -INT $$
    __longarm_take_signal
}

# Keeps the status $1, and says whether a handler is due.
__longarm_before_error() {
    __longarm_error=$1 __longarm_due=''
    [[ -n $__longarm_err_handler ]] && __longarm_is_in_command || return
    __longarm_due=$__longarm_err_handler
    __longarm_catch_exit
}

# With `set -e`, a failure would end an interactive shell. End the command there instead.
__longarm_after_error() {
    [[ -z $__longarm_due ]] || __longarm_exit_ends=''
    ((${BASH_SUBSHELL-$ZSH_SUBSHELL} == 0)) || return 0
    # Ctrl-C reaches only the program in the foreground.
    if [[ $__longarm_error == 130 && -n $__longarm_int_handler$__longarm_exit_handler ]] ||
        [[ -n $__longarm_is_interrupted ]]; then
        __longarm_on_interrupt
    elif [[ -o errexit ]]; then
        __longarm_end_early "$__longarm_error"
    fi
}

__longarm_on_interrupt() {
    builtin set +eu
    builtin trap - ERR
    __longarm_is_interrupted=''
    __longarm_run_interrupt_handler
    __longarm_end_early "${__longarm_failed:-130}"
}

__longarm_run_interrupt_handler() {
    local __longarm_handler=$__longarm_int_handler
    __longarm_int_handler=''
    if [[ -n $__longarm_handler$__longarm_exit_handler ]]; then
        # A stop signals the command's processes next, and must miss those of the handlers.
        (builtin trap '' INT && command sleep 0.1)
    fi
    __longarm_run_handler "$__longarm_handler" 130
}

# $1 is the command's status; $2 is empty if it was dropped.
__longarm_end_traps() {
    builtin trap - ERR
    [[ -n $__longarm_failed$2 ]] || __longarm_after_interrupt
    __longarm_failed=${__longarm_failed:-$1} __longarm_int_handler='' __longarm_is_interrupted=''
    __longarm_run_exit_handler "$__longarm_failed"
    builtin set +euvx +o pipefail
    ((${#__longarm_trapped[@]} == 0)) || builtin trap - "${__longarm_trapped[@]}"
    __longarm_trapped=()
    __longarm_release_exit
    __longarm_reset_traps
}

__longarm_release_exit() {
    __longarm_exit_ends=''
    [[ -n $__longarm_keeps_exit ]] || builtin unset -f exit 2>/dev/null
}
