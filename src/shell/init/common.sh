# shellcheck shell=bash
# What bash and zsh share. It keeps to bash 3.2, and is read before the owner's files so that their aliases miss it.
#
# The shell reads its own input from a pipe that only Longarm writes, and gives the terminal to each command.
# So nothing is ever typed at a prompt, and input that a command leaves unread cannot become a command.

__longarm_dir=$LONGARM_SCRATCH __longarm_tty=$LONGARM_TTY __longarm_nonce=$LONGARM_NONCE
__longarm_bare=${LONGARM_BARE-} __longarm_first_path=$PATH __longarm_ended='' __longarm_failed=''
unset LONGARM_SCRATCH LONGARM_TTY LONGARM_NONCE LONGARM_BARE

# On macOS a login shell does this, and Homebrew relies on it.
if [[ -x /usr/libexec/path_helper ]]; then
    eval "$(/usr/libexec/path_helper -s)"
fi

__longarm_mark() {
    builtin printf '\033]7717;%s;%s\007' "$__longarm_nonce" "$1" >/dev/tty
}

__longarm_mark_folder() {
    local folder=${PWD//\%/%25}
    folder=${folder//$'\n'/%0A}
    __longarm_mark "$1;${folder//$'\a'/%07}"
}

# With `set -e`, a failure would end an interactive shell. Interrupt the command there instead.
__longarm_on_error() {
    if [[ -o errexit && ${BASH_SUBSHELL-$ZSH_SUBSHELL} == 0 ]]; then
        __longarm_failed=$1
        builtin set +e
        builtin kill -INT $$
    fi
}

# $1 is the job; $2, if not empty, the folder to move to first.
__longarm_begin() {
    __longarm_failed=''
    __longarm_prepare
    # Listing the jobs that have ended keeps the shell from announcing them in this command's output.
    builtin jobs >/dev/null
    __longarm_mark "begin;$1"
    if [[ -n $2 ]]; then
        builtin cd -- "$2" >/dev/null 2>/dev/tty || return
    elif [[ ! . -ef $PWD && -d $PWD ]]; then
        builtin cd -- "$PWD" >/dev/null || return
    fi
}

# Subshells run exit hooks too.
__longarm_leave() {
    { [[ ${BASH_SUBSHELL-$ZSH_SUBSHELL} != 0 ]] || __longarm_mark_folder folder; } 2>/dev/null
}

# Called twice for each job, since an interrupt skips the first call. $1 is the status; $2, the job.
__longarm_end() {
    builtin set +euvx +o pipefail
    [[ $__longarm_ended == "$2" ]] && return
    { builtin export -p; builtin printf '\0'; } 1<>"$__longarm_dir/exports"
    __longarm_mark_folder folder
    [[ -d $PWD ]] || __longarm_mark homeless
    __longarm_mark "end;$2;${__longarm_failed:-$1}"
    __longarm_ended=$2
}

# Hands the patch to Longarm, which gates and journals it like any other, and prints Longarm's answer.
apply_patch() {
    { local answer; } 2>/dev/null
    if (($#)); then builtin printf '%s\n' "$1"; else command cat; fi >|"$__longarm_dir/patch"
    __longarm_mark_folder patch
    IFS= builtin read -r -d '' answer <"$__longarm_dir/answer"
    builtin printf '%s\n' "${answer#?}"
    [[ $answer == 0* ]]
}

applypatch() {
    apply_patch "$@"
}

# Start-up files may add to PATH, but what Longarm was started with stays, in its order.
__longarm_mend_path() {
    local rest=$PATH: entry front='' back=''
    while [[ -n $rest ]]; do
        entry=${rest%%:*} rest=${rest#*:}
        if [[ :$__longarm_first_path: == *":$entry:"* ]]; then
            front=$front$back back=''
        elif [[ -n $entry && :$front$back != *":$entry:"* ]]; then
            back=$back$entry:
        fi
    done
    PATH=$front$__longarm_first_path:$back
    PATH=${PATH%:}
}

# $1 is the status of the start-up files.
__longarm_ready() {
    builtin set +euvx +o pipefail
    unset HISTFILE TMOUT
    PS1='' PS2='' HISTSIZE=500
    export PAGER=cat GIT_PAGER=cat GH_PAGER=cat MANPAGER=cat SYSTEMD_PAGER=cat BAT_PAGER=cat AWS_PAGER=''
    export EDITOR=vi VISUAL=vi GIT_MERGE_AUTOEDIT=no GIT_EDITOR="sh '$__longarm_dir/git-editor'"
    __longarm_mark "ready;$1"
}
