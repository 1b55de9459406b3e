# Follows common.sh, owner.sh and traps.sh in zsh's first start-up file.

__longarm_prepare() {
    __longarm_command=$(<$__longarm_dir/command)
    builtin print -sr -- "${__longarm_command[1,2000]}"
    builtin trap "$__longarm_err_trap" ZERR
    # Unlike a function, an alias leaves the owner's functions their own local traps.
    builtin alias trap=__longarm_trap
    # Under `set -e`, an interrupt that is not caught would end the shell.
    __longarm_catch_interrupts
    builtin setopt monitor
}

__longarm_keeps_exit=''

# Stands in for `trap`, and keeps its own steps out of the trace of `set -x`.
__longarm_trap() {
    { __longarm_parse_trap "$@"; } 9>&2 2>/dev/null
}

__longarm_is_in_command() {
    [[ ${funcstack[-1]} == '(eval)' ]]
}

# $1 is the handler; $2, the signal.
__longarm_set_real_trap() {
    builtin setopt local_options no_local_traps posix_traps
    builtin trap -- "$1" "$2"
}

__longarm_catch_interrupts() {
    __longarm_set_real_trap "$__longarm_int_trap" INT
}

__longarm_release_interrupts() {
    __longarm_set_real_trap - INT
}

__longarm_after_interrupt() { :; }

__longarm_on_signal() {
    __longarm_on_interrupt
}

# Within a handler a signal has to wait, so an error ends the handler.
__longarm_take_signal() {
    { : ${__longarm_unset?}; } 2>/dev/null
}

# After an `exit` two functions deep, zsh cuts its exit hooks short, so there is a trap as well.
__longarm_reset_traps() {
    builtin trap - INT
    __longarm_set_real_trap '{ __longarm_on_exit $?; } 2>/dev/null' EXIT
    # With job control, zsh would announce on the terminal the jobs that end between commands.
    builtin unsetopt monitor
}

# $1 is the shell's status.
__longarm_on_exit() {
    builtin set +eu
    __longarm_exit_ends=shell
    ((ZSH_SUBSHELL)) || __longarm_run_exit_handler $1
    __longarm_leave
}

__longarm_list_variables() {
    builtin typeset -p
}

# Options decide how functions are parsed, and aliases must not change them.
__longarm_list_definitions() {
    builtin printf 'builtin unalias -a; builtin unalias -as; builtin umask '
    builtin umask
    builtin printf '\0'
    builtin set +o
    builtin printf '\0'
    builtin typeset -f -- ${${(k)functions}:#__longarm_*}
    builtin printf '\0'
    builtin alias -L
    builtin alias -sL
    builtin printf '\0'
}

__longarm_cd_hooks=()

# Takes the prompt's hooks over, so that they run once before a command and at no other time, and
# those of `cd`, so that they print nothing.
__longarm_collect_hooks() {
    builtin setopt local_options no_ksh_arrays
    local name
    for name in precmd chpwd; do
        builtin typeset -f $name >/dev/null || continue
        functions[__owners_$name]=$functions[$name]
        builtin unfunction $name
        builtin set -A ${name}_functions __owners_$name ${(P)${:-${name}_functions}}
    done
    # Only a function that is loaded can be judged.
    ((!$#precmd_functions)) || builtin autoload +X $precmd_functions 2>/dev/null
    __longarm_add_hooks $precmd_functions
    precmd_functions=()
    __longarm_cd_hooks+=(${${chpwd_functions:#__longarm_on_cd}:|__longarm_cd_hooks})
    if (($#__longarm_cd_hooks)); then chpwd_functions=(__longarm_on_cd); fi
}

__longarm_on_cd() {
    {
        builtin setopt local_options unset no_err_exit no_xtrace
        local __longarm_hook
        ((ZSH_SUBSHELL)) || __longarm_report command
        for __longarm_hook in "${__longarm_cd_hooks[@]}"; do
            "$__longarm_hook"
        done
        __longarm_put_shims_first
        ((ZSH_SUBSHELL)) || __longarm_report hooks
    } </dev/null >/dev/null 2>&1
    return 0
}

if [[ -n $LONGARM_ZDOTDIR ]]; then ZDOTDIR=$LONGARM_ZDOTDIR; else unset ZDOTDIR; fi
unset LONGARM_ZDOTDIR
__longarm_status=0
if [[ -z $__longarm_bare ]]; then
    for __longarm_file in .zshenv .zprofile .zshrc; do
        if [[ -f ${ZDOTDIR:-$HOME}/$__longarm_file ]]; then
            builtin . ${ZDOTDIR:-$HOME}/$__longarm_file </dev/null >/dev/null || __longarm_status=$?
        fi
    done
fi

builtin unfunction -m preexec periodic TRAPDEBUG TRAPALRM
preexec_functions=() periodic_functions=() zshexit_functions+=(__longarm_leave) SAVEHIST=0
# Models write POSIX commands, and nobody is there to answer the shell's own questions.
builtin setopt interactive_comments hist_ignore_space rm_star_silent
builtin unsetopt rcs zle prompt_cr prompt_sp bang_hist notify nomatch equals correct correct_all check_jobs bg_nice \
    ignore_eof share_history inc_append_history localtraps
__longarm_ready $__longarm_status
exec <$__longarm_dir/orders >/dev/null 2>&1
