# shellcheck shell=bash disable=SC2154
# Follows common.sh: what bash and zsh keep of the owner's PATH, aliases and prompt hooks.

__longarm_hooks=() __longarm_cd_is_hook=''

# On macOS a login shell does this, and Homebrew relies on it. It would put the system's folders first.
if [[ -x /usr/libexec/path_helper ]]; then
    eval "$(/usr/libexec/path_helper -s)"
    __longarm_text=$PATH: PATH=$__longarm_first_path
    while [[ -n $__longarm_text ]]; do
        [[ :$PATH: == *":${__longarm_text%%:*}:"* ]] || PATH=$PATH:${__longarm_text%%:*}
        __longarm_text=${__longarm_text#*:}
    done
fi

__longarm_has_first_path() {
    local rest=$__longarm_first_path:
    while [[ -n $rest ]]; do
        [[ :$PATH: == *":${rest%%:*}:"* ]] || return
        rest=${rest#*:}
    done
}

# Start-up files may add to PATH and reorder it. If they dropped some of what Longarm was started
# with, that comes back in its order, behind whatever they put ahead of the system's folders.
__longarm_mend_path() {
    __longarm_has_first_path && return
    local rest=$PATH: entry front='' back='' is_ahead=1
    while [[ -n $rest ]]; do
        entry=${rest%%:*} rest=${rest#*:}
        case $entry in /bin | /sbin | /usr/bin | /usr/sbin | /usr/local/bin | /usr/local/sbin) is_ahead='' ;; esac
        if [[ -z $is_ahead && :$__longarm_first_path: == *":$entry:"* ]]; then
            front=$front$back back=''
        elif [[ -n $entry && :$front$back != *":$entry:"* ]]; then
            if [[ -n $is_ahead ]]; then front=$front$entry:; else back=$back$entry:; fi
        fi
    done
    PATH=$front$__longarm_first_path:$back
    PATH=${PATH%:}
}

__longarm_put_shims_first() {
    [[ -n $__longarm_shims && $PATH: != "$__longarm_shims:"* ]] || return 0
    local rest=:$PATH:
    if [[ $rest == *":$__longarm_shims:"* ]]; then
        rest=${rest%%":$__longarm_shims:"*}:${rest#*":$__longarm_shims:"}
    fi
    PATH=$__longarm_shims${rest%:}
}

# A model expects these to work as their manuals say.
__longarm_drop_standard_aliases() {
    builtin unalias awk basename bash cat chgrp chmod chown cmp comm cp curl cut date dd df diff dirname du echo \
        egrep env fgrep file find free git grep gunzip gzip head install kill killall less ln ls make man mkdir \
        mktemp more mv patch pgrep ping pkill printf ps pwd readlink realpath rg rm rmdir rsync scp sed seq sh \
        sleep sort ssh stat tail tar tee test time top touch tr tree uniq unlink unzip wc wget which xargs zip \
        2>/dev/null
    # Some version managers act through an alias or a function named cd.
    if builtin alias cd >/dev/null 2>&1; then
        if __longarm_is_hook "$(builtin alias cd)"; then __longarm_cd_is_hook=1; else builtin unalias cd; fi
    elif builtin typeset -f cd >/dev/null && __longarm_is_hook cd; then
        __longarm_cd_is_hook=1
    fi
}

# Prints the functions that the code $1 names.
__longarm_print_callees() {
    local IFS=' '
    # Only a command's output is split into words by both shells.
    # shellcheck disable=SC2046
    builtin typeset -f -- __longarm_none $(builtin printf %s "${1//[^A-Za-z0-9_:-]/ }") 2>/dev/null
}

# Whether the code $1 is there to set the environment, and not to draw a prompt. Its name may tell.
# If not, it or the functions that it calls must export a variable, or run code from elsewhere.
__longarm_is_hook() {
    local text=$1 depth
    local managers='direnv|mise|rtx|fnm|nvm|asdf|rvm|chruby|shadowenv|vfox|(py|rb|nod|go|j|auto|virtual|v)env'
    local themes='starship|p9k|p10k|powerl|_omp_|posh|prompt_pure|spaceship|git_?ps1|git_?prompt|vcs_info|iterm'
    local helpers='vte_|__vsc_|__bp_|_omz_|_zsh_(autosuggest|highlight)|atuin|mcfly|zoxide|ghostty|_ksi_|wezterm'
    local acts='(^|[^A-Za-z0-9_-])(export|eval|source|activate|use|(declare|typeset) -g?x|(PATH|path)[+]?=)'
    local sources=$'(^|[\n;&|])[ \t]*[.] '
    [[ $text =~ $managers ]] && return
    [[ $text =~ $themes || $text =~ $helpers ]] && return 1
    for depth in 0 1 2; do
        ((depth == 0)) || text=$(__longarm_print_callees "$text")
        [[ -n $text ]] || break
        text=${text//export PS1/} text=${text//export PROMPT/} text=${text//export RPROMPT/}
        [[ $text =~ $acts || $text =~ $sources ]] && return
        [[ $text == *PS1=* || $text == *PROMPT=* ]] && break
    done
    return 1
}

# Keeps those of the given hooks that set the environment.
__longarm_add_hooks() {
    local hook known
    for hook in "$@"; do
        for known in "${__longarm_hooks[@]}"; do
            [[ $known == "$hook" ]] && continue 2
        done
        if __longarm_is_hook "$hook"; then __longarm_hooks+=("$hook"); fi
    done
}

# $1 is not empty if the shell has just been moved.
__longarm_run_hooks() {
    local __longarm_hook
    if [[ -n $1 && -n $__longarm_cd_is_hook ]]; then
        __longarm_hook=$OLDPWD
        builtin eval 'cd "$PWD"'
        OLDPWD=$__longarm_hook
    elif ((${#__longarm_hooks[@]} == 0)); then
        return
    fi
    for __longarm_hook in "${__longarm_hooks[@]}"; do
        __longarm_run_hook "$__longarm_hook"
    done
    builtin set +euvx +o pipefail
    __longarm_put_shims_first
    __longarm_report hooks
}

# A `return` in the code $1 ends only this function.
__longarm_run_hook() {
    builtin eval -- "$1"
}

