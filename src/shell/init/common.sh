# shellcheck shell=bash disable=SC2154
# What bash and zsh share. It keeps to bash 3.2, and is read before the owner's files so that their aliases miss it.
#
# The shell reads its own input from a pipe that only Longarm writes, and gives the terminal to each command.
# So nothing is ever typed at a prompt, and input that a command leaves unread cannot become a command.

__longarm_dir=$LONGARM_SCRATCH __longarm_tty=$LONGARM_TTY __longarm_nonce=$LONGARM_NONCE
__longarm_bare=${LONGARM_BARE-} __longarm_first_path=$PATH __longarm_ended='' __longarm_failed=''
__longarm_shims=${LONGARM_SHIMS-}
unset LONGARM_SCRATCH LONGARM_TTY LONGARM_NONCE LONGARM_BARE LONGARM_SHIMS

__longarm_mark() {
    builtin printf '\033]7717;%s;%s\007' "$__longarm_nonce" "$1" >/dev/tty
}

__longarm_mark_folder() {
    local folder=${PWD//\%/%25}
    folder=${folder//$'\n'/%0A}
    __longarm_mark "$1;${folder//$'\a'/%07}"
}

# Tells Longarm the variables. $1 is the occasion, as state.rs names it.
__longarm_report() {
    {
        builtin printf '\0longarm:begin\0%s\0' "$1"
        __longarm_list_variables
        builtin printf '\0'
        [[ $1 != last ]] || __longarm_list_definitions
        builtin printf 'longarm:end\0'
    } 3<>"$__longarm_dir/state" >&3 2>/dev/null
}

# Reads the next piece of what Longarm gives this shell. The caller evaluates it at top level.
__longarm_receive() {
    IFS= builtin read -r -d '' __longarm_text <"$__longarm_dir/inherited"
    [[ -n $__longarm_text ]] && return
    __longarm_put_shims_first
    __longarm_report received
    return 1
}

# $1 is the job; $2, if not empty, the folder to move to first.
__longarm_begin() {
    local __longarm_folder=$2 __longarm_astray=''
    __longarm_failed=''
    [[ -n $2 || . -ef $PWD || ! -d $PWD ]] || __longarm_folder=$PWD
    [[ -z $__longarm_folder && ${#__longarm_hooks[@]} == 0 ]] || __longarm_mark hooks
    if [[ -z $__longarm_folder ]] || builtin cd -- "$__longarm_folder"; then
        __longarm_run_hooks "$__longarm_folder"
    else
        __longarm_astray=1
    fi </dev/null >/dev/null 2>&1
    # Listing the jobs that have ended keeps the shell from announcing them in this command's output.
    builtin jobs >/dev/null
    __longarm_prepare
    __longarm_mark "begin;$1"
    # Nothing shows before that marker, so a move that failed is repeated for its message.
    [[ -z $__longarm_astray ]] || builtin cd -- "$__longarm_folder" >/dev/null 2>/dev/tty || return
}

# Subshells run exit hooks too.
__longarm_leave() {
    {
        if [[ ${BASH_SUBSHELL-$ZSH_SUBSHELL} == 0 ]]; then
            builtin set +euvx +o pipefail
            __longarm_release_exit
            __longarm_mark_folder folder
            __longarm_report last
        fi
    } 2>/dev/null
}

# Called three times for each job, since an interrupt skips the first call, and a handler's `exit` may
# cut the next short. $1 is the status; $2, the job; $3 is given only in the first call.
__longarm_end() {
    builtin set +euvx +o pipefail
    [[ $__longarm_ended == "$2" ]] && return
    __longarm_end_traps "$1" "$3"
    __longarm_collect_hooks
    __longarm_report end
    __longarm_mark_folder folder
    [[ -d $PWD ]] || __longarm_mark homeless
    __longarm_mark "end;$2;$__longarm_failed"
    __longarm_ended=$2
}

# Hands the patch to Longarm, which gates and journals it like any other, and prints Longarm's answer.
apply_patch() {
    { local answer; } 2>/dev/null
    {
        builtin printf '\0longarm:begin\0'
        if (($#)); then builtin printf '%s\n' "$1"; else command cat; fi
        builtin printf '\0longarm:end\0'
    } 3<>"$__longarm_dir/patch" >&3
    __longarm_mark_folder patch
    IFS= builtin read -r -d '' answer <"$__longarm_dir/answer"
    builtin printf '%s\n' "${answer#?}"
    [[ $answer == 0* ]]
}

applypatch() {
    apply_patch "$@"
}

# $1 is the status of the start-up files.
__longarm_ready() {
    builtin set +euvx +o pipefail
    __longarm_reset_traps
    unset HISTFILE TMOUT
    __longarm_mend_path
    __longarm_put_shims_first
    __longarm_drop_standard_aliases
    __longarm_collect_hooks
    PS1='' PS2='' HISTSIZE=500
    export PAGER=cat GIT_PAGER=cat GH_PAGER=cat MANPAGER=cat SYSTEMD_PAGER=cat BAT_PAGER=cat AWS_PAGER=''
    export EDITOR=vi VISUAL=vi GIT_MERGE_AUTOEDIT=no GIT_EDITOR="sh '$__longarm_dir/git-editor'"
    __longarm_report ready
    __longarm_mark "ready;$1"
}
