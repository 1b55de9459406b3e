# Follows common.sh in zsh's first start-up file.

__longarm_prepare() {
    __longarm_command=$(<$__longarm_dir/command)
    builtin print -sr -- "${__longarm_command[1,2000]}"
    builtin trap '{ __longarm_on_error $?; } 2>/dev/null' ZERR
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

builtin unfunction -m precmd preexec periodic TRAPDEBUG TRAPALRM
precmd_functions=() preexec_functions=() periodic_functions=() zshexit_functions+=(__longarm_leave) SAVEHIST=0
# Models write POSIX commands, and nobody is there to answer the shell's own questions.
builtin setopt interactive_comments hist_ignore_space rm_star_silent
builtin unsetopt rcs zle prompt_cr prompt_sp bang_hist notify nomatch equals correct correct_all check_jobs bg_nice \
    ignore_eof share_history inc_append_history localtraps
__longarm_mend_path
builtin . "$__longarm_dir/inherited" 2>/dev/null
__longarm_ready $__longarm_status
exec <$__longarm_dir/orders >/dev/null 2>&1
