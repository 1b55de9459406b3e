# shellcheck shell=bash disable=SC1090,SC1091,SC2154
# Follows common.sh in bash's start-up file.

__longarm_prepare() {
    local text
    IFS= builtin read -r -d '' -n 2000 text <"$__longarm_dir/command"
    builtin history -s -- "$text"
    builtin set -E +H +o history
    builtin trap '{ __longarm_on_error $?; } 2>/dev/null' ERR
}

# Under `set -e`, bash 3.2 ends with status 0 at an unset variable. Only `exit` can mean that status.
__longarm_may_misreport=''
if ((BASH_VERSINFO[0] < 4)); then
    __longarm_may_misreport=1
    exit() {
        local status=${1-$?}
        __longarm_may_misreport=''
        builtin exit "$status"
    }
fi

# $1 is the shell's status.
__longarm_on_exit() {
    __longarm_leave
    if [[ -n $__longarm_may_misreport && $1 == 0 && -o errexit && $BASH_SUBSHELL == 0 ]]; then builtin exit 1; fi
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

builtin trap - DEBUG RETURN
builtin trap '{ __longarm_on_exit $?; } 2>/dev/null' EXIT
builtin unset PROMPT_COMMAND PS0 IGNOREEOF
builtin set +H +o history +o emacs +o vi +o notify
builtin history -c
__longarm_mend_path
builtin . "$__longarm_dir/inherited" 2>/dev/null
__longarm_ready "$__longarm_status"
exec <"$__longarm_dir/orders" >/dev/null 2>&1
