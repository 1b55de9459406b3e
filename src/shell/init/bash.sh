# shellcheck shell=bash disable=SC1090,SC1091,SC2154,SC2016,SC2064
# Follows common.sh, owner.sh and traps.sh in bash's start-up file.

__longarm_prepare() {
    local text
    IFS= builtin read -r -d '' -n 2000 text <"$__longarm_dir/command"
    builtin history -s -- "$text"
    builtin set -E +H +o history
    builtin trap "$__longarm_err_trap" ERR
    # A hook may have set a trap, as direnv's does.
    __longarm_release_interrupts
}

__longarm_is_in_command() {
    [[ ${FUNCNAME[*]} == *source ]]
}

# $1 is the handler; $2, the signal.
__longarm_set_real_trap() {
    local handler=$1
    # The function that stands in for `trap` returns too.
    if [[ $2 == [Rr][Ee][Tt][Uu][Rr][Nn] && ${1:--} != - && $1 != *__longarm_* ]]; then
        handler='if __longarm_status=$?; [[ ${FUNCNAME-} != trap && ${FUNCNAME-} != __longarm_* ]]; then '
        handler+='__longarm_return $__longarm_status && :; '$1$'\n''fi'
    fi
    builtin trap -- "$handler" "$2"
}

if ((BASH_VERSINFO[0] < 4)); then
    # There, an interrupt would end the shell once a command had set or cleared a trap for INT. So
    # the handlers run after the command has been dropped. Its locals are gone by then, and must
    # not read as empty in `rm -rf "$folder"/*`.
    __longarm_catch_interrupts() { :; }
    __longarm_release_interrupts() { :; }
    __longarm_after_interrupt() {
        __longarm_failed=130
        builtin set -u
        __longarm_run_interrupt_handler
    }
else
    __longarm_catch_interrupts() { builtin trap "$__longarm_int_trap" INT; }
    __longarm_release_interrupts() { builtin trap - INT; }
    # If a command is dropped from a trap within the trap for ERR, that one never runs again. So it
    # is left to do the dropping itself. While it runs, a failure does not start it.
    __longarm_on_signal() {
        local __longarm_has_error_run=''
        builtin set -E +eu
        builtin trap __longarm_has_error_run=1 ERR
        builtin false
        [[ -z $__longarm_has_error_run ]] || __longarm_on_interrupt
        builtin trap "$__longarm_err_trap" ERR
        __longarm_is_interrupted=1
        __longarm_release_interrupts
    }
    __longarm_after_interrupt() { :; }
fi

# A signal takes effect at the next command, and would be forgotten at the end of a handler.
__longarm_take_signal() {
    builtin :
}

__longarm_reset_traps() {
    builtin trap - INT
    builtin trap '{ __longarm_on_exit $?; } 2>/dev/null' EXIT
}

if ((BASH_VERSINFO[0] < 4)); then
    # There, `declare -p` gives attributes only for the variables that it is given.
    __longarm_text=$(builtin printf ' $''{!%s@}' {A..Z} {a..z} _)
    builtin eval "__longarm_list_variables() { builtin declare -p $__longarm_text; }"
else
    __longarm_list_variables() { builtin declare -p; }
fi

# Options decide how functions are parsed, and aliases must not change them.
__longarm_list_definitions() {
    builtin printf 'builtin unalias -a\n'
    builtin umask -p
    builtin shopt -p
    # Setting some of the others, such as emacs, would change where the shell reads its input.
    local option IFS=$'\n'
    for option in allexport noclobber noglob physical; do
        if [[ -o $option ]]; then builtin printf 'builtin set -o %s\n' "$option"; fi
    done
    builtin printf '\0'
    # shellcheck disable=SC2046
    builtin declare -f -- $(builtin compgen -A function -X '__longarm_*')
    builtin printf '\0'
    builtin alias -p
    builtin printf '\0'
}

# Takes the prompt's hooks over, so that they run once before a command and at no other time.
__longarm_collect_hooks() {
    [[ -n ${PROMPT_COMMAND[*]}${precmd_functions[*]} ]] || return 0
    local rest hook part
    for rest in "${PROMPT_COMMAND[@]}"; do
        hook='' rest=$rest$'\n'
        while [[ -n $rest ]]; do
            part=${rest%%[;$'\n']*}
            [[ -z $hook && $part != *[![:space:]]* ]] || hook=$hook${rest:0:${#part}+1}
            rest=${rest:${#part}+1}
            # A part of a compound command or of a quotation does not parse by itself.
            if [[ -n $hook ]] && (builtin eval "__longarm_try() { $hook"$'\n}') 2>/dev/null; then
                __longarm_add_hooks "${hook%?}"
                hook=''
            fi
        done
    done
    __longarm_add_hooks "${precmd_functions[@]}"
    builtin unset PROMPT_COMMAND precmd_functions
}

# Under `set -e`, bash 3.2 ends with status 0 at an unset variable. Only `exit` can mean that status.
__longarm_may_misreport='' __longarm_keeps_exit=''
if ((BASH_VERSINFO[0] < 4)); then
    __longarm_may_misreport=1 __longarm_keeps_exit=1
    exit() { __longarm_exit "${1-$?}"; }
fi

# Where a function exits, its locals still hide the shell's variables. Unsetting one uncovers the next.
__longarm_uncover_variables() {
    local __longarm_name __longarm_turn
    builtin eval "$(
        IFS=$'\n'
        for __longarm_name in $(builtin compgen -v -X '__longarm_*'); do
            builtin test -R "$__longarm_name" && continue
            for ((__longarm_turn = 0; __longarm_turn < 9; __longarm_turn++)); do
                builtin unset -v "$__longarm_name" || break
                builtin declare -p "$__longarm_name" >/dev/null || break
                builtin echo "builtin unset -v $__longarm_name"
            done
        done
    )"
}

# $1 is the shell's status.
__longarm_on_exit() {
    local __longarm_code=$1
    [[ -o errexit && -n $__longarm_may_misreport && $1 == 0 ]] && __longarm_code=1
    builtin set +eu
    __longarm_exit_ends=shell
    ((BASH_SUBSHELL)) || __longarm_run_exit_handler "$__longarm_code"
    if ((${#FUNCNAME[@]} > 2 && BASH_SUBSHELL == 0)); then __longarm_uncover_variables; fi
    __longarm_leave
    if [[ $__longarm_code != "$1" && $BASH_SUBSHELL == 0 ]]; then builtin exit 1; fi
}

# The owner's files are read at top level: in a function, their `declare` would make locals.
__longarm_status=0
if [[ -z $__longarm_bare ]]; then
    __longarm_profile=''
    for __longarm_file in ~/.bash_profile ~/.bash_login ~/.profile; do
        [[ -z $__longarm_profile && -f $__longarm_file ]] && __longarm_profile=$__longarm_file
    done
    __longarm_text=''
    if [[ -n $__longarm_profile ]]; then
        IFS= builtin read -r -d '' __longarm_text <"$__longarm_profile"
        builtin . "$__longarm_profile" </dev/null >/dev/null || __longarm_status=$?
    fi
    # Most profiles read .bashrc themselves.
    if [[ -f ~/.bashrc && ! $'\n'$__longarm_text =~ $'\n'[^#$'\n']*bashrc ]]; then
        builtin . ~/.bashrc </dev/null >/dev/null || __longarm_status=$?
    fi
fi

# shellcheck disable=SC2218
builtin trap - DEBUG RETURN
# Stands in for the builtin, and keeps its own steps out of the trace of `set -x`.
function trap { { __longarm_parse_trap "$@"; } 9>&2 2>/dev/null; }
# This lets them change their caller's traps for DEBUG and RETURN.
builtin declare -ft trap __longarm_{parse_trap,set_trap,set_real_trap,end,end_traps}
builtin unset PS0 IGNOREEOF
builtin set +H +o history +o emacs +o vi +o notify
builtin history -c
__longarm_ready "$__longarm_status"
exec <"$__longarm_dir/orders" >/dev/null 2>&1
