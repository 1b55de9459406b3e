# shellcheck shell=sh
# Git's editor. An interactive rebase asks for one; a commit message that git opens unasked stands as it is.
case $1 in
*/git-rebase-todo) exec vi "$1" ;;
*/COMMIT_EDITMSG | */MERGE_MSG)
    # Git goes on with a message that it has already, which is amiss only where it was to be reworded.
    message=$(sed '/^. -* >8 -*$/,$d' "$1" | git stripspace --strip-comments)
    step=$(tail -n 1 "${1%/*}/rebase-merge/done" 2>/dev/null)
    case $step in
    "reword "* | "r "*) ;;
    *) [ -z "$message" ] || exit 0 ;;
    esac
    ;;
esac
echo "longarm: no editor was opened. Give a message with -m, or set GIT_EDITOR=vi for this command." >&2
