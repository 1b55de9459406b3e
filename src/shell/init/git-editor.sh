# shellcheck shell=sh
# Git's editor. An interactive rebase asks for one; a commit message that git opens unasked stands as it is.
case $1 in
*/git-rebase-todo) exec vi "$1" ;;
*) echo "longarm: no editor was opened. Give a message with -m, or set GIT_EDITOR=vi for this command." >&2 ;;
esac
